package watch

import (
	"cmp"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// maxChanges bounds a feed's memory. A watcher that is further behind starts again.
const maxChanges = 200_000

// change is the state of one SKU, as of a sequence of its catalog. Its record is empty if it was deleted.
type change struct {
	sku, record string
	sequence    int64
	// seats is its map as of seatsSequence, if a watcher wanted that.
	seats         *inventory.SeatMap
	seatsSequence int64

	serial int64
}

// changeLog has the latest change of each SKU, in the order in which they came.
type changeLog struct {
	changes []*change // This may include superseded changes.
	latest  map[string]*change
	// serial numbers the changes. A watcher whose last serial is below floor has missed some.
	serial, floor int64
}

func (l *changeLog) add(changes []*change) {
	if l.latest == nil {
		l.latest = map[string]*change{}
	}
	for _, c := range changes {
		// The superseded change is replaced by a stub, because it may hold a whole seat map.
		if before := l.latest[c.sku]; before != nil && before.seats != nil {
			l.changes[l.search(before.serial)] = &change{sku: c.sku, serial: before.serial}
		}
		l.serial++
		c.serial, l.latest[c.sku] = l.serial, c
	}
	if l.changes = append(l.changes, changes...); len(l.changes) > 2*len(l.latest) {
		l.changes = slices.DeleteFunc(l.changes, func(c *change) bool { return l.latest[c.sku] != c })
	}
	for len(l.latest) > maxChanges {
		if oldest := l.changes[0]; l.latest[oldest.sku] == oldest {
			delete(l.latest, oldest.sku)
			l.floor = oldest.serial
		}
		l.changes[0], l.changes = nil, l.changes[1:]
	}
}

// restart makes every watcher start again.
func (l *changeLog) restart() {
	*l = changeLog{serial: l.serial + 1, floor: l.serial + 1}
}

// search returns the position of the first change with at least a serial.
func (l *changeLog) search(serial int64) int {
	at, _ := slices.BinarySearchFunc(l.changes, serial, func(c *change, serial int64) int { return cmp.Compare(c.serial, serial) })
	return at
}

// after returns up to a page of the wanted changes after a serial, and the serial to continue from.
func (l *changeLog) after(serial int64, wants func(sku string) bool) (found []*change, next int64) {
	for _, c := range l.changes[l.search(serial+1):] {
		if !wants(c.sku) || l.latest[c.sku] != c {
			continue
		}
		if len(found) == pageSize {
			return found, c.serial - 1
		}
		found = append(found, c)
	}
	return found, l.serial
}
