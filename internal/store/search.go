package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// One page of ListReservations stops after this many steps of the scan, bytes of records, or time.
// Beside a sale the steps are slow, and a caller who timed out would get no further.
const (
	searchSteps = 200
	searchBytes = 1 << 20
	searchTime  = time.Second
)

// place is where a search goes on. HSCAN cannot stop inside a bucket, or inside a
// small hash at all, so a page that ends there names the last id that it had.
type place struct {
	cursor uint64
	// If a step of count from cursor still ends at next, its ids up to after have been listed.
	count int
	next  uint64
	after string
}

func (p place) token() string {
	return encodeToken(tokenReservations, fmt.Sprintf("%d,%d,%d,%s", p.cursor, p.next, p.count, p.after))
}

func decodePlace(token string) (place, error) {
	raw, err := decodeToken(tokenReservations, token)
	if err != nil || token == "" {
		return place{}, err
	}
	var p place
	numbers, after := raw, ""
	if parts := strings.SplitN(raw, ",", 4); len(parts) == 4 {
		numbers, after = strings.Join(parts[:3], " "), parts[3]
	}
	if _, err := fmt.Sscanf(numbers, "%d %d %d", &p.cursor, &p.next, &p.count); err != nil || p.count < 0 || p.count > script.ScanCount {
		return place{}, errPageToken
	}
	p.after = after
	return p, nil
}

// match is a reservation that passed the filter, with the size of its record.
type match struct {
	inventory.Reservation
	bytes int
}

// search is ListReservations by a scan of all the records.
func (s *Store) search(ctx context.Context, catalog string, filter inventory.Filter, page inventory.Page) (
	[]inventory.Reservation, string, error,
) {
	at, err := decodePlace(page.Token)
	if err != nil {
		return nil, "", err
	}
	var found []inventory.Reservation
	count, room, start := script.ScanCount, searchBytes, time.Now()
	if filter == (inventory.Filter{}) {
		count = min(count, page.Size)
	}
	for steps := 0; steps < searchSteps && len(found) < page.Size && room > 0; steps++ {
		step := cmp.Or(at.count, count)
		next, matches, err := s.searchStep(ctx, catalog, filter, at, step)
		if err != nil {
			return nil, "", err
		}
		if left := page.Size - len(found); len(matches) > left && step > 1 && at.count == 0 {
			count = max(1, step*left/len(matches)*3/4)
			continue // take a shorter step, so that the page can end between two
		}
		for i := range matches {
			if len(found) == page.Size || room <= 0 {
				return found, place{cursor: at.cursor, count: step, next: next, after: matches[i-1].ID}.token(), nil
			}
			found, room = append(found, matches[i].Reservation), room-matches[i].bytes
		}
		if next == 0 {
			return found, "", nil
		}
		if at = (place{cursor: next}); time.Since(start) > searchTime {
			break
		}
	}
	return found, at.token(), nil
}

// searchStep returns the matches of one step of the scan, in order of id.
func (s *Store) searchStep(ctx context.Context, catalog string, filter inventory.Filter, at place, count int) (uint64, []match, error) {
	leave, err := batch.Enter(ctx, s.shardOf(catalog).pacer.searches)
	if err != nil {
		return 0, nil, err
	}
	page, err := s.catalog(catalog).Scan(ctx, format.KeyReservations, at.cursor, count)
	leave()
	if err != nil {
		return 0, nil, err
	}
	after := "" // which also skips the hash's blank member
	if page.Next == at.next {
		after = at.after
	}
	var matches []match
	var records format.Records
	for pair := range slices.Chunk(page.Pairs, 2) {
		id, raw := pair[0], pair[1]
		if id <= after || !strings.Contains(raw, filter.Buyer) || !strings.Contains(raw, filter.SKU) {
			continue
		}
		r, err := records.Decode(id, raw)
		if err != nil {
			return 0, nil, err
		}
		if filter.Matches(&r.Reservation) {
			matches = append(matches, match{Reservation: r.Reservation, bytes: len(raw)})
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return strings.Compare(a.ID, b.ID) })
	return page.Next, matches, nil
}
