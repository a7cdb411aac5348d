package replica_test

import (
	"context"
	"crypto/tls"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	countsToken  = "s3cret-of-the-storefront"
	shelfToken   = "s3cret-of-the-warehouse"
	orgToken     = "s3cret-of-an-organiser"
	readToken    = "s3cret-of-the-reader"
	reserveToken = "s3cret-of-the-checkout"
	staffToken   = "s3cret-of-the-box-office"
	adminToken   = "s3cret-of-the-operator"
	shopToken    = "s3cret-of-one-shop"
	wrongToken   = "s3cret-of-nobody-at-all"

	tokens = "# who may do what\n" + readToken + " read\n" + reserveToken + " reserve # checkout\n" +
		adminToken + "\tadmin\r\n" + shopToken + " admin shop,outlet\n" + staffToken + " staff name=box-office\n" +
		countsToken + " counts\n" + shelfToken + " counts+SetTotal+ShipItems\n" + orgToken + " admin org7.*\n"
)

// invoke calls any method with a request that has only a catalog.
func invoke(ctx context.Context, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, catalog string) error {
	var request []byte
	if field := method.Input().Fields().ByName("catalog"); field != nil {
		request = nested(field.Number(), []byte(catalog))
	}
	_, err := callRaw(ctx, conn, string(method.Name()), request)
	return err
}

func TestEveryRPCAgainstEveryRole(t *testing.T) {
	t.Parallel()
	counts := strings.Fields("GetSold ListStock WatchStock WatchSeats ListCatalogs")
	reads := slices.Concat(counts, strings.Fields("GetMemory GetReservation ListReservations ReadEvents Audit ListReaders CheckCursor"))
	sales := strings.Fields("Reserve BatchReserve Confirm BatchConfirm Release Extend ReturnItems ShipItems CreateReader AdvanceReader FreezeCatalog ReadCopy")
	changes := strings.Fields("InitStock AdjustStock BatchAdjustStock SetTotal AddRows SetRules UpdateCatalog")
	conn := dial(t, proctest.StartReplica(t, "--in-memory", "--tokens-file", tempFile(t, tokens)))

	methods := pb.File_inventory_v1_inventory_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		method := methods.Get(i)
		name, namesCatalog := string(method.Name()), method.Input().Fields().ByName("catalog") != nil
		checksEachCatalog := !namesCatalog && name != "GetMemory"
		for _, c := range []struct {
			token, catalog string
			allowed        bool
		}{
			{countsToken, "shop", slices.Contains(counts, name)},
			{shelfToken, "shop", slices.Contains(counts, name) || name == "SetTotal" || name == "ShipItems"},
			{readToken, "shop", slices.Contains(reads, name)},
			{reserveToken, "shop", slices.Contains(reads, name) || slices.Contains(sales, name)},
			{staffToken, "shop", slices.Contains(slices.Concat(reads, sales, changes), name)},
			{adminToken, "shop", true},
			{shopToken, "outlet", name != "GetMemory"},
			{shopToken, "other", checksEachCatalog},
			{shopToken, "", checksEachCatalog},
			{orgToken, "org7.gala", name != "GetMemory"},
			{orgToken, "org70.gala", checksEachCatalog},
			{orgToken, "org7", checksEachCatalog},
		} {
			err := invoke(bearing(t.Context(), c.token), conn, method, c.catalog)
			passed := slices.Contains([]codes.Code{codes.OK, codes.InvalidArgument, codes.NotFound}, status.Code(err))
			denied := status.Code(err) == codes.PermissionDenied && wire.Reason(err) == pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED
			if passed != c.allowed || denied == c.allowed {
				t.Errorf("%s on %q with %s: got %v, want allowed = %t", name, c.catalog, c.token, err, c.allowed)
			}
		}
		for _, token := range []string{"", wrongToken, adminToken[:len(adminToken)-1]} {
			wantFailure(t, invoke(bearing(t.Context(), token), conn, method, "shop"), codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
		}
	}

	_, err := listServices(t, conn, "")
	wantFailure(t, err, codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	_, err = listServices(t, conn, countsToken)
	must(t, err)
}

func TestATokensCatalogsBindBatchEntriesAndLists(t *testing.T) {
	t.Parallel()
	api := proctest.API(t, proctest.StartReplica(t, "--in-memory", "--tokens-file", tempFile(t, tokens)).Addr())
	admin, shop := bearing(t.Context(), adminToken), bearing(t.Context(), shopToken)
	var batch pb.BatchReserveRequest
	for _, catalog := range []string{"other", "shop", ""} {
		_, err := api.InitStock(admin, &pb.InitStockRequest{Catalog: catalog, Sku: crowd.SKU, Quantity: new(int64(5))})
		must(t, err)
		batch.Requests = append(batch.Requests, crowd.Order(catalog, "order"))
	}

	response, err := api.BatchReserve(shop, &batch)
	must(t, err)
	for i, result := range response.GetResults() {
		catalog := batch.Requests[i].Catalog
		counts, err := api.GetSold(admin, &pb.GetSoldRequest{Catalog: catalog, Sku: crowd.SKU})
		must(t, err)
		denied := result.GetError().GetReason() == pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED
		if own := catalog == "shop"; denied == own || (counts.GetSold() == 1) != own {
			t.Errorf("catalog %q: got %v, and %d sold", catalog, result, counts.GetSold())
		}
	}
	payments := &pb.BatchConfirmRequest{Catalog: "shop"}
	for _, order := range batch.GetRequests() {
		payments.Requests = append(payments.Requests, &pb.ConfirmRequest{Catalog: order.GetCatalog(), ReservationId: "order"})
	}
	paid, err := api.BatchConfirm(shop, payments)
	must(t, err)
	for i, payment := range payments.GetRequests() {
		result := paid.GetResults()[i]
		denied := result.GetError().GetReason() == pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED
		if own := payment.GetCatalog() == "shop"; denied == own || (result.GetReservation() != nil) != own {
			t.Errorf("the payment in catalog %q got %v", payment.GetCatalog(), result)
		}
	}
	list, err := api.ListCatalogs(shop, &pb.ListCatalogsRequest{})
	if got := list.GetCatalogs(); len(got) != 1 || got[0].GetName() != "shop" {
		t.Errorf("the token sees %v (%v)", got, err)
	}
}

func TestOverrideNeedsStaffAndARetentionAnAdmin(t *testing.T) {
	t.Parallel()
	api := proctest.API(t, proctest.StartReplica(t, "--in-memory", "--tokens-file", tempFile(t, tokens)).Addr())
	staff, checkout := bearing(t.Context(), staffToken), bearing(t.Context(), reserveToken)
	_, err := api.InitStock(staff, &pb.InitStockRequest{Sku: crowd.SKU, Quantity: new(int64(5))})
	must(t, err)
	for _, request := range []*pb.UpdateCatalogRequest{
		{Retention: durationpb.New(time.Hour)}, {SaleRetention: durationpb.New(time.Hour)}, {UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"*"}}},
	} {
		_, err = api.UpdateCatalog(staff, request)
		wantFailure(t, err, codes.PermissionDenied, pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED)
	}

	order := crowd.Order("", "by staff")
	order.Override = true
	_, err = api.Reserve(checkout, order)
	wantFailure(t, err, codes.PermissionDenied, pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED)
	batch, err := api.BatchReserve(checkout, &pb.BatchReserveRequest{Requests: []*pb.ReserveRequest{order, crowd.Order("", "public")}})
	must(t, err)
	if results := batch.GetResults(); results[0].GetError().GetReason() != pb.ErrorReason_ERROR_REASON_PERMISSION_DENIED || results[1].GetResponse() == nil {
		t.Errorf("got %v, want only the override to be denied", results)
	}
	_, err = api.Reserve(staff, order)
	must(t, err)

	stream, err := api.ReadEvents(staff, &pb.ReadEventsRequest{Kinds: []pb.EventKind{pb.EventKind_EVENT_KIND_HELD, pb.EventKind_EVENT_KIND_SOLD}})
	must(t, err)
	message, err := stream.Recv()
	if events := message.GetEvents(); len(events) != 2 || events[0].GetActor() != "" || events[1].GetActor() != "box-office" {
		t.Errorf("got %v (%v), want the override to name its token", events, err)
	}
}

