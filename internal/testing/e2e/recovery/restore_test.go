package recovery_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var record = flag.String("record", "", "write a backup with this name to testdata, for a new layout or stored format")

// The files in testdata were written by earlier code, and are never written again.
func TestStoredBackupsStillRestore(t *testing.T) {
	t.Parallel()
	if *record != "" {
		r := newRig(t)
		r.openShop()
		r.trade()
		r.run("backup -c shop "+must(filepath.Abs(filepath.Join("testdata", *record)))(t), 0)
	}
	files := must(filepath.Glob(must(filepath.Abs("testdata/*.backup"))(t)))(t)
	if len(files) == 0 {
		t.Fatal("there are no stored backups")
	}
	for _, file := range files {
		r := newRig(t)
		r.wantExit(r.start("restore", "--yes", file), 0, `Restored catalog "shop" up to sequence 11\. It is selling`)
		r.reserve(adasBoots)
		r.run("adjust boot --add 5 --request-id delivery-1 -c shop", 0, `boot +105 +103 +0 +2 +2 per buyer`)
		r.run("reserve boot --buyer ada -c shop", 3, "limit")
		r.run("reservation seats-1 -c shop", 0, `sold +stalls=3 \(A:`)
		r.run("readers -c shop", 0, "mailer")
		r.wantAuditPasses()
	}
}

func TestRestoreChangesNothingWithoutAGoodFileAndConsent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	whole := must(os.ReadFile(r.path("shop.backup")))(t)
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	for name, data := range map[string][]byte{"cut": whole[:len(whole)-1], "flipped": flipped, "stock.csv": []byte("sku,quantity\n")} {
		r.check(os.WriteFile(r.path(name), data, 0o600))
		r.run("restore --yes -c other "+name, 2, "damaged|not a backup")
	}
	r.run("restore --yes absent", 2, "no such file")
	r.run("restore --yes", 2, "give a backup file")
	for _, until := range []string{"0", "-1", "+1h", "none", "yesterday"} {
		r.run("restore shop.backup --yes --until="+until, 2, "neither a sequence")
	}
	r.run("restore shop.backup -c other", 2, `create catalog "other"`, "--yes")
	r.wantExit(r.atTerminal("n", "-c", "inventoryctl restore shop.backup --until 2"), 1, "is SELLING", "nothing was changed")
	if catalogs := collect(r, r.client.ListCatalogs(t.Context())); len(catalogs) != 1 || catalogs[0].GetFrozen() {
		t.Errorf("the catalogs are %v", catalogs)
	}
}

func TestNoPasswordIsPrinted(t *testing.T) {
	t.Parallel()
	r := newRigWith(t)
	nowhere := proctest.FreeAddr(t)
	host, port, _ := strings.Cut(nowhere, ":")
	url := "postgres://ada:s3cret@" + nowhere + "/shop"
	for _, args := range [][]string{
		{"restore", url},
		{"restore", "postgres://ada:s3cret@x@" + nowhere + "/shop"},
		{"restore", "postgres:/ada:s3cret@" + nowhere},
		{"restore", fmt.Sprintf("host=%s port=%s password=s3cret", host, port)},
		{"restore", "shop.backup", url},
		{"restore", "shop.backup", "--until=" + url},
		{"backup", url},
	} {
		if p := r.start(append(args, "--timeout=1s")...); p.ExitCode() == 0 || strings.Contains(p.Logs(), "s3cret") {
			t.Errorf("%q printed:\n%s", args, p.Logs())
		}
	}
}

func TestBackupReplacesOnlyWhatTheCatalogHas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	snapshot := r.redis.Snapshot()
	r.run("backup shop.backup -c shop", 0)
	r.trade()
	r.run("backup shop.backup -c shop --json", 0, `"catalog":"shop","sequence":"11"`)
	if mode := must(os.Stat(r.path("shop.backup")))(t).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}
	good := must(os.ReadFile(r.path("shop.backup")))(t)

	r.run("init boot 1", 0)
	r.run("backup shop.backup", 3, `a backup of catalog "shop"`)
	r.check(os.WriteFile(r.path("stock.csv"), []byte("sku\n"), 0o600))
	r.run("backup stock.csv", 3, "not a backup")
	r.run("backup stock.csv --force", 0)
	r.run("backup .", 2, "not a plain file")
	r.run("backup absent/shop.backup", 2, "no folder")
	r.run("backup typo.backup -c typo", 6)
	r.redis.LoseData(snapshot)
	r.run("backup shop.backup -c shop", 3, "has events that catalog")
	r.run("backup after.backup -c shop", 0, "FROZEN after lost data")

	if !slices.Equal(good, must(os.ReadFile(r.path("shop.backup")))(t)) {
		t.Error("the good backup was replaced")
	}
	if files := must(os.ReadDir(r.dir))(t); len(files) != 3 {
		t.Errorf("the folder has %v", files)
	}
}

