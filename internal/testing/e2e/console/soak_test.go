//go:build interop

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// create makes n SKUs.
func (s site) create(t *testing.T, n int, request func(i int) *pb.InitStockRequest) {
	api := proctest.API(t, s.Addr())
	const callers = 256
	calls, ctx := errgroup.WithContext(t.Context())
	for caller := range callers {
		calls.Go(func() (err error) {
			for i := caller; i < n && err == nil; i += callers {
				_, err = api.InitStock(ctx, request(i))
			}
			return err
		})
	}
	must(t, calls.Wait())
}

func catalog(i int) *pb.InitStockRequest {
	return &pb.InitStockRequest{Catalog: fmt.Sprintf("shop-%04d", i), Sku: "mug", Quantity: new(int64(100))}
}

// arena has 100,000 seats.
func arena(int) *pb.InitStockRequest {
	request := &pb.InitStockRequest{Sku: "arena"}
	for row := range 200 {
		request.Rows = append(request.Rows, &pb.Row{Name: strconv.Itoa(row + 1), Seats: 500, Aisles: []int32{100, 200, 300, 400}})
	}
	return request
}

func TestSoakTenThousandCatalogs(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := startSite(t)
	s.create(t, 10_000, catalog)
	s.run(t, "scale.js", "catalogs")
}

func TestSoakAMillionSKUs(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := startSite(t)
	s.create(t, 1_000_000, func(i int) *pb.InitStockRequest {
		return &pb.InitStockRequest{Sku: fmt.Sprintf("sku-%06d", i), Quantity: new(int64(100))}
	})
	s.run(t, "scale.js", "skus")
}

func TestSoakAHundredThousandSeats(t *testing.T) {
	proctest.OnlyInSoak(t)
	s := startSite(t)
	s.create(t, 1, arena)
	sellSeats(t, s, 10*time.Millisecond)
	s.run(t, "scale.js", "seats")
}

// sellSeats keeps the arena's map changing until the test ends.
func sellSeats(t *testing.T, s site, every time.Duration) {
	api, ctx := proctest.API(t, s.Addr()), t.Context()
	var selling sync.WaitGroup
	t.Cleanup(selling.Wait)
	selling.Go(func() {
		for i := 0; batch.Pause(ctx, every) == nil; i++ {
			order := &pb.ReserveRequest{ReservationId: "seats-" + strconv.Itoa(i), Items: []*pb.Item{{Sku: "arena", Quantity: 2}}}
			if _, err := api.Reserve(ctx, order); err != nil && ctx.Err() == nil {
				t.Errorf("selling seats: %v", err)
			}
		}
	})
}

// call is one request of a view, as browser/record.js saw it.
type call struct {
	Milliseconds float64
	URL, Body    string
}

// replay makes a view's calls at their times, and holds its streams open, until the context ends.
func replay(ctx context.Context, t *testing.T, calls []call, answers *atomic.Int64) {
	browser := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 6, MaxIdleConnsPerHost: 6}}
	defer browser.CloseIdleConnections()
	var open sync.WaitGroup
	defer open.Wait()
	start := time.Now()
	for _, c := range calls {
		if batch.Pause(ctx, time.Duration(c.Milliseconds)*time.Millisecond-time.Since(start)) != nil {
			return
		}
		open.Go(func() {
			if err := c.send(ctx, browser); err == nil {
				answers.Add(1)
			} else if ctx.Err() == nil {
				t.Errorf("%s: %v", c.URL, err)
			}
		})
	}
}

func (c call) send(ctx context.Context, browser *http.Client) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, strings.NewReader(c.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// Fifty browsers would take the processors that they do not share with a real server. So Chromium shows each view once,
// and fifty plain clients repeat its calls. Every round includes the opening of all fifty, which costs the most.
func TestSoakFiftyConsolesLeaveASaleItsRate(t *testing.T) {
	proctest.OnlyInSoak(t)
	const consoles, rounds, span = 50, 5, 6 * time.Second
	s := startSite(t)
	s.create(t, 100, catalog)
	s.create(t, 1, arena)
	sellSeats(t, s, 10*time.Millisecond)
	api := proctest.API(t, s.Addr())
	crowd.Start(t, api, crowd.SDK(t, s.Addr()))

	file := filepath.Join(t.TempDir(), "calls.json")
	s.run(t, "record.js", file, strconv.FormatInt(span.Milliseconds(), 10))
	recorded, err := os.ReadFile(file)
	must(t, err)
	var views [][]call
	must(t, json.Unmarshal(recorded, &views))

	sold := func() float64 {
		counts, err := api.GetSold(t.Context(), &pb.GetSoldRequest{Sku: crowd.SKU})
		must(t, err)
		return float64(counts.GetSold())
	}
	var answers atomic.Int64
	rate := func(consoles int) float64 {
		ctx, cancel := context.WithTimeout(t.Context(), span)
		defer cancel()
		var open sync.WaitGroup
		defer open.Wait()
		before, start := sold(), time.Now()
		for i := range consoles {
			open.Go(func() {
				_ = batch.Pause(ctx, time.Duration(i)*time.Second/time.Duration(consoles)) // People do not click in step.
				replay(ctx, t, views[i%len(views)], &answers)
			})
		}
		<-ctx.Done()
		return (sold() - before) / time.Since(start).Seconds()
	}
	var ratios []float64
	for range rounds {
		alone, watched := rate(0), rate(consoles)
		t.Logf("%.0f orders/s alone, %.0f beside %d consoles", alone, watched, consoles)
		ratios = append(ratios, watched/alone)
	}
	slices.Sort(ratios)
	median := ratios[rounds/2]
	t.Logf("the sale kept %.0f%% of its rate, while the consoles got %d answers", 100*median, answers.Load())
	if median < 0.9 || answers.Load() < consoles*rounds {
		t.Error("want 90%, and answers for every console")
	}
}
