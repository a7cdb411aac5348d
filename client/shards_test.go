package client_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// sellOn answers the next batch as a replica does whose catalogs are on the shards that shardOf names.
func (f *fake) sellOn(shardOf func(catalog string) string) []*inventoryv1.ReserveRequest {
	call, requests := f.nextBatch()
	response := &inventoryv1.BatchReserveResponse{Shard: shardOf(requests[0].GetCatalog())}
	for _, request := range requests {
		if shardOf(request.GetCatalog()) != response.GetShard() {
			f.t.Errorf("catalogs %s and %s share a batch, and not a shard", requests[0].GetCatalog(), request.GetCatalog())
		}
		response.Results = append(response.Results, sold(request))
	}
	call.answer(response)
	return requests
}

// openShops returns catalogs that have each made one sale, and so know their shard.
func openShops(f *fake, count int, shardOf func(catalog string) string) (shops []*client.Catalog) {
	c := connect(f.t, []string{f.addr}, patient())
	for i := range count {
		shops = append(shops, c.Catalog(strconv.Itoa(i)))
		done := reserveAsync(f.t.Context(), shops[i], order("first"))
		f.sellOn(shardOf)
		if err := <-done; err != nil {
			f.t.Fatal(err)
		}
	}
	return shops
}

func oneShard(string) string { return "*" }

func TestCatalogsOfOneShardShareBatches(t *testing.T) {
	for name, shardOf := range map[string]func(string) string{
		"one Redis":  oneShard,
		"two shards": func(catalog string) string { return fmt.Sprint(catalog[len(catalog)-1] % 2) },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFake(t)
			shops := openShops(f, 300, shardOf)
			var crowd sync.WaitGroup
			for i, shop := range shops {
				crowd.Go(func() {
					if r, err := shop.Reserve(t.Context(), order(strconv.Itoa(i))); err != nil || r.GetReservationId() != strconv.Itoa(i) {
						t.Errorf("shop %d got %v, %v", i, r, err)
					}
				})
			}
			batches := 0
			for n := 0; n < len(shops); batches++ {
				for _, request := range f.sellOn(shardOf) {
					if n++; request.GetCatalog() != request.GetReservationId() {
						t.Errorf("the order of shop %s went to %s", request.GetReservationId(), request.GetCatalog())
					}
				}
			}
			crowd.Wait()
			if batches > len(shops)/2 {
				t.Errorf("%d shops took %d calls", len(shops), batches)
			}
		})
	}
}

func TestStuckShardHoldsUpNoOther(t *testing.T) {
	f := startFake(t)
	shops := openShops(f, 2, func(catalog string) string { return "shard of " + catalog })
	defer blockBatches(f, shops[0])()
	done := reserveAsync(t.Context(), shops[1], order("a"))
	if sent := f.sell(); len(sent) != 1 || sent[0].GetCatalog() != "1" {
		t.Errorf("sent %v", sent)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

// A replica of the last release ignores the entries that name their catalogs, and answers with no results.
// Or it refuses them all, if the token may not use the first one's catalog.
func TestPaymentsOfManyCatalogsGetPastAnOlderReplica(t *testing.T) {
	f := startFake(t)
	shops := openShops(f, 100, oneShard)
	var crowd sync.WaitGroup
	for i, shop := range shops {
		crowd.Go(func() {
			if r, err := shop.Confirm(t.Context(), strconv.Itoa(i)); err != nil || r.GetReservationId() != strconv.Itoa(i) {
				t.Errorf("shop %d got %v, %v", i, r, err)
			}
		})
	}
	ignored := 0
	for paid := 0; paid < len(shops); {
		var request inventoryv1.BatchConfirmRequest
		call, response := f.next(&request), new(inventoryv1.BatchConfirmResponse)
		for _, id := range request.GetReservationIds() {
			if paid++; id != request.GetCatalog() {
				t.Errorf("the payment of shop %s went to %s", id, request.GetCatalog())
			}
			sale := &inventoryv1.BatchConfirmResult_Reservation{Reservation: &client.Reservation{ReservationId: id}}
			response.Shard, response.Results = "*", append(response.Results, &inventoryv1.BatchConfirmResult{Result: sale})
		}
		if len(request.GetRequests()) > 0 {
			if ignored++; ignored == 1 {
				call.fail(codes.PermissionDenied, inventoryv1.ErrorReason_ERROR_REASON_PERMISSION_DENIED)
				continue
			}
		}
		call.answer(response)
	}
	crowd.Wait()
	if ignored == 0 {
		t.Error("no batch had the payments of several catalogs")
	}
}
