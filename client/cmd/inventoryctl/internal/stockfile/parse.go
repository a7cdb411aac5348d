package stockfile

import (
	"errors"
	"fmt"
	"time"
)

// LocationMark stands between a SKU and its location, as in mug@Berlin.
const LocationMark = "@"

// parser reads the fields of one record, and collects all that is wrong with them.
type parser struct {
	*header
	options *Options
	rec     record
	causes  []error
}

func (p *parser) refuse(format string, args ...any) {
	p.causes = append(p.causes, fmt.Errorf(format, args...))
}

// parsed returns a field's value, which is zero for a blank cell.
func parsed[T any](p *parser, f field, parse func(cell string) (T, error)) (value T) {
	if cell := p.cell(p.rec, f); cell != "" {
		var err error
		if value, err = parse(cell); err != nil {
			p.refuse("%s %w", f, err)
		}
	}
	return value
}

func (p *parser) row() *Row {
	row := &Row{
		Line:     p.rec.line,
		SKU:      p.sku(),
		Quantity: parsed(p, quantityField, p.parseQuantity),
		Rules:    p.rules(limitField),
		Pools:    parsed(p, poolsField, parsePools),
		SeatRows: parsed(p, seatRowsField, parseSeatRows),
		Counted:  parsed(p, countTimeField, p.parseTime),
	}
	switch blank, seats := p.cell(p.rec, quantityField) == "", seatsIn(row.SeatRows); {
	case blank && seats == 0:
		p.refuseBlank(quantityField, "write 0 for none")
	case blank:
		row.Quantity = seats
	case seats > 0 && row.Quantity != seats:
		p.refuse("quantity is %d but seat_rows has %d seats; a seated SKU offers all of its seats", row.Quantity, seats)
	}
	return row
}

func (p *parser) refuseBlank(f field, remedy string) {
	p.refuse("%s is blank; %s, or leave such rows out with --where %q", f, remedy, p.titles[p.columns[f][0]]+"!=")
}

func (p *parser) sku() string {
	sku := p.name(skuField)
	if !p.has(locationField) {
		return sku
	}
	location := p.name(locationField)
	if sku == "" || location == "" {
		return ""
	}
	sku += LocationMark + location
	if err := checkName(sku); err != nil {
		p.refuse("sku %w", err)
	}
	return sku
}

func (p *parser) name(f field) string {
	if p.cell(p.rec, f) == "" {
		p.refuseBlank(f, "fill it in")
	} else if err := p.rec.checkShown(p.columns[f][0]); err != nil {
		p.refuse("%s %w", f, err)
	}
	return parsed(p, f, parseName)
}

func (p *parser) parseQuantity(cell string) (int64, error) {
	switch {
	case !isNegative(cell):
		return parseCount(cell)
	case p.options.NegativeAsZero:
		return 0, nil
	default:
		return 0, fmt.Errorf("%q is negative; --negative-as-zero reads it as 0", cell)
	}
}

func (p *parser) parseTime(cell string) (time.Time, error) {
	t, err := parseTimeIn(cell, p.options.Zone)
	if errors.Is(err, errNoZone) {
		err = fmt.Errorf("%w, or give --time-zone", err)
	}
	return t, err
}

// rules reads the four fields that start at limit.
func (p *parser) rules(limit field) Rules {
	opens, closes, paused := limit+1, limit+2, limit+3
	rules := Rules{parsed(p, limit, parseCount), parsed(p, opens, p.parseTime), parsed(p, closes, p.parseTime), parsed(p, paused, parseBool)}
	if !rules.CanSell() {
		p.refuse("%s is not after %s, so nothing could ever sell", closes, opens)
	}
	return rules
}
