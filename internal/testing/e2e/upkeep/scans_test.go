package upkeep_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A batch of orders marks its shard as busy for half a second, even if they are refused. Scans then get a tenth
// of Redis's time. The test counts the records that are scanned meanwhile, so a slow machine can only lower the count.
func TestScansYieldToASale(t *testing.T) {
	const (
		records = 2 * batchSize
		busyFor = 400 * time.Millisecond
		// The store counts each scanned record as at least a microsecond of Redis's time.
		mostRecords = int(busyFor / 10 / time.Microsecond)
	)
	s := openShop(t)
	s.sell(records)
	crowd.Stock(t, s, "sale", 0)
	var rush pb.BatchReserveRequest
	for i := range batchSize {
		rush.Requests = append(rush.Requests, crowd.Order("sale", fmt.Sprint(i)))
	}
	for range 3 {
		end := time.Now().Add(busyFor)
		must(s.BatchReserve(t.Context(), &rush))
		var scans atomic.Int64
		each(4, 4, func(int) error {
			for {
				if err := s.wantListed(t.Context(), allHolds, 0); err != nil || time.Now().After(end) {
					return err
				}
				scans.Add(1)
			}
		})
		atMost(t, "records scanned beside a sale", float64(scans.Load()*records), float64(mostRecords))
	}
}

// allHolds scans every record, and finds none in a catalog that has only sales.
var allHolds = &pb.ListReservationsRequest{State: pb.State_STATE_HELD}

func (s *shop) wantListed(ctx context.Context, request *pb.ListReservationsRequest, want int) error {
	page, err := s.ListReservations(ctx, request)
	if err == nil && len(page.GetReservations()) != want {
		return fmt.Errorf("%v found %v", request, page)
	}
	return err
}

// period adds up the batches that a sale at full speed sold, and all the CPU time that Redis used meanwhile.
type period struct{ batches, redisSeconds float64 }

func (p *period) add(s *shop, d time.Duration) {
	before := s.redisSeconds()
	stop := repeat(s.t, 16, func(context.Context, int) error { return s.sellBatch(s.t.Context(), true) })
	time.Sleep(d)
	p.batches += float64(stop())
	p.redisSeconds += s.redisSeconds() - before
}

// besideASale runs a sale alone and beside 100 callers of a scan, in turns.
func (s *shop) besideASale(what string, scan func(ctx context.Context, i int) error) {
	var alone, beside period
	scans, d := 0, 2*time.Second
	for range 2 {
		alone.add(s, d)
		stop := repeat(s.t, 100, scan)
		beside.add(s, d)
		scans += stop()
	}
	must(0, scan(s.t.Context(), 1))
	s.t.Logf("beside %d %s, the sale kept %.0f%% of its rate", scans, what, 100*beside.batches/alone.batches)
	atMost(s.t, "their share of Redis's CPU", 1-beside.batches*alone.redisSeconds/alone.batches/beside.redisSeconds, 0.2)
}

func TestSoakScansTakeLittleFromASale(t *testing.T) {
	proctest.OnlyInSoak(t)
	for what, request := range map[string]func(buyer string) (_ *pb.ListReservationsRequest, found int){
		"look-ups by buyer": func(buyer string) (*pb.ListReservationsRequest, int) {
			return &pb.ListReservationsRequest{BuyerId: buyer}, 1
		},
		"filtered pages": func(string) (*pb.ListReservationsRequest, int) {
			return allHolds, 0
		},
	} {
		t.Run(what, func(t *testing.T) {
			s := openShop(t)
			first, units := (batches.Load()+1)*batchSize, 200_000
			s.sell(units)
			s.besideASale(what, func(ctx context.Context, i int) error {
				ask, want := request(fmt.Sprint("buyer-", first+int64(i%units)))
				return s.wantListed(ctx, ask, want)
			})
		})
	}
}

const catalogsInAPage = 100

// openManyCatalogs returns a replica that starts after the catalogs were made, and so has yet to visit any.
func openManyCatalogs(t *testing.T, catalogs int) *shop {
	s := openShop(t)
	s.stockDirectly(catalogs, func(i int) (string, string) { return fmt.Sprintf("shop-%06d", i), crowd.SKU })
	s.replica.Kill()
	return s.another()
}

func (s *shop) wantPagesOfCatalogs(pages int) {
	token := ""
	for n := range pages {
		page := must(s.ListCatalogs(s.t.Context(), &pb.ListCatalogsRequest{PageSize: catalogsInAPage, PageToken: token}))
		if got := page.GetCatalogs(); len(got) != catalogsInAPage || got[0].GetName() != fmt.Sprintf("shop-%06d", n*catalogsInAPage) {
			s.t.Fatalf("page %d is %v", n, page)
		}
		token = page.GetNextPageToken()
	}
}

func TestNewReplicaListsCatalogsInPages(t *testing.T) {
	openManyCatalogs(t, 3*catalogsInAPage).wantPagesOfCatalogs(3)
}

func TestSoakManyCatalogs(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := openManyCatalogs(t, 100_000)
	idle, before, redisBefore := 5*time.Second, must(s.process().Stat()).CPUTime(), s.redisSeconds()
	time.Sleep(idle)
	atMost(t, "an idle replica's share of a core", (must(s.process().Stat()).CPUTime()-before)/idle.Seconds(), 0.05)
	atMost(t, "its Redis's share of a core", (s.redisSeconds()-redisBefore)/idle.Seconds(), 0.05)

	const pages = 100
	redisBefore = s.redisSeconds()
	s.wantPagesOfCatalogs(pages)
	atMost(t, "ms of Redis for a page of 100", 1000*(s.redisSeconds()-redisBefore)/pages, 10)

	s.sell(batchSize)
	s.besideASale("pages of catalogs", func(ctx context.Context, _ int) error {
		_, err := s.ListCatalogs(ctx, &pb.ListCatalogsRequest{PageSize: catalogsInAPage})
		return err
	})
}
