package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const (
	minTokenBytes = 16
	lineFormat    = "TOKEN ROLE[+METHOD] [CATALOG,PREFIX*] [name=NAME]"
)

// digest stands for a token, so that the time of a look-up tells nothing about it.
type digest = [sha256.Size]byte

// grant is what one token may do.
type grant struct {
	token    digest
	role     role
	methods  map[string]bool // beyond the role's, by full name
	actor    string
	catalogs *Catalogs // nil means every catalog
}

func (g *grant) hasSameRights(other *grant) bool {
	return g.role == other.role && maps.Equal(g.methods, other.methods) && g.catalogs.equal(other.catalogs)
}

type grants map[digest]*grant

// Tokens is the tokens file: lines in lineFormat, and comments that start with #.
type Tokens struct{ reloading[grants] }

// LoadTokens reads a tokens file, which must have a good line. Reload reports the bad ones.
func LoadTokens(path string) (*Tokens, error) {
	t := &Tokens{reloading[grants]{
		paths: []string{path},
		parse: func(contents [][]byte) (*grants, error) { return parseTokens(string(contents[0])) },
	}}
	if loaded, err := t.Reload(); !loaded {
		return nil, err
	}
	return t, nil
}

// BadLinesError lists the lines of a tokens file that were left out. The others are in force.
type BadLinesError []string

func (e BadLinesError) Error() string {
	const shown = 5
	if len(e) > shown {
		return fmt.Sprintf("%s; and %d more lines", strings.Join(e[:shown], "; "), len(e)-shown)
	}
	return strings.Join(e, "; ")
}

// parseTokens returns the good lines beside a BadLinesError, so that one mistake holds up no revocation.
// With no good line it returns none, since that is more likely a file that is being written than a wish
// to stop all sales. It quotes nothing in its errors: any word of a bad line may be a token.
func parseTokens(text string) (*grants, error) {
	all, disputed := grants{}, map[digest]bool{}
	var bad BadLinesError
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		switch g, err := parseGrant(words); {
		case err != nil:
			bad = append(bad, fmt.Sprintf("line %d: %v", i+1, err))
		case all[g.token] == nil:
			all[g.token] = g
		case all[g.token].hasSameRights(g):
			bad = append(bad, fmt.Sprintf("line %d: an earlier line has the same token", i+1))
		default: // Either line may be the one that was meant to restrict it.
			disputed[g.token] = true
			bad = append(bad, fmt.Sprintf("line %d: an earlier line gives the same token other rights, so neither applies", i+1))
		}
	}
	maps.DeleteFunc(all, func(token digest, _ *grant) bool { return disputed[token] })
	switch {
	case len(all) == 0 && bad == nil:
		return nil, errors.New("there are no tokens; write lines of " + lineFormat)
	case len(all) == 0:
		return nil, errors.New(bad.Error())
	case bad != nil:
		return &all, bad
	}
	return &all, nil
}

func parseGrant(words []string) (_ *grant, err error) {
	name, named := strings.CutPrefix(words[len(words)-1], "name=")
	if named {
		words = words[:len(words)-1]
	}
	if len(words) < 2 || len(words) > 3 {
		return nil, errors.New("write " + lineFormat + ", with no space between the catalogs")
	}
	token := words[0]
	if len(token) < minTokenBytes || strings.ContainsFunc(token, func(c rune) bool { return c < '!' || c > '~' }) {
		return nil, fmt.Errorf("a token is at least %d printable ASCII characters; `openssl rand -hex 32` makes one", minTokenBytes)
	}
	g := &grant{token: sha256.Sum256([]byte(token))}
	if g.role, g.methods, err = parseRole(words[1]); err != nil {
		return nil, err
	}
	// A name has no space, so none can be mistaken for this.
	g.actor = "unnamed " + g.role.String() + " token"
	if named {
		if strings.Contains(name, token) {
			return nil, errors.New("the name must not contain the token, since every reader of the ledger sees it")
		}
		if err := inventory.CheckText("the name", name); err != nil {
			return nil, err
		}
		g.actor = name
	}
	if len(words) == 3 {
		if g.catalogs, err = ParseCatalogs(strings.Split(words[2], ",")); err != nil {
			return nil, err
		}
		if g.catalogs.Has("") {
			return nil, errors.New("a catalog must be a name or a prefix; for all catalogs, leave the list out")
		}
	}
	return g, nil
}

// parseRole reads a role and its further methods, as in counts+SetTotal+ShipItems.
func parseRole(word string) (role, map[string]bool, error) {
	parts := strings.Split(word, "+")
	r, methods := role(slices.Index(roleNames, parts[0])), map[string]bool{}
	if r < counts {
		return 0, nil, errors.New("the role must be counts, read, reserve, staff or admin")
	}
	for i, name := range parts[1:] {
		method := servicePath + name
		switch least, known := required[method]; {
		case !known:
			return 0, nil, fmt.Errorf("method %d after the role is unknown; spell it as the proto does, as in counts+SetTotal", i+1)
		case r == counts && showsBuyers[method]:
			return 0, nil, fmt.Errorf("%s shows buyers, which the role counts never sees; start from the role read", name)
		case r < least:
			methods[method] = true
		}
	}
	return r, methods, nil
}
