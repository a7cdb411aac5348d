package store

import (
	"slices"
	"sync"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// This file encodes the script's ARGV[2], which script/lua/main.lua describes.

// encoder holds the reusable buffers for one script call.
type encoder struct {
	format.Values
	orders format.Orders
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// canShareStep reports whether a job can be merged with others into one step. A job that is being sent again cannot,
// because a step has a single arrival time.
func (j *job) canShareStep() bool { return j.Op.Kind == script.PerID && j.arrival == 0 }

// rank orders a batch's jobs. One that is being sent again has waited longest, so it goes first.
func (j *job) rank() int {
	if j.Op.Kind == script.PerID && !j.canShareStep() {
		return 0
	}
	return j.Op.Rank
}

// stepSize returns how many of the first jobs make one step.
func stepSize(jobs []*job) int {
	n := 1
	for jobs[0].canShareStep() && n < len(jobs) && jobs[n].Op == jobs[0].Op {
		n++
	}
	return n
}

// request sorts a catalog's jobs into the order of their answers, and encodes them.
func (e *encoder) request(check lossCheck, mode format.Mode, jobs []*job) {
	slices.SortStableFunc(jobs, func(a, b *job) int { return a.rank() - b.rank() })
	changes := 0 // These steps may write. The queries follow them.
	for rest := jobs; len(rest) > 0 && rest[0].Op.Kind < script.Query; rest = rest[stepSize(rest):] {
		changes++
	}
	v := e.Open().Number(check.seen.Epoch).Number(check.seen.Sequence)
	if wrote := check.wrote; wrote.Sequence > 0 {
		v = v.Open().Number(wrote.Epoch).Number(wrote.Sequence).Number(int64(wrote.Time)).Close()
	} else {
		v = v.Flag(false)
	}
	if mode == (format.Mode{}) {
		v = v.Flag(false)
	} else {
		v = v.Object(new(mode))
	}
	for v = v.Number(int64(changes)); len(jobs) > 0; {
		n := stepSize(jobs)
		v, jobs = e.step(v, jobs[:n]), jobs[n:]
	}
	e.Values = v.Close()
}

func (e *encoder) step(v format.Values, jobs []*job) format.Values {
	first := jobs[0]
	v = v.Open().Text(first.Op.Module).Text(first.Op.Function).Number(int64(first.arrival))
	switch {
	case first.Op == script.Reserve:
		for _, j := range jobs {
			for i := range j.orders {
				e.orders.Add(&j.orders[i], j.options[i])
			}
		}
		v = e.orders.AppendTo(v)
	case first.Op.Kind == script.PerID:
		v = appendTargets(v, jobs)
	default:
		v = append(v.Flag(false), first.Args...)
	}
	return v.Close()
}

// appendTargets appends the ids, and then their arguments unless all are empty.
func appendTargets(v format.Values, jobs []*job) format.Values {
	hasArguments := false
	v = v.Open()
	for _, j := range jobs {
		for _, t := range j.targets {
			v, hasArguments = v.Text(t.id), hasArguments || t.argument != ""
		}
	}
	v = v.Close()
	if !hasArguments {
		return v
	}
	v = v.Open()
	for _, j := range jobs {
		for _, t := range j.targets {
			v = v.Text(t.argument)
		}
	}
	return v.Close()
}
