package store_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const restoreRefused = pb.ErrorReason_ERROR_REASON_RESTORE_REFUSED

// backup returns a whole copy of the default catalog, which it leaves open.
func (r *rig) backup() *copytest.Copy {
	c := &copytest.Copy{}
	must(0, c.CatchUp(r.ctx, r))
	return c
}

// contents returns what the default catalog's keys hold, or with the prefix "copy:" those of its loaded copy. It leaves out what belongs
// to copying itself.
func (r *rig) contents(prefix string) map[string]any {
	all := map[string]any{}
	for name := range strings.FieldsSeq("meta stock reservations buyers requests checkpoint seats") {
		fields := must(redis.StringMap(r.redis("HGETALL", key(prefix+name)), nil))
		maps.DeleteFunc(fields, func(field, _ string) bool {
			return name == "meta" && slices.Contains([]string{"journal", "restore", "rest", "copied"}, field)
		})
		all[name] = fields
	}
	for name := range strings.FieldsSeq("expiry skus queue deadlines index") {
		all[name] = r.redis("ZRANGE", key(prefix+name), 0, -1, "WITHSCORES")
	}
	all["ledger"] = r.redis("XRANGE", key(prefix+"ledger"), "-", "+")
	return all
}

// wantCopyEqual loads a copy on another Redis, and compares every key with the catalog's.
func (r *rig) wantCopyEqual(c *copytest.Copy, other *rig, partBytes int) {
	r.t.Helper()
	must(0, (&copytest.Restore{API: other, PartBytes: partBytes}).Load(r.ctx, c))
	want, got := r.contents(""), other.contents("copy:")
	for name := range want {
		if !reflect.DeepEqual(got[name], want[name]) {
			r.t.Fatalf("the copy's %s is\n%.2000q, want\n%.2000q", name, got[name], want[name])
		}
	}
}

func TestCopyHasEveryPartOfACatalog(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, config conn.Config) {
		r, other := newManualRig(t, config, usualCalls), newManualRig(t, realRedis.start(t), usualCalls)
		r.init("first", 1)
		followed := r.backup()
		r.writeEveryPart()
		must(0, followed.CatchUp(r.ctx, r))
		r.wantCopyEqual(followed, other, 100) // Such parts cut most commands.
		r.wantCopyEqual(r.backup(), other, 0)
	})
}

func TestCopyInMidSaleIsTheCatalogAsOfOneSequence(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	r, other := newRig(t, realRedis.start(t)), newRig(t, realRedis.start(t))
	r.init("a", 1e9)
	for i := range 10 {
		r.fill(fmt.Sprint("before", i, strings.Repeat("-", 100)), "a", 1000, time.Hour)
	}
	must(r.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(100 * time.Millisecond)}))
	var sale sync.WaitGroup
	stop := make(chan struct{})
	sale.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
				r.fill(fmt.Sprint(i, "-"), "a", 20, time.Duration(i%3)*10*time.Millisecond)
			}
		}
	})
	c := &copytest.Copy{}
	for !c.Last.GetWhole() {
		must(0, c.Step(r.ctx, r))
	}
	midSale := *c
	close(stop)
	sale.Wait()

	// The audit compares the ledger with everything else, so it fails if they are from different moments.
	restore := &copytest.Restore{API: other}
	must(restore.Run(r.ctx, &midSale))
	if got := restore.Progress.GetSequence(); got != midSale.Last.GetSequence() {
		t.Errorf("the copy has the sequence %d, but said %d", got, midSale.Last.GetSequence())
	}
	must(other.UpdateCatalog(r.ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(time.Hour)}))
	other.wantConsistent()

	must(r.FreezeCatalog(r.ctx, &pb.FreezeCatalogRequest{}))
	must(0, c.CatchUp(r.ctx, r))
	r.wantCopyEqual(c, other, 0)
}

