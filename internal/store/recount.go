package store

import (
	"context"
	"errors"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

func isImpossible(err error) bool {
	_, impossible := errors.AsType[*format.ImpossibleError](err)
	return impossible
}

// recount freezes a catalog whose counts cannot be right, and recomputes them. The calls that meet
// such a catalog share one recount, which goes on when they have gone.
func (s *Store) recount(ctx context.Context, catalog string, cause error) error {
	done := s.recounts.DoChan(catalog, func() (any, error) {
		s.logger.Error("catalog is being recounted from its reservations, and will then be frozen", "catalog", catalog, "cause", cause)
		err := s.Ledger.Recount(s.alive, catalog)
		if err != nil {
			s.logger.Error("the recount failed", "catalog", catalog, "error", err)
		}
		return struct{}{}, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
