package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func stockNotes(s *client.Stock) string {
	if s == nil {
		return ""
	}
	return phrases(
		shortfallText(s),
		waitingText(s),
		when(s.GetShipped() > 0, fmt.Sprintf("%d shipped, %d on hand", s.GetShipped(), s.GetOnHand())),
		when(s.GetSeated(), "seated"),
		labelled("draws from", itemsText(s.GetDrawsFrom())),
		rulesText(s.GetRules()),
	)
}

func countsText(s *client.Stock) string {
	return phrases(fmt.Sprintf("total %d, available %d, held %d, sold %d", s.GetTotal(), s.GetAvailable(), s.GetHeld(), s.GetSold()), stockNotes(s))
}

func shortfallText(s *client.Stock) string {
	return when(s.GetShortfall() > 0, "SHORT BY "+number(s.GetShortfall()))
}

func waitingText(s *client.Stock) string {
	return when(s.GetWaiting() > 0, number(s.GetWaiting())+" waiting")
}

// contentText is a reservation's items. It has a word for a hold that others have emptied.
func contentText(r *client.Reservation) string {
	return cmp.Or(itemsText(r.GetItems()), when(r.GetState() == client.StateHeld || r.GetState() == client.StateSold, "nothing"))
}

func reservationNotes(r *client.Reservation) string {
	return phrases(
		labelled("buyer", r.GetBuyerId()),
		labelled("from hold", r.GetFromHold()),
		when(r.GetOverride(), "override"),
		labelled("until", timeText(r.GetExpireTime())),
		when(r != nil && r.Ahead != nil, number(r.GetAhead())+" ahead"),
		labelled("shipped", itemsText(r.GetShipped())),
		labelled("returned", itemsText(r.GetReturned())),
		metadataText(r.GetMetadata()),
	)
}

func metadataText(metadata map[string]string) string {
	var facts []string
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		facts = append(facts, fmt.Sprintf("%s=%q", key, metadata[key]))
	}
	return strings.Join(facts, " ")
}

func catalogNotes(c *client.CatalogInfo) string {
	if c == nil {
		return ""
	}
	retention, saleRetention := c.GetRetention().AsDuration(), c.GetSaleRetention().AsDuration()
	return phrases(
		labelled("CANNOT BE READ:", c.GetError().GetMessage()),
		frozenText(c),
		rulesText(c.GetRules()),
		when(retention > 0, "retention "+durationText(retention)),
		when(saleRetention > 0, "sale retention "+durationText(saleRetention)),
	)
}

func rulesText(r *client.Rules) string {
	return phrases(
		when(r.GetPaused(), "paused"),
		when(r.GetPerBuyerLimit() > 0, number(r.GetPerBuyerLimit())+" per buyer"),
		when(r.GetMinPerOrder() > 0, "at least "+number(r.GetMinPerOrder())+" per order"),
		when(r.GetMaxPerOrder() > 0, "at most "+number(r.GetMaxPerOrder())+" per order"),
		labelled("opens", timeText(r.GetOpenTime())),
		labelled("closes", timeText(r.GetCloseTime())),
	)
}

func itemsText(items []*inventoryv1.Item) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.GetSku() + "=" + number(item.GetQuantity())
		if choice := phrases(labelled("or", strings.Join(item.GetAlternatives(), " or ")), when(item.GetSplit(), "split"), seatsText(item)); choice != "" {
			lines[i] += " (" + choice + ")"
		}
	}
	return strings.Join(lines, " ")
}

// seatsText writes an item's seats as --seat takes them.
func seatsText(item *inventoryv1.Item) string { return seating.FormatList(client.ItemOf(item).Seats) }

func durationText(d time.Duration) string {
	const day = 24 * time.Hour
	if d < day {
		return d.String()
	}
	return fmt.Sprintf("%dd", d/day) + when(d%day > 0, (d%day).String())
}

func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.RFC3339)
}

func enumText(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

func plural[N int | int64](n N, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, when(n != 1, "s"))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func labelled(label, text string) string { return when(text != "", label+" "+text) }

// phrases joins the texts that are not empty.
func phrases(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(phrase string) bool { return phrase == "" }), ", ")
}
