package recovery_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var soakOrders = flag.Int("orders", 1_000_000, "the orders in a soak's catalog")

// preload sells one print in each of the soak's orders, and each to another buyer.
func (r *rig) preload() {
	const batch = 1000
	proctest.Binary(r, proctest.Inventoryctl) // It must not be built while something is timed.
	r.stock(client.NewStock{SKU: "print", Quantity: 1e12})
	r.check(parallel.Each(proctest.Context(r), *soakOrders/batch, 4, func(ctx context.Context, n int) error {
		orders := make([]client.Order, batch)
		for i := range orders {
			orders[i] = client.Order{Buyer: fmt.Sprint("customer-", n*batch+i), Items: items("print", 1)}
		}
		for _, result := range r.shop.BatchReserve(ctx, orders) {
			if result.Err != nil {
				return result.Err
			}
		}
		return nil
	}))
}

// runLong runs inventoryctl for as long as it takes. It returns what it printed, the time, and the
// most memory that it and the replica each had.
func (r *rig) runLong(line string) (out string, took time.Duration, peakBytes [2]uint64) {
	r.Helper()
	began := time.Now()
	p := r.start(strings.Fields(line)...)
	for ctx := proctest.Context(r); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		own, running := memoryOf(p.Pid())
		if !running {
			break
		}
		replica, _ := memoryOf(r.replica.Pid()) // Its own peak would include the preloading.
		peakBytes = [2]uint64{max(peakBytes[0], own.VmHWM), max(peakBytes[1], replica.VmRSS)}
	}
	return r.wantExit(p, 0), time.Since(began), peakBytes
}

// memoryOf reports false for a process that has ended, and where there is no /proc.
func memoryOf(pid int) (_ procfs.ProcStatus, running bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, false
	}
	status, err := process.NewStatus()
	return status, err == nil
}

func TestSoakRestoreOfAMillionOrders(t *testing.T) {
	proctest.OnlyInSoak(t)
	for _, from := range []string{"file", "PostgreSQL"} {
		t.Run(from, func(t *testing.T) {
			r := newRig(t)
			r.preload()
			restore := "restore --yes -c shop"
			if from == "file" {
				_, took, _ := r.runLong("backup shop.backup -c shop")
				t.Logf("the backup took %v and has %d MiB", took.Round(time.Millisecond), must(os.Stat(r.path("shop.backup")))(t).Size()>>20)
				restore += " shop.backup"
			} else {
				r.addPostgres()
				r.runLong("sync --once")
			}
			r.redis.LoseData(nil)
			r.awaitFreeze()

			out, took, peak := r.runLong(restore)
			t.Logf("%d orders were restored in %v, with %d MiB in inventoryctl and %d MiB in the replica:\n%s",
				*soakOrders, took.Round(time.Millisecond), peak[0]>>20, peak[1]>>20, out)
			if took > time.Minute || max(peak[0], peak[1]) > 512<<20 {
				t.Error("that is over a minute, or over 512 MiB")
			}
			if runtime.GOOS == "linux" && min(peak[0], peak[1]) == 0 {
				t.Error("the memory was not measured")
			}
			r.wantSold("print", int64(*soakOrders))
			r.wantAuditPasses()
		})
	}
}

// rateDuring returns the orders a second while a function runs.
func (s *sale) rateDuring(run func()) float64 {
	before, began := s.won.Load(), time.Now()
	run()
	return float64(s.won.Load()-before) / time.Since(began).Seconds()
}

// A sale slows as its catalog grows, so the backup's sale is compared with another of as many orders.
func TestSoakBackupLeavesASaleMostOfItsRate(t *testing.T) {
	proctest.OnlyInSoak(t)
	rateBeside := func(run func(*rig, *sale)) float64 {
		r := newRig(t)
		// A rewrite of Redis's log would slow whichever side it fell on.
		r.redis.Do("CONFIG", "SET", "auto-aof-rewrite-percentage", "0")
		r.preload()
		s := startSale(256, 0, r)
		rate := s.rateDuring(func() { run(r, s) })
		r.wantSold("mug", s.end())
		return rate
	}
	var orders int64
	with := rateBeside(func(r *rig, s *sale) {
		out, took, _ := r.runLong("backup shop.backup -c shop")
		t.Logf("the backup took %v:\n%s", took.Round(time.Millisecond), out)
		orders = s.won.Load()
	})
	without := rateBeside(func(_ *rig, s *sale) {
		for s.won.Load() < orders && !t.Failed() {
			time.Sleep(20 * time.Millisecond)
		}
	})
	t.Logf("%.0f orders a second with the backup and %.0f without, so it left the sale %.0f%%", with, without, 100*with/without)
	if with < 0.8*without {
		t.Error("that is under 80%")
	}
}

func TestSoakMoveInMidSaleHardlyStopsIt(t *testing.T) {
	proctest.OnlyInSoak(t)
	from, to := newRig(t), newRig(t)
	from.preload()
	s := startSale(256, 0, from, to)
	var out string
	var took time.Duration
	rate := s.rateDuring(func() { out, took, _ = from.runLong(from.moveTo(to)) })
	s.goesOn(t)
	to.wantSold("mug", s.end())
	t.Logf("the move took %v at %.0f orders a second, and the longest time without a sale was %v:\n%s",
		took.Round(time.Millisecond), rate, s.longestPause.Round(time.Millisecond), out)
	if s.longestPause >= 2*time.Second {
		t.Error("that is not under 2 s")
	}
	to.wantSold("print", int64(*soakOrders))
	to.wantAuditPasses()
}
