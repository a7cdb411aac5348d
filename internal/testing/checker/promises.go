package checker

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// change is an event with the snapshots around it. last and after are just before and after the event, and before and end are
// just before and after its whole commit.
type change struct {
	*pb.Event
	// cause is the call behind the commit, if that is known.
	cause                    Step
	before, last, after, end *snapshot
	warehouse                *warehouse
}

const (
	noGaps        = "the ledger has no gaps"
	noOverselling = "nothing is oversold"
	noSeatTwice   = "no seat is taken twice"
)

// promises are checked at every event.
var promises = []struct {
	name  string
	check func(change) error
}{
	{noGaps, gapless},
	{"an ended order never sells", endedStaysEnded},
	{onlyFromBlock, takesFromBlock},
	{backToBlock, refillsBlock},
	{"an order moves only as its state allows", validTransition},
	{onlyOnce, requestOnce},
	{"an order gets what it asked for", asAsked},
	{"a swap gives back the old cart, unless that has expired", swapsWhole},
	{"an exchange keeps what was shipped", keepsShipments},
	{"units are conserved", conserved},
	{noOverselling, notOversold},
	{noSeatTwice, seatsOnce},
	{"every seat exists, and has its label", seatsExist},
	{"a party sits together, and not across an aisle", sitsTogether},
	{"buyer limits hold", limitsHold},
	{"order sizes hold", sizesHold},
	{"nothing sells while it is paused, unopened or closed", onlyWhileOnSale},
	{"nobody waits for units that are free", noNeedlessWait},
	{"nobody overtakes a waiter", noOvertaking},
	{"no total is below what was shipped", coversShipments},
	{"a new delivery counts in full", deliveredWhole},
	{"the counts match the shelf", matchesShelf},
	{"only staff change orders during a freeze", stillWhileFrozen},
	{"a hold can be paid after a thaw", timeToPay},
}

// was and is return the event's order before and after it.
func (c change) was() order { return c.last.orders[c.GetReservation().GetReservationId()] }

func (c change) is() order { return c.after.orders[c.GetReservation().GetReservationId()] }

// takes reports whether the event gave units to an order that had none.
func (c change) takes() bool { return c.is().in(held, sold) && !c.was().in(held, sold) }

func gapless(c change) error {
	if c.GetSequence() != c.last.sequence+1 {
		return fmt.Errorf("event %d follows event %d", c.GetSequence(), c.last.sequence)
	}
	return nil
}

func endedStaysEnded(c change) error {
	was := c.was()
	switch {
	case !c.takes() || !was.in(released, returned, expired):
		return nil
	case was.releasedAfterExpiry:
		return fmt.Errorf("%s was released or replaced after it expired", was.GetReservationId())
	case !was.in(expired) || !was.hadUnits || !c.GetReacquired():
		return fmt.Errorf("%s took units", describe(was.Reservation))
	case c.last.hasRecreatedSKU(was):
		return fmt.Errorf("%s took units of a SKU that was deleted and made again", describe(was.Reservation))
	}
	return nil
}

// hasRecreatedSKU reports whether one of an order's SKUs was deleted and created again after the order was made.
func (snap *snapshot) hasRecreatedSKU(o order) bool {
	return slices.ContainsFunc(o.GetItems(), func(item *pb.Item) bool { return snap.stocks[item.GetSku()].created > o.firstSequence })
}

const absent = pb.State_STATE_UNSPECIFIED

// transitions lists, for each kind of event, the states that an order may have before it and after it.
var transitions = map[pb.EventKind]struct{ from, to []pb.State }{
	pb.EventKind_EVENT_KIND_HELD:      {[]pb.State{absent}, []pb.State{held}},
	pb.EventKind_EVENT_KIND_SOLD:      {[]pb.State{absent}, []pb.State{sold}},
	pb.EventKind_EVENT_KIND_WAITING:   {[]pb.State{absent}, []pb.State{waiting}},
	pb.EventKind_EVENT_KIND_ID_ENDED:  {[]pb.State{absent}, []pb.State{released}},
	pb.EventKind_EVENT_KIND_OFFERED:   {[]pb.State{waiting}, []pb.State{held}},
	pb.EventKind_EVENT_KIND_CONFIRMED: {[]pb.State{held, expired}, []pb.State{sold}},
	pb.EventKind_EVENT_KIND_EXTENDED:  {[]pb.State{held}, []pb.State{held}},
	pb.EventKind_EVENT_KIND_RELEASED:  {[]pb.State{held, waiting}, []pb.State{released}},
	pb.EventKind_EVENT_KIND_EXPIRED:   {[]pb.State{held, waiting}, []pb.State{expired}},
	pb.EventKind_EVENT_KIND_SHIPPED:   {[]pb.State{sold}, []pb.State{sold}},
	pb.EventKind_EVENT_KIND_RETURNED:  {[]pb.State{sold}, []pb.State{sold, returned}},
	holdReduced:                       {[]pb.State{held}, []pb.State{held}},
	holdRefilled:                      {[]pb.State{held}, []pb.State{held}},
}

