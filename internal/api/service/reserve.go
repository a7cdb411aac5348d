package service

import (
	"context"
	"sync"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Reserve takes every line of a cart or none.
func (s *Service) Reserve(ctx context.Context, req *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	// One allocation holds all that a call needs.
	call := new(struct {
		order  [1]inventory.Order
		result [1]inventory.Result
		answer answer
	})
	order, result := &call.order[0], &call.result[0]
	catalog, err := parseOrder(req, status.MarkedAsRetry(ctx), make([]inventory.Item, len(req.GetItems())), order)
	if err != nil {
		return nil, status.Of(err)
	}
	s.store.Reserve(ctx, catalog, call.order[:], call.result[:])
	if result.Err != nil {
		return nil, status.OfAttempt(result.Err, order.Retry)
	}
	s.count(call.result[:])
	return call.answer.write(result, &answerWriter{}), nil
}

// BatchReserve decides independent orders. Catalogs go side by side, and each catalog's orders in order.
func (s *Service) BatchReserve(ctx context.Context, req *pb.BatchReserveRequest) (*pb.BatchReserveResponse, error) {
	requests := req.GetRequests()
	lines, err := checkBatch(requests)
	if err != nil {
		return nil, status.Of(err)
	}
	slots := make([]batchSlot, len(requests))
	parts := s.split(ctx, requests, make([]inventory.Item, lines), slots)

	var others sync.WaitGroup
	for i, p := range parts {
		if i == len(parts)-1 {
			s.decide(ctx, p)
		} else {
			others.Go(func() { s.decide(ctx, p) })
		}
	}
	others.Wait()

	results, room := make([]*pb.BatchReserveResult, len(slots)), responseBytes
	for i := range slots {
		slot := &slots[i]
		if results[i] = &slot.result; slot.large {
			if room -= slot.answer.reservation.SizeVT(); room < 0 {
				slot.fail(errResponseFull, true)
			}
		}
	}
	return &pb.BatchReserveResponse{Results: results}, nil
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

// part is a batch's valid orders for one catalog, and where their results go.
type part struct {
	catalog string
	allowed bool
	orders  []inventory.Order
	slots   []*batchSlot
}

// split sorts requests by catalog, and fails in their slots those that are not valid or allowed.
func (s *Service) split(ctx context.Context, requests []*pb.ReserveRequest, room []inventory.Item, slots []batchSlot) []*part {
	retry := status.MarkedAsRetry(ctx)
	var parts []*part
	var p *part
	byCatalog := map[string]*part{}
	for i, request := range requests {
		var order inventory.Order
		catalog, err := parseOrder(request, retry, room, &order)
		room = room[len(request.GetItems()):]
		if err != nil {
			slots[i].fail(err, false)
			continue
		}
		if p == nil || p.catalog != catalog {
			p = byCatalog[catalog]
		}
		if p == nil {
			p = &part{catalog: catalog, allowed: s.config.Allows(ctx, catalog)}
			if len(parts) == 0 { // most batches have one catalog
				p.orders, p.slots = make([]inventory.Order, 0, len(requests)), make([]*batchSlot, 0, len(requests))
			}
			byCatalog[catalog], parts = p, append(parts, p)
		}
		if p.allowed {
			p.orders, p.slots = append(p.orders, order), append(p.slots, &slots[i])
		} else {
			slots[i].fail(inventory.Errorf(inventory.ReasonPermissionDenied, "this token may not use catalog %q", catalog), false)
		}
	}
	return parts
}

func (s *Service) decide(ctx context.Context, p *part) {
	results := make([]inventory.Result, len(p.orders))
	s.store.Reserve(ctx, p.catalog, p.orders, results)
	s.count(results)
	var writer answerWriter
	for i, slot := range p.slots {
		if err := results[i].Err; err != nil {
			slot.fail(err, p.orders[i].Retry)
		} else {
			slot.response.Response = slot.answer.write(&results[i], &writer)
			slot.result.Result, slot.large = &slot.response, mayBeLarge(&results[i], &p.orders[i])
		}
	}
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
	var counts [inventory.OutcomeWaiting + 1]int
	for i := range results {
		if results[i].Err == nil {
			counts[results[i].Outcome]++
		}
	}
	for outcome := inventory.OutcomeReserved; outcome <= inventory.OutcomeWaiting; outcome++ {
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
	refusals     recent[*inventory.Refusal, *pb.Refusal]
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
	}
}
