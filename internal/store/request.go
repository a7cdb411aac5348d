package store

import (
	"slices"
	"sync"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// This file builds what script/lua/main.lua describes as ARGV[2].

// encoder has the buffers of one call.
type encoder struct {
	format.Values
	orders format.Orders
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// shares reports whether a job can be in one step with others. One that is sent again has its own arrival.
func (j *job) shares() bool { return j.Op.Kind == script.Crowd && j.arrival == 0 }

func (j *job) rank() int {
	if j.Op.Kind == script.Crowd && !j.shares() {
		return 0
	}
	return j.Op.Rank
}

// stepSize returns how many of the first jobs make one step.
func stepSize(jobs []*job) int {
	n := 1
	for jobs[0].shares() && n < len(jobs) && jobs[n].Op == jobs[0].Op {
		n++
	}
	return n
}

// request sorts a catalog's jobs into the order of their answers, and encodes them.
func (e *encoder) request(said testimony, jobs []*job) {
	slices.SortStableFunc(jobs, func(a, b *job) int { return a.rank() - b.rank() })
	changes := 0
	for rest := jobs; len(rest) > 0 && rest[0].Op.Kind < script.Query; rest = rest[stepSize(rest):] {
		changes++
	}
	v := e.Open().Number(said.seen.Epoch).Number(said.seen.Sequence)
	if wrote := said.wrote; wrote.Sequence > 0 {
		v = v.Open().Number(wrote.Epoch).Number(wrote.Sequence).Number(int64(wrote.Time)).Shut()
	} else {
		v = v.Flag(false)
	}
	v = v.Flag(jobs[0].Lane == script.Recounting).Number(int64(changes))
	for len(jobs) > 0 {
		n := stepSize(jobs)
		v, jobs = e.step(v, jobs[:n]), jobs[n:]
	}
	e.Values = v.Shut()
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
	case first.Op.Kind == script.Crowd:
		v = appendTargets(v, jobs)
	default:
		v = append(v.Flag(false), first.Args...)
	}
	return v.Shut()
}

// appendTargets appends the ids, and then their notes unless all are empty.
func appendTargets(v format.Values, jobs []*job) format.Values {
	noted := false
	v = v.Open()
	for _, j := range jobs {
		for _, t := range j.targets {
			v, noted = v.Text(t.id), noted || t.note != ""
		}
	}
	if v = v.Shut(); !noted {
		return v
	}
	v = v.Open()
	for _, j := range jobs {
		for _, t := range j.targets {
			v = v.Text(t.note)
		}
	}
	return v.Shut()
}
