package load

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
	"github.com/inventoryd/inventoryd/server/servertest"
)

func pooled(c *Config)  { c.SKUs, c.Pool = 3, 60 }
func seated(c *Config)  { c.RowSeats, c.Stock, c.MaxQuantity = 10, 1000, 3 }
func waiting(c *Config) { c.Hold, c.Wait, c.Pay, c.Release = time.Hour, time.Hour, 0.5, 0.5 }

func TestChoicesSellEveryUnit(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode, server *servertest.Server) {
		for name, test := range map[string]struct {
			change func(*Config)
			sold   int64
		}{
			"a pool":       {pooled, 60},
			"alternatives": {func(c *Config) { c.SKUs, c.Zipf, c.Alternatives = 3, 5, 2 }, 150},
			"split lines": {func(c *Config) {
				c.SKUs, c.Stock, c.Alternatives, c.Split, c.MaxQuantity, c.MaxLines = 4, 7, 3, true, 2, 2
			}, 28},
			"seats":          {func(c *Config) { c.RowSeats, c.MaxQuantity, c.Pick = 8, 3, 0.3 }, 50},
			"a waiting list": {waiting, 50},
			"a draw":         {func(c *Config) { waiting(c); c.Draw = 200 * time.Millisecond }, 50},
		} {
			config := smallSale(mode)
			test.change(&config)
			r := run(t, server.Client(), config)
			if wantFailed(t, r); r.Units.Sold != test.sold {
				t.Errorf("%s: %d sold, want %d: %+v", name, r.Units.Sold, test.sold, r.Counts)
			}
			if n := r.Counts; n.Wins+n.Refusals+n.Waiters != 150 || n.Paid+n.Released != n.Wins+n.Offers || config.Wait > 0 && n.Waiters == 0 {
				t.Errorf("%s: the checkouts do not add up: %+v", name, n)
			}
		}
	})
}

func TestEverythingAtOnceWithLostAnswers(t *testing.T) {
	eachMode(t, func(t *testing.T, mode Mode, server *servertest.Server) {
		config := smallCheckout(mode)
		config.SKUs, config.Stock, config.Pool, config.RowSeats, config.Pick = 4, 20, 70, 6, 0.2
		config.Alternatives, config.MaxLines, config.Accounts, config.MaxErrors = 1, 1, 400, 1
		config.Wait, config.Draw = time.Hour, 200*time.Millisecond
		r := run(t, connect(t, server, cutSomeCheckouts()), config)
		if wantFailed(t, r); r.Counts.Offers == 0 || r.Counts.Unknown == 0 {
			t.Errorf("got %+v", r.Counts)
		}
	})
}

func TestExistingPoolsAndSeatsAreChecked(t *testing.T) {
	server := serve(t)
	shop := server.Client().Catalog("shop")
	for _, stock := range []client.NewStock{
		{SKU: "part", Quantity: 101},
		{SKU: "pair", Quantity: 1000, DrawsFrom: []client.Item{{SKU: "part", Quantity: 2}}},
		{SKU: "stalls", Rows: []client.Row{{Name: "A", Seats: 2}, {Name: "B", Seats: 30}}},
	} {
		if _, _, err := shop.InitStockWith(t.Context(), stock); err != nil {
			t.Fatal(err)
		}
	}
	config := smallSale(SDK)
	config.Catalog, config.Existing, config.SKU, config.Buyers = "shop", true, "pair", 10
	if r := run(t, server.Client(), config); !r.Passed || r.Pools.Bought != 20 || r.Units.Bought != 10 {
		t.Errorf("got %+v and %+v", r.Checks, r.Pools)
	}
	config.SKU, config.Buyers, config.MaxQuantity, config.Pick = "", 300, 4, 0.3
	wantFailed(t, run(t, server.Client(), config))
}

// onRequest changes every request of one kind.
func onRequest[Request any](change func(Request)) interceptor {
	return func(request, _ any, send func() error) error {
		if r, ok := request.(Request); ok {
			change(r)
		}
		return send()
	}
}

func onAnswer(change func(*pb.ReserveRequest, *pb.ReserveResponse)) interceptor {
	var mu sync.Mutex
	return func(request, response any, send func() error) error {
		err := send()
		if r, ok := request.(*pb.ReserveRequest); ok {
			mu.Lock()
			defer mu.Unlock()
			change(r, response.(*pb.ReserveResponse))
		}
		return err
	}
}

