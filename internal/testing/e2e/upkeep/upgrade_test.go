package upkeep_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const formatTooNew = pb.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW

// The commits of the releases that wrote the earlier formats.
const (
	format1Release = "21afe47"
	format2Release = "4db8f88"
)

// releasedProgram builds the server of a release from the repository's history.
func releasedProgram(t *testing.T, commit string) string {
	return proctest.Released(t, commit, proctest.Inventoryd)
}

// formerProgram returns a program of the last release that wrote format 1.
func formerProgram(t *testing.T, name string) string {
	proctest.OnlyInSoak(t)
	return filepath.Join(filepath.Dir(releasedProgram(t, format1Release)), name)
}

func openFormerShop(t *testing.T, env ...string) *shop {
	program := formerProgram(t, "inventoryd")
	return joinShop(t, redistest.Start(t), program, env...)
}

// A crash leaves some first part of what the upgrade wrote to the append-only file.
func TestUpgradeSurvivesACrashAtAnyPoint(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "appendonly.aof"), must(os.ReadFile(filepath.Join(proctest.Root(t), "internal/store/testdata/format1.rdb"))), 0o600))
	redis := redistest.Start(t, "--dir", dir)
	// How many holds are overdue depends on today's date, but sales do not.
	describe := func() (state string) {
		s := joinShop(t, redis, proctest.Binary(t, proctest.Inventoryd))
		defer s.replica.Kill()
		for _, c := range must(s.ListCatalogs(t.Context(), &pb.ListCatalogsRequest{})).GetCatalogs() {
			state += fmt.Sprintln(c.GetName(), c.GetFrozen(), s.wantConsistent(c.GetName()).GetReservations())
		}
		return state + must(s.ListCatalogs(t.Context(), &pb.ListCatalogsRequest{})).GetCatalogs()[0].GetTotals().String()
	}
	want := describe()
	redis.Kill()

	log := must(filepath.Glob(filepath.Join(dir, "appendonlydir", "*.incr.aof")))[0]
	written := must(os.ReadFile(log))
	seed, _ := proctest.Soak(t)
	random := rand.New(rand.NewPCG(seed, 0))
	for range proctest.Sized(t, 3, 40) {
		cut := random.IntN(len(written))
		must(0, os.WriteFile(log, written[:cut], 0o600))
		redis.Restart()
		if got := describe(); got != want {
			t.Fatalf("with %d of %d bytes written, the catalogs are\n%s\nwant\n%s", cut, len(written), got, want)
		}
		redis.Kill()
	}
}

func TestSoakUpgradeOfALargeCatalog(t *testing.T) {
	const reservations, skus = 2_000_000, 20_000
	former := openFormerShop(t)
	former.sell(reservations)
	each(skus, 200, func(i int) error {
		_, err := former.InitStock(t.Context(), &pb.InitStockRequest{Sku: fmt.Sprint(i), Quantity: new(int64(1))})
		return err
	})
	first := must(former.ListReservations(t.Context(), &pb.ListReservationsRequest{}))
	next := &pb.ListReservationsRequest{PageToken: first.GetNextPageToken()}
	second := must(former.ListReservations(t.Context(), next))
	former.replica.Terminate()

	proctest.Binary(t, proctest.Inventoryd)
	start := time.Now()
	s := former.another()
	must(s.Reserve(t.Context(), crowd.Order("", "first of format 2")))
	atMost(t, "seconds from the replica's start to its first sale", time.Since(start).Seconds(), 1)
	if got := must(s.ListReservations(t.Context(), next)); !proto.Equal(got, second) {
		t.Errorf("a page token of format 1 gives %v, want %v", got, second)
	}

	s.replica.Kill() // while it brings the SKUs into the totals
	s = s.another()
	var totals *pb.Totals
	var slowest time.Duration
	s.replica.WaitUntil("the totals", func() bool {
		start := time.Now()
		totals = must(s.ListCatalogs(t.Context(), &pb.ListCatalogsRequest{})).GetCatalogs()[0].GetTotals()
		slowest = max(slowest, time.Since(start))
		return totals != nil
	})
	atMost(t, "seconds of the slowest call meanwhile", slowest.Seconds(), 1)
	if totals.GetSold() != reservations+1 || totals.GetAvailable() != plenty+skus-totals.GetSold() || s.wantConsistent("").GetReservations() != totals.GetSold() {
		t.Errorf("the totals are %v", totals)
	}
}

func TestSoakFormerReplicaLeftRunning(t *testing.T) {
	former := openFormerShop(t)
	var s *shop
	upgraded := make(chan struct{})
	// The former replica either sells an order or refuses it with FORMAT_TOO_NEW. The same id then goes to the new replica.
	admin := *former
	sale := crowd.Start(t, &admin, func(ctx context.Context, id string) (bool, error) {
		won, err := crowd.Plain(former)(ctx, id)
		if wire.Reason(err) != formatTooNew {
			return won, err
		}
		<-upgraded
		return crowd.Plain(s)(ctx, id)
	})
	follower := must(former.ReadEvents(t.Context(), &pb.ReadEventsRequest{Follow: true}))
	watcher := must(former.WatchStock(t.Context(), &pb.WatchStockRequest{Skus: []string{crowd.SKU}}))
	must(watcher.Recv())
	s = former.another()
	close(upgraded)
	for name, err := range map[string]error{"follower": drain(follower), "watcher": drain(watcher)} {
		if wire.Reason(err) != formatTooNew {
			t.Errorf("its %s ended with %v", name, err)
		}
	}

	crowd.Stock(t, former, "late", 1)
	must(former.Reserve(t.Context(), crowd.Order("late", "only")))
	s.replica.WaitUntil("the new replica to find a catalog that the former one made", func() bool {
		return s.redis.Text("HGET", format.KeyMeta.Of("late"), "format") == format.BaseVersion
	})
	if got := must(s.Reserve(t.Context(), crowd.Order("late", "another"))); got.GetOutcome() != pb.Outcome_OUTCOME_SOLD_OUT {
		t.Errorf("its only unit was sold, and another order got %v", got)
	}
	admin.InventoryServiceClient = s
	sale.Finish()
}

func drain[M any](stream grpc.ServerStreamingClient[M]) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
	}
}

// The former SDK's first attempt may have sold. Its retry meets format 2, and must not pass for a refusal.
func TestSoakFormerSDKReportsAnUnknownOutcomeAcrossTheUpgrade(t *testing.T) {
	metrics := proctest.FreeAddr(t)
	former := openFormerShop(t, "INVENTORY_METRICS_LISTEN="+metrics)
	crowd.Stock(t, former, "", 1)
	former.redis.Freeze()
	ctl := proctest.Start(t, proctest.Command(t, formerProgram(t, "inventoryctl"), "--addr", former.replica.Addr(), "--timeout", "1m", "reserve", crowd.SKU))
	ctl.WaitUntil("the order to arrive", func() bool {
		response, err := http.Get("http://" + metrics + "/metrics")
		must(0, err)
		defer response.Body.Close()
		return regexp.MustCompile(`started_total\{grpc_method="(Batch)?Reserve".* 1\n`).Match(must(io.ReadAll(response.Body)))
	})
	former.replica.Kill()
	former.redis.Resume()
	former.another().wantConsistent("")
	former.replica.Restart()
	const outcomeUnknown = 4
	if code := ctl.ExitCode(); code != outcomeUnknown || !strings.Contains(ctl.Logs(), "format 2") {
		t.Errorf("the former inventoryctl ended with %d", code)
	}
}
