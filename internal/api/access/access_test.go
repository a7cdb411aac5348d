package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const token = "0123456789abcdef"

func TestBadTokenFilesAreRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "no tokens",
		"# nothing yet\n":                        "no tokens",
		token:                                    "line 1: write TOKEN ROLE",
		"\n" + token + " admin shop, outlet":     "line 2: write TOKEN ROLE",
		"short admin":                            "at least 16",
		"\ufeff" + token + " admin":              "printable ASCII",
		token + " Admin":                         "counts, read, reserve, staff or admin",
		token + " admin shop,":                   "name is empty",
		token + " admin name=":                   "the name must be 1 to",
		token + " admin name=a\x1bb":             "control characters",
		token + " admin name=x" + token:          "must not contain the token",
		token + " admin name=Ada Lovelace":       "line 1: write TOKEN ROLE",
		token + " name=ada":                      "line 1: write TOKEN ROLE",
		token + " admin *":                       "leave the list out",
		token + " admin org*.gala":               "may end in *",
		token + " counts+":                       "method 1 after the role is unknown",
		token + " counts+SetTotal+shipitems":     "method 2 after the role is unknown",
		token + " +SetTotal":                     "the role must be",
		token + " counts+ReadCopy":               "shows buyers",
		token + " read\n" + token + " admin one": "line 2: an earlier line",
	} {
		if _, err := parseTokens(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestGoodLinesApplyBesideBadOnes(t *testing.T) {
	all, err := parseTokens(strings.Join([]string{
		token + "-good read", "half a line", token + "-twice read", token + "-twice read",
		token + "-disputed admin", token + "-disputed read", token + "-disputed admin",
	}, "\n"))
	if bad, _ := errors.AsType[BadLinesError](err); len(bad) != 4 {
		t.Errorf("got %v, want four bad lines", err)
	}
	for name, want := range map[string]bool{"-good": true, "-twice": true, "-disputed": false} {
		if applies := (*all)[sha256.Sum256([]byte(token+name))] != nil; applies != want {
			t.Errorf("the token %s applies: %t", name, applies)
		}
	}
}

func TestPrefixesFindEachCatalogOnce(t *testing.T) {
	c, err := ParseCatalogs(strings.Split("shop,org7.*,shop2,org7.gala,org7.a*,org8", ","))
	if want := []string{"org7.", "org8", "shop"}; err != nil || !slices.Equal(c.Prefixes(), want) {
		t.Errorf("got %v (%v), want %v", c.Prefixes(), err, want)
	}
}

type namedStream struct {
	grpc.ServerTransportStream
	method string
}

func (s namedStream) Method() string { return s.method }

// authorized returns the context of a call with the token, under a file of one line.
func authorized(t *testing.T, line, method string) (context.Context, error) {
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	tokens, err := LoadTokens(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", "Bearer "+token))
	return tokens.authorize(grpc.NewContextWithServerTransportStream(ctx, namedStream{method: "/inventory.v1.InventoryService/" + method}))
}

func TestWhatIsNotDeclaredIsDenied(t *testing.T) {
	if _, err := authorized(t, token+" admin", "AddedLater"); status.Convert(err).Message() != errNoRole.Error() {
		t.Errorf("an admin calling an undeclared method got %v", err)
	}
	if Allows(context.Background(), "shop") {
		t.Error("a call that was never authorized may use a catalog")
	}
}

func TestActorIsTheTokensNameOrRole(t *testing.T) {
	for rest, want := range map[string]string{
		"admin":                       "unnamed admin token",
		"reserve shop # name=no":      "unnamed reserve token",
		"admin name=ada@example.com":  "ada@example.com",
		"reserve shop,outlet name=倉庫": "倉庫",
	} {
		ctx, err := authorized(t, token+" "+rest, "Release")
		if err != nil || Actor(ctx) != want || !Allows(ctx, "shop") {
			t.Errorf("%q: got %q and %v, want %q", rest, Actor(ctx), err, want)
		}
	}
	if actor := Actor(t.Context()); actor != "" {
		t.Errorf("a call with no token is by %q", actor)
	}
}
