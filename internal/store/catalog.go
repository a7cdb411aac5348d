package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/budget"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// UpdateCatalog changes some of a catalog's settings, and creates the catalog unless mustExist is set.
func (s *Store) UpdateCatalog(ctx context.Context, want *inventory.Catalog, set inventory.Fields, mustExist bool, note inventory.Note) (
	inventory.Catalog, error,
) {
	c := s.catalog(want.Name)
	edit := &format.CatalogEdit{Rules: format.RuleUpdate(want.Rules, set), Event: format.Event(inventory.EventCatalogUpdated) + format.Note(note)}
	change := &format.Change{After: format.AfterClosings, Head: format.Existing(), Catalog: edit}
	if set&inventory.FieldRetentions != 0 {
		edit.Settings = &format.Settings{}
	}
	if set&inventory.FieldRetention != 0 {
		edit.Settings.Retention = format.Digits(want.Retention.Milliseconds())
	}
	if set&inventory.FieldSaleRetention != 0 {
		edit.Settings.SaleRetention, change.Format3 = format.SaleRetentionText(want.SaleRetention), want.SaleRetention != 0
	}
	if set == 0 || set&inventory.FieldRules != 0 { // A full Redis always accepts a new retention, because that is how an operator frees memory.
		change.IfFull = format.Rationed
	}
	decide := func() (script.Decision, error) {
		_, err := c.Head(ctx)
		return script.Decision{Change: change}, err
	}
	var reply format.Reply
	var err error
	if mustExist {
		reply, err = c.Decide(ctx, change, decide)
	} else {
		reply, err = s.decideOrCreate(ctx, c, change, decide)
	}
	if err != nil {
		return inventory.Catalog{}, err
	}
	catalog := reply.Catalog(want.Name)
	err = format.DecodeSettings(reply.Text, &catalog)
	return catalog, err
}

// DeleteCatalog removes everything in a catalog except its sequence, and notes who did. Redis frees the memory in the background.
func (s *Store) DeleteCatalog(ctx context.Context, catalog string, force bool, note inventory.Note) error {
	c := s.catalog(catalog)
	if force {
		c.Route = script.Repairing // Even a damaged catalog can be deleted.
	}
	_, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		change := &format.Change{Head: format.Existing(), Alone: true, IfSealed: true, Catalog: &format.CatalogEdit{Delete: format.Deletion(note)}}
		head, err := c.Head(ctx)
		if err == nil && !force {
			var sequence int64
			sequence, err = checkUnused(ctx, c)
			change.Head.Sequence, change.Head.ReadUpTo = format.Digits(sequence), format.Digits(sequence)
		}
		if err == nil && head.Sealed {
			err = s.loader(catalog).discard()
		}
		return script.Decision{Change: change}, err
	})
	if err == nil {
		s.logger.Info("catalog deleted", "catalog", catalog, "actor", note.Actor, "reason", note.Reason, "force", force)
		_ = s.unregister(ctx, catalog) // If this fails, the sweep removes the name.
	}
	return err
}

// checkUnused fails if a catalog has a live reservation or events that a reader has not passed. Otherwise it returns the sequence at
// which that was true.
func checkUnused(ctx context.Context, c script.Catalog) (sequence int64, _ error) {
	if _, err := c.Call(ctx, script.SettledHead, nil, 1); err != nil {
		return 0, err
	}
	sizes, err := c.Sizes(ctx)
	if err != nil {
		return 0, err
	}
	// Format 1 went on counting the sales that it had pruned.
	if live := min(sizes.Live, sizes.Records); live > 0 {
		return 0, format.Explain(c.Name, inventory.CauseCatalogInUse, strconv.FormatInt(live, 10))
	}
	if sizes.Slowest >= 0 && sizes.Slowest < sizes.Sequence {
		return 0, format.Explain(c.Name, inventory.CauseCatalogUnread, "")
	}
	return sizes.Sequence, nil
}

