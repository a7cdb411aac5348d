package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const kindPrefix = "EVENT_KIND_"

type eventsCmd struct {
	Cursor string   `may-be-empty:"" placeholder:"CURSOR" help:"Start after the event with this cursor, from --json (default: at the oldest)."`
	Kind   []string `enum:"${kinds}" placeholder:"KIND" help:"Only events of these kinds: ${kinds}."`
	Follow bool     `short:"f" help:"Wait for new events."`
}

func (eventsCmd) Help() string {
	return `Each event is printed once and in order, even across a change of replica.

Examples:

	inventoryctl events
	inventoryctl events --kind rules_set,catalog_updated
	inventoryctl events --follow --kind offered --json | jq -c .reservation`
}

func (c *eventsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	query := client.EventQuery{Cursor: c.Cursor, Follow: c.Follow}
	for _, name := range c.Kind {
		query.Kinds = append(query.Kinds, client.EventKind(inventoryv1.EventKind_value[kindPrefix+strings.ToUpper(name)]))
	}
	cursor := c.Cursor
	for page, err := range catalog.ReadPagesWith(ctx, query) {
		if err != nil && c.Follow && ctx.Err() != nil {
			break // An interrupt is how following ends.
		}
		switch {
		case err != nil && cursor != c.Cursor:
			return fmt.Errorf("%w; to go on from here, give --cursor %s", err, cursor)
		case err != nil:
			return err
		}
		if err := printEvents(s, page.Events); err != nil {
			return err
		}
		cursor = page.Cursor
	}
	// The last event of these kinds may be far behind, and be pruned before the next run.
	if len(c.Kind) > 0 && cursor != "" && s.JSON {
		notef("To go on from here, give --cursor %s", cursor)
	}
	return nil
}

func printEvents(s *console, events []*client.Event) (err error) {
	for _, event := range events {
		if s.JSON {
			err = s.printJSON(event)
		} else {
			err = s.printf("%6d  %s  %-15s  %s", event.GetSequence(), timeText(event.GetTime()), enumText(event.GetKind(), kindPrefix), eventText(event))
		}
		if err != nil {
			return err
		}
	}
	return s.out.Flush()
}

// kindNames lists the values of --kind, with commas between them.
func kindNames() string {
	var names []string
	for _, kind := range slices.Sorted(maps.Keys(inventoryv1.EventKind_name))[1:] {
		names = append(names, enumText(client.EventKind(kind), kindPrefix))
	}
	return strings.Join(names, ", ")
}

// deltaText gives the change of a total, and the change that was asked for if that was another.
func deltaText(e *client.Event) string {
	if asked := e.GetRequestedDelta(); asked != 0 && asked != e.GetDelta() {
		return fmt.Sprintf("%+d in place of %+d", e.GetDelta(), asked)
	}
	return when(e.GetDelta() != 0, fmt.Sprintf("%+d", e.GetDelta()))
}

func eventText(e *client.Event) string {
	r, stock, effective := e.GetReservation(), e.GetStock(), timeText(e.GetEffectiveTime())
	return phrases(
		r.GetReservationId(),
		contentText(r),
		when(e.GetKind() == client.EventHoldReduced, "gave up "+itemsText(e.GetMoved())),
		when(e.GetKind() == client.EventHoldRefilled, "got back "+itemsText(e.GetMoved())),
		reservationNotes(r),
		labelled("replaces", e.GetReplaces()),
		labelled("replaced by", e.GetReplacedBy()),
		when(e.GetReacquired(), "reacquired"),
		when(e.GetCause() != 0, "cause "+enumText(e.GetCause(), "OUTCOME_")),
		labelled("written off", itemsText(e.GetWrittenOff())),
		stock.GetSku(),
		deltaText(e),
		when(stock != nil, "total "+number(stock.GetTotal())),
		stockNotes(stock),
		catalogNotes(e.GetCatalog()),
		when(e.GetVersion() != 0, "version "+number(e.GetVersion())),
		when(effective != timeText(e.GetTime()), labelled("effective", effective)),
		when(e.GetKind() == inventoryv1.EventKind_EVENT_KIND_SHIPPED && e.GetRequestId() == "", "passed on by an exchange"),
		labelled("request", e.GetRequestId()),
		labelled("by", e.GetActor()),
		labelled("reason:", e.GetReason()),
	)
}
