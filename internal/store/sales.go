package store

import (
	"cmp"
	"context"
	"time"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/store/script"
)

// ShipItems marks units of a sale as gone from the shelf.
func (s *Store) ShipItems(ctx context.Context, catalog string, m *inventory.Movement) (_ inventory.Reservation, replayed bool, _ error) {
	return s.changeSale(ctx, catalog, inventory.EventShipped, m, func(sale *format.StoredSale) (*format.Change, *inventory.Rejection) {
		shipment, rejection := sale.Ship(m.Items)
		if rejection != nil {
			return nil, rejection
		}
		return sale.Shipment(shipment, m), nil
	})
}

// ReturnItems puts back units of a sale.
func (s *Store) ReturnItems(ctx context.Context, catalog string, m *inventory.Movement) (_ inventory.Reservation, replayed bool, _ error) {
	return s.changeSale(ctx, catalog, inventory.EventReturned, m, func(sale *format.StoredSale) (*format.Change, *inventory.Rejection) {
		back, rejection := sale.Sale.Return(m)
		if rejection != nil {
			return nil, rejection
		}
		return sale.Return(back, m), nil
	})
}

// changeSale commits the change that decide returns for a sale. A repeated request id gets its first answer.
func (s *Store) changeSale(ctx context.Context, catalog string, kind inventory.EventKind, m *inventory.Movement,
	decide func(*format.StoredSale) (*format.Change, *inventory.Rejection),
) (_ inventory.Reservation, replayed bool, _ error) {
	c, request := s.catalog(catalog), format.MovementRequest(kind, m)
	reply, err := c.Decide(ctx, nil, func() (script.Decision, error) {
		view, err := c.ReadView(ctx, script.ViewRequest{Fields: []script.Field{{Key: format.KeyRequests, Name: request.Field}, {Key: format.KeyReservations, Name: m.ID}}})
		if view.Head != nil && view.Frozen && s.restore == "" {
			err = format.Explain(catalog, inventory.CauseFrozen, view.FrozenText())
		}
		if err != nil {
			return script.Decision{}, err
		}
		return once(catalog, request, view, func() (*format.Change, *inventory.Rejection, error) {
			sale, rejection, err := format.DecodeSale(m.ID, view.Fields[1], view.Overdue())
			if rejection = cmp.Or(inventory.CheckEffective(m.Effective, view.Time), rejection); rejection != nil || err != nil {
				return nil, rejection, err
			}
			change, rejection := decide(sale)
			return change, rejection, nil
		})
	})
	return reservationOf(m.ID, reply, err)
}

// once makes a request idempotent. If the view's first field holds an earlier answer, once replays it. Otherwise it calls decide,
// and arranges for the result to be stored as the request's answer.
func once(catalog string, request format.Request, view script.View, decide func() (*format.Change, *inventory.Rejection, error)) (script.Decision, error) {
	if first := view.Fields[0]; first != "" {
		text, err := request.Replay(catalog, first)
		return script.Decision{Text: text}, err
	}
	switch change, rejection, err := decide(); {
	case err != nil:
		return script.Decision{}, err
	case rejection == nil:
		return script.Decision{Change: request.Once(change)}, nil
	case rejection.Final():
		return script.Decision{Change: request.Refuse(rejection, view.Now)}, nil
	default:
		return script.Decision{}, format.ErrorOf(catalog, rejection)
	}
}

// prepareExchanges reads the sales that a job's orders exchange, and decides each return. The script commits a return only together
// with its order, and only if the sale has not changed since it was read.
func (s *Store) prepareExchanges(ctx context.Context, catalog string, j *job) error {
	var indexes []int
	var ids []string
	for i := range j.orders {
		if exchange := j.orders[i].Exchange; exchange != nil {
			indexes, ids = append(indexes, i), append(ids, exchange.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	records, h, err := s.catalog(catalog).Records(ctx, ids)
	if inventory.ReasonOf(err) == inventory.ReasonCatalogNotFound {
		records, err = make([]string, len(ids)), nil // The script will report the missing catalog to each order.
	}
	if err != nil {
		return err
	}
	if len(records) < len(indexes) { // Large records filled the page, so the job ends before the first unread one.
		j.size = indexes[len(records)]
		j.orders = j.orders[:j.size]
	}
	for i, raw := range records {
		if j.options[indexes[i]].Exchange, err = exchange(&j.orders[indexes[i]], raw, h); err != nil {
			return err
		}
	}
	return nil
}

func exchange(order *inventory.Order, raw string, h *format.Head) (*format.Change, error) {
	sale, rejection, err := format.DecodeSale(order.Exchange.ID, raw, h.Overdue())
	if err != nil {
		return nil, err
	}
	// The head's time has no microseconds, so this is the stricter check, and the script's own guard then holds.
	if rejection = cmp.Or(inventory.CheckEffective(order.Exchange.Effective, time.UnixMilli(int64(h.Now))), rejection); rejection == nil {
		var back *inventory.SaleUpdate
		if back, rejection = sale.Sale.Exchange(order.Exchange); rejection == nil {
			return sale.Exchange(back, order), nil
		}
	}
	return &format.Change{Expect: []format.Texts{format.Text(format.KeyReservations, order.Exchange.ID, raw)}, Refusal: format.Failure(rejection)}, nil
}
