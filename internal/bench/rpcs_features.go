package bench

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// take and takeUnary fail for a cart that is refused.
func (c calls) take(o client.Order) error { return errOf(c.busy.Reserve(c.ctx, o)) }

func (c calls) takeUnary(r *pb.ReserveRequest) error {
	response, err := c.api.Reserve(c.ctx, r)
	if response.GetRefusal() != nil {
		return fmt.Errorf("refused: %v", response)
	}
	return err
}

func (c calls) afterSale() []rpc {
	lapse := func(id string) error {
		defer time.Sleep(2 * time.Millisecond)
		return c.take(order(id, time.Millisecond))
	}
	// The late shipments share a SKU that is older than they are, and is counted after they left.
	left := time.Now()
	count := sync.OnceValue(func() error {
		return errOf2(c.busy.SetOnHand(c.ctx, client.ShelfCount{SKU: counted, OnHand: plenty, Time: time.Now()}))
	})
	sellAndCount := func(id string) error {
		return errors.Join(count(), c.take(client.Order{ID: id, Items: []client.Item{{SKU: counted, Quantity: 1}}}))
	}
	return []rpc{{
		name: "Confirm, a late payment", prepare: lapse, command: "-c busy confirm ID --reacquire",
		unary: func(id string) error {
			return errOf(c.api.Confirm(c.ctx, &pb.ConfirmRequest{Catalog: busyCatalog, ReservationId: id, Reacquire: true}))
		},
		sdk: func(id string) error {
			return errOf(c.busy.ConfirmWith(c.ctx, client.Confirmation{ID: id, Reacquire: true}))
		},
	}, {
		name: "Reserve, an exchange", prepare: c.sell, command: "-c busy reserve item --exchange ID",
		unary: func(id string) error {
			r := request(id + "-new")
			r.Exchange = &pb.Exchange{ReservationId: id}
			return c.takeUnary(r)
		},
		sdk: func(id string) error {
			o := order(id+"-new", 0)
			o.Exchange = &client.Exchange{ReservationID: id}
			return c.take(o)
		},
	}, {
		name: "ShipItems", prepare: c.sell, command: "-c busy ship ID",
		unary: func(id string) error {
			return errOf(c.api.ShipItems(c.ctx, &pb.ShipItemsRequest{Catalog: busyCatalog, ReservationId: id, RequestId: id}))
		},
		sdk: func(id string) error { return errOf2(c.busy.ShipItems(c.ctx, client.Shipment{ReservationID: id})) },
	}, {
		name: "ShipItems, from before the last count", prepare: sellAndCount, command: "-c busy ship ID --at " + left.Format(time.RFC3339Nano),
		unary: func(id string) error {
			return errOf(c.api.ShipItems(c.ctx, &pb.ShipItemsRequest{Catalog: busyCatalog, ReservationId: id, RequestId: id, EffectiveTime: timestamppb.New(left)}))
		},
		sdk: func(id string) error {
			return errOf2(c.busy.ShipItems(c.ctx, client.Shipment{ReservationID: id, EffectiveTime: left}))
		},
	}}
}

// manySKUs returns the calls that name a batch of SKUs, which they share.
func (c calls) manySKUs() []rpc {
	skus := entries("shelf", func(sku string) string { return sku })
	changes := entries("shelf", func(sku string) string { return sku + "=+1" })
	lines := entries("shelf", func(sku string) client.AdjustmentLine { return client.AdjustmentLine{SKU: sku, Delta: 1} })
	adjustments := entries("shelf", func(sku string) *pb.Adjustment { return &pb.Adjustment{Sku: sku, Delta: 1} })
	create := c.createOnce(entries("shelf", func(sku string) client.NewStock { return client.NewStock{SKU: sku} })...)
	return []rpc{{
		name: fmt.Sprintf("BatchAdjustStock, %d SKUs", batchEntries), prepare: create, command: "-c busy adjust " + strings.Join(changes, " "),
		unary: func(id string) error {
			return errOf(c.api.BatchAdjustStock(c.ctx, &pb.BatchAdjustStockRequest{Catalog: busyCatalog, RequestId: id, Adjustments: adjustments}))
		},
		sdk: func(string) error {
			return errOf2(c.busy.BatchAdjustStock(c.ctx, client.BatchAdjustment{Lines: lines}))
		},
	}, {
		name: fmt.Sprintf("ListStock, %d named SKUs", batchEntries), prepare: create, command: "-c busy list " + strings.Join(skus, " "),
		unary: func(string) error {
			return errOf(c.api.ListStock(c.ctx, &pb.ListStockRequest{Catalog: busyCatalog, Skus: skus}))
		},
		sdk: func(string) error { return drain(c.busy.ListSKUs(c.ctx, skus...)) },
	}}
}

// createOnce returns a prepare function for calls that share some SKUs.
func (c calls) createOnce(stocks ...client.NewStock) func(string) error {
	create := sync.OnceValue(func() (err error) {
		for _, stock := range stocks {
			err = errors.Join(err, errOf2(c.busy.InitStockWith(c.ctx, stock)))
		}
		return err
	})
	return func(string) error { return create() }
}