func TestVerdictCatchesEachWrongChoice(t *testing.T) {
	var firstSeats []*pb.Seat
	catches(t, map[string]fault{
		"a pool that is passed": {pooled, onRequest(func(r *pb.InitStockRequest) {
			if r.Sku == "item-pool" {
				r.Quantity = new(int64(61))
			}
		}), []string{"pools"}},
		"a pool that is not drawn from": {
			func(c *Config) { pooled(c); c.Pool = 1000 }, onRequest(func(r *pb.InitStockRequest) { r.DrawsFrom = nil }), []string{"pools"},
		},
		"alternatives that are not tried": {
			func(c *Config) { c.SKUs, c.Zipf, c.Alternatives = 3, 5, 2 },
			func(request, _ any, send func() error) error {
				if r, ok := request.(*pb.ReserveRequest); ok {
					defer func(asked []string) { r.Items[0].Alternatives = asked }(r.Items[0].Alternatives)
					r.Items[0].Alternatives = nil
				}
				return send()
			},
			[]string{"not undersold"},
		},
		"a seat sold twice": {func(c *Config) { seated(c); c.MaxQuantity = 1 }, onAnswer(func(_ *pb.ReserveRequest, r *pb.ReserveResponse) {
			if firstSeats == nil {
				firstSeats = r.Reservation.Items[0].Seats
			}
			r.Reservation.Items[0].Seats = firstSeats
		}), []string{"no seat twice"}},
		"a party that sits apart": {func(c *Config) { seated(c); c.Pay, c.Hold, c.Release = 0, time.Hour, 1 }, onAnswer(func(_ *pb.ReserveRequest, r *pb.ReserveResponse) {
			r.Reservation.Items[0].Seats[0].Row = "100"
		}), []string{"carts as asked"}},
		"a party refused beside a free block": {seated, onFirstReserve(func(request *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
			return soldOut(request, response)
		}), []string{"not undersold"}},
		"a cart refused while its pool has units": {
			func(c *Config) { pooled(c); c.Stock, c.Pool = 1000, 1000 },
			onFirstReserve(func(_ *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
				response.Outcome, response.Refusal = pb.Outcome_OUTCOME_SOLD_OUT, &pb.Refusal{Sku: "item-pool"}
				return nil
			}),
			[]string{"pools"},
		},
		"a waiter with no place": {waiting, onFirstReserve(func(_ *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
			response.Outcome = pb.Outcome_OUTCOME_WAITING
			return nil
		}), []string{"none passed over"}},
		"offers that never come": {
			func(c *Config) { waiting(c); c.Draw, c.RetryFor = time.Millisecond, 50*time.Millisecond },
			onRequest(func(r *pb.UpdateCatalogRequest) { r.Rules.OpenTime = timestamppb.New(time.Now().Add(time.Minute)) }),
			[]string{"none passed over"},
		},
	})
}

// The server is told that the first waiter wants more than there is, so it serves the later ones.
func TestVerdictCatchesAWaiterWhoIsPassedOver(t *testing.T) {
	var done atomic.Bool
	c := connect(t, serve(t), func(request, _ any, send func() error) error {
		if r, ok := request.(*pb.ReserveRequest); ok && !done.Swap(true) {
			defer func() { r.Items[0].Quantity = 1 }()
			r.Items[0].Quantity = 1000
		}
		return send()
	})
	config := smallSale(Unary)
	waiting(&config)
	config.Concurrency = 1
	wantFailed(t, run(t, c, config), "none passed over")
}

func TestWaitlistCheckKnowsWhoseTurnItIs(t *testing.T) {
	const (
		held    = pb.EventKind_EVENT_KIND_HELD
		joins   = pb.EventKind_EVENT_KIND_WAITING
		offered = pb.EventKind_EVENT_KIND_OFFERED
		expired = pb.EventKind_EVENT_KIND_EXPIRED
		opening = 10
	)
	type step struct {
		second int64
		kind   pb.EventKind
		buyer  int64
	}
	for name, test := range map[string]struct {
		steps      []step
		passedOver int64
		// needsCounts is set where no later buyer gets the waiter's cart, so only the counts can tell.
		needsCounts bool
	}{
		"in order":                    {steps: []step{{11, held, 1}, {12, joins, 2}, {12, joins, 3}, {13, expired, 1}, {13, offered, 2}}},
		"out of order":                {steps: []step{{11, held, 1}, {12, joins, 2}, {12, joins, 3}, {13, expired, 1}, {13, offered, 3}}, passedOver: 1},
		"a newcomer first":            {steps: []step{{11, held, 1}, {12, joins, 2}, {13, expired, 1}, {13, held, 3}}, passedOver: 1},
		"after the wait ran out":      {steps: []step{{11, held, 1}, {12, joins, 2}, {112, expired, 1}, {112, held, 3}}},
		"any order in a draw":         {steps: []step{{1, joins, 1}, {2, joins, 2}, {10, offered, 2}}},
		"a latecomer before the draw": {steps: []step{{1, joins, 1}, {10, joins, 2}, {10, offered, 2}}, passedOver: 1},
		"left waiting beside a unit":  {steps: []step{{1, joins, 1}, {101, expired, 1}}, passedOver: 1, needsCounts: true},
	} {
		for _, namesSeat := range []bool{false, true} {
			config, want := Default(), test.passedOver
			s := &shop{
				config: &config, catalogs: []string{"shop"}, skus: []string{"item"}, onSale: 1,
				before: []counts{{available: 1}}, openTime: time.Unix(opening, 0),
			}
			if namesSeat {
				config.Pick, s.seatMaps = 1, map[int]*seatMap{0: emptySeatMap(evenRows(1, 1))}
				if test.needsCounts {
					want = 0
				}
			}
			list := newWaitlistCheck(s)
			for i, s := range test.steps {
				list.apply(&pb.Event{
					Sequence: int64(i + 1), Kind: s.kind, Time: &timestamppb.Timestamp{Seconds: s.second}, Cause: pb.Outcome_OUTCOME_SOLD_OUT,
					Reservation: &pb.Reservation{
						ReservationId: numberedID("id", s.buyer), Items: []*pb.Item{{Sku: "item", Quantity: 1}},
						ExpireTime: &timestamppb.Timestamp{Seconds: s.second + 100},
					},
				})
			}
			if list.passedOver != want {
				t.Errorf("%s, with a named seat %t: %d passed over, want %d", name, namesSeat, list.passedOver, want)
			}
		}
	}
}
