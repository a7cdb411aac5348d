package sdk_test

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

func TestManualShowsTheWriterThatIsTested(t *testing.T) {
	source, err := os.ReadFile("writer_test.go")
	check(t, err)
	manual, err := os.ReadFile("../../../../docs/sdk.md")
	check(t, err)
	if _, pattern, _ := strings.Cut(string(source), "docs/sdk.md.\n\n"); !strings.Contains(string(manual), "```go\n"+pattern+"```") {
		t.Error("docs/sdk.md differs from writer_test.go")
	}
}

func TestManualsWriterLosesNothingToFailuresOrRetention(t *testing.T) {
	const orders = 2000
	shop, _ := openShop(t, orders)
	ctx, postgres := proctest.Context(t), pgtest.Start(t)
	url := postgres.Create("shop", "")
	db := postgres.Connect(url)
	_, err := db.Exec(ctx, `
		CREATE TABLE orders (id text PRIMARY KEY CONSTRAINT outage CHECK (id <> '1500'), state text, reservation jsonb);
		CREATE TABLE ledger AS SELECT ''::text AS position`)
	check(t, err)
	sales := make([]client.Order, orders)
	for i := range sales {
		sales[i] = client.Order{ID: strconv.Itoa(i), Items: sneaker(), Metadata: map[string]string{"note": `'"\ 靴`}}
	}
	for _, result := range shop.BatchReserve(ctx, sales) {
		check(t, result.Err)
	}
	if err := writeOrders(ctx, postgres.Connect(url), shop); !strings.Contains(err.Error(), "outage") {
		t.Fatalf("the writer ended with %v", err)
	}

	// While the writer is down a sale is returned, and all that it has yet to write outlives the retention.
	_, _, err = shop.ReturnItems(ctx, client.Return{ReservationID: "7"})
	check(t, err)
	_, err = shop.Update(ctx, client.Retention(time.Millisecond))
	check(t, err)
	_, err = db.Exec(ctx, `ALTER TABLE orders DROP CONSTRAINT outage`)
	check(t, err)
	time.Sleep(1500 * time.Millisecond) // No signal says that pruning was held back, so give it time to go wrong.

	running, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func(conn *pgx.Conn) { ended <- writeOrders(running, conn, shop) }(postgres.Connect(url))
	proctest.Eventually(t, "the pruning of what was written", func() bool {
		_, err := shop.GetReservation(ctx, "7")
		return errors.Is(err, client.ErrNotFound) || len(ended) > 0
	})
	if stop(); !errors.Is(<-ended, context.Canceled) {
		t.Error("the writer did not run until it was stopped")
	}
	var sold, returned int
	check(t, db.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state = 'STATE_SOLD'), count(*) FILTER (WHERE state = 'STATE_RETURNED')
		FROM orders WHERE reservation->'metadata'->>'note' = $1`, sales[0].Metadata["note"]).Scan(&sold, &returned))
	if sold != orders-1 || returned != 1 {
		t.Errorf("the table has %d sold and %d returned", sold, returned)
	}
}
