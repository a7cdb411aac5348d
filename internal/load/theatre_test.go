package load

import (
	"fmt"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
	"github.com/inventoryd/inventoryd/server/servertest"
)

// openTheatre makes a hall of 20 rows with two ticket types, and returns a sale of all three SKUs.
// Each row has blocks of 2, 4 and 2 seats, and staff hold some of the first.
func openTheatre(t *testing.T, server *servertest.Server, childRules ...client.Rule) Config {
	hall, inHall := client.NewStock{SKU: "hall"}, []client.Item{{SKU: "hall", Quantity: 1}}
	for i := range 20 {
		hall.Rows = append(hall.Rows, client.Row{Name: fmt.Sprint(i), Labels: []string{"7", "5", "3", "1", "2", "4", "6", "8"}, Aisles: []int32{2, 6}})
	}
	catalog := server.Client().Catalog("theatre")
	for _, stock := range []client.NewStock{
		hall, {SKU: "adult", Quantity: 1000, DrawsFrom: inHall}, {SKU: "child", Quantity: 1000, DrawsFrom: inHall, Rules: childRules},
	} {
		if _, _, err := catalog.InitStockWith(t.Context(), stock); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := catalog.Reserve(t.Context(), client.Order{Items: inHall, Hold: time.Hour, Override: true}); err != nil {
		t.Fatal(err)
	}
	config := smallSale(Unary)
	config.Catalog, config.Existing = catalog.Name(), true
	return config
}

func TestARightSaleOfATheatrePasses(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*Config){
		"one ticket type":                   func(c *Config) { c.SKU, c.MaxQuantity, c.Pick = "adult", 3, 0.3 },
		"parties too wide for any block":    func(c *Config) { c.SKU, c.MaxQuantity, c.Buyers = "adult", 6, 15 },
		"carts of several types":            func(c *Config) { c.MaxLines, c.MaxQuantity, c.Pick = 3, 3, 0.5 },
		"choices among types with a bound":  func(c *Config) { c.Alternatives, c.MaxQuantity = 2, 5 },
		"split lines of types with a bound": func(c *Config) { c.Split, c.Alternatives, c.MaxLines, c.MaxQuantity = true, 1, 2, 5 },
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t)
			config := openTheatre(t, server, client.MaxPerOrder(2))
			change(&config)
			r := run(t, server.Client(), config)
			if wantFailed(t, r); r.Counts.Wins == 0 || r.Counts.Refusals == 0 {
				t.Errorf("got %+v", r.Counts)
			}
		})
	}
}

func TestOrdersOfTheWrongSizeAreRefusals(t *testing.T) {
	server := serve(t)
	config := openTheatre(t, server, client.MinPerOrder(2))
	config.SKU = "child"
	r := run(t, server.Client(), config)
	if wantFailed(t, r); r.Refusals["order_size"] != config.Buyers {
		t.Errorf("got %v", r.Refusals)
	}
}

// reseat changes the seats of each line that the server gives to those of a row of the cart's own.
func reseat(number func(line *pb.Item, seat int) int32) interceptor {
	row := 0
	return onAnswer(func(_ *pb.ReserveRequest, r *pb.ReserveResponse) {
		row++
		for _, line := range r.GetReservation().GetItems() {
			for i := range line.GetSeats() {
				line.Seats[i] = &pb.Seat{Row: fmt.Sprint(row), Number: number(line, i)}
			}
		}
	})
}

func TestVerdictCatchesEachWrongSeatInATheatre(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for name, test := range map[string]fault{
		"a seat sold as two types": {func(*Config) {}, onAnswer(func(_ *pb.ReserveRequest, r *pb.ReserveResponse) {
			if line := r.GetReservation().GetItems()[0]; !seen[line.GetSku()] {
				seen[line.GetSku()], line.Seats[0] = true, &pb.Seat{Row: "19", Number: 1}
			}
		}), []string{"no seat twice"}},
		"a party across an aisle": {
			func(c *Config) { c.SKU, c.MaxQuantity = "adult", 3 },
			reseat(func(_ *pb.Item, seat int) int32 { return int32(2 + seat) }),
			[]string{"carts as asked"},
		},
		"a child away from its adult": {
			func(c *Config) { c.MinLines, c.MaxLines = 3, 3 },
			reseat(func(line *pb.Item, _ int) int32 {
				return map[string]int32{"adult": 3, "hall": 4, "child": 6}[line.GetSku()]
			}),
			[]string{"carts as asked"},
		},
		"a ticket type refused beside a free block": {
			func(c *Config) { c.SKU, c.MaxQuantity = "adult", 2 },
			onFirstReserve(func(_ *pb.ReserveRequest, response *pb.ReserveResponse, _ func() error) error {
				response.Outcome, response.Refusal = pb.Outcome_OUTCOME_SOLD_OUT, &pb.Refusal{Sku: "hall"}
				return nil
			}),
			[]string{"pools"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t)
			config := openTheatre(t, server)
			config.Buyers = 15
			test.change(&config)
			wantFailed(t, run(t, connect(t, server, test.intercept), config), test.failed...)
		})
	}
}
