//go:build interop

package interop_test

import (
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var errCut = status.Error(codes.Internal, "the proxy cut the stream")

// cut ends a stream after its first message, of which it keeps at most two events. With io.EOF the status is OK.
func cut(end error) treatment {
	return func(c *call) error {
		return c.forward(func(m proto.Message) error {
			if page, isLedger := m.(*pb.ReadEventsResponse); isLedger && len(page.GetEvents()) > 2 {
				page.Events, page.Cursor = page.GetEvents()[:2], ""
			}
			if err := c.client.SendMsg(m); err != nil {
				return err
			}
			return end
		})
	}
}

// restock adds n events to a ledger, of which the last tells a reader to stop.
func (t *trial) restock(catalog string, n int) {
	t.Helper()
	for range n - 1 {
		must(t, t.shop.adjust(t, catalog, 1, ""))
	}
	must(t, t.shop.adjust(t, catalog, 1, "stop"))
}

func theLedgerResumes(t *trial) {
	catalog := t.catalog(1)
	for range 19 {
		must(t, t.shop.adjust(t, catalog, 1, ""))
	}
	t.behind(inTurn(cut(errCut), broken(codes.Unavailable), cut(errCut), pass))
	read, _ := t.send(protocol.Command{Ledger: &protocol.Ledger{Catalog: catalog, Cursor: t.shop.events(t, catalog)[2].GetCursor()}}).succeed()
	expectSequences(t, read, 4, 20)

	// Each break is a new outage, so together they may last longer than the client retries one.
	t.behind(slowly(100*time.Millisecond, inTurn(cut(errCut), cut(io.EOF), cut(errCut))))
	t.settings.RetryForMs = 300
	following := t.send(protocol.Command{Ledger: &protocol.Ledger{Catalog: catalog, Follow: true}})
	t.restock(catalog, 4)
	read, _ = following.succeed()
	expectSequences(t, read, 1, 24)
}

func theLedgerResumesFromItsEnd(t *trial) {
	if t.driver.name == "go" {
		t.Skip("the Go SDK does not offer from_end")
	}
	catalog, restocked := t.catalog(1), make(chan struct{})
	p := t.behind(inTurn(cut(errCut), func(c *call) error {
		select {
		case <-restocked:
		case <-c.client.Context().Done():
		}
		return pass(c)
	}))
	following := t.send(protocol.Command{Ledger: &protocol.Ledger{Catalog: catalog, Follow: true, FromEnd: true}})
	proctest.Eventually(t, "the stream to be opened again", func() bool { return len(p.seen()) > 1 })
	t.restock(catalog, 3)
	close(restocked)
	read, _ := following.succeed()
	expectSequences(t, read, 2, 4)
}

func aWatchResumes(t *trial) {
	catalog, p := t.catalog(1), t.behind(inTurn(cut(errCut), cut(io.EOF), broken(codes.Unavailable), pass))
	watching := t.send(protocol.Command{Watch: &protocol.Watch{Catalog: catalog, SKU: sku, UntilTotal: 3}})
	proctest.Eventually(t, "the fourth stream", func() bool { return len(p.seen()) >= 4 })
	t.restock(catalog, 2)
	if totals, _ := watching.succeed(); len(totals) < 2 || totals[0].Total != 1 || totals[len(totals)-1].Total != 3 {
		t.Errorf("the watch saw %+v", totals)
	}
	proctest.Eventually(t, "the stream to close once the loop is left", func() bool { return p.seen()[3].client.Context().Err() != nil })
}

func streamsEndWithTheirError(t *trial) {
	expectError := func(ledger *protocol.Ledger, want protocol.Result) {
		t.Helper()
		_, last := t.send(protocol.Command{Ledger: ledger}).end()
		if last.Error == nil {
			t.Fatalf("the stream ended with no error, in place of %+v", want)
		}
		t.expect(*last.Error, want)
	}
	catalog := t.catalog(1)
	cursor := t.shop.events(t, catalog)[0].GetCursor()
	_, err := t.shop.api.DeleteCatalog(t.Context(), &pb.DeleteCatalogRequest{Catalog: catalog})
	must(t, err)
	t.shop.stock(t, catalog, 1)
	expectError(&protocol.Ledger{Catalog: catalog, Cursor: cursor, Follow: true}, failed(codes.OutOfRange, pb.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE))

	t.behind(broken(codes.Unavailable))
	t.settings.RetryForMs = 100
	expectError(&protocol.Ledger{Catalog: catalog, Follow: true}, failed(codes.Unavailable, 0))
}
