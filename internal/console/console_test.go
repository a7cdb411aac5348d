package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(response, request)
	return response
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	err := fs.WalkDir(embedded, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		got := get(strings.TrimPrefix(name, "static"), "")
		if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" || got.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d with %v", name, got.Code, got.Header())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAnUnchangedFileIsLeftToTheCache(t *testing.T) {
	etag := get("/", "").Header().Get("ETag")
	if same, other := get("/", etag).Code, get("/main.js", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("the same content got %d, and other content %d", same, other)
	}
}

func TestFoldersAndUnknownFilesAreNotFound(t *testing.T) {
	for _, path := range []string{"/lib", "/lib/", "/nothing.js", "/../console.go"} {
		if got := get(path, "").Code; got != http.StatusNotFound {
			t.Errorf("%s got %d", path, got)
		}
	}
}
