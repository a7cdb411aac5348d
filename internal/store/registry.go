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

// registry is the sorted set of the catalogs' names. No sale depends on it.
//
// It may be on a different shard from a catalog, so the two cannot change atomically. A name is therefore added
// before its catalog is created and again afterwards, and the catalog is checked again after its name is removed.
// The set may list catalogs that are gone, but it lacks one only while its own shard is unavailable.
type registry struct {
	store  *Store
	script *conn.Script
	// filling is a lock that is held while the set is filled from a scan.
	filling chan struct{}
}

// registryRequest holds the arguments of script/lua/registry.lua.
type registryRequest struct {
	add, remove []string
	after       string
	count       int
}

func newRegistry(s *Store) *registry {
	return &registry{store: s, script: conn.NewScript(script.Registry().Source), filling: make(chan struct{}, 1)}
}

// do sends a request through the queue of the registry's shard, and returns the script's result.
func (r *registry) do(ctx context.Context, req registryRequest) ([]string, error) {
	arg := format.Values{}.Open().Texts(req.add).Texts(req.remove).Text(req.after).Text(strconv.Itoa(req.count)).Close()
	call := &conn.Call{Script: r.script, Keys: []string{format.RegistryKey}, Arg: arg.JSON()}
	queue, weight := r.store.shardOfKey(format.RegistryKey).queue, script.StepWeight+len(req.add)+req.count/4
	if err := queue.Do(ctx, format.RegistryKey, &job{registryCall: call}, weight); err != nil {
		return nil, queueError(err)
	}
	if call.Err != nil {
		return nil, unavailable(call.Err)
	}
	return format.Reply{Text: string(call.Reply)}.List(), nil
}

func (r *registry) add(ctx context.Context, names ...string) error {
	_, err := r.do(ctx, registryRequest{add: names})
	return err
}

// page returns up to count names after one, and whether the set has been filled.
func (r *registry) page(ctx context.Context, after string, count int) (names []string, filled bool, err error) {
	result, err := r.do(ctx, registryRequest{after: after, count: count})
	if err != nil {
		return nil, false, err
	}
	return result[1:], result[0] == "1", nil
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
		return err // Another caller filled it meanwhile.
	}
	return r.fill(ctx)
}

// fill adds the catalogs that a scan of the keys finds. It is needed because a replica of format 1 registers
// none, and on a Cluster the set can be lost or restored without the catalogs.
func (r *registry) fill(ctx context.Context) error {
	names, missed := r.store.db.ScanKeys(ctx, format.CatalogPattern)
	for i, key := range names {
		names[i] = format.CatalogOf(key)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || inventory.CheckCatalog(name) != nil })
	if missed == nil {
		names = append(names, "") // The blank member marks the set as filled.
	}
	for chunk := range slices.Chunk(names, inventory.MaxPageSize) {
		if err := r.add(ctx, chunk...); err != nil {
			return err
		}
	}
	if missed != nil {
		return unavailable(missed)
	}
	return nil
}

// register adds the name of a catalog that exists, and has the sweep visit it.
func (s *Store) register(ctx context.Context, name string) error {
	err := s.registry.add(ctx, name)
	if err == nil {
		s.tracker.addRegistered([]string{name})
	}
	return err
}

// unregister removes the name of a catalog that is gone, unless it has been made again meanwhile.
func (s *Store) unregister(ctx context.Context, name string) error {
	if _, err := s.registry.do(ctx, registryRequest{remove: []string{name}}); err != nil {
		return err
	}
	head, err := s.catalog(name).Head(ctx)
	if head == nil {
		return err
	}
	if head.Exists || head.Frozen {
		return s.register(ctx, name)
	}
	return nil
}

// registryTimeout bounds each wait for the registry while a catalog is being created on a Cluster.
const registryTimeout = time.Second

// decideOrCreate is Decide for a change that creates its catalog if decide finds that there is none.
func (s *Store) decideOrCreate(ctx context.Context, c script.Catalog, change *format.Change, decide func() (script.Decision, error)) (format.Reply, error) {
	// On a Cluster, a catalog can be created while the registry's shard is down. The sweep registers its name later.
	tryRegister := func(add func(context.Context) error) error {
		if !s.db.Clustered() {
			return add(ctx)
		}
		listing, cancel := context.WithTimeout(ctx, registryTimeout)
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
		first.Head, first.IfFull, first.Catalog = format.HeadGuard{}, format.Refused, &edit
		edit.Create, isNew = true, true
		return script.Decision{Change: &first}, tryRegister(func(ctx context.Context) error { return s.registry.add(ctx, c.Name) })
	})
	if err == nil && isNew {
		_ = tryRegister(func(ctx context.Context) error { return s.register(ctx, c.Name) })
	}
	return reply, err
}
