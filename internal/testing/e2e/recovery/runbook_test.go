package recovery_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// The headings of docs/recovery.md that have commands.
const (
	backUp       = "Backup and restore"
	seeWhy       = "1. See what happened"
	restoreLost  = "2. Restore"
	resend       = "3. If events are still missing"
	unnoticed    = "A loss that nothing noticed"
	undelete     = "A deleted catalog"
	goBack       = "Going back to an earlier point"
	moveCatalog  = "Moving a catalog"
	fromPostgres = 0
	fromFile     = 1
	everyCatalog = 2
)

// manual returns one of the blocks of commands below a heading.
func (r *rig) manual(heading string, block int) string {
	r.Helper()
	text := string(must(os.ReadFile(filepath.Join(proctest.Root(r), "docs/recovery.md")))(r))
	_, section, _ := strings.Cut(text, "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if block >= len(blocks) {
		r.Fatalf("the manual has %d blocks of commands under %q", len(blocks), heading)
	}
	return blocks[block][1]
}

// atTerminal runs commands for an operator who gives the same answer to each question.
func (r *rig) atTerminal(answer string, shellArgs ...string) *proctest.Process {
	r.Helper()
	keyboard, terminal, err := pty.Open()
	r.check(err)
	r.Cleanup(func() { keyboard.Close(); terminal.Close() })
	must(keyboard.WriteString(strings.Repeat(answer+"\n", 5)))(r)
	cmd := r.command("sh", shellArgs...)
	cmd.Stdin = terminal
	return proctest.Start(r, cmd)
}

func (r *rig) follow(heading string, block, code int, patterns ...string) string {
	r.Helper()
	return r.wantExit(r.atTerminal("y", "-ec", r.manual(heading, block)), code, patterns...)
}

// awaitSynced waits until the tables have each of the ledger's events, once.
func (r *rig) awaitSynced(sync *proctest.Process, server *pgtest.Server) {
	r.Helper()
	db, want := server.Connect(r.postgres), r.info().GetSequence()
	sync.WaitUntil("the tables to catch up", func() bool {
		var count, latest int64
		r.check(db.QueryRow(r.Context(), "SELECT count(*), coalesce(max(sequence), 0) FROM inventory.events WHERE catalog = 'shop'").Scan(&count, &latest))
		return count == want && latest == want
	})
}

func TestRunbook(t *testing.T) {
	t.Parallel()
	for loss, c := range map[string]struct {
		lose    func(r *rig, snapshot []byte)
		heading string
	}{
		"an old snapshot": {func(r *rig, snapshot []byte) { r.redis.LoseData(snapshot) }, restoreLost},
		"an empty Redis":  {func(r *rig, _ []byte) { r.redis.LoseData(nil) }, restoreLost},
		"a deleted catalog": {func(r *rig, _ []byte) {
			r.run("delete-catalog -c shop --force --yes --reason oops", 0)
			r.run("audit -c shop", 6, `it was deleted at \S+ \(reason: oops\)`)
		}, undelete},
	} {
		for source, block := range map[string]int{"a file": fromFile, "PostgreSQL": fromPostgres} {
			t.Run(loss+" from "+source, func(t *testing.T) {
				t.Parallel()
				r := newRig(t)
				r.openShop()
				snapshot := r.redis.Snapshot()
				r.trade()
				var postgres *pgtest.Server
				var sync *proctest.Process
				if block == fromPostgres {
					postgres = r.addPostgres()
					r.run("sync --once", 0)
					sync = r.start("sync")
				} else {
					r.follow(backUp, 0, 0, `Wrote catalog "shop" to shop.backup`)
				}
				before := r.contents()

				c.lose(r, snapshot)
				if c.heading == restoreLost {
					r.awaitFreeze()
					r.follow(seeWhy, 0, 0, `shop .*FROZEN .* events are missing`, "run `inventoryctl restore`")
				}
				out := r.follow(c.heading, block, 0, "Go ahead", `Restored catalog "shop".* It is selling`)
				r.wantShopGoesOn(before)
				r.follow(c.heading, block, 0, "nothing to restore")
				if postgres != nil {
					r.awaitSynced(sync, postgres)
					if strings.Contains(out, postgres.Password) {
						t.Errorf("the password was printed:\n%s", out)
					}
				}
			})
		}
	}
}

func TestRunbookRestoresEveryCatalog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addPostgres()
	names := []string{"arena", "outlet", "shop"}
	for _, name := range names {
		r.shop = r.client.Catalog(name)
		r.openShop()
		r.trade()
	}
	r.run("sync --once", 0)
	before := r.contents()
	r.redis.LoseData(nil)
	for _, name := range names {
		r.shop = r.client.Catalog(name)
		r.replica.WaitUntil("the freeze of "+name, func() bool { return r.info().GetFrozen() })
	}
	r.follow(restoreLost, everyCatalog, 0, `"arena" up to sequence 11\. It is selling`, `"outlet" up to sequence 11\. It is selling`)
	r.wantShopGoesOn(before)
}

