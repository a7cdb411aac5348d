package store

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

// SetFrozen freezes or thaws a catalog with no event, and gives its holds no more time.
func (s *Store) SetFrozen(ctx context.Context, catalog, frozen string) error {
	_, err := s.catalog(catalog).Commit(ctx, &format.Change{Catalog: &format.CatalogEdit{Settings: &format.Settings{Frozen: &frozen}}})
	return err
}
