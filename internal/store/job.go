package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// job is one caller's work in a script call.
type job struct {
	script.Step
	// size is how many answers the job gets: one for each id, or else just one.
	size int
	// A Reserve job has orders, and options by index for the orders that have any. Other PerID jobs have targets.
	orders  []inventory.Order
	options map[int]*format.OrderOptions
	targets []target
	// A job for the registry has only registryCall, which also receives its result.
	registryCall *conn.Call

	// arrival is when Redis first saw the job, if it is being sent again.
	arrival inventory.Time
	queued  time.Time
	pending batch.Pending

	// The round trip sets these.
	head    *format.Head
	answers []string
	err     error
}

// target is a reservation's id, with the operation's argument for it.
type target struct{ id, argument string }

// While a catalog's Cluster slot is migrating, its jobs are retried for up to migrationTimeout.
const (
	migrationTimeout = 3 * time.Second
	migrationRetry   = 20 * time.Millisecond
)

// submit queues a job for its catalog's shard, or sends it at once if it bypasses the queue. The caller must then call await.
func (s *Store) submit(ctx context.Context, catalog string, j *job) (err error) {
	if s.observer != nil {
		j.queued = time.Now()
	}
	if j.Route == script.Queued {
		j.pending, err = s.shardOf(catalog).queue.Submit(ctx, catalog, j, j.Weight)
	} else {
		s.sendRoundTrip([]batch.Group[*job]{{Key: catalog, Items: []*job{j}}})
	}
	return queueError(err)
}

// await waits for a submitted job's answers. It submits the job again only if it certainly changed nothing.
func (s *Store) await(ctx context.Context, catalog string, j *job) error {
	for waited, repairs := time.Duration(0), 0; ; {
		var err error
		if j.Route == script.Queued {
			err = j.pending.Wait(ctx)
		}
		switch {
		case err != nil:
			return queueError(err)
		case j.err == nil:
			return nil
		case errors.Is(j.err, errNotRun): // It is sent again at once.
		case repairs < maxRepairs && j.Route != script.Repairing && isImpossible(j.err):
			repairs++
			err = s.repair(ctx, catalog, j)
		case errors.Is(j.err, conn.ErrTryAgain) && waited < migrationTimeout:
			waited += migrationRetry
			err = batch.Pause(ctx, migrationRetry)
		default:
			return unavailable(s.explainScriptError(j.err))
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

// unavailable turns an error from Redis into one for the caller. An error that already has a reason is kept.
func unavailable(err error) error {
	if inventory.ReasonOf(err) != 0 {
		return err
	}
	return inventory.Errorf(inventory.ReasonStoreUnavailable, "%v; the outcome is unknown: retry with the same id", err)
}

// explainScriptError turns a Lua error into an internal error that names its file and line. Other errors are unchanged.
func (s *Store) explainScriptError(err error) error {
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

// Call implements script.Caller. It paces a scan by the shard's background budget.
func (s *Store) Call(ctx context.Context, catalog string, step script.Step) (reply format.Reply, err error) {
	if step.Op.Kind != script.Scan || step.Route != script.Queued {
		return s.call(ctx, catalog, &job{Step: step})
	}
	cancelled := s.shardOf(catalog).budget.Scan(ctx, func() time.Duration {
		reply, err = s.call(ctx, catalog, &job{Step: step})
		if err == nil && step.Decode != nil {
			err = step.Decode(reply)
		}
		return budget.PageCost(reply.Count(), len(reply.Text))
	})
	return reply, cmp.Or(cancelled, err)
}

// call runs a job that has one answer, and sends it again for as long as the script leaves it undecided.
func (s *Store) call(ctx context.Context, catalog string, j *job) (format.Reply, error) {
	j.size = 1
	for {
		if err := s.submit(ctx, catalog, j); err != nil {
			return format.Reply{}, err
		}
		if err := s.await(ctx, catalog, j); err != nil {
			return format.Reply{}, err
		}
		if j.answers[0] != format.Again {
			reply, err := format.DecodeReply(catalog, j.head, j.answers[0])
			return reply, s.explainScriptError(err)
		}
		if err := ctx.Err(); err != nil {
			return format.Reply{}, err
		}
		j.arrival = cmp.Or(j.arrival, j.head.Now)
	}
}

// waitingCaller is the script.Caller for streams and audits. It waits while the queue is full,
// so that the peak of a sale delays them instead of ending them.
type waitingCaller struct{ *Store }

func (w waitingCaller) Call(ctx context.Context, catalog string, step script.Step) (format.Reply, error) {
	const retryAfter = 10 * time.Millisecond
	for {
		reply, err := w.Store.Call(ctx, catalog, step)
		if !errors.Is(err, inventory.ErrOverloaded) {
			return reply, err
		}
		if err := batch.Pause(ctx, retryAfter); err != nil {
			return reply, err
		}
	}
}
