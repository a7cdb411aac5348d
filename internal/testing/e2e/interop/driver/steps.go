package main

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func runSteps(ctx context.Context, c *client.Client, steps [][]protocol.Action) (all [][]protocol.Result) {
	for _, step := range steps {
		results := make([]protocol.Result, len(step))
		var running sync.WaitGroup
		for i, action := range step {
			running.Go(func() {
				var err error
				if results[i], err = act(ctx, c, action); err != nil {
					results[i] = describe(err)
				}
			})
		}
		running.Wait()
		all = append(all, results)
	}
	return all
}

func act(ctx context.Context, c *client.Client, action protocol.Action) (_ protocol.Result, err error) {
	var reservation *client.Reservation
	var response []byte
	switch o := action.Reserve; {
	case o != nil:
		order := client.Order{ID: o.ID, Buyer: o.Buyer, Hold: milliseconds(o.HoldMs), Metadata: o.Metadata, IsRetry: o.IsRetry}
		for _, item := range o.Items {
			order.Items = append(order.Items, client.Item{SKU: item.SKU, Quantity: item.Quantity, Alternatives: item.Alternatives})
		}
		reservation, err = c.Catalog(o.Catalog).Reserve(ctx, order)
	case action.Confirm != nil:
		reservation, err = c.Catalog(action.Confirm.Catalog).Confirm(ctx, action.Confirm.ID)
	default:
		var message proto.Message
		if message, err = call(ctx, c, action.Call); err == nil {
			response, err = proto.Marshal(message)
		}
	}
	return protocol.Result{Kind: protocol.OK, ID: reservation.GetReservationId(), State: int32(reservation.GetState()), Response: response}, err
}

// call knows one method of each idempotency level, because the Go SDK has a method for each RPC
// where the other clients have a generic way.
func call(ctx context.Context, c *client.Client, rpc *protocol.Call) (proto.Message, error) {
	// The other two requests begin with the same fields as this one.
	var request pb.AdjustStockRequest
	if err := proto.Unmarshal(rpc.Request, &request); err != nil {
		return nil, err
	}
	catalog := c.Catalog(request.GetCatalog())
	switch rpc.Method {
	case "GetSold":
		return catalog.GetSold(ctx, request.GetSku())
	case "AdjustStock":
		stock, replayed, err := catalog.AdjustStock(ctx, client.Adjustment{SKU: request.GetSku(), Delta: request.GetDelta(), RequestID: request.GetRequestId()})
		return &pb.AdjustStockResponse{Stock: stock, Replayed: replayed}, err
	case "DeleteStock":
		return &pb.DeleteStockResponse{}, catalog.DeleteStock(ctx, request.GetSku())
	default:
		return nil, fmt.Errorf("this driver does not know %s", rpc.Method)
	}
}