func TestCopyEndsRatherThanMissAChange(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	for _, test := range []struct {
		name  string
		upset func(c *copytest.Copy)
	}{
		{"it is closed", func(c *copytest.Copy) { must(0, c.Close(r.ctx, r)) }},
		{"a replica that keeps no journal writes", func(*copytest.Copy) {
			head := must(redis.String(r.redis("HGET", key("meta"), "head"), nil))
			r.redis("HSET", key("meta"), "head", strings.Replace(head, "\t,,,\t", "\t7,,,\t", 1))
		}},
		{"the catalog is deleted and made again", func(*copytest.Copy) {
			must(r.DeleteCatalog(r.ctx, &pb.DeleteCatalogRequest{Force: true}))
			r.init("a", 100)
		}},
		{"more copies than there is room for are newer", func(*copytest.Copy) {
			for range 16 {
				r.backup()
			}
		}},
		{"it is an hour behind", func(*copytest.Copy) {
			r.fill("early", "a", 1, 0)
			r.setClock(epoch.Add(61 * time.Minute))
			r.fill("late", "a", 1, 0)
		}},
		{"Redis loses what it has read, and others write as much", func(c *copytest.Copy) {
			back := r.snapshot()
			newManualRig(t, redisConfig(r), usualCalls).fill("lost", "a", 1, 0)
			must(0, c.CatchUp(r.ctx, newManualRig(t, redisConfig(r), usualCalls)))
			back()
			r.setClock(epoch.Add(2 * time.Hour))
			r.fill("anew", "a", 1, 0)
		}},
	} {
		r.init("a", 100)
		c := r.backup()
		test.upset(c)
		if err := c.CatchUp(r.ctx, r); reasonOf(err) != outOfRange {
			t.Errorf("if %s, the copy gets %v; want OUT_OF_RANGE", test.name, err)
		}
	}
}

func TestJournalKeepsOnlyWhatSomeCopyNeeds(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 100)
	position := func() int64 {
		return must(r.ListCatalogs(r.ctx, &pb.ListCatalogsRequest{})).GetCatalogs()[0].GetCopyPosition()
	}
	wantEntries := func(want int64) {
		t.Helper()
		if got := r.redis("XLEN", key("journal")); got != want {
			t.Fatalf("the journal has %d entries, want %d", got, want)
		}
	}
	fast, slow := r.backup(), r.backup()
	r.fill("one", "a", 1, 0)
	r.fill("two", "a", 1, 0)
	if position() == fast.Last.GetPosition() {
		t.Error("the position has not changed with a write")
	}
	for range 2 { // The second call says that the first one's pieces are safe.
		must(0, fast.CatchUp(r.ctx, r))
	}
	if wantEntries(2); position() != fast.Last.GetPosition() {
		t.Errorf("the position is %d, but a copy that has caught up is at %d", position(), fast.Last.GetPosition())
	}
	must(0, slow.Close(r.ctx, r))
	wantEntries(0)
	must(0, fast.Close(r.ctx, r))
	r.fill("three", "a", 1, 0)
	if wantEntries(0); position() != 0 {
		t.Errorf("the position is %d with no copy", position())
	}
}

