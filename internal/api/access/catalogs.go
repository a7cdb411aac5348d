package access

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Catalogs is a set of catalogs, given by names and by prefixes such as org7.*.
type Catalogs struct {
	names    map[string]bool
	prefixes []string
}

// ParseCatalogs quotes nothing in its errors, since in a tokens file any word may be a token.
func ParseCatalogs(patterns []string) (*Catalogs, error) {
	c := &Catalogs{names: map[string]bool{}}
	for _, pattern := range patterns {
		name, isPrefix := strings.CutSuffix(pattern, "*")
		switch err := inventory.CheckCatalog(name); {
		case err != nil:
			return nil, errors.New(err.Error() + ", and may end in *")
		case isPrefix:
			c.prefixes = append(c.prefixes, name)
		case name == "":
			return nil, errors.New("a catalog's name is empty")
		default:
			c.names[name] = true
		}
	}
	slices.Sort(c.prefixes)
	return c, nil
}

// Has reports whether a catalog is in the set. A nil set has every catalog.
func (c *Catalogs) Has(catalog string) bool {
	return c == nil || c.names[catalog] ||
		slices.ContainsFunc(c.prefixes, func(prefix string) bool { return strings.HasPrefix(catalog, prefix) })
}

// Prefixes returns where to look for the set's catalogs. Each of them starts with exactly one of these.
func (c *Catalogs) Prefixes() (prefixes []string) {
	for _, start := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(c.prefixes), maps.Keys(c.names)))) {
		if len(prefixes) == 0 || !strings.HasPrefix(start, prefixes[len(prefixes)-1]) {
			prefixes = append(prefixes, start)
		}
	}
	return prefixes
}

func (c *Catalogs) equal(other *Catalogs) bool {
	if c == nil || other == nil {
		return c == other
	}
	return maps.Equal(c.names, other.names) && slices.Equal(c.prefixes, other.prefixes)
}
