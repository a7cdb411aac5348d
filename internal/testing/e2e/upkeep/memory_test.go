package upkeep_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const overloaded = pb.ErrorReason_ERROR_REASON_OVERLOADED

// sellSteadily makes 200 single orders a second, none of which may fail.
// In the soak it makes 2,000 a second, and none may take two seconds.
func (s *shop) sellSteadily(d time.Duration) {
	var orders sync.WaitGroup
	start, gap := time.Now(), proctest.Sized(s.t, 5*time.Millisecond, 500*time.Microsecond)
	var failed atomic.Int64
	for at := time.Duration(0); at < d; at += gap {
		time.Sleep(time.Until(start.Add(at)))
		orders.Go(func() {
			ctx, cancel := context.WithTimeout(s.t.Context(), proctest.Sized(s.t, time.Minute, 2*time.Second))
			defer cancel()
			got, err := s.Reserve(ctx, crowd.Order("", client.NewID()))
			if got.GetOutcome() != pb.Outcome_OUTCOME_RESERVED && failed.Add(1) == 1 {
				s.t.Errorf("an order got %v, %v", got, err)
			}
		})
	}
	orders.Wait()
}

// stall opens streams, takes one message from each and then no more. It returns how many were refused.
func stall[M any](s *shop, n int, open func(api pb.InventoryServiceClient, i int) (grpc.ServerStreamingClient[M], error)) int {
	api := s.smallWindowClient()
	var refused atomic.Int64
	each(n, 200, func(i int) error {
		_, err := must(open(api, i)).Recv()
		if wire.Reason(err) == overloaded {
			refused.Add(1)
			return nil
		}
		return err
	})
	return int(refused.Load())
}

func (s *shop) stallReaders(n int, cursors ...string) int {
	return stall(s, n, func(api pb.InventoryServiceClient, i int) (grpc.ServerStreamingClient[pb.ReadEventsResponse], error) {
		return api.ReadEvents(s.t.Context(), &pb.ReadEventsRequest{Follow: true, Cursor: cursors[i%len(cursors)]})
	})
}

func TestSoakStreamsThatAreNotRead(t *testing.T) {
	proctest.OnlyInSoak(t)
	const streams = 1500
	s := openShop(t)
	s.sell(streams * 200)
	// Each starts at a place of its own, so that they share as little as can be.
	var cursors []string
	for event, err := range crowd.Catalog(t, []string{s.replica.Addr()}).ReadEvents(t.Context(), "") {
		if must(event, err).GetSequence()%200 == 1 {
			cursors = append(cursors, event.GetCursor())
		}
	}
	if refused := s.stallReaders(streams, cursors[:streams]...); refused > 0 {
		t.Errorf("%d streams were refused", refused)
	}
	s.sellSteadily(3 * time.Second)
	atMost(t, "MiB at the peak", s.peakMiB(), 512)
}

func TestFollowersBesideASale(t *testing.T) {
	openShop(t).followASale(30, 200*time.Millisecond)
}

func TestSoakFollowersKeepUpWithASale(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := openShop(t)
	atMost(t, "seconds until the last follower had all", s.followASale(1500, 6*time.Second).Seconds(), 2)
	atMost(t, "MiB at the peak", s.peakMiB(), 512)
}

// followASale sells for a time while n streams follow the ledger. It returns
// how long after the sale the last of them had every event.
func (s *shop) followASale(n int, d time.Duration) time.Duration {
	t := s.t
	crowd.Stock(t, s, "", plenty)
	connection := proctest.Dial(t, []string{s.replica.Addr()})
	events := make([]atomic.Int64, n)
	var followers sync.WaitGroup
	t.Cleanup(followers.Wait)
	for i := range events {
		// They only count, since decoding it all 1,500 times would take the cores of the sale.
		stream := must(connection.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, pb.InventoryService_ReadEvents_FullMethodName, proctest.Raw()))
		must(0, stream.SendMsg(new(must((&pb.ReadEventsRequest{Follow: true}).MarshalVT()))))
		must(0, stream.CloseSend())
		followers.Go(func() {
			for message := []byte(nil); stream.RecvMsg(&message) == nil; {
				for ; len(message) > 0; events[i].Add(1) {
					_, _, size := protowire.ConsumeField(message)
					message = message[size:]
				}
			}
		})
	}
	s.sellSteadily(d)
	ended, want := time.Now(), 1+must(s.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU})).GetSold()
	for i := range events {
		s.replica.WaitUntil("every follower to have every event", func() bool { return events[i].Load() == want })
	}
	return time.Since(ended)
}

