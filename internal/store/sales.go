package store

import (
	"context"
	"slices"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// ShipItems marks units of a sale as gone from the shelf.
func (s *Store) ShipItems(ctx context.Context, catalog string, m *inventory.Movement) (_ inventory.Reservation, replayed bool, _ error) {
	return s.changeSale(ctx, catalog, inventory.EventShipped, m, func(sale *format.StoredSale) (*format.Change, *inventory.Objection, error) {
		shipment, objection := sale.Ship(m.Items)
		if objection != nil {
			return nil, objection, nil
		}
		return sale.Shipment(shipment, m), nil, nil
	})
}

// ReturnItems puts back units of a sale.
func (s *Store) ReturnItems(ctx context.Context, catalog string, m *inventory.Movement) (_ inventory.Reservation, replayed bool, _ error) {
	tried := false
	return s.changeSale(ctx, catalog, inventory.EventReturned, m, func(sale *format.StoredSale) (_ *format.Change, _ *inventory.Objection, err error) {
		back, objection := sale.Sale.Return(m)
		if objection != nil {
			return nil, objection, nil
		}
		// A total is seldom too low for a write-off, so the totals are read only after a conflict.
		var totals map[string]int64
		if tried && m.WriteOff {
			totals, err = s.readTotals(ctx, catalog, inventory.Counters(back.Returned))
		}
		tried = true
		return sale.Return(back, m, totals), nil, err
	})
}

func (s *Store) readTotals(ctx context.Context, catalog string, counters []inventory.Item) (map[string]int64, error) {
	totals := map[string]int64{}
	for some := range slices.Chunk(counters, inventory.MaxPageSize) {
		stocks, err := s.readStocks(ctx, catalog, some)
		if err != nil {
			return nil, err
		}
		for _, stock := range stocks {
			totals[stock.SKU] = stock.Total
		}
	}
	return totals, nil
}

// changeSale makes the change that decide gives for a sale, once for each request id.
func (s *Store) changeSale(ctx context.Context, catalog string, kind inventory.EventKind, m *inventory.Movement,
	decide func(*format.StoredSale) (*format.Change, *inventory.Objection, error),
) (_ inventory.Reservation, replayed bool, _ error) {
	c, request := s.catalog(catalog), format.MovementRequest(kind, m)
	reply, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		view, err := c.Look(ctx, script.Look{Fields: []script.Field{{Key: format.KeyRequests, Name: request.Field}, {Key: format.KeyReservations, Name: m.ID}}})
		if view.Head != nil && view.Frozen {
			err = format.Explain(catalog, inventory.CauseFrozen, "")
		}
		if err != nil {
			return script.Decision{}, err
		}
		return once(catalog, request, view, func() (*format.Change, *inventory.Objection, error) {
			sale, objection, err := format.DecodeSale(m.ID, view.Fields[1], view.Now)
			if sale == nil {
				return nil, objection, err
			}
			return decide(sale)
		})
	})
	return reservationOf(m.ID, reply, err)
}

// once gives a request its first answer, which is the first field of the view, or else keeps what decide returns as that answer.
func once(catalog string, request format.Request, view script.View, decide func() (*format.Change, *inventory.Objection, error)) (script.Decision, error) {
	if first := view.Fields[0]; first != "" {
		text, err := request.Replay(catalog, first)
		return script.Decision{Text: text}, err
	}
	switch change, objection, err := decide(); {
	case err != nil:
		return script.Decision{}, err
	case objection == nil:
		return script.Decision{Change: request.Once(change)}, nil
	case objection.Final():
		return script.Decision{Change: request.Refuse(objection, view.Now)}, nil
	default:
		return script.Decision{}, format.ErrorOf(catalog, objection)
	}
}

// prepareExchanges reads the sales that a job's orders give units back of, and decides each return. The script
// makes one only with its order, and only if the sale is still as it was read.
func (s *Store) prepareExchanges(ctx context.Context, catalog string, j *job) error {
	var rows []int
	var ids []string
	for i := range j.orders {
		if exchange := j.orders[i].Exchange; exchange != nil {
			rows, ids = append(rows, i), append(ids, exchange.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	records, h, err := s.catalog(catalog).Records(ctx, ids)
	if inventory.ReasonOf(err) == inventory.ReasonCatalogNotFound {
		records, err = make([]string, len(ids)), nil // The orders get the script's own answer.
	}
	if err != nil {
		return err
	}
	if len(records) < len(rows) { // The records were large, so the job ends before the first that was not read.
		j.rows = rows[len(records)]
		j.orders = j.orders[:j.rows]
	}
	for i, raw := range records {
		if j.options[rows[i]].Exchange, err = exchange(&j.orders[rows[i]], raw, h.Now); err != nil {
			return err
		}
	}
	return nil
}

func exchange(order *inventory.Order, raw string, now inventory.Time) (*format.Change, error) {
	sale, objection, err := format.DecodeSale(order.Exchange.ID, raw, now)
	if err != nil {
		return nil, err
	}
	if objection == nil {
		var back *inventory.Handover
		if back, objection = sale.Sale.Return(&inventory.Movement{Items: order.Exchange.Items}); objection == nil {
			return sale.Exchange(back, order.ID), nil
		}
	}
	return &format.Change{Expect: []format.Texts{format.Text(format.KeyReservations, order.Exchange.ID, raw)}, Refusal: format.Failure(objection)}, nil
}