// ListCatalogs returns a page of the visible catalogs that have a prefix, by name, and the next page's token.
func (s *Store) ListCatalogs(ctx context.Context, prefix string, page inventory.Page, visible func(name string) bool) ([]inventory.Catalog, string, error) {
	after, err := decodeName(tokenCatalogs, page.Token)
	if err == nil {
		err = s.registry.ensureFilled(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	names, next, err := s.visibleNames(ctx, prefix, after, page.Size, visible)
	if err != nil {
		return nil, "", err
	}
	catalogs := make([]inventory.Catalog, len(names))
	for from := 0; from < len(names); from += headsPerPage {
		to := min(from+headsPerPage, len(names))
		if err := s.describeAll(ctx, names[from:to], catalogs[from:to]); err != nil {
			return nil, "", err
		}
	}
	return slices.DeleteFunc(catalogs, func(c inventory.Catalog) bool { return c.Name == "" }), next, nil
}

// visibleNames returns a page of the names that the caller may see. It keeps reading past hidden names, so that a page token never
// reveals one.
func (s *Store) visibleNames(ctx context.Context, prefix, after string, size int, visible func(string) bool) (names []string, next string, _ error) {
	if last := len(prefix) - 1; after < prefix { // This sorts after every name that comes before the prefix.
		after = prefix[:last] + string(rune(prefix[last]-1)) + "~"
	}
	for count := size + 1; ; count = inventory.MaxPageSize {
		var found []string
		var err error
		cancelled := s.shardOfKey(format.RegistryKey).budget.Scan(ctx, func() time.Duration {
			found, _, err = s.registry.page(ctx, after, count)
			return budget.PageCost(len(found), 0)
		})
		if err := cmp.Or(cancelled, err); err != nil {
			return nil, "", err
		}
		for _, after = range found {
			if !strings.HasPrefix(after, prefix) {
				return names, "", nil
			}
			if !visible(after) {
				continue
			}
			if len(names) == size {
				return names, encodeToken(tokenCatalogs, names[size-1]), nil
			}
			names = append(names, after)
		}
		if len(found) < count {
			return names, "", nil
		}
	}
}

const (
	// headsPerPage is how many catalogs' heads are read together.
	headsPerPage = 250
	costOfHead   = 50 * time.Microsecond
)

// describeAll reads a page of heads, paced like any other scan. An unreadable catalog is returned with its error, and a deleted one
// is left blank. The whole page fails only if Redis is unavailable.
func (s *Store) describeAll(ctx context.Context, names []string, catalogs []inventory.Catalog) error {
	failures := make([]error, len(names))
	cancelled := s.shardOf(names[0]).budget.Scan(ctx, func() time.Duration {
		var reads sync.WaitGroup
		for i, name := range names {
			reads.Go(func() { catalogs[i], failures[i] = s.readCatalog(ctx, name) })
		}
		reads.Wait()
		return time.Duration(len(names)) * costOfHead
	})
	return cmp.Or(cancelled, cmp.Or(failures...))
}

func (s *Store) readCatalog(ctx context.Context, name string) (inventory.Catalog, error) {
	notes, err := s.catalog(name).Notes(ctx)
	if reason := inventory.ReasonOf(err); reason == inventory.ReasonInternal || reason == inventory.ReasonFormatTooNew {
		return inventory.Catalog{Name: name, Err: err}, nil
	} else if err != nil {
		return inventory.Catalog{}, err
	}
	return describe(name, notes), nil
}

// describe returns a catalog as it is listed, or a blank one if it neither exists nor is frozen.
func describe(name string, notes *format.Notes) inventory.Catalog {
	if !notes.Exists && !notes.Frozen {
		return inventory.Catalog{}
	}
	catalog := notes.Catalog(name)
	catalog.CopyPosition = notes.CopyPosition
	if notes.Frozen {
		catalog.Freeze = &notes.Freeze
	}
	if !notes.Backfilling {
		catalog.Totals = &notes.Totals
	}
	if notes.Slowest >= 0 {
		catalog.ReaderLag = new(notes.Sequence - notes.Slowest)
	}
	return catalog
}
