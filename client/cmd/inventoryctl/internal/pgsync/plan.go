package pgsync

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
)

// pass is one catalog's work in a round.
type pass func(context.Context) error

func failing(err error) pass { return func(context.Context) error { return err } }

// plan compares the ends of the ledgers with the positions.
func (s *Sync) plan(ctx context.Context) (passes []pass, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// The positions are read first, so that every catalog that has one is old enough to be in the
	// list.
	positions, err := readPositions(ctx, s.pool, s.Catalog)
	if err != nil {
		return nil, err
	}
	catalogs, err := s.listCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	if s.Catalog != "" && len(catalogs) == 0 && len(positions) == 0 {
		return nil, &client.Error{Code: codes.NotFound, Message: fmt.Sprintf("there is no catalog %q that the token may see", s.Catalog)}
	}
	maps.DeleteFunc(s.followers, func(name string, _ *follower) bool { return catalogs[name] == nil })
	var behind int64
	for name, info := range catalogs {
		if p := s.passFor(info, positions[name]); p != nil {
			passes = append(passes, p)
			behind += max(0, info.GetSequence()-positions[name].Sequence)
		}
	}
	s.behind.Store(behind)
	for name, at := range positions {
		if catalogs[name] == nil && !at.Archived && at.Cursor != "" && !s.unseen[name] {
			if err := s.checkUnlisted(ctx, at); err != nil {
				passes = append(passes, failing(err))
			}
		}
	}
	return passes, nil
}

func (s *Sync) listCatalogs(ctx context.Context) (map[string]*client.CatalogInfo, error) {
	catalogs := map[string]*client.CatalogInfo{}
	for info, err := range s.client.ListCatalogs(ctx) {
		if err != nil {
			return nil, err
		}
		order := strings.Compare(info.GetName(), s.Catalog)
		if s.Catalog == "" || order == 0 {
			catalogs[info.GetName()] = info
		}
		if s.Catalog != "" && order >= 0 {
			break
		}
	}
	return catalogs, nil
}

// passFor returns a catalog's pass, or nil if it has nothing to write.
func (s *Sync) passFor(info *client.CatalogInfo, at position) pass {
	name, latest := info.GetName(), info.GetSequence()
	if e := info.GetError(); e != nil {
		return failing(&client.Error{Code: codes.Code(e.GetCode()), Reason: e.GetReason(), Message: fmt.Sprintf("catalog %q: %s", name, e.GetMessage())})
	}
	if info.GetFrozen() {
		return failing(stopf("catalog %q is frozen, because Redis lost data, and the tables may have orders that Redis lacks. "+
			"Put it right and thaw it, then start this again", name))
	}
	f := s.followers[name]
	if f == nil {
		f = s.newFollower(name, latest)
		s.followers[name] = f
	}
	f.goal = min(f.goal, latest) // Lost data can move the end back.
	if !f.ledgerIsDue(at, latest) && !f.stockIsDue() || s.Once && f.stockSequence >= 0 {
		return nil
	}
	return func(ctx context.Context) error { return f.pass(ctx, at, latest) }
}

// checkUnlisted finds out why a catalog with a position is not listed. It may be gone, or another
// instance may write it with another token.
func (s *Sync) checkUnlisted(ctx context.Context, at position) error {
	f := s.newFollower(at.Catalog, 0)
	_, err := f.catalog.ListReaders(ctx)
	if status.Code(err) == codes.PermissionDenied && s.Catalog == "" {
		s.unseen[at.Catalog] = true
		return nil
	}
	return f.explain(ctx, at, err)
}
