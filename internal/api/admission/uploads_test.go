package admission

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const places = 8

// sender is uploads that last until its channel is closed.
type sender struct {
	finish  chan struct{}
	reading atomic.Int32
}

func (s *sender) read() error {
	s.reading.Add(1)
	<-s.finish
	return nil
}

func (*sender) admit() error { return nil }

// send starts some uploads, and returns where their results arrive.
func send(u *uploads, count int) (*sender, chan error) {
	s, results := &sender{finish: make(chan struct{})}, make(chan error, count)
	for range count {
		go func() { results <- u.receive(s) }()
	}
	synctest.Wait()
	return s, results
}

func wantResults(t *testing.T, results chan error, count int, want error) {
	t.Helper()
	if synctest.Wait(); len(results) != count {
		t.Fatalf("%d uploads have ended, want %d with %v", len(results), count, want)
	}
	for range count {
		if err := <-results; !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestUploadsTakeTurnsAndOnlySoManyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = places + places*waitingForEachPlace
		s, results := send(&uploads{places: places}, room+10)
		if s.reading.Load() != places {
			t.Errorf("%d are being read at once", s.reading.Load())
		}
		wantResults(t, results, 10, errTooManyUploads)
		close(s.finish)
		wantResults(t, results, room, nil)
	})
}

func TestStalledUploadsHoldUpLaterCallsOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := &uploads{places: places}
		stalled, results := send(u, 400)
		defer close(stalled.finish)
		for i, longest := range []time.Duration{slowUpload, slowUpload, 0, 0} {
			start, quick := time.Now(), &sender{finish: make(chan struct{})}
			close(quick.finish)
			if err := u.receive(quick); err != nil || time.Since(start) > longest+yieldInterval {
				t.Errorf("call %d got %v after %v", i, err, time.Since(start))
			}
			synctest.Wait()
		}
		if len(results) < 400-places {
			t.Errorf("only %d of the stalled uploads were refused", len(results))
		}
	})
}

func TestSlowUploadGoesOnWhileThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, results := send(&uploads{places: places}, places)
		time.Sleep(uploadTimeout - time.Second)
		wantResults(t, results, 0, nil)
		time.Sleep(2 * time.Second)
		wantResults(t, results, places-places/4, errUploadTimeout)
		close(s.finish)
		wantResults(t, results, places/4, nil)
	})
}
