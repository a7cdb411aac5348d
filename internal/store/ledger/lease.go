package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// An audit holds off pruning with a lease, which it renews as it goes.
const (
	auditLease   = 15 * time.Second
	auditRenewal = auditLease / 3
)

func (a *audit) begin(ctx context.Context) (err error) {
	a.first, err = a.lease(ctx, auditLease)
	return err
}

// lease extends the audit's lease to d from now, or ends it if d is zero. Each audit has its own lease, so that the lease of a dead
// replica expires even while other audits run.
func (a *audit) lease(ctx context.Context, d time.Duration) (*format.Head, error) {
	a.renewed = time.Now()
	var h *format.Head
	held := a.until
	reply, err := a.catalog.Decide(ctx, nil, func() (script.Decision, error) {
		head, err := a.catalog.Head(ctx)
		h, a.until = head, 0
		if err == nil && d > 0 {
			a.until = h.Now.Add(d)
		}
		return script.Decision{Change: &format.Change{Head: format.Existing(), Subfield: format.LeaseSubfield(a.name, a.until)}}, err
	})
	h = cmp.Or(reply.Head, h)
	a.lapsed = a.lapsed || held != 0 && h != nil && h.Now >= held
	return h, err
}

func (a *audit) renew(ctx context.Context) error {
	if time.Since(a.renewed) < auditRenewal {
		return nil
	}
	_, err := a.lease(ctx, auditLease)
	return err
}

// endLease releases the lease, and returns an error if the audit's result cannot be trusted. The head that comes back shows whether
// the ledger was pruned meanwhile. The lease is released even if the caller has gone, because otherwise audits that keep timing out
// would block pruning.
func (a *audit) endLease(ctx context.Context, failure error) error {
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditRenewal)
	defer cancel()
	last, err := a.lease(ending, 0)
	switch {
	case a.lapsed && a.result.DifferenceCount > 0,
		a.first != nil && last != nil && (last.Pruned != a.first.Pruned || last.Epoch != a.first.Epoch || last.Frozen != a.first.Frozen):
		return inventory.Errorf(inventory.ReasonAuditInterrupted,
			"catalog %q was deleted, pruned, frozen or thawed during the audit; run it again", a.catalog.Name)
	case failure != nil:
		return failure
	}
	return err
}
