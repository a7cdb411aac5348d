package admission

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slowUpload is how long a read keeps its place when others want one.
	slowUpload = 500 * time.Millisecond
	// A read that is slow looks for such others this often.
	yieldInterval = 20 * time.Millisecond
	// maxUploadWait is how long a call may wait for a place.
	maxUploadWait = 2 * slowUpload
	// uploadTimeout ends a read that is in nobody's way.
	uploadTimeout = 30 * time.Second
	// waitingForEachPlace bounds the calls that wait, each of which may hold unreadBytes.
	waitingForEachPlace = 64
)

var (
	errTooManyUploads = errors.New("too many uploads are under way")
	errUploadTimeout  = errors.New("the upload has stalled")
)

// uploads bounds the requests that are being read at once.
//
// gRPC buffers a whole request before it tells its length, so every read counts as the largest that there can be.
// A read nearly always ends at once. One that is slow gives its place to a call that waits, and the newest
// of those goes first, so that a crowd of stalled uploads holds up later calls only briefly.
type uploads struct {
	places int
	// inline counts the reads on their handlers' goroutines. That is cheaper, but they cannot
	// be cut short, so they have a quarter of the places.
	inline atomic.Int32

	mu      sync.Mutex
	reading int
	waiting []waitingUpload
}

type waitingUpload struct {
	since   time.Time
	granted chan bool
}

// upload is a request on its way in.
type upload interface {
	// read waits for the request. It may be left to run, until its call ends.
	read() error
	// admit follows a read that has succeeded, and takes over the count of its memory.
	admit() error
}

// receive reads and admits a request. After errTooManyUploads or errUploadTimeout, the handler must return.
func (u *uploads) receive(up upload) error {
	if int(u.inline.Add(1)) > u.places/4 {
		u.inline.Add(-1)
		return u.receiveOrYield(up)
	}
	defer u.inline.Add(-1)
	if err := up.read(); err != nil {
		return err
	}
	return up.admit()
}

// receiveOrYield is receive with a read that can be cut short.
func (u *uploads) receiveOrYield(up upload) error {
	if !u.acquire() {
		return errTooManyUploads
	}
	done, start, timer := make(chan error, 1), time.Now(), time.NewTimer(slowUpload)
	defer timer.Stop()
	go func() { done <- up.read() }()
	for {
		select {
		case err := <-done:
			defer u.release()
			if err != nil {
				return err
			}
			return up.admit()
		case <-timer.C:
			if time.Since(start) >= uploadTimeout {
				u.release()
				return errUploadTimeout
			}
			if len(done) == 0 && u.yield() {
				return errTooManyUploads
			}
			timer.Reset(yieldInterval)
		}
	}
}

// acquire waits for a place, and reports whether it got one.
func (u *uploads) acquire() bool {
	u.mu.Lock()
	if u.reading < u.places-u.places/4 {
		u.reading++
		u.mu.Unlock()
		return true
	}
	own := waitingUpload{since: time.Now(), granted: make(chan bool, 1)}
	u.waiting = append(u.waiting, own)
	u.refuseOldest()
	u.mu.Unlock()
	return <-own.granted
}

func (u *uploads) release() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.handOver() {
		u.reading--
	}
}

// yield gives up a place if a call waits for one, and reports whether it did.
func (u *uploads) yield() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.handOver()
}

// handOver gives a place to the newest call that waits, if there is one.
func (u *uploads) handOver() bool {
	u.refuseOldest()
	last := len(u.waiting) - 1
	if last >= 0 {
		u.waiting[last].granted <- true
		u.waiting = u.waiting[:last]
	}
	return last >= 0
}

// refuseOldest refuses the calls that are too many to wait, or have waited too long.
func (u *uploads) refuseOldest() {
	for len(u.waiting) > waitingForEachPlace*u.places || len(u.waiting) > 0 && time.Since(u.waiting[0].since) >= maxUploadWait {
		u.waiting[0].granted <- false
		u.waiting = u.waiting[1:]
	}
}
