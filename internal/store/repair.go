package store

import (
	"context"
	"errors"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// maxRepairs is how many repairs a job waits for. It needs a second one if the first was just ending when it arrived.
const maxRepairs = 2

func isImpossible(err error) bool {
	_, impossible := errors.AsType[*format.ImpossibleError](err)
	return impossible
}

// repair freezes a catalog in which a job has found an impossible count, and recomputes its counts. It returns nil once the job can
// be sent again. Concurrent callers share one repair, which continues even if they all give up.
func (s *Store) repair(ctx context.Context, catalog string, j *job) error {
	if cause, _ := errors.AsType[*format.ImpossibleError](j.err); cause.What != "" {
		s.logger.Error("catalog is being recounted from its reservations, and will then be frozen", "catalog", catalog, "cause", cause)
		if err := s.Ledger.BeginRepair(ctx, catalog); err != nil {
			return err
		}
	}
	done := s.repairs.DoChan(catalog, func() (any, error) {
		err := s.Ledger.FinishRepair(s.lifetime, catalog)
		if err != nil {
			s.logger.Error("the recount failed", "catalog", catalog, "error", err)
		}
		return struct{}{}, err
	})
	// Orders and payments do not wait. The frozen catalog would refuse them anyway, and waiting would delay the other catalogs in
	// their request.
	if j.Op == script.Reserve || j.Op == script.Confirm {
		return format.Explain(catalog, inventory.CauseFrozen, "")
	}
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