func TestRestoreUnderAnotherNameUntilATime(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]string{"a file": "shop.backup", "PostgreSQL": "--from-catalog shop"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			save := "backup shop.backup -c shop"
			if name == "PostgreSQL" {
				r.addPostgres()
				save = "sync --once"
			}
			r.openShop()
			r.run(save, 0)
			events := r.contents().Events
			until := events[len(events)-1].GetTime().AsTime()
			r.trade()
			r.run(save, 0)
			traded := r.contents()

			r.run("restore "+from+" -c earlier --yes --until "+until.Format(time.RFC3339Nano), 0, "up to sequence 6")
			r.wantContents(traded)
			r.shop = r.client.Catalog("earlier")
			r.wantSold("boot", 0)
			r.wantSold("poster", 1)
			r.wantAuditPasses()
		})
	}
}

func TestRestoreWaitsForWhatOtherReplicasAcknowledged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	r.replica.Kill()
	other := newRigWith(t, "--redis", r.redis.URL())
	other.trade()
	other.replica.Signal(syscall.SIGSTOP)
	r.redis.LoseData(nil)
	r.replica.Restart()

	p := r.start("restore", "shop.backup", "--yes")
	p.WaitUntil("the first part", func() bool { return r.info().GetFrozen() })
	other.replica.Signal(syscall.SIGCONT)
	r.wantExit(p, 5, "5 events are missing after sequence 6")
	r.wantFrozen()
}

func TestReaderFreezesAfterALossThatNoReplicaNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	snapshot := r.redis.Snapshot()
	r.trade()
	events := r.contents().Events
	cursor := events[len(events)-1].GetCursor()
	if must(r.shop.FreezeIfLost(t.Context(), cursor, "mailer"))(t) || must(r.shop.FreezeIfLost(t.Context(), "", "mailer"))(t) {
		t.Fatal("a catalog that has lost nothing was frozen")
	}
	r.replica.Kill()
	r.redis.LoseData(snapshot)
	r.replica.Restart()
	if state := must(r.shop.CheckCursor(t.Context(), cursor))(t).GetState(); state != client.CursorLost {
		t.Errorf("the cursor is %v", state)
	}
	must(r.shop.FreezeIfLost(t.Context(), cursor, "mailer"))(t)
	r.run("status --over 0", 0, `\(reason: mailer\), 5 events are missing after sequence 6`, "inventoryctl restore")
}

func TestInterruptedRestoreLeavesTheCatalogAsItWas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	r.trade()
	before, keys := r.contents(), r.redis.Do("DBSIZE")

	w := newTripwire("PrepareRestore")
	p := r.start("restore", "shop.backup", "--yes", "--until=3", "--addr", w.before(r))
	w.await(p)
	p.Signal(syscall.SIGINT)
	r.wantExit(p, 130, `has not finished. Catalog "shop" is selling`)
	close(w.tripped)
	if left := r.redis.Do("DBSIZE"); left != keys {
		t.Errorf("Redis had %d keys, and now has %d", keys, left)
	}
	r.wantShopGoesOn(before)
}

func TestRefusedPointLeavesEachCatalogAsItWas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	r.trade()
	before := r.contents()
	const tooEarly = "restore shop.backup --yes --until=-1h"
	r.run("restore shop.backup --yes --until=8", 3, "ends at sequence 6", "inventoryctl backup")
	r.run("restore shop.backup --yes --until="+time.Now().Format(time.RFC3339Nano), 3, "ends at sequence 6")
	r.run(tooEarly+" -c earlier", 3, `Catalog "earlier" does not exist`)
	r.run(tooEarly, 3, "the earliest event", `Catalog "shop" is selling`)
	if catalogs := collect(r, r.client.ListCatalogs(t.Context())); len(catalogs) != 1 {
		t.Errorf("the catalogs are %v", catalogs)
	}
	r.wantShopGoesOn(before)

	r.run("freeze -c shop --reason restore", 0)
	r.run(tooEarly, 3, "stays frozen")
	r.wantFrozen()
}

func TestTrialThatFillsRedisLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.fill(twoParts)
	r.run("backup shop.backup -c shop", 0)
	used := must(r.client.GetMemory(t.Context()))(t).GetUsedBytes()
	r.redis.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(used+used/4))
	r.run("restore shop.backup --yes -c trial", 1, "out of memory", `Catalog "trial" does not exist`)
	r.run("reserve print -c shop", 0)
}

func TestRestoreThatIsOvertakenLetsTheOtherFinish(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.trade()
	r.run("backup shop.backup -c shop", 0)
	var wires [2]*tripwire
	var runs [2]*proctest.Process
	for i := range runs {
		wires[i] = newTripwire("WriteCopy#2")
		runs[i] = r.start("restore", "shop.backup", "--yes", "--until=6", "--timeout=1m", "--addr", wires[i].before(r))
		wires[i].await(runs[i])
	}
	close(wires[0].tripped)
	r.wantExit(runs[0], 4, "another has begun", "stays frozen")
	r.wantFrozen()
	close(wires[1].tripped)
	r.wantExit(runs[1], 5, "up to sequence 6")
	r.wantAuditPasses()
}

func TestGoingBackTwiceStaysFrozen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	r.run("add-rows stalls --row C=4 -c shop", 0)
	r.run("restore shop.backup --yes --until=6", 5, "Left out: .*stalls", "stays frozen")
	r.run("restore shop.backup --yes --until=6", 0, "It stays FROZEN")
	r.wantFrozen()
}

func TestRestoreIsInDoubtOfOrdersThatWerePruned(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stock(client.NewStock{SKU: "boot", Quantity: 100})
	snapshot := r.redis.Snapshot()
	r.run("reserve boot -c shop", 0)
	r.run("reserve boot -c shop", 0)
	r.run("reserve boot -c shop", 0)
	r.run("backup shop.backup -c shop", 0)

	r.replica.Kill()
	r.redis.LoseData(snapshot)
	r.replica.Restart()
	must(r.shop.Update(t.Context(), client.Retention(time.Second)))(t)
	r.reserve(client.Order{ID: "pruned", Items: items("boot", 1)})
	r.replica.WaitUntil("the pruning", func() bool {
		_, err := r.shop.GetReservation(t.Context(), "pruned")
		return errors.Is(err, client.ErrNotFound)
	})
	r.run("restore shop.backup --yes", 5, `stays frozen \(reason: restored over a catalog that had pruned`)
	r.wantFrozen()
}

func TestRestoreReplacesAnotherCatalogOnlyByForce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.run("backup shop.backup -c shop", 0)
	r.run("init ticket 50 -c arena", 0)
	r.run("restore shop.backup --yes -c arena", 3, `of catalog "shop"`, "--force")
	r.run("reserve ticket -c arena", 0)
	r.run("restore shop.backup --yes -c arena --force", 5, `Left out: .*stock_created +ticket`, `Left out: .*sold .*ticket=1`)
	r.run("sold boot -c arena", 0)
	r.run("restore shop.backup --yes -c arena", 0, "nothing to restore")
}

func TestRestoreOfAnArchive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addPostgres()
	r.openShop()
	r.trade()
	r.run("sync --once", 0)
	r.run("delete-catalog -c shop --force --yes", 0)
	r.stock(client.NewStock{SKU: "boot", Quantity: 100})
	r.reserve(client.Order{ID: "in-the-new-one", Items: items("boot", 1)})
	r.run("sync --once", 0, "shop@1")

	r.run("restore -c shop", 0, "nothing to restore", "An earlier catalog of this name was deleted", "--catalog shop@1")
	r.run("restore -c shop@2", 6, `no backup of catalog "shop@2"`)
	r.run("-c shop@1 delete-catalog --force --yes", 2)
	r.run("restore -c shop@1 --yes", 5, "is not the one that was copied", `Restored catalog "shop"`, "Carried over 1 order")
	r.run("thaw -c shop --yes", 0)
	r.reserve(adasBoots)
	r.wantSold("boot", 3)
	r.wantAuditPasses()
}