func TestBadCopiesAreRefusedAndLeaveTheCatalogAsItWas(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 10)
	r.fill("order", "a", 3, 0)
	whole := r.backup()
	for name, test := range map[string]struct {
		data string
		want pb.ErrorReason
	}{
		"cut in a command":    {string(whole.Data[:len(whole.Data)-3]), restoreRefused},
		"cut before its end":  {string(whole.Data[:slices.Index(whole.Data, 1)+1]), restoreRefused},
		"sent twice":          {string(whole.Data) + string(whole.Data), restoreRefused},
		"another command":     {"FLUSHALL\x03meta\x03SYNC\x01", pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT},
		"another kind of key": {"HSET\x03ledger\x03a\x03b\x01", pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT},
	} {
		restore := &copytest.Restore{API: r}
		if _, err := restore.Run(r.ctx, &copytest.Copy{Data: []byte(test.data), Last: whole.Last}); reasonOf(err) != test.want {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
		wantReason(t, errorOf(restore.Finish(r.ctx)), restoreRefused)
		must(r.WriteCopy(r.ctx, &pb.WriteCopyRequest{RestoreId: restore.ID, Discard: true}))
		if left := r.redis("KEYS", key("copy:*")).([]any); len(left) > 0 {
			t.Errorf("%s: %s are left", name, left)
		}
	}
	wantReason(t, errorOf(r.WriteCopy(r.ctx, &pb.WriteCopyRequest{RestoreId: "new", Format: 4})), pb.ErrorReason_ERROR_REASON_FORMAT_TOO_NEW)
	wantReason(t, errorOf(r.ReadCopy(r.ctx, &pb.ReadCopyRequest{Cursor: "1.2.3"})), pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
	r.wantCounts("a", 0, 3)
	r.wantConsistent()
}

func TestEachStepOfARestoreMayBeRepeatedAndANewOneEndsTheOld(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 1e6)
	for i := range 3 {
		r.fill(fmt.Sprint(i, strings.Repeat("-", 100)), "a", 1000, 0)
	}
	c, half := r.backup(), 600_000 // A part of this size takes several script calls.
	old := &copytest.Restore{API: r}
	must(0, old.Load(r.ctx, c))
	wantReason(t, errorOf(r.AdjustStock(r.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "meanwhile", Delta: 1})), frozen)

	restore := &copytest.Restore{API: r, ID: "new"}
	for part, data := range [][]byte{c.Data[:half], c.Data[half:]} {
		var attempts sync.WaitGroup
		for range 4 {
			attempts.Go(func() {
				must(r.WriteCopy(r.ctx, &pb.WriteCopyRequest{RestoreId: "new", Part: int64(part), Data: data, Format: c.Last.GetFormat()}))
			})
		}
		attempts.Wait()
	}
	wantReason(t, old.Prepare(r.ctx), restoreRefused)
	must(0, restore.Prepare(r.ctx))
	for range 2 {
		if catalog := must(restore.Finish(r.ctx)); catalog.GetFrozen() || catalog.GetSequence() != c.Last.GetSequence()+1 {
			t.Errorf("got %v, want the copy and its thaw", catalog)
		}
	}
	r.wantCounts("a", 0, 3000)
	r.wantConsistent()

	must(0, old.Load(r.ctx, c))
	must(0, old.Prepare(r.ctx))
	must(r.ThawCatalog(r.ctx, &pb.ThawCatalogRequest{}))
	wantReason(t, errorOf(old.Finish(r.ctx)), restoreRefused)
}

func TestMovedCatalogRefusesEveryWriteAndCanMoveBack(t *testing.T) {
	t.Parallel()
	here, there := newManualRig(t, realRedis.start(t), usualCalls), newManualRig(t, realRedis.start(t), usualCalls)
	move := func(from, to *rig, address string) {
		c := from.backup()
		from.fill("to "+address, "a", 1, 0)
		for range 2 {
			must(from.SealCatalog(t.Context(), &pb.SealCatalogRequest{MovedTo: address}))
		}
		must(0, c.CatchUp(t.Context(), from))
		if catalog := must((&copytest.Restore{API: to, Move: true}).Run(t.Context(), c)); catalog.GetFrozen() {
			t.Fatalf("got %v after the move", catalog)
		}
		wantReason(t, errorOf((&copytest.Restore{API: to, Move: true}).Run(t.Context(), c)), restoreRefused)
		wantReason(t, errorOf((&copytest.Restore{API: from}).Run(t.Context(), c)), restoreRefused)
	}
	here.init("a", 10)
	move(here, there, "there:1")
	staff := order("staff", "a", 0)
	staff.Override = true
	for _, err := range []error{
		errorOf(here.Reserve(here.ctx, staff)),
		errorOf(here.AdjustStock(here.ctx, &pb.AdjustStockRequest{Sku: "a", RequestId: "more", Delta: 1})),
		errorOf(here.InitStock(here.ctx, &pb.InitStockRequest{Sku: "b", Quantity: new(int64(1))})),
		errorOf(here.UpdateCatalog(here.ctx, &pb.UpdateCatalogRequest{Retention: durationpb.New(time.Hour)})),
	} {
		wantReason(t, err, frozen)
	}
	wantReason(t, errorOf(here.SealCatalog(here.ctx, &pb.SealCatalogRequest{MovedTo: "elsewhere:1"})), restoreRefused)
	wantReason(t, errorOf(here.ThawCatalog(here.ctx, &pb.ThawCatalogRequest{})), restoreRefused)

	move(there, here, "here:1")
	here.wantCounts("a", 0, 2)
	here.wantConsistent()
	must(there.ThawCatalog(there.ctx, &pb.ThawCatalogRequest{Force: true}))
}

