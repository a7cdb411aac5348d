package store

import "github.com/inventoryd/inventoryd/internal/store/format"

// highWaterMark is how far this replica has seen a catalog get. It is sent with every
// batch, and the script freezes a catalog that is behind it, because Redis has lost data.
type highWaterMark struct {
	seen format.Position
	// wrote is the latest ledger entry that this replica wrote. After a loss, other replicas may sell
	// until the sequence is as high as it was, so this entry is looked up after each new connection to Redis.
	wrote format.Written
	// checked is the number of connections that had been opened when wrote was last looked up.
	checked uint64
}

// lossCheck is what one script call is asked to verify.
type lossCheck struct {
	seen format.Position
	// wrote is zero unless the script must look up that entry.
	wrote       format.Written
	connections uint64
}

// nextCheck returns the check for the next call, given how many connections have been opened so far.
func (m *highWaterMark) nextCheck(connections uint64) lossCheck {
	check := lossCheck{seen: m.seen, connections: connections}
	if m.checked < connections {
		check.wrote = m.wrote
	}
	return check
}

// observe raises the mark to the head that a call returned. check is what was sent with that call.
func (m *highWaterMark) observe(check lossCheck, h *format.Head, connections uint64) {
	if m.seen.Before(h.Position) {
		m.seen = h.Position
	}
	m.checked = max(m.checked, check.connections)
	// An entry that has yet to be looked up must not be replaced by a later one.
	if h.Logged && m.wrote.Before(h.Position) && (m.checked == connections || m.wrote.Sequence == 0) {
		m.wrote = format.Written{Position: h.Position, Time: h.Now}
	}
}
