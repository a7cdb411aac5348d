package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/shell"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// importID names one run of import --update. It is enough to find that run's counts in the ledger.
type importID struct {
	// tag is random, and is in the reason of each count.
	tag string
	// cursor is the end of the ledger before the run.
	cursor string
}

const importTagLength = 8

func (id importID) String() string { return id.tag + "@" + id.cursor }

func (id *importID) UnmarshalText(text []byte) error {
	if id.tag, id.cursor, _ = strings.Cut(string(text), "@"); len(id.tag) != importTagLength || id.cursor == "" {
		return fmt.Errorf("%q is not the id of an import; use the command that import printed", text)
	}
	return nil
}

func (id importID) reason() string { return "import " + id.tag }

// ledgerEnd returns the cursor after a catalog's latest event, or "" if there is no such catalog.
func (s *console) ledgerEnd(ctx context.Context, conn *client.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request := &inventoryv1.ReadEventsRequest{Catalog: s.catalogName(), FromEnd: true}
	stream, err := conn.API().ReadEvents(ctx, request, grpc.WaitForReady(true))
	if err != nil {
		return "", err
	}
	first, err := stream.Recv()
	if status.Code(err) == codes.NotFound {
		return "", nil
	}
	return first.GetCursor(), err
}

// undoCommand has the flags that reach the same catalog, except for the token.
func (s *console) undoCommand(id importID, journal *journal) string {
	flag := func(name, value string) string { return when(value != "", shell.Flag(name, value)) }
	words := []string{
		"inventoryctl undo-import", shell.Quote(id.String()), flag("--journal", journal.path()),
		flag("--catalog", s.catalogName()), flag("--addr", strings.Join(s.Addr, ",")),
		when(s.TLS, "--tls"), flag("--tls-ca", s.TLSCA), flag("--tls-cert", s.TLSCert), flag("--tls-key", s.TLSKey),
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// journal is a file with what the ledger cannot tell about an import: which SKUs it created, which
// rules it changed, and what those were before. An entry is written before its call is sent, so a
// killed import leaves none out. The ledger then shows whether the call took effect.
//
// A nil journal keeps nothing.
type journal struct{ file *os.File }

// journalEntry is a line of the journal. Without a SKU, its rules are the catalog's.
type journalEntry struct {
	SKU string `json:"sku,omitempty"`
	// Created is the first total of a new SKU.
	Created *int64          `json:"created,omitempty"`
	From    stockfile.Rules `json:"from,omitzero"`
	To      stockfile.Rules `json:"to,omitzero"`
}

// journalHeader is the journal's first line.
func journalHeader(id importID) []byte { return fmt.Appendf(nil, "{\"import\":%q}\n", id) }

func createJournal(dir string, id importID) (*journal, error) {
	path, err := filepath.Abs(filepath.Join(dir, "import-"+id.tag+".journal"))
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(journalHeader(id)); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return &journal{file}, nil
}

func (j *journal) path() string {
	if j == nil {
		return ""
	}
	return j.file.Name()
}

// add is safe for concurrent use.
func (j *journal) add(entry journalEntry) error {
	if j == nil {
		return nil
	}
	return json.NewEncoder(j.file).Encode(entry)
}

func (j *journal) close() error {
	if j == nil {
		return nil
	}
	return errors.Join(j.file.Sync(), j.file.Close())
}

func readJournal(path string, id importID) (entries []journalEntry, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; without --journal, only the counts are undone", err)
	}
	data, matches := bytes.CutPrefix(data, journalHeader(id))
	if !matches {
		return nil, fmt.Errorf("%s is not the journal of import %s", path, id)
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var entry journalEntry
		switch err := decoder.Decode(&entry); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // The call of a half-written entry was never sent.
			return entries, nil
		case err != nil:
			return nil, fmt.Errorf("%s is damaged at line %d: %w", path, len(entries)+2, err)
		}
		entries = append(entries, entry)
	}
}
