package inventory

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"
)

// Order is one checkout attempt.
type Order struct {
	ID       string
	Items    []Item
	Buyer    string
	Hold     time.Duration // Zero means an immediate sale.
	Wait     time.Duration // Zero means that the order does not wait.
	Replaces string
	Exchange *Exchange
	// FromHold is the hold to take the units from.
	FromHold string
	// Override marks an order by staff, and Actor is then who made it.
	Override bool
	Actor    string
	Metadata Metadata
	Retry    bool
}

// Exchange names sold units to give back for a new cart. No items means all that remain.
type Exchange struct {
	ID    string
	Items []Item
	// Shipped says that shipped units are back on the shelf, and Effective since when. Zero means now.
	Shipped   bool
	Effective time.Time
}

// Normalize checks an order and merges its lines.
func (o *Order) Normalize() (err error) {
	switch err := cmp.Or(
		CheckText("reservation_id", o.ID),
		CheckOptionalText("buyer_id", o.Buyer),
		CheckOptionalText("replaces", o.Replaces),
		CheckOptionalText("from_hold", o.FromHold),
		o.Metadata.Check(),
		o.checkWait(),
		o.normalizeExchange(),
	); {
	case err != nil:
		return err
	case o.Replaces == o.ID:
		return Invalidf("replaces must differ from reservation_id: the new cart needs a new id")
	case o.FromHold != "" && (o.FromHold == o.ID || o.FromHold == o.Replaces):
		return Invalidf("from_hold must differ from reservation_id and from replaces")
	case len(o.Items) == 0:
		return Invalidf("items must have 1 to %d lines, not 0", MaxCartLines)
	}
	o.Items, err = MergeItems("items", o.Items)
	return err
}

func (o *Order) checkWait() error {
	switch {
	case o.Wait == 0 || o.Exchange != nil:
		return nil
	case o.FromHold != "" || o.Override:
		return Invalidf("wait cannot go with from_hold or override: such an order is answered at once")
	case o.Hold == 0:
		return Invalidf("wait needs hold: it says how long the buyer has to take up an offer")
	case o.Buyer == "":
		return Invalidf("wait needs buyer_id, so that each buyer waits once")
	case o.Replaces != "":
		return Invalidf("wait cannot go with replaces: a swap happens at once or not at all")
	}
	return nil
}

func (o *Order) normalizeExchange() (err error) {
	switch {
	case o.Exchange == nil:
		return nil
	case o.Hold != 0 || o.Wait != 0 || o.Replaces != "":
		return Invalidf("exchange cannot go with hold, wait or replaces: it sells at once or not at all")
	case !o.Exchange.Effective.IsZero() && !o.Exchange.Shipped:
		return Invalidf("exchange.effective_time needs exchange.shipped: it says when shipped units came back")
	case o.Exchange.ID == o.ID:
		return Invalidf("exchange.reservation_id must differ from reservation_id: the new cart needs a new id")
	}
	o.Exchange.Items, err = MergeUnits("exchange.items", o.Exchange.Items, true)
	return cmp.Or(CheckText("exchange.reservation_id", o.Exchange.ID), err)
}

// Metadata is a caller's own facts about a reservation.
type Metadata map[string]string

// Check allows only what any database can keep as text.
func (m Metadata) Check() error {
	if len(m) == 0 {
		return nil
	}
	if len(m) > MaxMetadataKeys {
		return Invalidf("metadata must have at most %d keys, not %d", MaxMetadataKeys, len(m))
	}
	size := 0
	for key, value := range m {
		if err := CheckText("each key of metadata", key); err != nil {
			return err
		}
		if !utf8.ValidString(value) || strings.IndexByte(value, 0) >= 0 {
			return Invalidf("metadata[%q] must be valid UTF-8 with no NUL", key)
		}
		size += len(key) + len(value)
	}
	if size > MaxMetadataBytes {
		return Invalidf("metadata must have at most %d bytes of keys and values, not %d", MaxMetadataBytes, size)
	}
	return nil
}

// Confirmation is the payment of one hold.
type Confirmation struct {
	ID        string
	Reacquire bool
	Metadata  Metadata
}

// Note says who made a change and why, for the ledger.
type Note struct {
	Actor, Reason string
}

// Movement is some units of a sale that are returned or shipped, once for each request id.
type Movement struct {
	ID, RequestID string
	Items         []Item // No items means all that remain.
	Note          Note
	// Effective is when the units left or reached the shelf. Zero means now.
	Effective time.Time
	// These belong to returns.
	WriteOff, Shipped, Unshipped bool
}
