package store

import "github.com/inventoryd/inventoryd/internal/store/format"

// witness is what a replica knows of a catalog's past. It goes with every batch, and
// the script freezes a catalog that contradicts it.
type witness struct {
	// seen is the furthest that the catalog has been.
	seen format.Position
	// wrote is this replica's latest entry in the ledger. After a loss, others may sell on until
	// the ledger is as long as it was, so each new connection to Redis has that entry looked up.
	wrote format.Written
	// checked is the count of connections up to which that has been done.
	checked uint64
}

// testimony is a witness's part of one call.
type testimony struct {
	seen format.Position
	// wrote is set if it is to be looked up.
	wrote       format.Written
	connections uint64
}

func (w *witness) testify(connections uint64) testimony {
	t := testimony{seen: w.seen, connections: connections}
	if w.checked < connections {
		t.wrote = w.wrote
	}
	return t
}

// hear takes in the head that answered a testimony, given the count of connections by now.
func (w *witness) hear(t testimony, h *format.Head, connections uint64) {
	if w.seen.Before(h.Position) {
		w.seen = h.Position
	}
	w.checked = max(w.checked, t.connections)
	// An entry that is yet to be looked up must not give way to a later one.
	if h.Logged && w.wrote.Before(h.Position) && (w.checked == connections || w.wrote.Sequence == 0) {
		w.wrote = format.Written{Position: h.Position, Time: h.Now}
	}
}