func validTransition(c change) error {
	if c.GetReservation() == nil {
		return nil
	}
	was, is, move := c.was(), c.is(), transitions[c.GetKind()]
	// Only a waiter ends before its time, and then for a closing or a limit.
	early := was.in(waiting) && c.GetCause() != pb.Outcome_OUTCOME_SOLD_OUT
	var why string
	switch {
	case !was.in(move.from...) || !is.in(move.to...):
		why = "the event does not fit these states"
	case isAboutBlock(c.Event): // A block that is overdue may still get back what expired before it.
		return nil
	case c.last.isGrace(c.Event):
		return nil
	case c.last.overdue(was) != is.in(expired) && (!early || !is.in(expired)):
		why = "an order expires when it is overdue, and only then"
	case was.hadUnits && !proto.Equal(&pb.Exchange{Items: was.GetItems()}, &pb.Exchange{Items: is.GetItems()}):
		why = "its items changed"
	case was.in(held) && is.in(held) && is.GetExpireTime().AsTime().Before(was.GetExpireTime().AsTime()):
		why = "its hold got shorter"
	case is.in(sold, returned) && is.in(returned) != (len(is.GetItems()) > 0 && sameUnits(is.GetItems(), is.GetReturned())):
		why = "a sale is RETURNED when all its units are back, and only then"
	default:
		return nil
	}
	return fmt.Errorf("%s came after %s: %s", describeEvent(c.Event), describe(was.Reservation), why)
}

// requestOnce cannot see when a request id is pruned. In a catalog that has had a retention, it therefore allows a second use at any later time.
func requestOnce(c change) error {
	at, used := c.before.requests[request{c.GetKind(), c.GetRequestId()}]
	if used && (at.Equal(c.last.now) || !c.last.everRetained) {
		return fmt.Errorf("%s took effect again", c.GetRequestId())
	}
	return nil
}

// asAsked leaves a late payment to validTransition, since a block may have less than it asked for.
func asAsked(c change) error {
	if !c.takes() || c.GetReacquired() {
		return nil
	}
	o := c.is()
	least, most, got := map[string]int64{}, map[string]int64{}, quantities(o.GetItems())
	right := sum(o.GetItems()) == sum(o.cart)
	for _, line := range o.cart {
		for _, sku := range choices(line) {
			most[sku] += line.GetQuantity()
		}
		if len(line.GetAlternatives()) == 0 {
			least[line.GetSku()] += line.GetQuantity()
		}
		for _, at := range c.after.seatsOf(line) {
			right = right && slices.ContainsFunc(o.GetItems(), func(item *pb.Item) bool {
				return item.GetSku() == line.GetSku() && slices.Contains(c.after.seatsOf(item), at)
			})
		}
	}
	for sku := range most {
		right = right && got[sku] >= least[sku]
	}
	for _, item := range o.GetItems() {
		seated := c.after.hallOf(item.GetSku()) != ""
		right = right && item.GetQuantity() <= most[item.GetSku()] && (!seated || len(item.GetSeats()) == int(item.GetQuantity()))
	}
	if !right {
		return fmt.Errorf("%s asked for %v", describe(o.Reservation), o.cart)
	}
	return nil
}

func swapsWhole(c change) error {
	id := c.cause.Replaces + c.cause.Exchange
	if id == "" || !c.takes() || c.was().Reservation != nil {
		return nil
	}
	was, is := c.before.orders[id], c.last.orders[id]
	lapsed := c.cause.Replaces != "" && (was.in(expired) || c.before.overdue(was))
	if givenBack := is.changed != was.changed; givenBack == lapsed || c.GetReplaces() != id {
		return fmt.Errorf("%s took the place of %q, and left %s", c.cause.ID, c.GetReplaces(), describe(is.Reservation))
	}
	return nil
}