func TestRunbookWithEventsThatNoCopyHas(t *testing.T) {
	t.Parallel()
	for _, outcome := range []string{"Restored", "nothing to restore"} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.openShop()
			r.follow(backUp, 0, 0)
			var snapshot []byte
			if outcome != "Restored" {
				r.reserve(client.Order{ID: "only-in-redis", Items: items("stalls", 1)})
				snapshot = r.redis.Snapshot()
			}
			missing := fmt.Sprintf(`1 event is missing after sequence %d, from 2\S+ on`, r.info().GetSequence())
			lost := client.Order{ID: "order-1042", Buyer: "ada", Items: items("boot", 2)}
			r.reserve(lost)
			r.redis.LoseData(snapshot)
			r.awaitFreeze()

			r.follow(restoreLost, fromFile, 5, outcome, missing, "stays frozen", "--override", "thaw --catalog shop")
			r.wantFrozen()
			r.follow(resend, 0, 0, "although 1 event is missing", "Thawed")
			r.reserve(lost)
			r.wantSold("boot", 2)
			must(r.shop.Confirm(t.Context(), "seats-1"))(t)
			r.wantAuditPasses()
		})
	}
}

func TestRunbookAfterTheLossOfAWholeMachine(t *testing.T) {
	t.Parallel()
	lost, r := newRigWith(t), newRigWith(t)
	r.dir = lost.dir
	lost.openShop()
	lost.follow(backUp, 0, 0)
	order := client.Order{ID: "order-1042", Buyer: "ada", Items: items("boot", 2), Hold: time.Hour, Metadata: adasBoots.Metadata}
	lost.reserve(order)
	must(lost.shop.Confirm(t.Context(), order.ID))(t)

	r.run("restore shop.backup", 2, "Nothing there knows", "--keep-frozen")
	r.follow(unnoticed, 0, 0, "It stays FROZEN", "thaw --catalog shop")
	r.wantFrozen()
	r.follow(resend, 0, 0, "Thawed")
	r.reserve(order)
	must(r.shop.Confirm(t.Context(), order.ID))(t)
	r.wantSold("boot", 2)
	r.wantAuditPasses()
}

func TestRunbookWithNoCopyAtAll(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stock(client.NewStock{SKU: "boot", Quantity: 100})
	order := client.Order{ID: "order-1042", Buyer: "ada", Items: items("boot", 2)}
	r.reserve(order)
	r.redis.LoseData(nil)
	r.awaitFreeze()
	r.run("init boot 100 -c shop", 0)
	r.wantFrozen()
	r.follow(resend, 0, 0, "Thawed")
	r.reserve(order)
	r.wantSold("boot", 2)
}

func TestRunbookGoesBackBeforeAMistake(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	good := r.info().GetSequence()
	r.run("adjust boot --add 900 -c shop --reason typo", 0)
	r.reserve(adasBoots)

	commands := strings.ReplaceAll(r.manual(goBack, 0), "1041", fmt.Sprint(good))
	r.wantExit(r.atTerminal("y", "-c", commands), 0, `Left out: .*stock_adjusted +boot, \+900`, "Carried over 1 order", "stays frozen", `boot +100 +98 `, "Thawed")
	r.reserve(adasBoots)
	r.wantSold("boot", 2)
	r.wantAuditPasses()
}

func TestRunbookMovesFromThePrivateRedisToACluster(t *testing.T) {
	t.Parallel()
	old := newRigWith(t)
	cluster := newRigWith(t, "--redis", redistest.StartCluster(t, redistest.Binary(t), 0, 0, 0).URL())
	old.openShop()
	old.trade()
	postgres := old.addPostgres()
	old.run("sync --once", 0)
	before := old.contents()

	commands := strings.ReplaceAll(old.manual(moveCatalog, 0), "new.internal:50051", cluster.replica.Addr())
	old.wantExit(old.atTerminal("y", "-ec", commands), 0, `Moved catalog "shop".* It is selling`, "Consistent")
	old.wantFrozen()
	old.run("adjust boot --add 1 -c shop", 1, "moved")
	old.run("status --over 0", 0, "MOVED to "+cluster.replica.Addr())

	cluster.run("backup shop.backup -c shop", 0)
	cluster.run("delete-catalog -c shop --force --yes", 0)
	cluster.run("restore shop.backup --yes", 0, "It is selling")
	cluster.wantShopGoesOn(before)
	cluster.postgres = old.postgres
	cluster.awaitSynced(cluster.start("sync"), postgres)
}
