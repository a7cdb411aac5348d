package sync_test

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// These queries turn the tables back into the API's messages.
const (
	reservationsAsJSON = `
		SELECT jsonb_build_object('reservation_id', reservation_id, 'state', 'STATE_' || upper(state), 'buyer_id', buyer_id,
			'from_hold', from_hold, 'override', override,
			'create_time', create_time, 'expire_time', expire_time, 'metadata', metadata, 'items', items, 'returned', returned, 'shipped', shipped)
		FROM inventory.reservations r, LATERAL (
			SELECT jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity, 'alternatives', alternatives, 'split', split, 'seats', seats) ORDER BY line) AS items,
				jsonb_agg(jsonb_build_object('sku', sku, 'quantity', returned, 'seats', returned_seats) ORDER BY line) FILTER (WHERE returned > 0) AS returned,
				jsonb_agg(jsonb_build_object('sku', sku, 'quantity', shipped) ORDER BY line) FILTER (WHERE shipped > 0) AS shipped
			FROM inventory.lines l, LATERAL (
				SELECT jsonb_agg(seat) AS seats, jsonb_agg(seat) FILTER (WHERE s.returned) AS returned_seats
				FROM inventory.seats s, jsonb_build_object('row', row_name, 'number', number, 'label', label) seat
				WHERE (s.catalog, s.reservation_id, s.create_time, s.sku) = (l.catalog, l.reservation_id, l.create_time, l.sku)) s
			WHERE (l.catalog, l.reservation_id, l.create_time) = (r.catalog, r.reservation_id, r.create_time)) l
		WHERE catalog = $1`
	stockAsJSON = `
		SELECT to_jsonb(s) - '{catalog,per_buyer_limit,open_time,close_time,paused,min_per_order,max_per_order}'::text[] || jsonb_build_object(
			'rules', nullif(jsonb_strip_nulls(jsonb_build_object(
				'per_buyer_limit', nullif(per_buyer_limit, 0), 'open_time', open_time, 'close_time', close_time, 'paused', nullif(paused, false),
				'min_per_order', nullif(min_per_order, 0), 'max_per_order', nullif(max_per_order, 0))), '{}'),
			'draws_from', (SELECT jsonb_agg(jsonb_build_object('sku', key, 'quantity', value) ORDER BY key COLLATE "C") FROM jsonb_each(draws_from)))
		FROM inventory.stock s WHERE catalog = $1`
)

// wantEqualTables checks a catalog's tables against the service, row for row.
func (r *rig) wantEqualTables(catalog *client.Catalog) {
	r.Helper()
	r.wantEqualState(catalog)
	r.wantEveryEvent(catalog)
}

// wantEqualState checks the reservations and the stock.
func (r *rig) wantEqualState(catalog *client.Catalog) {
	r.Helper()
	must(r.db.Exec(r.Context(), "ANALYZE"))(r)
	wantEqualRows(r, catalog, reservationsAsJSON, catalog.ListReservations(r.Context(), client.Filter{}), func(m *client.Reservation) string {
		for _, item := range slices.Concat(m.GetItems(), m.GetReturned()) {
			slices.SortFunc(item.GetSeats(), func(a, b *inventoryv1.Seat) int {
				return cmp.Or(cmp.Compare(a.GetRow(), b.GetRow()), cmp.Compare(a.GetNumber(), b.GetNumber()), cmp.Compare(a.GetLabel(), b.GetLabel()))
			})
		}
		return m.GetReservationId()
	})
	wantEqualRows(r, catalog, stockAsJSON, catalog.ListStock(r.Context()), (*client.Stock).GetSku)
}

// wantEqualRows takes a function that puts a message in order and returns its key.
func wantEqualRows[M proto.Message](r *rig, catalog *client.Catalog, query string, listing iter.Seq2[M, error], key func(M) string) {
	r.Helper()
	listed := map[string]M{}
	var sample M
	for message, err := range listing {
		r.check(err)
		listed[key(message)], sample = message, message
	}
	rows := must(pgx.CollectRows(must(r.db.Query(r.Context(), query, catalog.Name()))(r), pgx.RowTo[[]byte]))(r)
	if len(rows) != len(listed) || len(rows) == 0 {
		r.Fatalf("the table has %d rows, and the service %d of %T", len(rows), len(listed), sample)
	}
	for _, row := range rows {
		stored := sample.ProtoReflect().New().Interface().(M)
		r.check(protojson.Unmarshal(row, stored))
		want := listed[key(stored)]
		if delete(listed, key(stored)); !proto.Equal(stored, want) {
			r.Fatalf("the table has\n%v\nbut the service has\n%v", stored, want)
		}
	}
}

// wantEveryEvent checks that the events run without a gap or a repeat up to the ledger's latest.
func (r *rig) wantEveryEvent(catalog *client.Catalog) {
	r.Helper()
	got := r.value("SELECT (max(sequence), max(sequence) - min(sequence) + 1 - count(*)) FROM inventory.events WHERE catalog = $1", catalog.Name())
	if want := fmt.Sprintf("(%d,0)", r.latest(catalog)); got != want {
		r.Errorf("the last event and the number missing are %s, want %s", got, want)
	}
}
