package sync_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/prometheus/procfs"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var soakEvents = flag.Int("events", 10_000_000, "the events of the soak's sustained sale")

// syncWithRetention starts the writer first, so that it misses nothing.
func (r *rig) syncWithRetention(retention time.Duration) *proctest.Process {
	r.retain(r.shop, time.Hour)
	p := r.sync()
	r.awaitWritten(p, r.shop)
	r.retain(r.shop, retention)
	return p
}

// storedBytes is the memory of all keys, without Redis's buffers.
func (r *rig) storedBytes() (bytes int64) {
	for _, key := range must(redis.Strings(r.redis.Try("KEYS", "*")))(r) {
		bytes += must(redis.Int64(r.redis.Try("MEMORY", "USAGE", key, "SAMPLES", 0)))(r)
	}
	return bytes
}

func (r *rig) hasReservations() bool {
	for _, err := range r.shop.ListReservations(r.Context(), client.Filter{}) {
		r.check(err)
		return true
	}
	return false
}

func TestRedisShrinksOnceOrdersAreWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	p := r.syncWithRetention(50 * time.Millisecond)
	// An order takes about 400 bytes. Its id stays among the expiries until its hold would have run out.
	const orders, buyers, bytesLeft = 6000, 10, 100
	r.checkouts(orders, 10*time.Minute, func(i int) string { return fmt.Sprint("buyer-", i%buyers) })
	p.WaitUntil("Redis to shrink", func() bool { return !r.hasReservations() && r.storedBytes() < orders*bytesLeft })
	r.want("SELECT count(*) FROM inventory.reservations WHERE state = 'sold'", fmt.Sprint(orders))
}

// wantLevel compares the last third of a run with the middle third. It allows a tenth of what
// keeping the events would take, since the memory in use follows the rate of the moment.
func (r *rig) wantLevel(what string, samples []int) {
	const bytesPerEvent = 20
	third := len(samples) / 3
	middle, last := slices.Max(samples[third:2*third]), slices.Max(samples[2*third:])
	r.Logf("%s: at most %d, %d and %d MB in each third", what, slices.Max(samples[:third])>>20, middle>>20, last>>20)
	if last-middle > bytesPerEvent**soakEvents/3 {
		r.Errorf("%s grows: %v", what, samples)
	}
}

func TestSoakMemoryLevelsOffUnderASustainedSale(t *testing.T) {
	proctest.OnlyInSoak(t)
	const step, customers = 25_000, 100_000
	r := newRig(t, 1)
	p := r.syncWithRetention(5 * time.Second)
	process, err := procfs.NewProc(p.Pid())
	if err != nil {
		t.Skip("the memory of a process is read from /proc: ", err)
	}
	var server, writer []int
	began := time.Now()
	for orders := 0; 2*orders < *soakEvents; orders += step {
		// A buyer's tally is never pruned, so the buyers come again. Memory rises for as long as a hold
		// lasts, since its id stays among the expiries, so that must be well within the run.
		r.checkouts(step, 20*time.Second, func(i int) string { return fmt.Sprint("buyer-", (orders+i)%customers) })
		server = append(server, must(strconv.Atoi(r.redis.Info("used_memory")))(t))
		writer = append(writer, must(process.Stat())(t).ResidentMemory())
	}
	latest := r.latest(r.shop)
	t.Logf("%d events at %.0f a second, with the writer %d behind", latest, float64(latest)/time.Since(began).Seconds(), latest-r.position(r.shop))
	r.awaitWritten(p, r.shop)
	r.wantEveryEvent(r.shop)
	r.wantLevel("Redis", server)
	r.wantLevel("sync", writer)
}
