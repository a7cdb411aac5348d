package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// One page of ListReservations stops after this many HSCAN pages, bytes of records, or time. Scans are slow during a sale, and a
// caller whose request always timed out would never make progress.
const (
	searchPages = 200
	searchBytes = 1 << 20
	searchTime  = time.Second
)

// searchPosition is where a search resumes. HSCAN cannot stop inside a bucket, or anywhere inside a small hash, so a page that ends
// there also records the last id that it returned.
type searchPosition struct {
	cursor uint64
	// If scanning count fields from cursor still ends at next, the ids up to after have already been returned.
	count int
	next  uint64
	after string
}

func (p searchPosition) token() string {
	return encodeToken(tokenReservations, fmt.Sprintf("%d,%d,%d,%s", p.cursor, p.next, p.count, p.after))
}

func decodeSearchPosition(token string) (searchPosition, error) {
	raw, err := decodeToken(tokenReservations, token)
	if err != nil || token == "" {
		return searchPosition{}, err
	}
	var p searchPosition
	numbers, after := raw, ""
	if parts := strings.SplitN(raw, ",", 4); len(parts) == 4 {
		numbers, after = strings.Join(parts[:3], " "), parts[3]
	}
	if _, err := fmt.Sscanf(numbers, "%d %d %d", &p.cursor, &p.next, &p.count); err != nil || p.count < 0 || p.count > script.ScanCount {
		return searchPosition{}, errPageToken
	}
	p.after = after
	return p, nil
}

// match is a reservation that passed the filter, with the size of its record.
type match struct {
	inventory.Reservation
	bytes int
}

// search implements ListReservations by scanning all the records.
func (s *Store) search(ctx context.Context, catalog string, filter inventory.Filter, page inventory.Page) (
	[]inventory.Reservation, string, error,
) {
	at, err := decodeSearchPosition(page.Token)
	if err != nil {
		return nil, "", err
	}
	var found []inventory.Reservation
	count, room, start := script.ScanCount, searchBytes, time.Now()
	if filter == (inventory.Filter{}) {
		count = min(count, page.Size)
	}
	for pages := 0; pages < searchPages && len(found) < page.Size && room > 0; pages++ {
		size := cmp.Or(at.count, count)
		next, matches, err := s.searchPage(ctx, catalog, filter, at, size)
		if err != nil {
			return nil, "", err
		}
		if left := page.Size - len(found); len(matches) > left && size > 1 && at.count == 0 {
			count = max(1, size*left/len(matches)*3/4)
			continue // Scan fewer fields, so that the page can end where an HSCAN does.
		}
		for i := range matches {
			if len(found) == page.Size || room <= 0 {
				return found, searchPosition{cursor: at.cursor, count: size, next: next, after: matches[i-1].ID}.token(), nil
			}
			found, room = append(found, matches[i].Reservation), room-matches[i].bytes
		}
		if next == 0 {
			return found, "", nil
		}
		at = searchPosition{cursor: next}
		if time.Since(start) > searchTime {
			break
		}
	}
	return found, at.token(), nil
}

// searchPage scans count fields, and returns the next cursor and the matches in order of id.
func (s *Store) searchPage(ctx context.Context, catalog string, filter inventory.Filter, at searchPosition, count int) (uint64, []match, error) {
	page, err := s.catalog(catalog).Scan(ctx, format.KeyReservations, at.cursor, count)
	if err != nil {
		return 0, nil, err
	}
	after := ""
	if page.Next == at.next {
		after = at.after
	}
	var matches []match
	var records format.Records
	for id, raw := range page.All() {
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
