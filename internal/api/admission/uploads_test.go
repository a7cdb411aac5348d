package admission

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// sender is uploads that last until its channel is closed.
type sender struct {
	finish  chan struct{}
	reading atomic.Int32
	results chan error
}

func (s *sender) read() error {
	s.reading.Add(1)
	<-s.finish
	return nil
}

// send starts some uploads, which must all be read at once.
func send(t *testing.T, u *uploads, count int) *sender {
	t.Helper()
	s := &sender{finish: make(chan struct{}), results: make(chan error, count)}
	for range count {
		go func() { s.results <- u.receive(s) }()
	}
	if synctest.Wait(); int(s.reading.Load()) != count {
		t.Errorf("%d of %d uploads are being read", s.reading.Load(), count)
	}
	return s
}

func (s *sender) want(t *testing.T, count int, want error) {
	t.Helper()
	if synctest.Wait(); len(s.results) != count {
		t.Fatalf("%d uploads have ended, want %d with %v", len(s.results), count, want)
	}
	for range count {
		if err := <-s.results; !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// arrive takes buffers as gRPC does for so many bytes.
func arrive(u *uploads, bytes int) {
	const frame = 16 << 10
	for range bytes / frame {
		u.Put(u.Get(frame))
	}
}

func TestFloodOfBytesEndsOnlyTheOldestUploads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, start := newUploads(), time.Now()
		oldest := send(t, u, inlineReads+10)
		defer close(oldest.finish)
		arrive(u, 2*generationBytes)
		oldest.want(t, 0, nil)
		newer := send(t, u, 10)
		arrive(u, generationBytes)
		oldest.want(t, 10, errTooManyUploads)
		if took := time.Since(start); took != 2*minGenerationTime {
			t.Errorf("they were ended after %v", took)
		}
		close(newer.finish)
		newer.want(t, 10, nil)
	})
}

func TestFloodOfStalledCallsEndsOnlyTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUploads()
		oldest := send(t, u, inlineReads+generationReads)
		defer close(oldest.finish)
		newer := send(t, u, generationReads-1)
		oldest.want(t, 0, nil)
		last := send(t, u, 1)
		defer close(last.finish)
		oldest.want(t, generationReads, errTooManyUploads)
		close(newer.finish)
		newer.want(t, generationReads-1, nil)
	})
}

func TestSlowUploadGoesOnWhileThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := send(t, newUploads(), inlineReads+100)
		time.Sleep(UploadTimeout - time.Second)
		s.want(t, 0, nil)
		time.Sleep(2 * time.Second)
		s.want(t, 100, errUploadTimeout)
		close(s.finish)
		s.want(t, inlineReads, nil)
	})
}
