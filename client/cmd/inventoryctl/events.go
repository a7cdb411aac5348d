package main

import (
	"context"
	"fmt"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type eventsCmd struct {
	Cursor string `may-be-empty:"" placeholder:"CURSOR" help:"Start after the event with this cursor, from --json (default: at the oldest)."`
	Follow bool   `short:"f" help:"Wait for new events."`
}

func (eventsCmd) Help() string {
	return `Each event is printed once and in order, even across a change of replica.

Examples:

	inventoryctl events
	inventoryctl events --follow --json | jq -c 'select(.kind == "EVENT_KIND_SOLD")'`
}

func (c *eventsCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	events := catalog.ReadEvents
	if c.Follow {
		events = catalog.FollowEvents
	}
	cursor := c.Cursor
	for event, err := range events(ctx, c.Cursor) {
		switch {
		case err != nil && c.Follow && ctx.Err() != nil:
			return nil // An interrupt is how following ends.
		case err != nil && cursor != c.Cursor:
			return fmt.Errorf("%w; the last event printed has --cursor %s", err, cursor)
		case err != nil:
			return err
		case s.JSON:
			err = s.printJSON(event)
		default:
			err = s.printf("%6d  %s  %-15s  %s", event.GetSequence(), timeText(event.GetTime()), enumText(event.GetKind(), "EVENT_KIND_"), eventText(event))
		}
		if err == nil && c.Follow {
			err = s.out.Flush()
		}
		if err != nil {
			return err
		}
		cursor = event.GetCursor()
	}
	return nil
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
		itemsText(r.GetItems()),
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
