package store

import (
	"context"
	"errors"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// maxRecounts is how many a job waits for. It needs a second if the first was just ending.
const maxRecounts = 2

func isImpossible(err error) bool {
	_, impossible := errors.AsType[*format.ImpossibleError](err)
	return impossible
}

// recount freezes a catalog in which a job has met an impossible count, and recomputes its counts. It returns nil once the job
// can be sent again. The calls that meet such a catalog share one recount, which goes on when they have gone.
func (s *Store) recount(ctx context.Context, catalog string, j *job) error {
	if cause, _ := errors.AsType[*format.ImpossibleError](j.err); cause.What != "" {
		s.logger.Error("catalog is being recounted from its reservations, and will then be frozen", "catalog", catalog, "cause", cause)
		if err := s.Ledger.BeginRecount(ctx, catalog); err != nil {
			return err
		}
	}
	done := s.recounts.DoChan(catalog, func() (any, error) {
		err := s.Ledger.FinishRecount(s.alive, catalog)
		if err != nil {
			s.logger.Error("the recount failed", "catalog", catalog, "error", err)
		}
		return struct{}{}, err
	})
	// Orders and payments would be refused afterwards too, and may share their batch with other catalogs.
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
