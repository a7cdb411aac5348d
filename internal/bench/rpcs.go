package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/inventoryd/inventoryd/client"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	// The calls that write share one catalog. The calls that read a whole catalog use another, which
	// stays the same size.
	busyCatalog, staticCatalog = "busy", "still"
	staticSKUs, staticSales    = 100, 100
	item, counted              = "item", "counted"
	plenty                     = 1_000_000_000
	batchEntries               = 100
)

// rpc is one call in its three forms: the gRPC stub, the SDK and inventoryctl. Each call gets a
// new id, which is first passed to prepare.
type rpc struct {
	name       string
	prepare    func(id string) error
	unary, sdk func(id string) error
	// command is inventoryctl's arguments, in which ID stands for the id.
	command string
	// batchArgs adds more arguments, and input is the command's standard input.
	batchArgs func(id string) []string
	input     func(id string) string
	// endless commands are timed to their first line.
	endless bool
}

// calls makes the RPCs on one connection.
type calls struct {
	ctx          context.Context
	client       *client.Client
	api          pb.InventoryServiceClient
	busy, static *client.Catalog
}

func (c calls) all() []rpc {
	return slices.Concat(c.stock(), c.manySKUs(), c.reservations(), c.afterSale(), c.seats(), c.boxOffice(), c.waiting(), c.catalogs(), c.readers())
}

func (c calls) stock() []rpc {
	initStock := func(id string) error {
		return errOf(c.api.InitStock(c.ctx, &pb.InitStockRequest{Catalog: busyCatalog, Sku: id, Quantity: new(int64(1))}))
	}
	return []rpc{{
		name: "InitStock", command: "-c busy init ID 1", unary: initStock,
		sdk: func(id string) error { return errOf2(c.busy.InitStock(c.ctx, id, 1)) },
	}, {
		name: "GetSold", command: "-c busy sold item",
		unary: func(string) error {
			return errOf(c.api.GetSold(c.ctx, &pb.GetSoldRequest{Catalog: busyCatalog, Sku: item}))
		},
		sdk: func(string) error { return errOf(c.busy.GetSold(c.ctx, item)) },
	}, {
		name: "AdjustStock", command: "-c busy adjust item --add 1",
		unary: func(id string) error {
			return errOf(c.api.AdjustStock(c.ctx, &pb.AdjustStockRequest{Catalog: busyCatalog, Sku: item, RequestId: id, Delta: 1}))
		},
		sdk: func(string) error { return errOf2(c.busy.AdjustStock(c.ctx, client.Adjustment{SKU: item, Delta: 1})) },
	}, {
		name: "SetTotal", prepare: initStock, command: "-c busy set-total ID 2 1",
		unary: func(id string) error {
			return errOf(c.api.SetTotal(c.ctx, &pb.SetTotalRequest{Catalog: busyCatalog, Sku: id, Total: new(int64(2)), Version: 1}))
		},
		sdk: func(id string) error { return errOf2(c.busy.SetTotal(c.ctx, id, 2, 1)) },
	}, {
		name: "SetRules", prepare: initStock, command: "-c busy set-rules ID --pause",
		unary: func(id string) error {
			return errOf(c.api.SetRules(c.ctx, &pb.SetRulesRequest{Catalog: busyCatalog, Sku: id, Rules: &pb.Rules{Paused: true}}))
		},
		sdk: func(id string) error { return errOf(c.busy.SetRules(c.ctx, id, client.Paused(true))) },
	}, {
		name: fmt.Sprintf("ListStock, %d SKUs", staticSKUs), command: "-c still list",
		unary: func(string) error { return errOf(c.api.ListStock(c.ctx, &pb.ListStockRequest{Catalog: staticCatalog})) },
		sdk:   func(string) error { return drain(c.static.ListStock(c.ctx)) },
	}, {
		name: "WatchStock, to the first counts", command: "-c busy watch item", endless: true,
		unary: func(string) error {
			return errOf(firstMessage(c.ctx, c.api.WatchStock, &pb.WatchStockRequest{Catalog: busyCatalog, Skus: []string{item}}))
		},
		sdk: func(string) error { return firstStep(c.busy.WatchStock(c.ctx, item)) },
	}, {
		name: "SetTotal, a count of the shelf", prepare: initStock, command: "-c busy set-on-hand ID 2 --at now",
		unary: func(id string) error {
			return errOf(c.api.SetTotal(c.ctx, &pb.SetTotalRequest{Catalog: busyCatalog, Sku: id, OnHand: new(int64(2)), CountTime: timestamppb.Now()}))
		},
		sdk: func(id string) error {
			return errOf2(c.busy.SetOnHand(c.ctx, client.ShelfCount{SKU: id, OnHand: 2, Time: time.Now()}))
		},
	}, {
		name: "DeleteStock", prepare: initStock, command: "-c busy delete-stock ID --yes",
		unary: func(id string) error {
			return errOf(c.api.DeleteStock(c.ctx, &pb.DeleteStockRequest{Catalog: busyCatalog, Sku: id}))
		},
		sdk: func(id string) error { return c.busy.DeleteStock(c.ctx, id) },
	}}
}