// stockDirectly creates SKUs through a store of the test's own, which is quicker than a call for each.
func (s *shop) stockDirectly(n int, name func(i int) (catalog, sku string)) {
	db := must(conn.Open(s.t.Context(), conn.Config{URL: s.redis.URL()}))
	defer db.Close()
	direct := store.New(db, store.Config{})
	defer direct.Close()
	each(n, 1000, func(i int) error {
		catalog, sku := name(i)
		_, _, err := direct.InitStock(s.t.Context(), catalog, &inventory.NewStock{SKU: sku, Total: 1}, inventory.Note{})
		return err
	})
}

// The replica has the memory limit that it would take from a container of 64 MiB.
func TestAuditsAndStreamsWaitOrAreRefused(t *testing.T) {
	const skus = 2000
	s := openShop(t, "GOMEMLIMIT=58MiB")
	s.sell(1000)
	s.stockLargeCatalog(skus)
	s.auditLargeCatalog(8, skus)
	s.stallStreamsPastTheBudget(200)
	s.auditLargeCatalog(2, skus)
	s.sellSteadily(100 * time.Millisecond)
}

// The replica has the memory limit that it would take from a container of 1 GiB.
func TestSoakAuditsAndStreamsFitInMemory(t *testing.T) {
	proctest.OnlyInSoak(t)
	const skus = 1_000_000
	s := openShop(t, "GOMEMLIMIT=921MiB")
	s.sell(20_000)
	s.stockLargeCatalog(skus)
	s.auditLargeCatalog(8, skus)
	atMost(t, "MiB at the peak of eight audits", s.peakMiB(), 1024)
	s.stallStreamsPastTheBudget(4000)
	s.auditLargeCatalog(2, skus)
	s.sellSteadily(100 * time.Millisecond)
	atMost(t, "MiB at the peak with stalled streams too", s.peakMiB(), 1024)
}

func (s *shop) stockLargeCatalog(skus int) {
	s.stockDirectly(skus, func(i int) (string, string) { return "large", fmt.Sprintf("item-%07d", i) })
}

func (s *shop) auditLargeCatalog(atOnce int, skus int64) {
	each(atOnce, atOnce, func(int) error {
		got, err := s.Audit(s.t.Context(), &pb.AuditRequest{Catalog: "large"})
		if err == nil && (!got.GetConsistent() || got.GetSkus() != skus) {
			return fmt.Errorf("Audit = %v", got)
		}
		return err
	})
}

// stallStreamsPastTheBudget opens a few watchers, then more ledger readers than fit, then more watchers.
func (s *shop) stallStreamsPastTheBudget(streams int) {
	t := s.t
	stallWatchers := func() int {
		return stall(s, streams/20, func(api pb.InventoryServiceClient, _ int) (grpc.ServerStreamingClient[pb.WatchStockResponse], error) {
			return api.WatchStock(t.Context(), &pb.WatchStockRequest{Catalog: "large", Prefix: new("")})
		})
	}
	early, readers, late := stallWatchers(), s.stallReaders(streams, ""), stallWatchers()
	if t.Logf("%d watchers were refused, then %d readers, then %d watchers", early, readers, late); early > 0 || readers == 0 || late != streams/20 {
		t.Error("streams must be served up to the budget, and refused past it")
	}
}
