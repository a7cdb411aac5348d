package main

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/xhit/go-str2duration/v2"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/stockfile"
)

// decodeDecimal stands in for kong's decoder, which reads 010 as eight.
func decodeDecimal(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("number")
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(token.String(), 10, 64)
	if err != nil {
		return fmt.Errorf("expected a whole number but got %q", token.String())
	}
	target.SetInt(n)
	return nil
}

// decodeDuration stands in for kong's decoder, which knows no days.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("duration")
	if err != nil {
		return err
	}
	d, err := parseDuration(token.String())
	target.SetInt(int64(d))
	return err
}

func parseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration like 90s, 10m, 12h or 30d", text)
	}
	return d, nil
}

// metadataFlag is the user's own data to store with a reservation.
type metadataFlag struct {
	Meta map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"A fact to keep with the reservation, such as its price. May be repeated."`
}

type reasonFlag struct {
	Reason string `may-be-empty:"" placeholder:"TEXT" help:"A note for the ledger."`
}

// effectiveFlag says when units reached or left the shelf.
type effectiveFlag struct {
	At timeValue `placeholder:"TIME" help:"When it happened on the shelf: a time with its zone, or a time ago such as --at=-15m (default: now)."`
}

// timeValue is a time with its zone, "now", a time from now such as "+10m" or "-2h", or "none" for
// the zero time.
type timeValue struct{ at time.Time }

func (m *timeValue) UnmarshalText(text []byte) (err error) {
	switch value := string(text); {
	case value == "none":
		m.at = time.Time{}
	case value == "now":
		m.at = time.Now()
	case strings.HasPrefix(value, "+"), strings.HasPrefix(value, "-"):
		var d time.Duration
		d, err = parseDuration(value)
		m.at = time.Now().Add(d)
	default:
		if m.at, err = stockfile.ParseTime(value); err != nil {
			return fmt.Errorf("%w, or a time from now, such as +10m", err)
		}
	}
	return err
}

// ruleFlags set the rules of a SKU or a catalog.
type ruleFlags struct {
	Limit  *int64     `group:"Rules" placeholder:"UNITS" help:"The most that one buyer may have; 0 for no limit."`
	Open   *timeValue `group:"Rules" placeholder:"TIME" help:"When selling starts: 2030-06-01T10:00+02:00, +90m, now or none."`
	Close  *timeValue `group:"Rules" placeholder:"TIME" help:"When selling ends, in the same forms."`
	Pause  bool       `group:"Rules" xor:"pause" help:"Stop selling for now."`
	Resume bool       `group:"Rules" xor:"pause" help:"End a pause."`
}

func (f *ruleFlags) rules() []client.Rule {
	var rules []client.Rule
	if f.Limit != nil {
		rules = append(rules, client.PerBuyerLimit(*f.Limit))
	}
	if f.Open != nil {
		rules = append(rules, client.OpenAt(f.Open.at))
	}
	if f.Close != nil {
		rules = append(rules, client.CloseAt(f.Close.at))
	}
	if f.Pause || f.Resume {
		rules = append(rules, client.Paused(f.Pause))
	}
	return rules
}
