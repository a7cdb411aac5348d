package store_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestARestoreKeepsTheOwnersOfReaders(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	create := func(name, owner string) {
		if _, _, err := r.store.Ledger.CreateReader(r.ctx, inventory.DefaultCatalog, name, owner, false); err != nil {
			t.Fatal(err)
		}
	}
	create("kept", "sync")
	create("handed-over", "before")
	c := r.backup()
	must(r.DeleteReader(r.ctx, &pb.DeleteReaderRequest{Name: "handed-over"}))
	create("handed-over", "after")
	create("new", "mail")
	create("open", "")

	must((&copytest.Restore{API: r}).Run(r.ctx, c))
	got := ""
	for _, reader := range must(r.store.Ledger.ListReaders(r.ctx, inventory.DefaultCatalog)) {
		got += reader.Name + "=" + reader.Owner + " "
	}
	if want := "handed-over=after kept=sync new=mail open= "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReaderWithNoOwnerTakesTheFirstWhoCreatesItAgain(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5)
	for i, step := range []struct{ caller, want string }{{"", ""}, {"sync", "sync"}, {"mail", "sync"}, {"", "sync"}} {
		_, replayed, err := r.store.Ledger.CreateReader(r.ctx, inventory.DefaultCatalog, "reader", step.caller, false)
		got := must(r.store.Ledger.ListReaders(r.ctx, inventory.DefaultCatalog))[0].Owner
		if err != nil || replayed != (i > 0) || got != step.want {
			t.Errorf("call %d: got the owner %q, replayed %t and %v, want %q", i, got, replayed, err, step.want)
		}
	}
}
