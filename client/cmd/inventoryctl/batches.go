package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type confirmCmd struct {
	IDs       []string `arg:"" name:"id" help:"The holds."`
	Reacquire bool     `help:"For a late payment: sell a hold that has expired, if its units are still free."`
	metadataFlag
}

func (confirmCmd) Help() string {
	return `Each hold is confirmed or fails by itself. Confirming a sale again changes nothing.

Examples:

	inventoryctl confirm order-17 order-18
	inventoryctl confirm order-17 --reacquire --meta payment=pi_3Mtw`
}

func (c *confirmCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	confirmations := make([]client.Confirmation, len(c.IDs))
	for i, id := range c.IDs {
		confirmations[i] = client.Confirmation{ID: id, Reacquire: c.Reacquire, Metadata: c.Meta}
	}
	results := catalog.BatchConfirmWith(ctx, confirmations)
	if !c.Reacquire {
		for i, result := range results {
			results[i].Err = adviseOnState(result.Err, client.StateExpired, "for a late payment, add --reacquire")
		}
	}
	return printResults(s, c.IDs, results, func(result client.Result) proto.Message {
		if result.Err != nil {
			return &inventoryv1.BatchConfirmResult{Result: &inventoryv1.BatchConfirmResult_Error{Error: errorMessage(result.Err)}}
		}
		return &inventoryv1.ConfirmResponse{Reservation: result.Reservation}
	})
}

type batchReserveCmd struct {
	File string `arg:"" predictor:"file" help:"ReserveRequest objects in JSON, one after another; - for standard input."`
}

func (batchReserveCmd) Help() string {
	return `Each cart is taken or refused by itself, in order. Each needs a reservation_id, so the file is safe to run again.

Examples:

	echo '{"reservation_id": "order-17", "items": [{"sku": "sneaker", "quantity": 2}]}' |
	  inventoryctl batch-reserve -`
}

func (c *batchReserveCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	data, err := readInput(c.File)
	if err != nil {
		return err
	}
	var orders []client.Order
	var ids []string
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		order, err := decodeOrder(decoder, catalog.Name())
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return withExit(exitUsage, fmt.Errorf("request %d: %w; nothing was sent", len(orders)+1, err))
		}
		orders, ids = append(orders, order), append(ids, order.ID)
	}
	return printResults(s, ids, catalog.BatchReserve(ctx, orders), func(result client.Result) proto.Message {
		if response := reserveResponse(result); response != nil {
			return response
		}
		return &inventoryv1.BatchReserveResult{Result: &inventoryv1.BatchReserveResult_Error{Error: errorMessage(result.Err)}}
	})
}

func decodeOrder(decoder *json.Decoder, catalog string) (order client.Order, _ error) {
	var object json.RawMessage
	var request inventoryv1.ReserveRequest
	if err := decoder.Decode(&object); err != nil {
		return order, err
	}
	switch err := protojson.Unmarshal(object, &request); {
	case err != nil:
		return order, err
	case request.GetReservationId() == "":
		return order, errors.New("reservation_id is missing")
	case cmp.Or(request.GetCatalog(), catalog) != catalog:
		return order, fmt.Errorf("it names catalog %q, but --catalog is %q", request.GetCatalog(), catalog)
	case request.GetHold() != nil && request.GetHold().AsDuration() == 0:
		return order, errors.New("hold must be positive; leave it out to sell at once")
	case request.GetWait() != nil && request.GetWait().AsDuration() == 0:
		return order, errors.New("wait must be positive; leave it out to be refused at once")
	}
	order = client.Order{
		ID:       request.GetReservationId(),
		Items:    itemsOf(request.GetItems()),
		Buyer:    request.GetBuyerId(),
		Hold:     request.GetHold().AsDuration(),
		Replaces: request.GetReplaces(),
		IsRetry:  request.GetIsRetry(),
		Wait:     request.GetWait().AsDuration(),
		Metadata: request.GetMetadata(),
		Override: request.GetOverride(),
		FromHold: request.GetFromHold(),
	}
	if exchange := request.GetExchange(); exchange != nil {
		order.Exchange = &client.Exchange{ReservationID: exchange.GetReservationId(), Items: itemsOf(exchange.GetItems()), Shipped: exchange.GetShipped()}
		if at := exchange.GetEffectiveTime(); at != nil {
			order.Exchange.EffectiveTime = at.AsTime()
		}
	}
	return order, nil
}

func itemsOf(lines []*inventoryv1.Item) []client.Item {
	items := make([]client.Item, len(lines))
	for i, line := range lines {
		items[i] = client.ItemOf(line)
	}
	return items
}

func errorMessage(err error) *inventoryv1.Error {
	message := &inventoryv1.Error{Code: int32(status.Code(err)), Message: err.Error()}
	if e, ok := errors.AsType[*client.Error](err); ok {
		message.Reason, message.State, message.NotApplied = e.Reason, e.State, true
	}
	return message
}

// printResults prints a batch's results in order.
func printResults(s *console, ids []string, results []client.Result, message func(client.Result) proto.Message) error {
	table := display.NewTable(s.out, reservationLayout.columns...)
	defer table.Flush()
	errs := make([]error, len(results))
	for i, result := range results {
		switch errs[i] = result.Err; {
		case s.JSON:
			if err := s.printJSON(message(result)); err != nil {
				return err
			}
		case result.Err == nil:
			table.Row(reservationLayout.cells(result.Reservation)...)
		case len(results) > 1:
			table.Row(ids[i], "-", "", explain(result.Err))
		}
	}
	return worstOf(errs)
}

// worstOf summarizes the errors of several entries. Its exit code is that of the most serious: an
// unknown outcome, then a failure, then a refusal.
func worstOf(errs []error) error {
	var worst error
	failures := 0
	for _, err := range errs {
		if err == nil {
			continue
		}
		failures++
		if worst == nil || exitCodeOf(worst) == exitRefused || exitCodeOf(err) == exitUnknown {
			worst = err
		}
	}
	if worst == nil || len(errs) == 1 {
		return worst
	}
	return withExit(exitCodeOf(worst), fmt.Errorf("%d of %d did not succeed", failures, len(errs)))
}
