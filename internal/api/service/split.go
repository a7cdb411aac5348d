package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// span is where one catalog's entries are among the valid entries of a batch.
type span struct {
	catalog  string
	from, to int
}

// split puts a batch's entries together by catalog, and keeps each catalog's in order. parse checks the entry of a row
// and stores it at a position. An entry that is not valid or not allowed fails. It returns the row of each position.
func (s *Service) split(ctx context.Context, count int, catalogOf func(row int) string, parse func(row, at int) error, fail func(row int, err error)) (
	rows []int, spans []span,
) {
	type entry struct {
		catalog string
		row     int
	}
	entries := make([]entry, count)
	for row := range entries {
		entries[row] = entry{cmp.Or(catalogOf(row), inventory.DefaultCatalog), row}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(strings.Compare(a.catalog, b.catalog), a.row-b.row) })

	rows = make([]int, 0, count)
	var refused error
	for i, e := range entries {
		if i == 0 || e.catalog != entries[i-1].catalog {
			if refused = inventory.CheckCatalog(e.catalog); refused == nil && !s.config.Allows(ctx, e.catalog) {
				refused = inventory.Errorf(inventory.ReasonPermissionDenied, "this token may not use catalog %q", e.catalog)
			}
		}
		if err := cmp.Or(parse(e.row, len(rows)), refused); err != nil {
			fail(e.row, err)
			continue
		}
		if len(spans) == 0 || spans[len(spans)-1].catalog != e.catalog {
			spans = append(spans, span{catalog: e.catalog, from: len(rows)})
		}
		rows = append(rows, e.row)
		spans[len(spans)-1].to = len(rows)
	}
	return rows, spans
}

func (s *Service) shardName(spans []span) string {
	return s.store.ShardName(func(yield func(string) bool) {
		for i := 0; i < len(spans) && yield(spans[i].catalog); {
			i++
		}
	})
}
