package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Confirmation describes a hold to confirm, usually after its payment.
type Confirmation struct {
	ID string
	// Reacquire is for a late payment. If the hold has expired, it is still sold, provided that the
	// same units are free and the buyer's limit allows it.
	Reacquire bool
	// Metadata is added to the metadata that the hold already has.
	Metadata map[string]string
}

// Confirm turns a live hold into a sale. Confirming a sale again succeeds. For a hold that has
// ended the error is [ErrWrongState], and [Error.State] says how it ended.
func (c *Catalog) Confirm(ctx context.Context, id string) (*Reservation, error) {
	return c.ConfirmWith(ctx, Confirmation{ID: id})
}

// ConfirmWith is [Catalog.Confirm] for a late payment, or one with metadata.
func (c *Catalog) ConfirmWith(ctx context.Context, confirmation Confirmation) (*Reservation, error) {
	j, err := c.confirmJob(&confirmation)
	if err != nil {
		return nil, err
	}
	return sendOne(ctx, j, func(b *batchers) *batcher[confirmEntry, *Reservation] { return b.confirms })
}

// BatchConfirm confirms any number of holds and returns a result for each. Concurrent calls of
// [Catalog.Confirm] are batched without it.
func (c *Catalog) BatchConfirm(ctx context.Context, ids []string) []Result {
	confirmations := make([]Confirmation, len(ids))
	for i, id := range ids {
		confirmations[i].ID = id
	}
	return c.BatchConfirmWith(ctx, confirmations)
}

// BatchConfirmWith is [Catalog.BatchConfirm] for late payments, or ones with metadata.
func (c *Catalog) BatchConfirmWith(ctx context.Context, confirmations []Confirmation) []Result {
	return sendAll(ctx, c.batchers().confirms, confirmations, c.confirmJob, func(_ string, sale *Reservation) Result {
		return Result{Reservation: sale}
	})
}

// confirmEntry holds the fields of a Confirmation other than its id.
type confirmEntry struct {
	reacquire bool
	metadata  map[string]string
}

type confirmJob = job[confirmEntry, *Reservation]

func (c *Catalog) confirmJob(payment *Confirmation) (*confirmJob, error) {
	weight, err := weighMetadata(payment.Metadata)
	if err := cmp.Or(inventory.CheckText("reservation_id", payment.ID), err); err != nil {
		return nil, invalid(err)
	}
	j := new(confirmJob)
	j.catalog, j.id, j.weight, j.request = c, payment.ID, 1+weight, confirmEntry{payment.Reacquire, maps.Clone(payment.Metadata)}
	return j, nil
}

// confirmRequest builds the request in the most compact of its three forms that fits the jobs.
func confirmRequest(jobs []*confirmJob) *inventoryv1.BatchConfirmRequest {
	request := &inventoryv1.BatchConfirmRequest{Catalog: jobs[0].catalog.name}
	switch {
	case slices.ContainsFunc(jobs, func(j *confirmJob) bool { return j.catalog.name != request.GetCatalog() }):
		entries := make([]inventoryv1.ConfirmRequest, len(jobs))
		request.Requests = make([]*inventoryv1.ConfirmRequest, len(jobs))
		for i, j := range jobs {
			e := &entries[i]
			request.Requests[i], e.Catalog, e.ReservationId, e.Reacquire, e.Metadata = e, j.catalog.name, j.id, j.request.reacquire, j.request.metadata
		}
	case slices.ContainsFunc(jobs, func(j *confirmJob) bool { return j.request.reacquire || len(j.request.metadata) > 0 }):
		entries := make([]inventoryv1.Confirmation, len(jobs))
		request.Confirmations = make([]*inventoryv1.Confirmation, len(jobs))
		for i, j := range jobs {
			e := &entries[i]
			request.Confirmations[i], e.ReservationId, e.Reacquire, e.Metadata = e, j.id, j.request.reacquire, j.request.metadata
		}
	default:
		request.ReservationIds = make([]string, len(jobs))
		for i, j := range jobs {
			request.ReservationIds[i] = j.id
		}
	}
	return request
}

func (c *Client) sendConfirms(ctx context.Context, jobs []*confirmJob, counter *sendCounter) *Error {
	request := confirmRequest(jobs)
	response, err := c.api.BatchConfirm(ctx, request, counter.option())
	// A replica of the previous release ignores the Requests field. It answers with no results, or
	// denies the call if the token may not use the first job's catalog.
	if len(request.GetRequests()) > 0 && (err == nil && len(response.GetResults()) == 0 || status.Code(err) == codes.PermissionDenied) {
		return errOlderReplica
	}
	return storeResults(jobs, counter, err, response, (*inventoryv1.BatchConfirmResult).GetReservation)
}
