package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestImport(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"import", "import-update", "import-pools", "import-theatre", "undo", "undo-late"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runScript(t, name, "INVENTORY_ADDR="+proctest.StartReplica(t).Addr())
		})
	}
}

// stallAfter returns an address that passes one connection on to addr, but only the first bytes of its requests.
func stallAfter(t *testing.T, bytes int64, addr string) string {
	listener, err := net.Listen("tcp", proctest.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	server, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close(); server.Close() })
	go func() {
		if caller, err := listener.Accept(); err == nil {
			defer caller.Close()
			go io.CopyN(server, caller, bytes) //nolint:errcheck // The test fails if too little arrives.
			_, _ = io.Copy(caller, server)
		}
	}()
	return listener.Addr().String()
}

func TestKilledImportCanBeRunAgain(t *testing.T) {
	t.Parallel()
	const rows = 3000
	var file strings.Builder
	file.WriteString("sku,quantity\n")
	for i := range rows {
		fmt.Fprintf(&file, "seat-%d,1\n", i)
	}
	path := filepath.Join(t.TempDir(), "seats.csv")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	addr := proctest.StartReplica(t).Addr()
	api := proctest.API(t, addr)
	// A call is larger than its row, so the first import cannot finish.
	first := proctest.Start(t, inventoryctl(t, stallAfter(t, int64(file.Len()), addr), "import", path, "--timeout=1m"))
	first.WaitUntil("the first SKU", func() bool {
		page, _ := api.ListStock(t.Context(), &inventoryv1.ListStockRequest{})
		return len(page.GetStocks()) > 0
	})
	if first.Kill(); first.ExitCode() != -1 {
		t.Fatal("the import ended before it was killed")
	}

	out, err := inventoryctl(t, addr, "import", path, "--json").Output()
	var second struct{ Created, Unchanged int }
	if err != nil || json.Unmarshal(out, &second) != nil {
		t.Fatalf("the second import: %v\n%s", err, out)
	}
	if second.Created == 0 || second.Unchanged == 0 || second.Created+second.Unchanged != rows {
		t.Errorf("the second import should finish what the first began, but says %s", out)
	}
	if got, want := output(t, addr, "audit"), fmt.Sprint(rows, " SKUs"); !strings.Contains(got, want) {
		t.Errorf("the audit says %q, want %s", got, want)
	}
}
