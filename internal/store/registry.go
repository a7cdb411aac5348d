package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/internal/batch"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// registry is the sorted set of the catalogs' names. It may be on another shard than
// a catalog, so the two cannot change in one step. A name is entered before its catalog
// is made and again after, and is checked again after its removal. The set thus has
// every catalog, or gets it when its own shard is back, and perhaps some that are gone. No sale depends on it.
type registry struct {
	db     *conn.DB
	script *conn.Script
	queue  *batch.Batcher[*registryJob]
	// filling has a value while the set is being filled from a scan.
	filling chan struct{}
}

type registryJob struct {
	add, remove []string
	after       string
	count       int

	found []string
	err   error
}

func newRegistry(db *conn.DB) *registry {
	r := &registry{db: db, script: conn.NewScript(script.Registry().Source), filling: make(chan struct{}, 1)}
	r.queue = batch.New(batch.Config[*registryJob]{InFlight: 1, MaxGroup: scriptWeight, MaxBatch: scriptWeight, MaxQueued: queueWeight, Send: r.fly})
	return r
}

func (r *registry) fly(groups []batch.Group[*registryJob]) {
	jobs := groups[0].Items
	calls := make([]conn.Call, len(jobs))
	for i, j := range jobs {
		arg := format.Values{}.Open().Texts(j.add).Texts(j.remove).Text(j.after).Text(strconv.Itoa(j.count)).Shut()
		calls[i] = conn.Call{Script: r.script, Keys: []string{format.RegistryKey}, Arg: arg.JSON()}
	}
	r.db.Run(calls)
	for i, j := range jobs {
		j.found, j.err = format.Reply{Text: string(calls[i].Reply)}.List(), calls[i].Err
	}
}

func (r *registry) do(ctx context.Context, j *registryJob) error {
	if err := r.queue.Do(ctx, "", j, script.StepWeight+len(j.add)+j.count/4); err != nil {
		return queueError(err)
	}
	if j.err != nil {
		return flightError(j.err)
	}
	return nil
}

func (r *registry) add(ctx context.Context, names ...string) error {
	return r.do(ctx, &registryJob{add: names})
}

// page returns up to count names after one, and whether the set has been filled.
func (r *registry) page(ctx context.Context, after string, count int) (names []string, filled bool, err error) {
	j := &registryJob{after: after, count: count}
	if err := r.do(ctx, j); err != nil {
		return nil, false, err
	}
	return j.found[1:], j.found[0] == "1", nil
}

// ensureFilled fills the set, unless that has been done.
func (r *registry) ensureFilled(ctx context.Context) error {
	if _, filled, err := r.page(ctx, "", 0); filled || err != nil {
		return err
	}
	leave, err := batch.Enter(ctx, r.filling)
	if err != nil {
		return err
	}
	defer leave()
	if _, filled, err := r.page(ctx, "", 0); filled || err != nil {
		return err // another caller was at it
	}
	return r.fill(ctx)
}

// fill enters the catalogs that a scan of the keys finds. A replica of format 1 enters
// none, and on a Cluster the set can be lost or restored without the catalogs.
func (r *registry) fill(ctx context.Context) error {
	names, missed := r.db.ScanKeys(ctx, format.CatalogPattern)
	for i, key := range names {
		names[i] = format.CatalogOf(key)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || inventory.CheckCatalog(name) != nil })
	if missed == nil {
		names = append(names, "") // which marks the set as filled
	}
	for chunk := range slices.Chunk(names, inventory.MaxPageSize) {
		if err := r.add(ctx, chunk...); err != nil {
			return err
		}
	}
	if missed != nil {
		return flightError(missed)
	}
	return nil
}

// enlist enters the name of a catalog that exists, and has the sweep visit it.
func (s *Store) enlist(ctx context.Context, name string) error {
	err := s.registry.add(ctx, name)
	if err == nil {
		s.memory.meet([]string{name})
	}
	return err
}

// unlist removes the name of a catalog that is gone, unless it has been made again meanwhile.
func (s *Store) unlist(ctx context.Context, name string) error {
	if err := s.registry.do(ctx, &registryJob{remove: []string{name}}); err != nil {
		return err
	}
	reply, err := s.catalog(name).Call(ctx, script.Head, nil, 1)
	if reply.Head == nil {
		return err
	}
	if reply.Exists || reply.Frozen {
		return s.enlist(ctx, name)
	}
	return nil
}

// listingPatience is how long the making of a catalog waits for the registry on a Cluster, each time that it enters the name.
const listingPatience = time.Second

// creating is Decide for a change that also makes its catalog, if decide finds that there is none.
func (s *Store) creating(ctx context.Context, c script.Catalog, change *format.Change, decide func() (script.Decision, error)) (format.Reply, error) {
	// The sweep enters a name that could not be entered here, so another shard's death stops no catalog from being made.
	enter := func(add func(context.Context) error) error {
		if !s.db.Clustered() {
			return add(ctx)
		}
		listing, cancel := context.WithTimeout(ctx, listingPatience)
		defer cancel()
		_ = add(listing)
		return nil
	}
	isNew := false
	reply, err := c.Decide(ctx, change, func() (script.Decision, error) {
		decision, err := decide()
		if inventory.ReasonOf(err) != inventory.ReasonCatalogNotFound {
			return decision, err
		}
		first, edit := *change, *cmp.Or(change.Catalog, &format.CatalogEdit{})
		first.Head, first.IfFull, first.Catalog, edit.Create, isNew = format.HeadGuard{}, format.Refused, &edit, true, true
		return script.Decision{Change: &first}, enter(func(ctx context.Context) error { return s.registry.add(ctx, c.Name) })
	})
	if err == nil && isNew {
		_ = enter(func(ctx context.Context) error { return s.enlist(ctx, c.Name) })
	}
	return reply, err
}
