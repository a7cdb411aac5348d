package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// job is one caller's part of a script call.
type job struct {
	script.Step
	rows int // how many answers it gets: one for each id, or just one
	// A job of script.Reserve has orders, with the options of those that have any by their rows. Any other crowd's job has targets.
	orders  []inventory.Order
	options map[int]*format.OrderOptions
	targets []target

	arrival inventory.Time // when Redis first saw it, if it is being sent again
	queued  time.Time
	pending batch.Pending

	head    *format.Head
	answers []string
	err     error
}

// target is the id of a reservation, and what its step is told besides.
type target struct{ id, note string }

// How long a job waits for a slot that is migrating, and in what steps.
const (
	migrationPatience = 3 * time.Second
	migrationStep     = 20 * time.Millisecond
)

// submit starts a job on its way, for await.
func (s *Store) submit(ctx context.Context, catalog string, j *job) (err error) {
	if s.observer != nil {
		j.queued = time.Now()
	}
	if j.Lane == script.Queued {
		j.pending, err = s.shardOf(catalog).queue.Submit(ctx, catalog, j, j.Weight)
	} else {
		s.fly([]batch.Group[*job]{{Key: catalog, Items: []*job{j}}})
	}
	return queueError(err)
}

// await gets a job that has been submitted its answers. It submits it again if it provably did not run.
func (s *Store) await(ctx context.Context, catalog string, j *job) error {
	for waited, recounts := time.Duration(0), 0; ; {
		var err error
		if j.Lane == script.Queued {
			err = j.pending.Wait(ctx)
		}
		switch {
		case err != nil:
			return queueError(err)
		case j.err == nil:
			return nil
		case errors.Is(j.err, errLeftOver):
		case recounts < maxRecounts && j.Lane != script.Recounting && isImpossible(j.err):
			recounts, err = recounts+1, s.recount(ctx, catalog, j)
		case !errors.Is(j.err, conn.ErrTryAgain) || waited >= migrationPatience:
			return flightError(s.located(j.err))
		default:
			waited, err = waited+migrationStep, batch.Pause(ctx, migrationStep)
		}
		if err == nil {
			err = s.submit(ctx, catalog, j)
		}
		if err != nil {
			return err
		}
	}
}

func queueError(err error) error {
	switch {
	case errors.Is(err, batch.ErrFull):
		return inventory.ErrOverloaded
	case errors.Is(err, batch.ErrClosed):
		return inventory.ErrDraining
	}
	return err
}

func flightError(err error) error {
	if inventory.ReasonOf(err) != 0 {
		return err
	}
	return inventory.Errorf(inventory.ReasonStoreUnavailable, "%v; the outcome is unknown: retry with the same id", err)
}

// located words an error of the Lua, with its file and line. Other errors stay as they are.
func (s *Store) located(err error) error {
	if caught, ok := errors.AsType[*format.ScriptError](err); ok {
		return inventory.Errorf(inventory.ReasonInternal, "the script failed on catalog %q and changed nothing (%.200q); run Audit on it",
			caught.Catalog, s.bundle.Locate(caught.Detail))
	}
	if caught, ok := errors.AsType[*format.ImpossibleError](err); ok {
		return inventory.Errorf(inventory.ReasonInternal, "in catalog %q, %.200v, and it has not been recounted yet; this call changed nothing", caught.Catalog, caught)
	}
	if errors.Is(err, conn.ErrScript) {
		return inventory.Errorf(inventory.ReasonInternal, "%s; the call may have taken effect: run Audit on the catalog", s.bundle.Locate(err.Error()))
	}
	return err
}

// Call runs a step that has one answer. It makes Store a script.Caller.
func (s *Store) Call(ctx context.Context, catalog string, step script.Step) (format.Reply, error) {
	if step.Op.Kind == script.Scan && step.Lane == script.Queued {
		return s.shardOf(catalog).pacer.pace(ctx, func() (format.Reply, error) { return s.call(ctx, catalog, &job{Step: step}) })
	}
	return s.call(ctx, catalog, &job{Step: step})
}

func (s *Store) call(ctx context.Context, catalog string, j *job) (format.Reply, error) {
	j.rows = 1
	for {
		if err := s.submit(ctx, catalog, j); err != nil {
			return format.Reply{}, err
		}
		if err := s.await(ctx, catalog, j); err != nil {
			return format.Reply{}, err
		}
		if j.answers[0] != format.Again {
			reply, err := format.DecodeReply(catalog, j.head, j.answers[0])
			return reply, s.located(err)
		}
		if err := ctx.Err(); err != nil {
			return format.Reply{}, err
		}
		j.arrival = cmp.Or(j.arrival, j.head.Now)
	}
}

// patient is a caller for streams and audits. It waits while the queue is full, so
// that the peak of a sale delays those who follow it and does not cut them off.
type patient struct{ *Store }

func (p patient) Call(ctx context.Context, catalog string, step script.Step) (format.Reply, error) {
	const flightTime = 10 * time.Millisecond
	for {
		reply, err := p.Store.Call(ctx, catalog, step)
		if !errors.Is(err, inventory.ErrOverloaded) {
			return reply, err
		}
		if err := batch.Pause(ctx, flightTime); err != nil {
			return reply, err
		}
	}
}
