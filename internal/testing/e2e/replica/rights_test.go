package replica_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestCountsNeverSeesABuyer(t *testing.T) {
	t.Parallel()
	file := tempFile(t, adminToken+" admin\n"+shelfToken+" counts+ShipItems+ListReservations+ReadEvents\n")
	api := proctest.API(t, proctest.StartReplica(t, "--in-memory", "--tokens-file", file).Addr())
	_, err := api.InitStock(bearing(t.Context(), adminToken), &pb.InitStockRequest{Sku: crowd.SKU, Quantity: new(int64(5))})
	must(t, err)
	order := crowd.Order("", "order-1")
	order.BuyerId, order.Metadata = "private-buyer", map[string]string{"street": "private-address"}
	_, err = api.Reserve(bearing(t.Context(), adminToken), order)
	must(t, err)

	for _, token := range []string{shelfToken, adminToken} {
		ctx := bearing(t.Context(), token)
		shipped, err := api.ShipItems(ctx, &pb.ShipItemsRequest{ReservationId: "order-1", RequestId: "parcel"})
		must(t, err)
		listed, err := api.ListReservations(ctx, &pb.ListReservationsRequest{})
		must(t, err)
		stream, err := api.ReadEvents(ctx, &pb.ReadEventsRequest{})
		must(t, err)
		events, err := stream.Recv()
		must(t, err)
		for _, answer := range []fmt.Stringer{shipped, listed, events} {
			if text := answer.String(); !strings.Contains(text, "order-1") || strings.Contains(text, "private") != (token == adminToken) {
				t.Errorf("%s sees %s", token, text)
			}
		}
	}
}

func TestOneBadLineStopsNoRevocation(t *testing.T) {
	t.Parallel()
	file, web := tempFile(t, tokens+"half a line\n"), proctest.FreeAddr(t)
	replica := proctest.StartReplica(t, "--in-memory", "--tokens-file", file, "--metrics-listen", web)
	api := proctest.API(t, replica.Addr())
	reach := func(contents string, problems float64, works, revoked string) {
		t.Helper()
		replace(t, file, contents)
		replica.WaitUntil(fmt.Sprint(problems, " problems"), func() bool { return metric(t, web, "inventory_access_file_problems") == problems })
		_, err := api.ListCatalogs(bearing(t.Context(), works), &pb.ListCatalogsRequest{})
		must(t, err)
		_, err = api.ListCatalogs(bearing(t.Context(), revoked), &pb.ListCatalogsRequest{})
		wantFailure(t, err, codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	}
	reach(tokens+"half a line\n", 1, readToken, wrongToken)
	reach("half a line\n"+wrongToken+" read\n"+adminToken+" amdin\n", 2, wrongToken, readToken)
	replica.WaitLog("line 3: the role must be")
	reach("", 1, wrongToken, adminToken)
	reach(tokens, 0, adminToken, wrongToken)
}

// The released program shares the Redis, as it does in a rolling update.
func TestOnlyItsOwnerAdvancesAReader(t *testing.T) {
	t.Parallel()
	const syncToken, rotatedToken = "s3cret-of-the-copy", "s3cret-of-the-copy-rotated"
	file := tempFile(t, adminToken+" admin\n"+reserveToken+" reserve name=checkout\n"+
		syncToken+" reserve name=sync,eu\n"+rotatedToken+" reserve name=sync,eu\n")
	args := []string{"--redis", redistest.Start(t).URL(), "--tokens-file", file}
	api := proctest.API(t, proctest.StartReplica(t, args...).Addr())
	admin := bearing(t.Context(), adminToken)
	create := func(api pb.InventoryServiceClient, token, name string) {
		t.Helper()
		_, err := api.CreateReader(bearing(t.Context(), token), &pb.CreateReaderRequest{Name: name})
		must(t, err)
	}
	skus := 0
	newEvent := func() (cursor string) {
		skus++
		_, err := api.InitStock(admin, &pb.InitStockRequest{Sku: fmt.Sprint("sku-", skus), Quantity: new(int64(1))})
		must(t, err)
		stream, err := api.ReadEvents(admin, &pb.ReadEventsRequest{FromEnd: true})
		must(t, err)
		page, err := stream.Recv()
		must(t, err)
		return page.GetCursor()
	}
	advance := func(api pb.InventoryServiceClient, token, name string, allowed bool) {
		t.Helper()
		cursor := newEvent()
		_, err := api.AdvanceReader(bearing(t.Context(), token), &pb.AdvanceReaderRequest{Name: name, Cursor: cursor})
		if !allowed {
			wantFailure(t, err, codes.PermissionDenied, pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED)
		}
		list, listErr := api.ListReaders(admin, &pb.ListReadersRequest{})
		must(t, listErr)
		for _, reader := range list.GetReaders() {
			if reader.GetName() == name && (reader.GetCursor() == cursor) != allowed {
				t.Errorf("%s moving it to %s left %v (%v)", token, cursor, reader, err)
			}
		}
	}

	newEvent()
	create(api, syncToken, "copy")
	create(api, reserveToken, "copy") // This takes nothing over.
	create(api, reserveToken, "mail")
	advance(api, reserveToken, "copy", false)
	advance(api, syncToken, "mail", false)
	for _, token := range []string{syncToken, rotatedToken, adminToken} {
		advance(api, token, "copy", true)
	}
	_, err := api.DeleteReader(admin, &pb.DeleteReaderRequest{Name: "mail"})
	must(t, err)
	create(api, syncToken, "mail")
	advance(api, reserveToken, "mail", false)
	advance(api, syncToken, "mail", true)

	released := proctest.API(t, proctest.StartServer(t, proctest.Server{Program: proctest.Released(t, "4db8f88", proctest.Inventoryd), Args: args}).Addr())
	create(released, syncToken, "older")
	advance(released, syncToken, "copy", true)
	advance(api, reserveToken, "copy", false)
	advance(api, syncToken, "older", true)
	advance(api, reserveToken, "older", true) // Nobody knows who created it.
}