func TestTokenWithoutTheRightChangesNothing(t *testing.T) {
	t.Parallel()
	const admin, staff, reader = " --token admin-0123456789abcdef", " --token staff-0123456789abcdef", " --token reader-0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokens, []byte("admin-0123456789abcdef admin\nstaff-0123456789abcdef staff\nreader-0123456789abcdef read\n"), 0o600))(t)
	guarded, open := newRigWith(t, "--tokens-file", tokens), newRigWith(t)
	guarded.run("init boot 5 -c shop"+admin, 0)
	guarded.run("backup shop.backup -c shop"+reader, 1, "the role reserve")
	guarded.run("freeze -c shop"+reader, 1, "the role reserve")
	guarded.run("backup shop.backup -c shop"+staff, 0)
	guarded.run("restore shop.backup --yes --until=1"+staff, 1, "the role admin", `Catalog "shop" is selling`)
	guarded.run(guarded.moveTo(open)+staff, 1, "the role admin", "has not moved")
	guarded.run("reserve boot -c shop"+staff, 0)
	open.run("catalogs", 0, "There are no catalogs")

	open.run("init boot 5 -c outlet", 0)
	open.run("move -c outlet --to "+guarded.replica.Addr()+strings.Replace(staff, "--", "--to-", 1), 1, "at "+guarded.replica.Addr()+": .*the role admin")
	open.run("reserve boot -c outlet", 0)
}

func TestOrdersThatNoLongerFitAreNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stock(client.NewStock{SKU: "poster", Quantity: 2})
	snapshot := r.redis.Snapshot()
	r.reserve(client.Order{ID: "in-the-backup", Items: items("poster", 1)})
	r.run("backup shop.backup -c shop", 0)

	// Nothing that knew of the first order is left, so its unit sells again.
	r.replica.Kill()
	r.redis.LoseData(snapshot)
	r.replica.Restart()
	r.reserve(client.Order{ID: "fits", Items: items("poster", 1)})
	r.reserve(client.Order{ID: "too-many", Buyer: "eve\u202e", Items: items("poster", 1)})

	r.run("restore shop.backup --yes", 5, `Left out: .*too-many, poster=1, buyer eve\\u202e`, "Carried over 1 order", "1 change could not be carried over")
	r.wantSold("poster", 2)
	r.run("reservation fits -c shop", 0, "sold")
	r.run("reservation in-the-backup -c shop", 0, "sold")
	r.wantAuditPasses()
}

func TestRestoreMendsACatalogThatFailsItsAudit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.openShop()
	r.trade()
	r.run("backup shop.backup -c shop", 0)
	before := r.contents()
	r.redis.Do("HDEL", "inventory:{shop}:reservations", adasBoots.ID)
	r.run("restore shop.backup --yes --json", 0, `"changed":true,"sequence":"11","carried_orders":"0","left_out":"0"`)
	r.wantShopGoesOn(before)
}

func TestFreezeThawAndDeletionSayWhoAndWhy(t *testing.T) {
	t.Parallel()
	const token = "admin-0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokens, []byte(token+" admin name=ops\n"), 0o600))(t)
	r := newRigWith(t, "--tokens-file", tokens)
	const as = " -c shop --token " + token
	r.run("freeze"+as, 6)
	r.run("init boot 5"+as, 0)
	r.run("freeze --reason prices"+as, 0, "Froze")
	r.run("freeze"+as, 0, "frozen already")
	r.run("reserve boot"+as, 1, "inventoryctl status")
	for _, command := range []string{"status --over 0", "catalogs"} {
		r.run(command+as, 0, `shop .*FROZEN at \S+ by ops \(reason: prices\)`, "run `inventoryctl thaw`")
	}
	r.run("thaw --yes --reason corrected"+as, 0, "Thawed")
	r.run("events --kind catalog_frozen,catalog_thawed"+as, 0, "catalog_frozen .*by ops, reason: prices\n.*catalog_thawed .*by ops, reason: corrected\n")
	r.run("delete-catalog --yes --reason done"+as, 0)
	r.run("status --over 0"+as, 6, `it was deleted at \S+ by ops \(reason: done\)`)
}
