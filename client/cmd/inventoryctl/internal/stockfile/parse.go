package stockfile

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// LocationMark stands between a SKU and its location, as in mug@Berlin.
const LocationMark = "@"

// skuJoiner stands between the parts of a SKU that comes from several columns, as in mug/Red.
const skuJoiner = "/"

// listSeparators stand between the SKUs of a cell that has several, as Etsy's does for a listing's variations.
const listSeparators = ",;，；、"

// parser reads the fields of one record, and collects all that is wrong with them.
type parser struct {
	*header
	options *Options
	numbers numberFormat
	rec     record
	causes  []error
}

func (p *parser) refuse(format string, args ...any) {
	p.causes = append(p.causes, fmt.Errorf(format, args...))
}

func (p *parser) check(f field, err error) {
	if err != nil {
		p.refuse("%s %w", f, err)
	}
}

// parsed returns a field's value, which is zero for a blank cell.
func parsed[T any](p *parser, f field, parse func(cell string) (T, error)) (value T) {
	if cell := p.cell(p.rec, f); cell != "" {
		var err error
		value, err = parse(cell)
		p.check(f, err)
	}
	return value
}

func (p *parser) row() *Row {
	row := &Row{
		Line:     p.rec.line,
		SKU:      p.sku(),
		Quantity: parsed(p, quantityField, p.numbers.parseSigned),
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
	p.refuse("%s is blank; %s, or leave such rows out with %s", f, remedy, p.whereFlag(p.first(f), "!="))
}

func (p *parser) sku() string {
	sku := p.product()
	if !p.has(locationField) {
		return sku
	}
	location := p.name(locationField)
	if sku == "" || location == "" {
		return ""
	}
	sku += LocationMark + location
	p.check(skuField, checkName(sku))
	return sku
}

// product returns the SKU without its location. Blank parts at its end are left out.
func (p *parser) product() string {
	first := p.name(skuField)
	if len(p.skuSuffixes) == 0 && strings.ContainsAny(first, listSeparators) && !p.options.LiteralSKUs && !isExport(p.keys) {
		p.refuse("sku %.40q seems to list several SKUs; give each its own row and quantity, or take it as one with --literal-skus", first)
	}
	sku, joiners := first, ""
	for _, column := range p.skuSuffixes {
		if joiners += skuJoiner; first != "" && p.rec.cell(column) != "" {
			sku, joiners = sku+joiners+p.nameIn(skuField, column), ""
		}
	}
	if len(p.causes) == 0 && sku != first {
		p.check(skuField, checkName(sku))
	}
	return sku
}

func (p *parser) name(f field) string {
	if p.cell(p.rec, f) == "" {
		p.refuseBlank(f, "fill it in")
		return ""
	}
	return p.nameIn(f, p.first(f))
}

func (p *parser) nameIn(f field, column int) string {
	p.check(f, p.rec.checkShown(column))
	name, err := parseName(p.rec.cell(column))
	p.check(f, err)
	return name
}

func (p *parser) parseTime(cell string) (time.Time, error) {
	t, err := parseTimeIn(cell, p.options.Zone)
	if errors.Is(err, errNoZone) {
		err = fmt.Errorf("%w, or name the zone, as in --time-zone Europe/Berlin", err)
	}
	return t, err
}

// rules reads the four fields that start at limit.
func (p *parser) rules(limit field) Rules {
	opens, closes, paused := limit+1, limit+2, limit+3
	rules := Rules{parsed(p, limit, p.numbers.parseCount), parsed(p, opens, p.parseTime), parsed(p, closes, p.parseTime), parsed(p, paused, parseBool)}
	if !rules.CanSell() {
		p.refuse("%s is not after %s, so nothing could ever sell", closes, opens)
	}
	return rules
}
