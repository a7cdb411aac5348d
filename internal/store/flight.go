package store

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// parcel is one catalog's jobs in a flight.
type parcel struct {
	catalog string
	said    testimony
	jobs    []*job
	rows    int
	orders  int // the rows that are a crowd's
	// weight counts the catalog's own keys too.
	weight int
}

// catalogWeight is what reading and writing a catalog's keys costs, in cart lines.
const catalogWeight = 10

// fly sends the jobs of some catalogs in one round trip.
func (s *Store) fly(groups []batch.Group[*job]) {
	parcels := make([]parcel, len(groups))
	for i, group := range groups {
		parcels[i] = s.newParcel(group)
	}
	packs := s.pack(parcels)
	calls := make([]conn.Call, len(packs))
	for i, pack := range packs {
		calls[i] = s.encodeCall(pack)
	}

	start := time.Now()
	s.db.Run(calls)
	landed := time.Now()
	if s.observer != nil {
		s.observer.Flight(landed.Sub(start))
	}

	for i, pack := range packs {
		answers := format.SplitAnswers(calls[i].Reply)
		for _, p := range pack {
			err := calls[i].Err
			if err == nil {
				answers, err = s.deliver(p, answers, landed)
			}
			for _, j := range p.jobs {
				if j.err = err; err == nil && j.Op.Kind >= script.Query {
					j.err = format.Impossible(p.catalog, j.answers[0])
				}
			}
		}
	}
}

func (s *Store) newParcel(group batch.Group[*job]) parcel {
	p := parcel{catalog: group.Key, said: s.memory.testify(group.Key, s.db.Connections()), jobs: group.Items, weight: catalogWeight}
	for _, j := range p.jobs {
		p.rows, p.weight = p.rows+j.rows, p.weight+max(1, j.Weight)
		if j.Op.Kind == script.Crowd {
			p.orders += j.rows
		}
	}
	if s.observer != nil {
		s.observer.Batch(p.rows, time.Since(p.jobs[0].queued))
	}
	return p
}

// pack divides parcels into script calls. Starting a call costs Redis as much as a
// small sale does, so small ones share a call, except where a call must keep to one slot.
func (s *Store) pack(parcels []parcel) [][]parcel {
	var packs [][]parcel
	for len(parcels) > 0 {
		n := 1
		if !s.db.Clustered() {
			for room := scriptWeight - parcels[0].weight; n < len(parcels) && parcels[n].weight <= room; n++ {
				room -= parcels[n].weight
			}
		}
		packs, parcels = append(packs, parcels[:n]), parcels[n:]
	}
	return packs
}

func (s *Store) encodeCall(pack []parcel) conn.Call {
	call := conn.Call{Script: s.script, Keys: make([]string, 0, len(pack)*int(format.KeyIndex))}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.Values = e.Values[:0].Open()
	for _, p := range pack {
		call.Keys = format.AppendKeys(call.Keys, p.catalog)
		e.request(p.said, p.jobs)
	}
	call.Arg = slices.Clone(e.Shut().JSON())
	return call
}

// errLeftOver is a catalog that did not run, because those before it in its call had too much to do.
var errLeftOver = errors.New("left for the next call")

// deliver hands a catalog's jobs their answers, and returns those of the next catalog.
func (s *Store) deliver(p parcel, answers []string, now time.Time) ([]string, error) {
	if len(answers) > 0 && answers[0] == format.Again {
		return answers[1:], errLeftOver
	}
	if len(answers) == 0 || len(answers) <= p.rows && !format.IsFailure(answers[0]) {
		return nil, format.Corrupt("script result", strings.Join(answers, " "))
	}
	h, err := format.DecodeHead(p.catalog, answers[0])
	if format.IsFailure(answers[0]) {
		return answers[1:], err
	} else if err != nil {
		return answers[1+p.rows:], err
	}
	s.remember(p.catalog, p.said, h, now)
	s.shardOf(p.catalog).pacer.saw(int64(p.orders), now) // a crowd that loses logs no events
	answers = answers[1:]
	for _, j := range p.jobs {
		j.head, j.answers, answers = h, answers[:j.rows], answers[j.rows:]
	}
	return answers, nil
}