func (c calls) seats() []rpc {
	const hall = "hall"
	rows := make([]client.Row, 200)
	for i := range rows {
		rows[i] = client.Row{Name: fmt.Sprint(i), Seats: 500}
	}
	create := c.createOnce(client.NewStock{SKU: hall, Rows: rows})
	return []rpc{{
		name: "Reserve, the best 2 of 100,000 seats", prepare: create, command: "-c busy reserve hall=2",
		unary: func(id string) error {
			return c.takeUnary(&pb.ReserveRequest{Catalog: busyCatalog, ReservationId: id, Items: []*pb.Item{{Sku: hall, Quantity: 2}}})
		},
		sdk: func(id string) error {
			return c.take(client.Order{ID: id, Items: []client.Item{{SKU: hall, Quantity: 2}}})
		},
	}, {
		name: "WatchSeats, to the first map of those", prepare: create, command: "-c busy seats hall",
		unary: func(string) error {
			return errOf(firstMessage(c.ctx, c.api.WatchSeats, &pb.WatchSeatsRequest{Catalog: busyCatalog, Sku: hall}))
		},
		sdk: func(string) error { return firstStep(c.busy.WatchSeats(c.ctx, hall)) },
	}}
}

func (c calls) waiting() []rpc {
	const gone = "gone"
	create, hour := c.createOnce(client.NewStock{SKU: gone}), durationpb.New(time.Hour)
	join := func(id string) error {
		return c.take(client.Order{ID: id, Buyer: id, Items: []client.Item{{SKU: gone, Quantity: 1}}, Hold: time.Hour, Wait: time.Hour})
	}
	return []rpc{{
		name: "Reserve, joining the waiting list", prepare: create, sdk: join,
		command: "-c busy reserve gone --buyer ID --hold 1h --wait 1h",
		unary: func(id string) error {
			return c.takeUnary(&pb.ReserveRequest{
				Catalog: busyCatalog, ReservationId: id, BuyerId: id, Items: []*pb.Item{{Sku: gone, Quantity: 1}}, Hold: hour, Wait: hour,
			})
		},
	}, c.lookUp("GetReservation, a waiter's place", join)}
}

func (c calls) lookUp(name string, prepare func(id string) error) rpc {
	return rpc{
		name: name, prepare: prepare, command: "-c busy reservation ID",
		unary: func(id string) error {
			return errOf(c.api.GetReservation(c.ctx, &pb.GetReservationRequest{Catalog: busyCatalog, ReservationId: id}))
		},
		sdk: func(id string) error { return errOf(c.busy.GetReservation(c.ctx, id)) },
	}
}

// readers returns the calls on readers. Each gets its own catalog, because a catalog may have only
// a few readers.
func (c calls) readers() []rpc {
	const name = "sync"
	var cursors sync.Map
	cursor := func(id string) string {
		stored, _ := cursors.Load(id)
		return stored.(string)
	}
	catalog := func(id string) error { return errOf2(c.client.Catalog(id).InitStock(c.ctx, item, 1)) }
	create := func(id string) error { return errOf2(c.client.Catalog(id).CreateReader(c.ctx, name, false)) }
	reader := func(id string) error { return errors.Join(catalog(id), create(id)) }
	behind := func(id string) error {
		err := reader(id)
		end, endErr := firstMessage(c.ctx, c.api.ReadEvents, &pb.ReadEventsRequest{Catalog: id, FromEnd: true})
		cursors.Store(id, end.GetCursor())
		return errors.Join(err, endErr)
	}
	return []rpc{{
		name: "CreateReader", prepare: catalog, command: "-c ID create-reader sync", sdk: create,
		unary: func(id string) error {
			return errOf(c.api.CreateReader(c.ctx, &pb.CreateReaderRequest{Catalog: id, Name: name}))
		},
	}, {
		name: "AdvanceReader", prepare: behind, command: "-c ID advance-reader -- sync",
		batchArgs: func(id string) []string { return []string{cursor(id)} },
		unary: func(id string) error {
			return errOf(c.api.AdvanceReader(c.ctx, &pb.AdvanceReaderRequest{Catalog: id, Name: name, Cursor: cursor(id)}))
		},
		sdk: func(id string) error { return errOf(c.client.Catalog(id).AdvanceReader(c.ctx, name, cursor(id))) },
	}, {
		name: "ListReaders, 1 reader", prepare: reader, command: "-c ID readers",
		unary: func(id string) error { return errOf(c.api.ListReaders(c.ctx, &pb.ListReadersRequest{Catalog: id})) },
		sdk:   func(id string) error { return errOf(c.client.Catalog(id).ListReaders(c.ctx)) },
	}, {
		name: "DeleteReader", prepare: reader, command: "-c ID delete-reader sync --yes",
		unary: func(id string) error {
			return errOf(c.api.DeleteReader(c.ctx, &pb.DeleteReaderRequest{Catalog: id, Name: name}))
		},
		sdk: func(id string) error { return c.client.Catalog(id).DeleteReader(c.ctx, name) },
	}}
}

// firstMessage opens a stream, and ends it after one message.
func firstMessage[Request, Response any](
	ctx context.Context, open func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error), request Request,
) (*Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

func firstStep[T any](all iter.Seq2[T, error]) (err error) {
	for _, err = range all {
		break
	}
	return err
}
