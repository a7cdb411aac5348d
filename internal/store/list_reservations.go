package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
)

// ListReservations returns a page of the reservations that pass a filter, and the next page's token.
func (s *Store) ListReservations(ctx context.Context, catalog string, filter inventory.Filter, page inventory.Page) (
	[]inventory.Reservation, string, error,
) {
	after, notByBuyer := decodeName(tokenOrders, page.Token)
	if filter.Buyer == "" || notByBuyer != nil {
		return s.search(ctx, catalog, filter, page)
	}
	ids, h, err := s.ordersOf(ctx, catalog, filter.Buyer, after, page.Size+1)
	switch {
	case err != nil:
		return nil, "", err
	case h.Unindexed:
		return s.search(ctx, catalog, filter, page)
	}
	found, read, err := s.readMatches(ctx, catalog, filter, ids[:min(len(ids), page.Size)])
	if err != nil || read == len(ids) {
		return found, "", err
	}
	return found, encodeToken(tokenOrders, ids[read-1]), nil
}

// ordersOf returns up to count of a buyer's reservation ids that sort after the given one. The records of some may have been pruned.
func (s *Store) ordersOf(ctx context.Context, catalog, buyer, after string, count int) ([]string, *format.Head, error) {
	records, h, err := s.catalog(catalog).Fields(ctx, format.KeyBuyers, []string{buyer})
	if err != nil {
		return nil, nil, err
	}
	ids, err := s.catalog(catalog).Indexed(ctx, format.OrdersPrefix(buyer), after, count)
	own, malformed := format.DecodeBuyer(buyer, records[0])
	if at, listed := slices.BinarySearch(ids, own.First); own.First > after && !listed {
		ids = slices.Insert(ids, at, own.First)
	}
	return ids[:min(len(ids), count)], h, cmp.Or(err, malformed)
}

// readMatches reads records until a page is full, and returns those that pass a filter and how many it read.
func (s *Store) readMatches(ctx context.Context, catalog string, filter inventory.Filter, ids []string) (
	found []inventory.Reservation, read int, _ error,
) {
	var records format.Records
	for room := searchBytes; read < len(ids) && room > 0; {
		raws, _, err := s.catalog(catalog).Fields(ctx, format.KeyReservations, ids[read:])
		if err != nil {
			return nil, 0, err
		}
		for _, raw := range raws {
			read++
			if raw == "" {
				continue
			}
			r, err := records.Decode(ids[read-1], raw)
			if err != nil {
				return nil, 0, err
			}
			room -= len(raw)
			if filter.Matches(&r.Reservation) {
				found = append(found, r.Reservation)
			}
		}
	}
	return found, read, nil
}
