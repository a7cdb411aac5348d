package local

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/time/rate"
)

const (
	// A running Redis is checked every idleInterval, and as often as every busyInterval while it
	// sells.
	idleInterval = 200 * time.Millisecond
	busyInterval = 10 * time.Millisecond
	// repairInterval is the time between repairs. It also lets whatever is deleting the files finish
	// first.
	repairInterval = time.Second
	replyTimeout   = 5 * time.Second
)

var (
	errSocketGone = errors.New("its socket has been deleted")
	usedMemory    = regexp.MustCompile(`used_memory:(\d+)`)
)

// limits are the settings that follow the free space on the disk.
type limits struct {
	maxMemory int64
	// rewriteGrowth is the percentage of growth that starts a rewrite, or 0 for none.
	rewriteGrowth int
}

// A watcher monitors one Redis process.
type watcher struct {
	*supervisor
	child     *child
	conn      redis.Conn // It is opened on first use, and still works if the socket's file is deleted.
	limits    limits
	damagedAt time.Time // when the files were found damaged, or their repair was last tried
	warnings  map[string]*rate.Sometimes
}

// run returns once Redis has stopped, with the cause.
func (w *watcher) run(ctx context.Context) error {
	defer w.disconnect()
	for {
		select {
		case <-ctx.Done():
			w.check() // This records the position of the last write.
			w.child.stop()
			return ctx.Err()
		case <-w.child.exited:
			return w.dir.explainExit(w.child)
		case <-w.active:
			time.Sleep(busyInterval)
		case <-time.After(idleInterval):
		}
		w.dir.restoreAlias()
		// With damaged files, Redis's memory is the only complete copy, so it must not be restarted.
		if intact := w.check(); intact && !w.dir.hasSocket() {
			w.child.stop()
			return errSocketGone
		}
	}
}

// check records the synced position and adapts the limits to the free disk space. It reports whether
// the files are intact.
func (w *watcher) check() (intact bool) {
	written, err := w.record.checkRunning()
	if err != nil {
		w.recordLoss(written)
		w.repair(err)
		return false
	}
	w.damagedAt = time.Time{}
	// Redis writes and syncs in one step, so any answer shows that what was measured is synced.
	info, err := redis.String(w.do("INFO", "memory"))
	found := usedMemory.FindStringSubmatch(info)
	if err != nil || found == nil {
		return true // A Redis that is down is noticed by its exit, or by the server's own connections.
	}
	used, err := strconv.ParseInt(found[1], 10, 64)
	if err := errors.Join(err, w.record.advance(written), w.fitLimits(used)); err != nil {
		w.warn("cannot look after the private Redis", "error", err)
	}
	return true
}

// recordLoss makes the next start refuse the damaged files, unless they are repaired first. It does so only
// if Redis answers: one that cannot finish a write trims that write itself and exits, which loses nothing.
func (w *watcher) recordLoss(written position) {
	if _, err := w.do("PING"); err != nil {
		return
	}
	if err := w.record.advance(written); err != nil {
		w.warn("cannot look after the private Redis", "error", err)
	}
}

// repair has Redis write all its data out again.
func (w *watcher) repair(damage error) {
	if !w.dir.inPlace() {
		w.warn("selling has stopped: the data folder has been deleted or moved", "dir", w.dir.path)
		return
	}
	if w.damagedAt.IsZero() {
		w.logger.Error("selling has stopped until the private Redis has written its files again", "error", damage)
		w.damagedAt = time.Now()
	} else if time.Since(w.damagedAt) > repairInterval {
		_, _ = w.do("BGREWRITEAOF") // Redis refuses while a rewrite runs. The next check shows the result.
		w.damagedAt = time.Now()
	}
}

func (w *watcher) fitLimits(used int64) error {
	d, err := w.dir.disk()
	if err != nil {
		return err
	}
	var full error
	want := w.usualLimits()
	switch {
	case d.full():
		full = fmt.Errorf("the disk of %s is full: %s is free", w.dir.path, size(d.free))
		fallthrough
	case d.low():
		// Over maxmemory the scripts refuse what is new and still finish the holds that exist.
		want = limits{maxMemory: 1}
		w.warn("the disk is nearly full, so new reservations get STORE_FULL", "dir", w.dir.path, "free", size(d.free))
	case !d.fitsRewrite(used):
		want.rewriteGrowth = 0
		w.warn("the disk has no room to compact the data files, so they only grow", "dir", w.dir.path, "free", size(d.free))
	}
	w.diskFull.Store(&full)
	if used > w.memory/10*9 {
		w.warn("the private Redis is running out of memory, and at its limit new reservations get STORE_FULL: "+
			"raise --redis-memory, or set a retention", "used", size(used), "limit", size(w.memory))
	}
	if want == w.limits {
		return nil
	}
	if _, err := w.do("CONFIG", "SET", "maxmemory", want.maxMemory, "auto-aof-rewrite-percentage", want.rewriteGrowth); err != nil {
		return err
	}
	w.limits = want
	return nil
}

// warn logs each message at most once a minute.
func (w *watcher) warn(message string, args ...any) {
	if w.warnings[message] == nil {
		w.warnings[message] = &rate.Sometimes{Interval: time.Minute}
	}
	w.warnings[message].Do(func() { w.logger.Error(message, args...) })
}

func (w *watcher) do(command string, args ...any) (reply any, err error) {
	if w.conn == nil {
		if w.conn, err = redis.Dial("unix", w.dir.socket, redis.DialReadTimeout(replyTimeout)); err != nil {
			return nil, err
		}
	}
	reply, err = w.conn.Do(command, args...)
	if w.conn.Err() != nil {
		w.disconnect()
	}
	return reply, err
}

func (w *watcher) disconnect() {
	if w.conn != nil {
		closeQuietly(w.conn)
		w.conn = nil
	}
}
