package pgsync

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
)

// listing is what ListCatalogs says of a catalog, as far as a change calls for a new look at it.
type listing struct {
	listed, frozen bool
	sequence       int64
}

func listingOf(info *client.CatalogInfo) listing {
	return listing{info != nil, info.GetFrozen(), info.GetSequence()}
}

// plan compares the ends of the ledgers with what PostgreSQL has.
func (s *Sync) plan(ctx context.Context) (passes []*pass, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// The positions are read first, so that every catalog that has one is old enough to be in the
	// list.
	positions, err := readPositions(ctx, s.pool, s.Catalogs)
	if err != nil {
		return nil, err
	}
	open, err := s.readBackups(ctx)
	if err != nil {
		return nil, err
	}
	catalogs, err := s.listCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	for name, at := range positions {
		if catalogs[name] == nil && !at.Deleted {
			catalogs[name] = nil
		}
	}
	for _, name := range s.Catalogs {
		if catalogs[name] == nil && positions[name].Catalog == "" && !s.archived.has(name) {
			catalogs[name] = nil
		}
	}
	isGone := func(name string) bool { _, ok := catalogs[name]; return !ok }
	maps.DeleteFunc(s.followers, func(name string, _ *follower) bool { return isGone(name) })
	s.troubles.forget(isGone)
	var behind, unprotected int64
	following := []string{}
	for name, info := range catalogs {
		if s.Backup && info.GetSequence() > 0 && open[name].current == nil {
			unprotected++
		}
		behind += max(0, info.GetSequence()-positions[name].Sequence)
		if p := s.passFor(name, info, positions[name], open[name]); p != nil {
			passes = append(passes, p)
		}
		if f := s.followers[name]; s.Backup && f != nil && f.examined && open[name].current != nil && info.GetFreeze().GetMovedTo() == "" {
			following = append(following, name)
		}
	}
	slices.Sort(following)
	s.following.Store(&following)
	s.behind.Store(behind)
	s.unprotected.Store(unprotected)
	return passes, nil
}

func (s *Sync) listCatalogs(ctx context.Context) (map[string]*client.CatalogInfo, error) {
	catalogs := map[string]*client.CatalogInfo{}
	for info, err := range s.client.ListCatalogs(ctx) {
		if err != nil {
			return nil, err
		}
		if _, selected := slices.BinarySearch(s.Catalogs, info.GetName()); selected || s.Catalogs == nil {
			catalogs[info.GetName()] = info
		}
		if s.Catalogs != nil && info.GetName() >= s.Catalogs[len(s.Catalogs)-1] {
			break
		}
	}
	return catalogs, nil
}

// passFor returns a catalog's pass, or nil if there is nothing to do for it now.
func (s *Sync) passFor(name string, info *client.CatalogInfo, at position, open backups) *pass {
	tables, backup := job{name, tablesJob}, job{name, backupJob}
	switch e := info.GetError(); {
	case e != nil:
		s.troubles.report(tables, &client.Error{Code: codes.Code(e.GetCode()), Reason: e.GetReason(), Message: e.GetMessage()})
		delete(s.followers, name) // Its shard may come back with less data.
		return nil
	case info == nil && at.Catalog == "":
		s.troubles.report(tables, &client.Error{Code: codes.NotFound, Message: fmt.Sprintf("there is no catalog %q that the token may see", name)})
		return nil
	}
	f, latest := s.followers[name], info.GetSequence()
	if f == nil {
		f = s.newFollower(name, latest)
		s.followers[name] = f
	}
	if f.absentAs != nil && *f.absentAs == listingOf(info) {
		return nil
	}
	f.absentAs, f.goal = nil, min(f.goal, latest) // Lost data can move the end back.
	if info == nil || at.Catalog == "" || latest < at.Sequence {
		f.examined = false
	}
	p := &pass{follower: f, info: info, at: at, backups: open}
	finished := s.Once && f.stockSequence >= 0
	p.tables = s.troubles.mayTry(tables) && (!f.examined || s.troubles.has(tables) || !finished && (f.ledgerIsDue(at, latest) || f.stockIsDue()))
	if !f.examined && !p.tables {
		return nil
	}
	if s.Backup && s.troubles.mayTry(backup) {
		p.backup = open.isBehind(info) || s.troubles.has(backup) || p.tables && f.ledgerIsDue(at, latest)
		if s.Once && !p.tables && !s.troubles.has(backup) {
			p.backup = open.needsBase() || open.current.Sequence < max(f.goal, at.Sequence)
		}
	}
	if !p.tables && !p.backup {
		return nil
	}
	return p
}
