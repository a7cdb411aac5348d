package main

import (
	"bufio"
	"context"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/server/servertest"
)

func TestAnOrderChangesWhileItIsCancelled(t *testing.T) {
	type change func(context.Context, *client.Catalog) error
	pay := func(ctx context.Context, shop *client.Catalog) error {
		_, err := shop.Confirm(ctx, "order")
		return err
	}
	ship := func(ctx context.Context, shop *client.Catalog) error {
		_, _, err := shop.ShipItems(ctx, client.Shipment{ReservationID: "order", Items: []client.Item{{SKU: "boot", Quantity: 1}}})
		return err
	}
	giveBack := func(items ...client.Item) change {
		return func(ctx context.Context, shop *client.Catalog) error {
			_, _, err := shop.ReturnItems(ctx, client.Return{ReservationID: "order", Items: items})
			return err
		}
	}
	server := servertest.Start(t)
	for name, c := range map[string]struct {
		before     map[string]change // by the name of the call
		loseAnswer string
		want       string
		exit       int
		sold       int64
	}{
		"not-at-all":      {want: `released +boot=2$`},
		"paid":            {before: map[string]change{"Release": pay}, want: `returned +boot=2 +returned boot=2$`},
		"shipped":         {before: map[string]change{"Release": pay, "ReturnItems": ship}, want: `sold .*NOT CANCELLED: boot=1 has been shipped`, exit: exitRefused, sold: 2},
		"returned":        {before: map[string]change{"Release": pay, "ReturnItems": giveBack()}, want: `returned boot=2$`},
		"partly-returned": {before: map[string]change{"Release": pay, "ReturnItems": giveBack(client.Item{SKU: "boot", Quantity: 1})}, want: `returned boot=2$`},
		"release-unheard": {loseAnswer: "Release", want: `held .*OUTCOME UNKNOWN`, exit: exitUnknown},
		"return-unheard":  {before: map[string]change{"Release": pay}, loseAnswer: "ReturnItems", want: `returned .*OUTCOME UNKNOWN`, exit: exitUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, shop := t.Context(), server.Client().Catalog(name)
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			_, _, err := shop.InitStock(ctx, "boot", 5)
			must(err)
			hold, err := shop.Reserve(ctx, client.Order{ID: "order", Items: []client.Item{{SKU: "boot", Quantity: 2}}, Hold: time.Hour})
			must(err)
			interfere := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, send grpc.UnaryInvoker, options ...grpc.CallOption) error {
				if change := c.before[path.Base(method)]; change != nil {
					delete(c.before, path.Base(method))
					must(change(ctx, shop))
				}
				if err := send(ctx, method, request, reply, conn, options...); path.Base(method) != c.loseAnswer {
					return err
				}
				return status.Error(codes.Unavailable, "the connection broke")
			}
			operator, err := client.New([]string{server.Addr()}, client.WithRetryFor(0), client.WithDialOptions(grpc.WithChainUnaryInterceptor(interfere)))
			must(err)
			defer operator.Close()

			order := buyerOrder{Reservation: hold, catalog: operator.Catalog(name)}
			order.cancel(ctx, "fraud")

			var table strings.Builder
			out := bufio.NewWriter(&table)
			tabulateOrders(out, []buyerOrder{order})
			must(out.Flush())
			counts, err := shop.GetSold(ctx, "boot")
			must(err)
			if !regexp.MustCompile("(?m)"+c.want).MatchString(table.String()) || exitCodeOf(order.err) != c.exit {
				t.Errorf("got exit code %d and\n%s", exitCodeOf(order.err), &table)
			}
			if counts.GetSold() != c.sold || counts.GetHeld() != 0 || len(c.before) > 0 {
				t.Errorf("got %v, with %d changes not made", counts, len(c.before))
			}
		})
	}
}