func conserved(c change) error {
	for sku, s := range c.after.stocks {
		if min(s.total, s.held, s.sold, s.shipped, s.sold-s.shipped) < 0 || s.created == 0 {
			return fmt.Errorf("%s has a total of %d, with %d held, %d sold and %d shipped", sku, s.total, s.held, s.sold, s.shipped)
		}
	}
	if c.GetStock() == nil {
		return nil
	}
	if c.GetKind() != pb.EventKind_EVENT_KIND_STOCK_DELETED {
		if c.end.agreesWith(c.GetStock()) == nil { // An event may show its SKU's pools as the whole commit left them.
			return nil
		}
		return c.after.agreesWith(c.GetStock())
	}
	if c.last.stocks[c.GetStock().GetSku()].used()+c.GetStock().GetWaiting() > 0 {
		return fmt.Errorf("%s was deleted while in use", c.GetStock().GetSku())
	}
	return c.last.agreesWith(c.GetStock())
}

// notOversold lets only a count, a total or a loss with allow_shortfall make a shortfall greater. An override may not.
func notOversold(c change) error {
	for sku, s := range c.end.stocks {
		was := c.before.stocks[sku]
		if s.used()-s.total > max(0, was.used()-was.total) && c.GetKind() != pb.EventKind_EVENT_KIND_TOTAL_SET && !c.cause.AllowShortfall {
			return fmt.Errorf("%d of the %d units of %s are taken", s.used(), s.total, sku)
		}
	}
	return nil
}

// limitsHold allows a buyer to stay over a limit that was set later, but not to get more. What a swap gives back to the
// buyer's block does not count against its new cart.
func limitsHold(c change) error {
	if !c.takes() || c.is().GetOverride() {
		return nil
	}
	for h, units := range c.after.owned {
		limit := c.after.stocks[h.sku].rules.GetPerBuyerLimit()
		if h.sku == "" {
			limit = c.after.rules.GetPerBuyerLimit()
		}
		units -= max(0, c.last.owned[h]-c.before.owned[h])
		if limit > 0 && units > c.before.owned[h] && (units > limit || h.buyer == "") {
			return fmt.Errorf("the buyer %q has %d units of %q under a limit of %d", h.buyer, units, h.sku, limit)
		}
	}
	return nil
}

// excusesRules reports whether the event is a late payment that times, pauses and order sizes do not stop. They do stop one that
// takes free units in place of a block's.
func (c change) excusesRules() bool {
	_, _, fromBlock := c.last.takenFrom(c.is())
	return c.GetReacquired() && (fromBlock || c.is().GetFromHold() == "")
}

func rightSize(rules *pb.Rules, units int64) bool {
	return units >= rules.GetMinPerOrder() && (rules.GetMaxPerOrder() == 0 || units <= rules.GetMaxPerOrder())
}

// sizesHold also keeps a cart that has no choices off the waiting list if its size is wrong.
func sizesHold(c change) error {
	o := c.is()
	joins := o.in(waiting) && !slices.ContainsFunc(o.cart, hasChoice)
	if !c.takes() && !joins || c.excusesRules() || o.GetOverride() {
		return nil
	}
	if !rightSize(c.last.rules, sum(o.GetItems())) {
		return fmt.Errorf("%s breaks the catalog's rules {%v}", describe(o.Reservation), c.last.rules)
	}
	for sku, units := range c.last.units(o.GetItems()) {
		if rules := c.last.stocks[sku].rules; !rightSize(rules, units) {
			return fmt.Errorf("%s breaks the rules of %s, {%v}", describe(o.Reservation), sku, rules)
		}
	}
	return nil
}

// givenBack returns the units of a SKU that a swap gave back for its new cart. Those that went to a block count only for a cart from it.
func (c change) givenBack(sku string) int64 {
	was, is := c.before.orders[c.GetReplaces()], c.last.orders[c.GetReplaces()]
	if _, toBlock := c.before.returnsTo(was); is.changed == was.changed || toBlock && was.GetFromHold() != c.is().GetFromHold() {
		return 0
	}
	if was.in(held) {
		return quantities(was.GetItems())[sku]
	}
	return quantities(is.changed.GetReturned())[sku]
}

// onlyWhileOnSale makes exceptions for a late payment, and for units that a swap gives back.
func onlyWhileOnSale(c change) error {
	o := c.is()
	if !c.takes() || c.excusesRules() {
		return nil
	}
	buyer := shopper{snapshot: c.last, override: o.GetOverride()}
	if block, _, ok := c.last.takenFrom(o); ok {
		buyer.block = block
	}
	for _, item := range o.GetItems() {
		if sku := item.GetSku(); !buyer.mayBuy(sku) && item.GetQuantity() > c.givenBack(sku) {
			return fmt.Errorf("%s took %s, which is not on sale", o.GetReservationId(), sku)
		}
	}
	return nil
}
