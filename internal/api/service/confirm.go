package service

import (
	"cmp"
	"context"
	"sync"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Confirm turns a hold into a sale.
func (s *Service) Confirm(ctx context.Context, req *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	// One allocation holds all that a call needs.
	call := new(struct {
		payment     [1]inventory.Confirmation
		part        [1]store.Payments
		response    pb.ConfirmResponse
		reservation pb.Reservation
		err         error
	})
	call.payment[0] = inventory.Confirmation{ID: req.GetReservationId(), Reacquire: req.GetReacquire(), Metadata: req.GetMetadata()}
	catalog, err := parseCatalog(req.GetCatalog(), checkConfirmation(&call.payment[0]))
	if err != nil {
		return nil, status.Of(err)
	}
	call.part[0] = store.Payments{Catalog: catalog, Payments: call.payment[:], Report: func(_ int, r *inventory.Reservation, err error) {
		call.err = err
		if err == nil {
			call.response.Reservation = new(reservationWriter).write(r, &call.reservation)
		}
	}}
	s.store.Confirm(ctx, call.part[:])
	return respond(&call.response, status.OfCall(ctx, call.err))
}

func checkConfirmation(c *inventory.Confirmation) error {
	return cmp.Or(checkID(c.ID), c.Metadata.Check())
}

// BatchConfirm confirms independent holds. Catalogs go side by side, and each catalog's payments in order.
func (s *Service) BatchConfirm(ctx context.Context, req *pb.BatchConfirmRequest) (*pb.BatchConfirmResponse, error) {
	count, err := countConfirmations(req)
	if err != nil {
		return nil, status.Of(err)
	}
	slots, results, payments := make([]confirmSlot, count), make([]*pb.BatchConfirmResult, count), make([]inventory.Confirmation, count)
	for i := range slots {
		results[i] = &slots[i].result
	}
	catalogOf := func(int) string { return req.GetCatalog() }
	if requests := req.GetRequests(); len(requests) > 0 {
		catalogOf = func(row int) string { return requests[row].GetCatalog() }
	}
	rows, spans := s.split(ctx, count, catalogOf, func(row, at int) error {
		payments[at] = confirmationAt(req, row)
		return checkConfirmation(&payments[at])
	}, func(row int, err error) { slots[row].fail(err, false) })

	var writing sync.Mutex
	var writer reservationWriter
	room, retry := responseBytes, status.MarkedAsRetry(ctx)
	report := func(at int, r *inventory.Reservation, err error) {
		writing.Lock()
		defer writing.Unlock()
		switch slot := &slots[rows[at]]; {
		case err != nil:
			slot.fail(err, retry)
		case room <= 0:
			slot.fail(errResponseFull, retry)
		default:
			slot.confirmed.Reservation = writer.write(r, &slot.reservation)
			slot.result.Result = &slot.confirmed
			room -= slot.reservation.SizeVT()
		}
	}
	parts := make([]store.Payments, len(spans))
	for i, span := range spans {
		parts[i] = store.Payments{Catalog: span.catalog, Payments: payments[span.from:span.to], Report: report, First: span.from}
	}
	s.store.Confirm(ctx, parts)
	return &pb.BatchConfirmResponse{Results: results, Shard: s.shardName(spans)}, nil
}

// countConfirmations returns how many entries a batch has, if it is within the limits.
func countConfirmations(req *pb.BatchConfirmRequest) (int, error) {
	ids, entries, requests := len(req.GetReservationIds()), len(req.GetConfirmations()), len(req.GetRequests())
	switch count := ids + entries + requests; {
	case count > max(ids, entries, requests):
		return 0, inventory.Invalidf("give reservation_ids or confirmations, not both, and neither with requests")
	case count > inventory.MaxBatchRequests:
		return 0, inventory.Invalidf("reservation_ids, confirmations or requests must have at most %d entries, not %d", inventory.MaxBatchRequests, count)
	case requests > 0:
		return count, nil
	default:
		return count, inventory.CheckCatalog(req.GetCatalog())
	}
}

func confirmationAt(req *pb.BatchConfirmRequest, row int) inventory.Confirmation {
	var entry interface {
		GetReservationId() string
		GetReacquire() bool
		GetMetadata() map[string]string
	}
	switch {
	case len(req.GetReservationIds()) > 0:
		return inventory.Confirmation{ID: req.GetReservationIds()[row]}
	case len(req.GetConfirmations()) > 0:
		entry = req.GetConfirmations()[row]
	default:
		entry = req.GetRequests()[row]
	}
	return inventory.Confirmation{ID: entry.GetReservationId(), Reacquire: entry.GetReacquire(), Metadata: entry.GetMetadata()}
}

// confirmSlot has the messages of one result, so that a batch allocates them all at once.
type confirmSlot struct {
	result      pb.BatchConfirmResult
	confirmed   pb.BatchConfirmResult_Reservation
	reservation pb.Reservation
}

func (slot *confirmSlot) fail(err error, retry bool) {
	slot.result.Result = &pb.BatchConfirmResult_Error{Error: status.OfEntry(err, retry)}
}
