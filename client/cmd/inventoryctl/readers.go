package main

import (
	"context"
	"fmt"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var readerLayout = layout[*client.Reader]{
	columns: []display.Column{{Title: "READER"}, {Title: "SEQUENCE", Number: true}, {Title: "LAG", Number: true}, {}},
	cells: func(r *client.Reader) []string {
		age := durationText(r.GetLagTime().AsDuration().Round(time.Second))
		return []string{r.GetName(), number(r.GetSequence()), number(r.GetLag()), when(r.GetLag() > 0, age+" behind")}
	},
}

type readerArg struct {
	Name string `arg:"" help:"The reader."`
}

type readersCmd struct{}

func (readersCmd) Help() string {
	return `The lag is the events that a reader has yet to pass, none of which can be pruned.

Examples:

	inventoryctl readers --catalog arena`
}

func (readersCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	readers, err := catalog.ListReaders(ctx)
	if err != nil {
		return err
	}
	return readerLayout.list(s, func(yield func(*client.Reader, error) bool) {
		for _, reader := range readers {
			if !yield(reader, nil) {
				return
			}
		}
	}, "The catalog has no readers.")
}

type createReaderCmd struct {
	readerArg
	AcceptPruned bool `help:"Create it even though the ledger's first events were pruned."`
}

func (createReaderCmd) Help() string {
	return `It starts at the oldest event kept, and stays until it is deleted.

Examples:

	inventoryctl create-reader mailer`
}

func (c *createReaderCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	reader, created, err := catalog.CreateReader(ctx, c.Name, c.AcceptPruned)
	if err != nil {
		return err
	}
	if !created {
		notef("The reader was already there; nothing changed.")
	}
	return readerLayout.print(s, &inventoryv1.CreateReaderResponse{Reader: reader, Created: created}, reader)
}

type advanceReaderCmd struct {
	readerArg
	Cursor string `arg:"" help:"The cursor of the last event handled, from events --json."`
}

func (advanceReaderCmd) Help() string {
	return `A reader never moves back.

Examples:

	inventoryctl advance-reader mailer "$(tail -1 handled.json | jq -r .cursor)"`
}

func (c *advanceReaderCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	reader, err := catalog.AdvanceReader(ctx, c.Name, c.Cursor)
	if err != nil {
		return err
	}
	return readerLayout.print(s, &inventoryv1.AdvanceReaderResponse{Reader: reader}, reader)
}

type deleteReaderCmd struct {
	readerArg
	consent
}

func (deleteReaderCmd) Help() string {
	return `Examples:

	inventoryctl delete-reader mailer`
}

func (c *deleteReaderCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	what := fmt.Sprintf("reader %q from catalog %q", c.Name, catalog.Name())
	return c.deleting(ctx, s, what, "so that events which it has not read may be pruned", &inventoryv1.DeleteReaderResponse{},
		func() error { return catalog.DeleteReader(ctx, c.Name) })
}
