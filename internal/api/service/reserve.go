package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Reserve takes every line of a cart or none.
func (s *Service) Reserve(ctx context.Context, req *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	// The store takes lists of orders. These lists of one share a single allocation with the answer.
	call := new(struct {
		order  [1]inventory.Order
		result [1]inventory.Result
		part   [1]store.Orders
		answer answer
	})
	order, result := &call.order[0], &call.result[0]
	catalog, err := parseOrder(req, status.MarkedAsRetry(ctx), make([]inventory.Item, len(req.GetItems())), order)
	if err != nil {
		return nil, status.Of(err)
	}
	if err := s.checkOverride(ctx, order); err != nil {
		return nil, status.OfAttempt(err, order.Retry)
	}
	call.part[0] = store.Orders{Catalog: catalog, Orders: call.order[:], Results: call.result[:]}
	s.store.Reserve(ctx, call.part[:])
	if result.Err != nil {
		return nil, status.OfAttempt(result.Err, order.Retry)
	}
	s.count(call.result[:])
	return call.answer.write(result, &answerWriter{}), nil
}

var errNotStaff = inventory.Errorf(inventory.ReasonPermissionDenied, "override needs a token with the role staff or admin")

// checkOverride makes sure that an order with override comes from staff, and notes who that is.
func (s *Service) checkOverride(ctx context.Context, order *inventory.Order) error {
	if !order.Override {
		return nil
	}
	if !s.config.IsStaff(ctx) {
		return errNotStaff
	}
	order.Actor = s.config.Actor(ctx)
	return nil
}

// BatchReserve decides independent orders. Catalogs go side by side, and each catalog's orders in order.
func (s *Service) BatchReserve(ctx context.Context, req *pb.BatchReserveRequest) (*pb.BatchReserveResponse, error) {
	requests := req.GetRequests()
	lines, err := checkBatch(requests)
	if err != nil {
		return nil, status.Of(err)
	}
	slots, items, retry := make([]batchSlot, len(requests)), make([]inventory.Item, lines), status.MarkedAsRetry(ctx)
	orders, decided := make([]inventory.Order, len(requests)), make([]inventory.Result, len(requests))
	rows, spans := s.split(ctx, len(requests), func(row int) string { return requests[row].GetCatalog() }, func(row, at int) error {
		_, err := parseOrder(requests[row], retry, items, &orders[at])
		items = items[len(requests[row].GetItems()):]
		return cmp.Or(err, s.checkOverride(ctx, &orders[at]))
	}, func(row int, err error) {
		slots[row].fail(err, errors.Is(err, errNotStaff) && (retry || requests[row].GetIsRetry()))
	})

	parts := make([]store.Orders, len(spans))
	for i, span := range spans {
		parts[i] = store.Orders{Catalog: span.catalog, Orders: orders[span.from:span.to], Results: decided[span.from:span.to]}
	}
	s.store.Reserve(ctx, parts)
	s.count(decided[:len(rows)])
	var writer answerWriter
	for at, row := range rows {
		slots[row].fill(&decided[at], &orders[at], &writer)
	}

	results, room := make([]*pb.BatchReserveResult, len(slots)), responseBytes
	for i := range slots {
		slot := &slots[i]
		results[i] = &slot.result
		if slot.large {
			if room -= slot.answer.reservation.SizeVT(); room < 0 {
				slot.fail(errResponseFull, true)
			}
		}
	}
	return &pb.BatchReserveResponse{Results: results, Shard: s.shardName(spans)}, nil
}

// checkBatch returns how many lines a batch has, if it is within the limits.
func checkBatch(requests []*pb.ReserveRequest) (int, error) {
	if len(requests) > inventory.MaxBatchRequests {
		return 0, inventory.Invalidf("requests must have at most %d entries, not %d", inventory.MaxBatchRequests, len(requests))
	}
	lines, choices := 0, 0
	for _, request := range requests {
		lines += len(request.GetItems())
		for _, item := range request.GetItems() {
			choices += len(item.GetAlternatives()) + len(item.GetSeats())
		}
	}
	if lines+choices > inventory.MaxBatchLines {
		return 0, inventory.Invalidf("requests must have at most %d lines in all, with alternatives and named seats, not %d", inventory.MaxBatchLines, lines+choices)
	}
	return lines, nil
}

// mayBeLarge reports whether a reservation has more than the plain lines and metadata that its order had too.
func mayBeLarge(result *inventory.Result, order *inventory.Order) bool {
	r := &result.Reservation
	return result.Replayed && len(r.Metadata)+len(r.Shipped) > 0 || len(r.Items) > 0 && !inventory.SamePlainItems(r.Items, order.Items)
}

func (s *Service) count(results []inventory.Result) {
	if s.config.Outcomes == nil {
		return
	}
	var counts [inventory.OutcomeOrderSize + 1]int
	for i := range results {
		if results[i].Err == nil {
			counts[results[i].Outcome]++
		}
	}
	for outcome := inventory.OutcomeReserved; int(outcome) < len(counts); outcome++ {
		if counts[outcome] > 0 {
			s.config.Outcomes(pb.Outcome(outcome), counts[outcome])
		}
	}
}

// batchSlot has the messages of one result, so that a batch allocates them all at once.
type batchSlot struct {
	result   pb.BatchReserveResult
	response pb.BatchReserveResult_Response
	answer   answer
	large    bool
}

func (slot *batchSlot) fill(result *inventory.Result, order *inventory.Order, writer *answerWriter) {
	if result.Err != nil {
		slot.fail(result.Err, order.Retry)
		return
	}
	slot.response.Response = slot.answer.write(result, writer)
	slot.result.Result, slot.large = &slot.response, mayBeLarge(result, order)
}

func (slot *batchSlot) fail(err error, retry bool) {
	slot.result.Result = &pb.BatchReserveResult_Error{Error: status.OfEntry(err, retry)}
}

type answer struct {
	response    pb.ReserveResponse
	reservation pb.Reservation
}

// answerWriter shares between answers the parts that are the same.
type answerWriter struct {
	reservations reservationWriter
	refusals     conversionCache[*inventory.Refusal, *pb.Refusal]
}

func (a *answer) write(result *inventory.Result, w *answerWriter) *pb.ReserveResponse {
	a.response.Outcome, a.response.Replayed = pb.Outcome(result.Outcome), result.Replayed
	if result.Refusal == nil {
		a.response.Reservation = w.reservations.write(&result.Reservation, &a.reservation)
	} else {
		a.response.Refusal = w.refusals.get(result.Refusal, refusalProto)
	}
	return &a.response
}

func refusalProto(r *inventory.Refusal) *pb.Refusal {
	return &pb.Refusal{
		Sku: r.SKU, Available: r.Available, Held: r.Held, Final: r.Final, Limit: r.Limit, BuyerHas: r.BuyerHas, AlreadyWaiting: r.AlreadyWaiting,
		MinPerOrder: r.MinPerOrder, MaxPerOrder: r.MaxPerOrder, Seats: each(r.Seats, seatProto),
	}
}
