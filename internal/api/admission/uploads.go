package admission

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/mem"
)

const (
	// A generation is full when this much has been received, or this many of its reads are unfinished.
	generationBytes, generationReads = 64 << 20, 4096
	// minGenerationTime slows a flood of bytes down, so that it ends no read that is merely waiting for the CPU.
	minGenerationTime = 250 * time.Millisecond
	// inlineReads may run on their handlers' goroutines. That is cheaper, but nothing can end them.
	inlineReads = 8
	// UploadTimeout is how long a request may take to arrive.
	UploadTimeout = 30 * time.Second
)

var (
	errTooManyUploads = errors.New("too many uploads are under way")
	errUploadTimeout  = errors.New("the upload has stalled")
)

// uploads bounds the memory of the requests that are still arriving. No read waits for another.
//
// gRPC tells a request's length only once it has all of it, but it takes its buffers from a pool, where they
// can be counted. Each read joins the current generation. When that is full, the next begins and the
// reads that are left of the one before are ended. So unfinished reads hold at most two generations' worth.
type uploads struct {
	mem.BufferPool
	current atomic.Pointer[generation]
	// These count the unfinished reads that cannot be ended, and those that can.
	inline, reads  atomic.Int32
	heapCheck      *time.Timer // It runs while there are reads that can be ended.
	heapLargeUntil atomic.Int64
}

type generation struct {
	began           time.Time
	allocatedBefore uint64
	bytes, reads    atomic.Int64
	// Closing one of these ends the reads of this generation, or of the one before it.
	end, endPrevious chan struct{}
}

func newUploads() *uploads {
	u := &uploads{BufferPool: mem.DefaultBufferPool()}
	u.current.Store(newGeneration(make(chan struct{})))
	u.heapCheck = time.AfterFunc(math.MaxInt64, u.checkHeap)
	u.heapCheck.Stop()
	return u
}

func newGeneration(endPrevious chan struct{}) *generation {
	allocated, _ := readHeap()
	return &generation{began: time.Now(), allocatedBefore: allocated, end: make(chan struct{}), endPrevious: endPrevious}
}

// replace begins the generation after a full one, unless that has been done.
func (u *uploads) replace(full *generation) {
	if u.current.Load() == full && u.current.CompareAndSwap(full, newGeneration(full.end)) {
		close(full.endPrevious)
	}
}

// Get counts a buffer. Put subtracts nothing, because gRPC does not return all the buffers of a call that ends early.
func (u *uploads) Get(length int) *[]byte {
	for g := u.current.Load(); g.bytes.Load() >= generationBytes; g = u.current.Load() {
		time.Sleep(minGenerationTime - time.Since(g.began))
		u.replace(g)
	}
	buffer := u.BufferPool.Get(length)
	u.current.Load().bytes.Add(int64(cap(*buffer)))
	return buffer
}

// reader waits for a request. It may be left to run, until its call ends.
type reader interface{ read() error }

// receive reads a request. After errTooManyUploads or errUploadTimeout, the handler must return.
func (u *uploads) receive(r reader) error {
	if u.inline.Add(1) > inlineReads {
		u.inline.Add(-1)
		return u.receiveOrGiveUp(r)
	}
	defer u.inline.Add(-1)
	return r.read()
}

// receiveOrGiveUp is receive with a read that can be ended.
func (u *uploads) receiveOrGiveUp(r reader) error {
	g := u.current.Load()
	defer g.reads.Add(-1)
	if g.reads.Add(1) >= generationReads {
		u.replace(g)
	}
	defer u.reads.Add(-1)
	if u.reads.Add(1) == 1 {
		u.heapCheck.Reset(heapCheckInterval)
	}
	done, timeout := make(chan error, 1), time.NewTimer(UploadTimeout)
	defer timeout.Stop()
	go func() { done <- r.read() }()
	select {
	case err := <-done:
		return err
	case <-timeout.C:
		return errUploadTimeout
	case <-g.end:
		if len(done) > 0 {
			return <-done
		}
		return errTooManyUploads
	}
}
