package inventory

// Act is a Note with its time.
type Act struct {
	Note
	Time Time
}

// Freeze says why a catalog is frozen.
type Freeze struct {
	// Act has only a time if a replica noticed a loss, and nothing after a recount.
	Act
	MovedTo string
	Loss    Loss
}

// Loss describes acknowledged events that a catalog lacks.
type Loss struct {
	// Acknowledged is the latest of them. Kept is the last event before them, and Since is its time, unless it has been pruned.
	Acknowledged, Kept int64
	Since              Time
}

// Missing returns how many events are known to be missing.
func (l Loss) Missing() int64 { return max(0, l.Acknowledged-l.Kept) }

// CursorState says what became of the event that a cursor names. The numbers are the API's.
type CursorState int32

// The states.
const (
	CursorCurrent CursorState = iota + 1
	CursorPruned
	CursorDeleted
	CursorLost
	CursorAbandoned
)

// Until is the point at which a restore ends. The zero value is the end of the copy.
type Until struct {
	Sequence *int64
	Time     Time
}

// Excludes reports whether an event comes after the point.
func (u Until) Excludes(sequence int64, at Time) bool {
	return u.Sequence != nil && sequence > *u.Sequence || u.Time != 0 && at > u.Time
}
