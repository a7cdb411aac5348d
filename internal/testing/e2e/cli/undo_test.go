package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

func numberedSKU(i int) string { return fmt.Sprintf("item-%07d", i) }

// numberedFile writes a stock file of numbered SKUs. The titles and the cells are those after the SKU's.
func numberedFile(t *testing.T, rows int, titles string, cells func(i int) string) string {
	var text strings.Builder
	text.WriteString("sku," + titles + "\n")
	for i := range rows {
		text.WriteString(numberedSKU(i) + "," + cells(i) + "\n")
	}
	path := filepath.Join(t.TempDir(), "stock.csv")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func always(cells string) func(int) string { return func(int) string { return cells } }

var undoLine = regexp.MustCompile(`To undo this import: (.*)\n`)

// undoOf returns the command that an import printed, made fit for a script.
func undoOf(t *testing.T, printed string) string {
	t.Helper()
	match := undoLine.FindStringSubmatch(printed)
	if match == nil {
		t.Fatalf("there is no undo command in\n%s", printed)
	}
	return match[1] + " --yes"
}

func paste(t *testing.T, addr, line string) string {
	t.Helper()
	out, err := pasted(t, addr, line).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func stocksOf(t *testing.T, catalog *client.Catalog) map[string]*client.Stock {
	t.Helper()
	stocks := map[string]*client.Stock{}
	for stock, err := range catalog.ListStock(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		stocks[stock.GetSku()] = stock
	}
	return stocks
}

func countedAt(at time.Time) string { return "--counted-at=" + at.Format(time.RFC3339Nano) }

// nextMillisecond waits for a time that a file can give, and that is after everything so far.
func nextMillisecond() time.Time {
	at := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	time.Sleep(time.Until(at) + time.Millisecond)
	return at
}

func TestUndoLeavesTheShelvesAsIfThereHadBeenNoImport(t *testing.T) {
	t.Parallel()
	for _, last := range []string{"creation", "total", "on-hand"} {
		for _, wrong := range []string{"total", "on-hand"} {
			t.Run(wrong+" after "+last, func(t *testing.T) {
				t.Parallel()
				undoInOneTwin(t, last, wrong)
			})
		}
	}
}

// undoInOneTwin gives two catalogs the same movements, and only one of them a wrong feed and its undo.
func undoInOneTwin(t *testing.T, lastKind, wrongKind string) {
	const skus = 100
	seed, _ := proctest.Soak(t)
	random, ctx := rand.New(rand.NewPCG(seed, 0)), t.Context()
	addr := proctest.StartReplica(t).Addr()
	sdk, err := client.New([]string{addr})
	if err != nil {
		t.Fatal(err)
	}
	defer sdk.Close()
	wronged, spared := sdk.Catalog("wronged"), sdk.Catalog("spared")
	both := func(call func(*client.Catalog) error) {
		t.Helper()
		for _, catalog := range []*client.Catalog{wronged, spared} {
			if err := call(catalog); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
	// Each SKU is a pool, and has an order for itself and for a pair. The true shelf never runs empty.
	beforeCreation := nextMillisecond()
	first := numberedFile(t, skus, "quantity", always("200"))
	both(func(c *client.Catalog) (err error) {
		output(t, addr, "import", first, "-c", c.Name())
		for i := 0; i < skus && err == nil; i++ {
			sku := numberedSKU(i)
			pair := client.NewStock{SKU: sku + "/pair", Quantity: 1000, DrawsFrom: []client.Item{{SKU: sku, Quantity: 2}}}
			if _, _, err = c.InitStockWith(ctx, pair); err == nil {
				_, err = c.Reserve(ctx, client.Order{ID: sku, Items: []client.Item{{SKU: sku, Quantity: 50}, {SKU: pair.SKU, Quantity: 50}}})
			}
			if err == nil {
				_, _, err = c.ShipItems(ctx, client.Shipment{ReservationID: sku, Items: []client.Item{{SKU: sku, Quantity: 20}, {SKU: pair.SKU, Quantity: 20}}})
			}
		}
		if err == nil {
			_, _, err = c.InitStock(ctx, "voucher", 1_000_000)
		}
		return err
	})
	nextMillisecond()
	beforeLastCount := nextMillisecond()
	flags := func(kind string, at time.Time) string {
		return map[string]string{"total": "--quantity-is=total", "on-hand": countedAt(at)}[kind]
	}
	if last := flags(lastKind, nextMillisecond()); last != "" {
		both(func(c *client.Catalog) error {
			output(t, addr, "import", numberedFile(t, skus, "quantity", always("210")), "-c", c.Name(), "--update", "--yes", last)
			return nil
		})
	}
	nextMillisecond()
	beforeWrongCount, wrongCount, afterWrongCount := nextMillisecond(), nextMillisecond(), nextMillisecond()
	move := func() {
		for range 3 * skus {
			sku, units := numberedSKU(random.IntN(skus)), 1+random.Int64N(2)
			at := []time.Time{{}, beforeCreation, beforeLastCount, beforeWrongCount, afterWrongCount}[random.IntN(5)]
			items, kind := []client.Item{{SKU: sku + []string{"", "/pair"}[random.IntN(2)], Quantity: units}}, random.IntN(9)
			both(func(c *client.Catalog) (err error) {
				switch back := (&client.Exchange{ReservationID: sku, Items: items, Shipped: true, EffectiveTime: at}); kind {
				case 0:
					_, _, err = c.AdjustStock(ctx, client.Adjustment{SKU: sku, Delta: units, EffectiveTime: at, Reason: "undo of import 17"})
				case 1:
					_, _, err = c.AdjustStock(ctx, client.Adjustment{SKU: sku, Delta: -units, EffectiveTime: at, AllowShortfall: true})
				case 2, 3, 4:
					_, _, err = c.ReturnItems(ctx, client.Return{ReservationID: sku, Items: items, WriteOff: kind != 4, Shipped: kind != 2, EffectiveTime: at})
				case 5:
					_, err = c.Reserve(ctx, client.Order{Items: []client.Item{{SKU: "voucher", Quantity: 1}}, Exchange: back})
				case 6: // One of the units stays shipped.
					_, err = c.Reserve(ctx, client.Order{Items: []client.Item{{SKU: items[0].SKU, Quantity: 1}}, Exchange: back})
				default:
					_, _, err = c.ShipItems(ctx, client.Shipment{ReservationID: sku, Items: items, EffectiveTime: at})
				}
				return err
			})
		}
	}
	move()
	before := stocksOf(t, wronged)
	wrong := numberedFile(t, skus, "quantity", func(i int) string {
		shelf := []int64{0, 0, 2, 150, 600, before[numberedSKU(i)].GetOnHand()}[i%6]
		if wrongKind == "total" {
			shelf += before[numberedSKU(i)].GetShipped()
		}
		return fmt.Sprint(shelf)
	})
	undo := undoOf(t, output(t, addr, "import", wrong, "-c", "wronged", "--update", "--yes", flags(wrongKind, wrongCount)))
	undos, changed := []string{undo}, stocksOf(t, wronged)
	if lastKind == "total" { // A second wrong feed follows, and is undone first.
		move()
		second := numberedFile(t, skus, "quantity", func(i int) string { return fmt.Sprint([]int{0, 3, 300, 900}[i%4]) })
		undos = []string{undoOf(t, output(t, addr, "import", second, "-c", "wronged", "--update", "--yes", countedAt(nextMillisecond()))), undo}
	}

	// Late messages arrive before the undo, and go on arriving after it.
	for _, undo := range undos {
		move()
		paste(t, addr, undo)
	}
	for round := range 2 {
		if round > 0 {
			move()
		}
		got := stocksOf(t, wronged)
		for sku, want := range stocksOf(t, spared) {
			if got[sku].GetTotal() != want.GetTotal() || got[sku].GetOnHand() != want.GetOnHand() {
				t.Fatalf("seed %d, round %d: got %v, want %v; the import had left %v", seed, round, got[sku], want, changed[sku])
			}
		}
	}
	if out := paste(t, addr, undo); !strings.Contains(out, "Nothing of the import is left") || strings.Contains(out, "Restored") {
		t.Errorf("one more undo says\n%s", out)
	}
	output(t, addr, "audit", "-c", "wronged")
}

func TestACorrectedFeedReplacesAWrongOne(t *testing.T) {
	t.Parallel()
	addr := proctest.StartReplica(t).Addr()
	output(t, addr, "init", numberedSKU(0), "10")
	at, later := nextMillisecond(), nextMillisecond()
	feed := func(count string, at time.Time) string {
		return output(t, addr, "import", numberedFile(t, 1, "quantity", always(count)), "--update", "--yes", countedAt(at))
	}
	paste(t, addr, undoOf(t, feed("90", at)))
	if out := feed("9", at); !strings.Contains(out, "Skipped 1 row whose SKU already has a count from the same time") {
		t.Errorf("a correction with the same time says\n%s", out)
	}
	feed("9", later)
	if got := stocksOf(t, crowd.Catalog(t, []string{addr}))[numberedSKU(0)]; got.GetOnHand() != 9 {
		t.Errorf("got %v, want 9 on hand", got)
	}
}

func TestAKilledImportIsUndoneByAKilledUndo(t *testing.T) {
	t.Parallel()
	const rows = 2000
	addr := proctest.StartReplica(t).Addr()
	catalog := crowd.Catalog(t, []string{addr})
	output(t, addr, "import", numberedFile(t, rows, "quantity,limit", always("5,1")))
	changed := func() (n int) {
		for _, stock := range stocksOf(t, catalog) {
			if stock.GetTotal() != 5 {
				n++
			}
		}
		return n
	}
	// Neither command can send enough bytes to finish.
	wrong := numberedFile(t, rows, "quantity,limit", always("50,2"))
	importing := proctest.Start(t, inventoryctl(t, stallAfter(t, 100*rows, addr), "import", wrong, "--update", "--yes", "--timeout=1m"))
	importing.WaitUntil("some counts", func() bool { return changed() >= rows/8 })
	importing.Kill()
	undo := undoOf(t, importing.Logs())
	undo = regexp.MustCompile(` --addr \S+`).ReplaceAllString(undo, "")

	// The import never got to this SKU, so the same change by somebody else stays.
	last := numberedSKU(rows - 1)
	output(t, addr, "set-rules", last, "--limit=2")
	before := changed()
	undoing := proctest.Start(t, pasted(t, stallAfter(t, 16*rows, addr), undo+" --timeout=1m"))
	undoing.WaitUntil("the first restored count", func() bool { return changed() < before })
	if undoing.Kill(); changed() == 0 {
		t.Fatal("the undo had restored every count before it was killed")
	}

	paste(t, addr, undo)
	for sku, stock := range stocksOf(t, catalog) {
		if limit := stock.GetRules().GetPerBuyerLimit(); stock.GetTotal() != 5 || (limit == 1) == (sku == last) {
			t.Errorf("after the undo: %v", stock)
		}
	}
	output(t, addr, "audit")
}

func TestUndoRefusesOnceTheLedgerIsPruned(t *testing.T) {
	t.Parallel()
	addr := proctest.StartReplica(t).Addr()
	output(t, addr, "init", numberedSKU(0), "10")
	undo := undoOf(t, output(t, addr, "import", numberedFile(t, 1, "total", always("90")), "--update", "--yes"))
	output(t, addr, "update-catalog", "--retention=1s", "--yes")
	proctest.Eventually(t, "the pruning", func() bool { return !strings.Contains(output(t, addr, "events"), "total_set") })
	cmd := pasted(t, addr, undo)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 3 || !strings.Contains(string(out), "no longer reaches back to the import") {
		t.Errorf("the undo exits with %d and says\n%s", cmd.ProcessState.ExitCode(), out)
	}
}

func TestAnUpdateAsksForANewerServer(t *testing.T) {
	t.Parallel()
	program := proctest.Released(t, "4db8f88", proctest.Inventoryd)
	addr := proctest.StartServer(t, proctest.Server{Program: program, Args: []string{"--redis", redistest.Start(t).URL()}}).Addr()
	output(t, addr, "init", numberedSKU(0), "10")
	for _, kind := range []string{"total", "available"} {
		cmd := inventoryctl(t, addr, "import", numberedFile(t, 1, "quantity", always("50")), "--update", "--yes", "--quantity-is", kind)
		out, _ := cmd.CombinedOutput()
		if text := string(out); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(text, "Upgrade every replica") || strings.Contains(text, "version must") {
			t.Errorf("an update of %s exits with %d and says\n%s", kind, cmd.ProcessState.ExitCode(), out)
		}
	}
}
