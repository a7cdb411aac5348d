package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// pasted prepares a line for the shell, in which inventoryctl is the program under test.
func pasted(t *testing.T, addr, line string) *exec.Cmd {
	cmd := proctest.Command(t, "sh", "-c", "exec "+line)
	programs := filepath.Dir(proctest.Binary(t, proctest.Inventoryctl))
	cmd.Env = append(cmd.Env, "INVENTORY_ADDR="+addr, "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func TestSuggestedFlagsWorkAsPrinted(t *testing.T) {
	t.Parallel()
	addr := proctest.StartReplica(t).Addr()
	for _, c := range []struct{ file, flags, want string }{
		{"sku,\"Shelf\nqty\",Sold qty\ntea,4,9\n", `--quantity-column 'Shelf qty'`, "tea 4"},
		{"sku,Ann's $HOME `id` qty!\ntea,4\n", "--quantity-column 'Ann'\\''s $HOME `id` qty!'", "tea 4"},
		{"sku,-qty left\ntea,4\n", `--quantity-column='-qty left'`, "tea 4"},
		{"sku,Stock\u200b[A],Stock [B]\ntea,4,5\n", `--quantity-column 'Stock [A]'`, "tea 4"},
		{"sku,Available\ntea,1\n", `--quantity-column Available`, "tea 1"},
		{"货号,库存,可售库存\ntea,8,5\n", `--quantity-column 可售库存`, "tea 5"},
		{"Ref #,qty\ntea,4\n", `--sku-column 'Ref #'`, "tea 4"},
		{"Handle,Option1 Value,SKU,qty\ntea,Green,,4\n", `--sku-column Handle --sku-column 'Option1 Value'`, "tea/Green 4"},
		{"sku,=Qty!\ntea,4\njam,\n", `--where 'Qty!='`, "tea 4"},
		{"sku,Store name,qty\ntea,A,4\ntea,St. John's,5\n", `--where 'Store name=St. John'\''s'`, "tea 5"},
		{"sku,仓库,qty\ntea,北,4\ntea,南,5\n", `--location-column 仓库`, "tea@南 5"},
		{"sku,qty\ntea,4\ntea,5\n", `--sum-duplicates`, "tea 9"},
		{"sku,qty\n\"a,b\",4\n", `--literal-skus`, "a,b 4"},
		{"sku,qty\ntea,4.000\n", `--decimal-mark point`, "tea 4"},
		{"sku,qty\ntea,4.000\n", `--decimal-mark comma`, "tea 4000"},
		{"sku,qty\ntea,-4\n", `--negative-as-zero`, "tea 0"},
		{"sku,qty\nt\xe9,4\n", `--encoding windows-1252`, "té 4"},
		{"sku,qty,opens\ntea,4,2031-01-01 9:00\n", `--time-zone Europe/Berlin`, "tea 4"},
	} {
		run := func(flags string) (string, error) {
			cmd := pasted(t, addr, "inventoryctl import - --dry-run "+flags)
			cmd.Stdin = strings.NewReader(c.file)
			out, err := cmd.CombinedOutput()
			return string(out), err
		}
		if out, err := run(""); err == nil || !strings.Contains(out, c.flags) {
			t.Errorf("%q should be refused with the advice %s, but gives\n%s", c.file, c.flags, out)
		}
		if out, err := run(c.flags); err != nil || !strings.Contains(strings.Join(strings.Fields(out), " "), "create "+c.want+" ") {
			t.Errorf("%q with %s should create %s, but gives\n%s", c.file, c.flags, c.want, out)
		}
	}
}
