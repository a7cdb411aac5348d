package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// salesHeader starts with a byte order mark, without which Excel reads a legacy encoding.
	salesHeader = "\uFEFFtime,sequence,kind,reservation_id,buyer_id,sku,quantity,seats,reason,metadata\n"
	// clockSlack is how far past the span the ledger is read, since its times can go back at a failover.
	clockSlack = time.Hour
)

type salesCmd struct {
	From timeValue `placeholder:"TIME" help:"The start: a time with its zone, or a time ago such as --from=-1d (default: the oldest event kept)."`
	To   timeValue `placeholder:"TIME" help:"The first instant that is left out (default: none)."`
}

func (salesCmd) Help() string {
	return `Each line of a sale is a row, dated by its payment. A return is a row with a negative quantity. The file is safe to open in a spreadsheet.

Examples:

	inventoryctl sales --from 2026-06-01T00:00+02:00 --to 2026-06-02T00:00+02:00 > sales.csv
	inventoryctl sales --from=-1d`
}

func (c *salesCmd) Validate() error {
	if !c.To.at.IsZero() && !c.To.at.After(c.From.at) {
		return errors.New("--to must be after --from")
	}
	return nil
}

func (c *salesCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	started := false
	for event, err := range catalog.ReadEvents(ctx, "") {
		if err == nil && !started {
			started, err = true, c.start(s, event)
		}
		switch at, bounded := event.GetTime().AsTime(), !c.To.at.IsZero(); {
		case err != nil:
			return err
		case bounded && at.Sub(c.To.at) > clockSlack:
			return nil
		case at.Before(c.From.at), bounded && !at.Before(c.To.at):
		default:
			if err := printSale(s, event); err != nil {
				return err
			}
		}
	}
	if !started {
		return withExit(exitRefused, errors.New("every event of the catalog has been pruned"))
	}
	return nil
}

// start fails if events of the requested span may have been pruned, because the output would still
// look complete.
func (c *salesCmd) start(s *console, oldest *client.Event) error {
	if at := oldest.GetTime().AsTime(); oldest.GetSequence() > 1 && !at.Before(c.From.at) {
		gone := fmt.Sprintf("the catalog's events before %s were pruned or deleted", at.Local().Format(time.RFC3339Nano))
		if !c.From.at.IsZero() {
			return withExit(exitRefused, errors.New(gone+"; give a --from after that, or leave it out"))
		}
		notef("Starting at the oldest event kept: %s.", gone)
	}
	if s.JSON {
		return nil
	}
	_, err := s.out.WriteString(salesHeader)
	return err
}

func printSale(s *console, e *client.Event) error {
	r := e.GetReservation()
	kind, items, sign := "sold", r.GetItems(), int64(1)
	switch e.GetKind() {
	case inventoryv1.EventKind_EVENT_KIND_SOLD, inventoryv1.EventKind_EVENT_KIND_CONFIRMED:
	case inventoryv1.EventKind_EVENT_KIND_RETURNED:
		kind, items, sign = "returned", e.GetReturned(), -1
	default:
		return nil
	}
	if s.JSON {
		return s.printJSON(e)
	}
	var metadata string
	var err error
	if len(r.GetMetadata()) > 0 {
		metadata, err = jsonText(r.GetMetadata())
	}
	text := stockfile.TextCell
	for _, item := range items {
		if err == nil {
			_, err = fmt.Fprintf(s.out, "%s,%d,%s,%s,%s,%s,%d,%s,%s,%s\n", timeText(e.GetTime()), e.GetSequence(), kind,
				text(r.GetReservationId()), text(r.GetBuyerId()), text(item.GetSku()), sign*item.GetQuantity(),
				text(seatsText(item)), text(e.GetReason()), text(metadata))
		}
	}
	return err
}
