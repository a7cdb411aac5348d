package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

const (
	minTokenBytes = 16
	lineFormat    = "TOKEN ROLE [CATALOG,CATALOG] [name=NAME]"
)

// digest stands for a token, so that the time of a look-up tells nothing about it.
type digest = [sha256.Size]byte

// grant is what one token may do.
type grant struct {
	token    digest
	role     role
	actor    string
	catalogs map[string]bool // nil means every catalog
}

func (g *grant) allows(catalog string) bool { return g.catalogs == nil || g.catalogs[catalog] }

type grants map[digest]*grant

// Tokens is the tokens file: lines in lineFormat, and comments that start with #.
type Tokens struct{ reloading[grants] }

// LoadTokens reads a tokens file.
func LoadTokens(path string) (*Tokens, error) {
	t := &Tokens{reloading[grants]{
		paths: []string{path},
		parse: func(contents [][]byte) (*grants, error) { return parseTokens(string(contents[0])) },
	}}
	_, err := t.Reload()
	return t, err
}

// parseTokens quotes nothing in its errors: any word of a bad line may be a token.
func parseTokens(text string) (*grants, error) {
	all := grants{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		g, err := parseGrant(words)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if all[g.token] != nil {
			return nil, fmt.Errorf("line %d: an earlier line has the same token", i+1)
		}
		all[g.token] = g
	}
	if len(all) == 0 {
		return nil, errors.New("there are no tokens; write lines of " + lineFormat)
	}
	return &all, nil
}

func parseGrant(words []string) (*grant, error) {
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
	g := &grant{token: sha256.Sum256([]byte(token)), role: role(slices.Index(roleNames, words[1]))}
	if g.role < read {
		return nil, errors.New("the role must be read, reserve, staff or admin")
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
		g.catalogs = map[string]bool{}
		for name := range strings.SplitSeq(words[2], ",") {
			if name == "" {
				return nil, errors.New("a catalog's name is empty")
			}
			if err := inventory.CheckCatalog(name); err != nil {
				return nil, err
			}
			g.catalogs[name] = true
		}
	}
	return g, nil
}