func (c calls) sell(id string) error { return errOf(c.busy.Reserve(c.ctx, order(id, 0))) }

func (c calls) reservations() []rpc {
	hold := func(id string) error { return errOf(c.busy.Reserve(c.ctx, order(id, time.Hour))) }
	later := time.Now().Add(2 * time.Hour)
	return append(c.batches(), []rpc{{
		name: "Reserve", command: "-c busy reserve item", sdk: c.sell,
		unary: func(id string) error { return errOf(c.api.Reserve(c.ctx, request(id))) },
	}, {
		name: "Confirm", prepare: hold, command: "-c busy confirm ID",
		unary: func(id string) error {
			return errOf(c.api.Confirm(c.ctx, &pb.ConfirmRequest{Catalog: busyCatalog, ReservationId: id}))
		},
		sdk: func(id string) error { return errOf(c.busy.Confirm(c.ctx, id)) },
	}, {
		name: "Release", prepare: hold, command: "-c busy release ID",
		unary: func(id string) error {
			return errOf(c.api.Release(c.ctx, &pb.ReleaseRequest{Catalog: busyCatalog, ReservationId: id}))
		},
		sdk: func(id string) error { return errOf(c.busy.Release(c.ctx, id)) },
	}, {
		name: "Extend", prepare: hold, command: "-c busy extend ID +2h",
		unary: func(id string) error {
			return errOf(c.api.Extend(c.ctx, &pb.ExtendRequest{Catalog: busyCatalog, ReservationId: id, ExpireTime: timestamppb.New(later)}))
		},
		sdk: func(id string) error { return errOf(c.busy.Extend(c.ctx, id, later)) },
	}, {
		name: "ReturnItems", prepare: c.sell, command: "-c busy return ID",
		unary: func(id string) error {
			return errOf(c.api.ReturnItems(c.ctx, &pb.ReturnItemsRequest{Catalog: busyCatalog, ReservationId: id, RequestId: id}))
		},
		sdk: func(id string) error { return errOf2(c.busy.ReturnItems(c.ctx, client.Return{ReservationID: id})) },
	}, c.lookUp("GetReservation", c.sell), {
		name: fmt.Sprintf("ListReservations, %d sales", staticSales), command: "-c still reservations",
		unary: func(string) error {
			return errOf(c.api.ListReservations(c.ctx, &pb.ListReservationsRequest{Catalog: staticCatalog, PageSize: 1_000}))
		},
		sdk: func(string) error { return drain(c.static.ListReservations(c.ctx, client.Filter{})) },
	}}...)
}

func (c calls) batches() []rpc {
	reserveAll := func(hold time.Duration) func(id string) error {
		return func(id string) error {
			return firstFailure(c.busy.BatchReserve(c.ctx, entries(id, func(id string) client.Order { return order(id, hold) })))
		}
	}
	ids := func(id string) []string { return entries(id, func(id string) string { return id }) }
	return []rpc{{
		name: fmt.Sprintf("BatchReserve, %d entries", batchEntries), command: "-c busy batch-reserve -", sdk: reserveAll(0),
		unary: func(id string) error {
			response, err := c.api.BatchReserve(c.ctx, &pb.BatchReserveRequest{Requests: entries(id, request)})
			return errors.Join(err, firstEntryError(response.GetResults()))
		},
		input: func(id string) string {
			return strings.Join(entries(id, func(id string) string {
				return fmt.Sprintf(`{"reservation_id": %q, "items": [{"sku": %q, "quantity": 1}]}`, id, item)
			}), "\n")
		},
	}, {
		name: fmt.Sprintf("BatchConfirm, %d entries", batchEntries), prepare: reserveAll(time.Hour), command: "-c busy confirm", batchArgs: ids,
		unary: func(id string) error {
			response, err := c.api.BatchConfirm(c.ctx, &pb.BatchConfirmRequest{Catalog: busyCatalog, ReservationIds: ids(id)})
			return errors.Join(err, firstEntryError(response.GetResults()))
		},
		sdk: func(id string) error { return firstFailure(c.busy.BatchConfirm(c.ctx, ids(id))) },
	}}
}

