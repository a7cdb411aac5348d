package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const hold = 10 * time.Minute

func sell(ctx context.Context, c *client.Client, sale *protocol.Sale) (protocol.Reply, error) {
	checkout := checkOut
	if sale.Plain {
		checkout = checkOutPlainly
	}
	var wins atomic.Int64
	var buyers errgroup.Group
	start := time.Now()
	for range sale.Buyers {
		buyers.Go(func() error {
			for sale.ForMs == 0 || time.Since(start) < milliseconds(sale.ForMs) {
				if err := checkout(ctx, c, sale); errors.Is(err, client.ErrRefused) {
					break
				} else if err != nil {
					return err
				}
				wins.Add(1)
				time.Sleep(milliseconds(sale.PauseMs))
			}
			return nil
		})
	}
	err := buyers.Wait()
	return protocol.Reply{Wins: wins.Load(), Seconds: time.Since(start).Seconds()}, err
}

func checkOut(ctx context.Context, c *client.Client, sale *protocol.Sale) error {
	shop := c.Catalog(sale.Catalog)
	order := client.Order{ID: client.NewID(), Items: []client.Item{{SKU: sale.SKU, Quantity: 1}}, Hold: hold}
	_, err := shop.Reserve(ctx, order)
	for order.IsRetry = true; errors.Is(err, client.ErrOutcomeUnknown); {
		_, err = shop.Reserve(ctx, order)
	}
	for unpaid := err == nil; unpaid; unpaid = errors.Is(err, client.ErrOutcomeUnknown) {
		_, err = shop.Confirm(ctx, order.ID)
	}
	return err
}

func checkOutPlainly(ctx context.Context, c *client.Client, sale *protocol.Sale) error {
	id := client.NewID()
	response, err := c.API().Reserve(ctx, &pb.ReserveRequest{
		Catalog: sale.Catalog, ReservationId: id, Items: []*pb.Item{{Sku: sale.SKU, Quantity: 1}}, Hold: durationpb.New(hold),
	})
	if err != nil {
		return err
	}
	if response.GetOutcome() != pb.Outcome_OUTCOME_RESERVED {
		return client.ErrRefused
	}
	_, err = c.API().Confirm(ctx, &pb.ConfirmRequest{Catalog: sale.Catalog, ReservationId: id})
	return err
}