func TestMoveIsRefusedIfItWouldLetTwoDeploymentsSell(t *testing.T) {
	t.Parallel()
	var a, b, c *rig
	for _, r := range []**rig{&a, &b, &c} {
		*r = newManualRig(t, unsyncedRedis.start(t), usualCalls)
	}
	move := func(from, to *rig) error {
		must(from.SealCatalog(t.Context(), &pb.SealCatalogRequest{MovedTo: to.url}))
		return errorOf((&copytest.Restore{API: to, Move: true}).Run(t.Context(), from.backup()))
	}
	a.init("a", 1)
	wantReason(t, errorOf((&copytest.Restore{API: b, Move: true}).Run(t.Context(), a.backup())), restoreRefused)
	must(0, move(a, b))
	must(0, move(b, c))
	wantReason(t, move(a, b), restoreRefused)
	wantReason(t, errorOf(b.Reserve(b.ctx, order("twice", "a", 0))), frozen)
	must(0, move(c, a))
	a.reserve(order("once", "a", 0), reserved)

	a.redis("FLUSHALL")
	a.setClock(epoch)
	wantReason(t, errorOf(a.Reserve(a.ctx, order("twice", "a", 0))), frozen)
	wantReason(t, move(c, a), restoreRefused)
}

func TestAttemptsToFinishARestoreMayRunTogetherAndALateFirstPartIsRefused(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 1)
	for range 20 {
		restore, c := &copytest.Restore{API: r}, r.backup()
		must(0, restore.Load(r.ctx, c))
		must(0, restore.Prepare(r.ctx))
		var attempts sync.WaitGroup
		for range 4 {
			attempts.Go(func() {
				if catalog, err := restore.Finish(r.ctx); err != nil || catalog.GetFrozen() {
					t.Errorf("got %v, %v; want the catalog thawed", catalog, err)
				}
			})
		}
		attempts.Wait()
		wantReason(t, errorOf(r.WriteCopy(r.ctx, &pb.WriteCopyRequest{RestoreId: restore.ID, Format: c.Last.GetFormat()})), restoreRefused)
	}
	r.reserve(order("afterwards", "a", 0), reserved)
	r.wantConsistent()
}

func TestFullRedisCanBeCopiedAndARestoreMakesRoomOrLeavesItSelling(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, unsyncedRedis.start(t), usualCalls)
	r.init("a", 10)
	r.fill("hold", "a", 1, time.Hour)
	r.redis("CONFIG", "SET", "maxmemory", "1")
	c := r.backup()
	wantReason(t, (&copytest.Restore{API: r}).Load(r.ctx, c), pb.ErrorReason_ERROR_REASON_STORE_FULL)
	r.pay("hold0")

	// What fills Redis now is the copy of a restore that was cut off.
	r.redis("CONFIG", "SET", "maxmemory", "0")
	must(0, (&copytest.Restore{API: r}).Load(r.ctx, c))
	r.redis("HSET", key("copy:reservations"), "ballast", strings.Repeat("x", 16<<20))
	r.redis("CONFIG", "SET", "maxmemory", 12<<20)
	must((&copytest.Restore{API: r}).Run(r.ctx, c))
	r.wantCounts("a", 0, 1)
	r.wantConsistent()
}