// catalogs returns the calls on whole catalogs. ListCatalogs comes before the calls that create
// more.
func (c calls) catalogs() []rpc {
	create := func(id string) error {
		return errOf(c.api.UpdateCatalog(c.ctx, &pb.UpdateCatalogRequest{Catalog: id, Retention: durationpb.New(time.Hour)}))
	}
	freeze := func(id string) error {
		return errOf(c.api.FreezeCatalog(c.ctx, &pb.FreezeCatalogRequest{Catalog: id, Reason: "timing"}))
	}
	return []rpc{{
		name: fmt.Sprintf("ReadEvents, %d events", staticSKUs+staticSales), command: "-c still events",
		unary: func(string) error {
			stream, err := c.api.ReadEvents(c.ctx, &pb.ReadEventsRequest{Catalog: staticCatalog})
			for err == nil {
				_, err = stream.Recv()
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		},
		sdk: func(string) error { return drain(c.static.ReadEvents(c.ctx, "")) },
	}, {
		name: fmt.Sprintf("Audit, %d events", staticSKUs+staticSales), command: "-c still audit",
		unary: func(string) error { return errOf(c.api.Audit(c.ctx, &pb.AuditRequest{Catalog: staticCatalog})) },
		sdk:   func(string) error { return errOf(c.static.Audit(c.ctx)) },
	}, {
		name: "ListCatalogs, 2 catalogs", command: "catalogs",
		unary: func(string) error { return errOf(c.api.ListCatalogs(c.ctx, &pb.ListCatalogsRequest{})) },
		sdk:   func(string) error { return drain(c.client.ListCatalogs(c.ctx)) },
	}, {
		name: "GetMemory (the command is `status`)", command: "status --over 1ms",
		unary: func(string) error { return errOf(c.api.GetMemory(c.ctx, &pb.GetMemoryRequest{})) },
		sdk:   func(string) error { return errOf(c.client.GetMemory(c.ctx)) },
	}, {
		name: "FreezeCatalog", prepare: create, command: "-c ID freeze", unary: freeze,
		sdk: func(id string) error { return errOf(c.client.Catalog(id).Freeze(c.ctx, "timing")) },
	}, {
		name: "ThawCatalog", prepare: func(id string) error { return errors.Join(create(id), freeze(id)) }, command: "-c ID thaw --yes",
		unary: func(id string) error { return errOf(c.api.ThawCatalog(c.ctx, &pb.ThawCatalogRequest{Catalog: id})) },
		sdk:   func(id string) error { return errOf(c.client.Catalog(id).Thaw(c.ctx)) },
	}, {
		name: "DeleteCatalog", prepare: create, command: "-c ID delete-catalog --yes",
		unary: func(id string) error { return errOf(c.api.DeleteCatalog(c.ctx, &pb.DeleteCatalogRequest{Catalog: id})) },
		sdk:   func(id string) error { return c.client.Catalog(id).Delete(c.ctx, false) },
	}, {
		name: "UpdateCatalog, creating one", command: "-c ID update-catalog --create --retention 1h --yes", unary: create,
		sdk: func(id string) error { return errOf(c.client.Catalog(id).Update(c.ctx, client.Retention(time.Hour))) },
	}}
}

func order(id string, hold time.Duration) client.Order {
	return client.Order{ID: id, Items: []client.Item{{SKU: item, Quantity: 1}}, Hold: hold}
}

func request(id string) *pb.ReserveRequest {
	return &pb.ReserveRequest{Catalog: busyCatalog, ReservationId: id, Items: []*pb.Item{{Sku: item, Quantity: 1}}}
}

func entries[T any](id string, entry func(id string) T) []T {
	all := make([]T, batchEntries)
	for i := range all {
		all[i] = entry(fmt.Sprint(id, "-", i))
	}
	return all
}

func errOf[T any](_ T, err error) error          { return err }
func errOf2[T, U any](_ T, _ U, err error) error { return err }

func drain[T any](all iter.Seq2[T, error]) error {
	for _, err := range all {
		if err != nil {
			return err
		}
	}
	return nil
}

func firstFailure(results []client.Result) error {
	for _, result := range results {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

func firstEntryError[T interface{ GetError() *pb.Error }](results []T) error {
	for _, result := range results {
		if failure := result.GetError(); failure != nil {
			return errors.New(failure.Message)
		}
	}
	return nil
}