func TestTokensReload(t *testing.T) {
	t.Parallel()
	file := tempFile(t, tokens)
	replica := proctest.StartReplica(t, "--in-memory", "--tokens-file", file)
	api := proctest.API(t, replica.Addr())
	_, err := api.InitStock(bearing(t.Context(), adminToken), &pb.InitStockRequest{Sku: crowd.SKU, Quantity: new(int64(5))})
	must(t, err)
	watch := func(token string) grpc.ServerStreamingClient[pb.WatchStockResponse] {
		stream, err := api.WatchStock(bearing(t.Context(), token), &pb.WatchStockRequest{Skus: []string{crowd.SKU}})
		must(t, err)
		_, err = stream.Recv()
		must(t, err)
		return stream
	}
	revoked, kept := watch(readToken), watch(adminToken)

	replace(t, file, "half a line")
	replica.WaitLog("cannot reload")
	_, err = api.GetSold(bearing(t.Context(), readToken), &pb.GetSoldRequest{Sku: crowd.SKU})
	must(t, err)

	replace(t, file, adminToken+" admin\n"+wrongToken+" reserve\n")
	replica.WaitLog("reloaded")
	_, err = api.Reserve(bearing(t.Context(), reserveToken), crowd.Order("", "old"))
	wantFailure(t, err, codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	_, err = api.Reserve(bearing(t.Context(), wrongToken), crowd.Order("", "new"))
	must(t, err)
	_, err = revoked.Recv()
	wantFailure(t, err, codes.Unauthenticated, pb.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	_, err = kept.Recv()
	must(t, err)
}

func overTLS(config *tls.Config) grpc.DialOption {
	return grpc.WithTransportCredentials(credentials.NewTLS(config))
}

func startTLS(t *testing.T, trusted *tls.Config, args ...string) *proctest.Replica {
	t.Helper()
	return proctest.StartServer(t, proctest.Server{
		Program: proctest.Binary(t, proctest.Inventoryd), Args: append(args, "--in-memory"), Dial: []grpc.DialOption{overTLS(trusted)},
	})
}

func reaches(t *testing.T, conn *grpc.ClientConn) bool {
	_, err := pb.NewInventoryServiceClient(conn).ListCatalogs(t.Context(), &pb.ListCatalogsRequest{})
	return err == nil
}

func TestTLS(t *testing.T) {
	t.Parallel()
	authority := proctest.NewAuthority(t)
	cert, key := authority.Issue()
	replica := startTLS(t, authority.ClientConfig(nil), "--tls-cert", cert, "--tls-key", key)
	if !reaches(t, dial(t, replica, overTLS(authority.ClientConfig(nil)))) || reaches(t, dial(t, replica)) {
		t.Error("TLS must work, and plaintext must not")
	}
	if out, ok := run(t, nil, "--check-health", "--listen", replica.Addr(), "--tls-cert", cert, "--tls-key", key); !ok {
		t.Errorf("--check-health: %s", out)
	}
}

func TestMutualTLSRotatesInMidSale(t *testing.T) {
	t.Parallel()
	old, next := proctest.NewAuthority(t), proctest.NewAuthority(t)
	cert, key := old.Issue()
	replica := startTLS(t, old.ClientConfig(old), "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", old.CertFile)
	if reaches(t, dial(t, replica, overTLS(old.ClientConfig(nil)))) || reaches(t, dial(t, replica, overTLS(old.ClientConfig(next)))) {
		t.Error("a client without a trusted certificate got in")
	}
	api := pb.NewInventoryServiceClient(dial(t, replica, overTLS(old.ClientConfig(old))))
	sale := crowd.Start(t, api, crowd.Plain(api))

	nextCert, nextKey := next.Issue()
	must(t, os.Rename(nextCert, cert))
	replica.WaitLog("cannot reload")
	if !reaches(t, dial(t, replica, overTLS(old.ClientConfig(old)))) {
		t.Error("a certificate without its key displaced the last good pair")
	}
	must(t, os.Rename(nextKey, key))
	must(t, os.Rename(next.CertFile, old.CertFile))
	replica.WaitHealthy(replica.Addr(), overTLS(next.ClientConfig(next)))
	if reaches(t, dial(t, replica, overTLS(next.ClientConfig(old)))) {
		t.Error("a client of the retired authority got in")
	}
	sale.Finish()
}

func TestNoSecretIsEverShown(t *testing.T) {
	t.Parallel()
	redis, web := redistest.Start(t), proctest.FreeAddr(t)
	redis.Do("ACL", "SETUSER", "inventory", "on", ">s3cret-of-redis", "~*", "+@all")
	url := "redis://inventory:s3cret-of-redis@" + redis.Addr()
	var shown []string

	env := []string{"INVENTORY_LISTEN=127.0.0.1:0", "INVENTORY_REDIS=" + url}
	for _, args := range [][]string{
		{"--help"},
		{url},
		{"--listen", url},
		{"--durability", url},
		{"--tokens-file", url},
		{"--redis", "redis://inventory:s3cret-but-wrong@" + redis.Addr()},
		{"--redis", "redis://inventory:s3cret/%zz@" + redis.Addr()},
		{"--redis", "inventory:s3cret@" + redis.Addr()},
		{"--tokens-file", tempFile(t, "admin "+adminToken+"\n")},
		{"--tokens-file", tempFile(t, adminToken+" "+readToken+"\n")},
		{"--tokens-file", tempFile(t, adminToken+" admin "+strings.ToUpper(readToken)+"\n")},
		{"--tokens-file", tempFile(t, adminToken+" admin\n"+adminToken+" read\n")},
	} {
		out, ok := run(t, env, args...)
		if ok != (args[0] == "--help") {
			t.Errorf("inventoryd %v: success is %t", args, ok)
		}
		shown = append(shown, out)
	}

	badLines := "admin " + wrongToken + "\n" + wrongToken + " read+" + wrongToken + "\n"
	replica := proctest.StartReplica(t, "--redis", url, "--tokens-file", tempFile(t, tokens+badLines), "--log-level", "debug", "--metrics-listen", web)
	api := proctest.API(t, replica.Addr())
	callWithEveryToken := func() {
		for _, token := range []string{adminToken, readToken, shopToken, wrongToken} {
			_, err := api.Reserve(bearing(t.Context(), token), crowd.Order("", "order"))
			shown = append(shown, status.Convert(err).Proto().String())
		}
	}
	callWithEveryToken()
	redis.Kill()
	callWithEveryToken()
	for _, path := range []string{"/metrics", "/debug/pprof/", "/debug/pprof/cmdline", "/debug/pprof/goroutine?debug=2", "/debug/vars"} {
		_, page := get(t, web, path)
		shown = append(shown, page)
	}
	replica.Terminate()

	for _, text := range append(shown, replica.Logs()) {
		if strings.Contains(strings.ToLower(text), "s3cret") {
			t.Errorf("a secret is in:\n%s", text)
		}
	}
}
