package store

import (
	"bytes"
	"slices"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// This file builds what script/lua/main.lua describes as ARGV[2].

// shares reports whether a job can be in one step with others. One that is sent again has its own arrival.
func (j *job) shares() bool { return j.Op.Kind == script.Crowd && j.arrival == 0 }

func (j *job) rank() int {
	if j.Op.Kind == script.Crowd && !j.shares() {
		return 0
	}
	return j.Op.Rank
}

// appendRequest sorts a catalog's jobs into the order of their answers, and encodes them.
func appendRequest(v format.Values, said testimony, jobs []*job) format.Values {
	slices.SortStableFunc(jobs, func(a, b *job) int { return a.rank() - b.rank() })
	size, changes := 64, 0
	for _, j := range jobs {
		size += len(j.Args) + len(j.ids) + 32
		if j.Op.Kind < script.Query {
			changes++
		}
	}
	v = slices.Grow(v, size).Open().Number(said.seen.Epoch).Number(said.seen.Sequence)
	v = appendSteps(appendSteps(v, jobs[:changes]), jobs[changes:])
	if wrote := said.wrote; wrote.Sequence > 0 {
		v = v.Open().Number(wrote.Epoch).Number(wrote.Sequence).Number(int64(wrote.Time)).Shut()
	}
	return v.Shut()
}

func appendSteps(v format.Values, jobs []*job) format.Values {
	v = v.Open()
	for len(jobs) > 0 {
		first, n := jobs[0], 1
		for first.shares() && n < len(jobs) && jobs[n].Op == first.Op {
			n++
		}
		v = appendArgs(v.Open().Text(first.Op.Module).Text(first.Op.Function).Number(int64(first.arrival)), jobs[:n]).Open()
		for _, j := range jobs[:n] {
			v = append(v, j.ids...)
		}
		v = v.Shut().Shut()
		jobs = jobs[n:]
	}
	return v.Shut()
}

func appendArgs(v format.Values, jobs []*job) format.Values {
	v = v.Open()
	run := 0
	for i, j := range jobs {
		// Equal args describe the same runs, so if this job has only one, so has the next.
		if run += j.firstRun; j.firstRun == j.rows && i+1 < len(jobs) && bytes.Equal(j.Args, jobs[i+1].Args) {
			continue
		}
		if run > 0 {
			v = v.Number(int64(run))
		}
		v, run = append(v, j.Args...), 0
	}
	return v.Shut()
}
