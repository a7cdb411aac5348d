package store_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// readRange returns the sequences that a stream sends, and the cursor of its last message.
func (r *rig) readRange(request *pb.ReadEventsRequest) (sequences []int64, cursor string, _ error) {
	stream := must(r.ReadEvents(r.ctx, request))
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return sequences, cursor, nil
		} else if err != nil {
			return nil, "", err
		}
		for _, event := range message.GetEvents() {
			sequences = append(sequences, event.GetSequence())
		}
		cursor = message.GetCursor()
	}
}

func (r *rig) wantRange(request *pb.ReadEventsRequest, first, last int64) (cursor string) {
	r.t.Helper()
	var want []int64
	for sequence := first; sequence <= last; sequence++ {
		want = append(want, sequence)
	}
	got, cursor, err := r.readRange(request)
	if err != nil || !slices.Equal(got, want) {
		r.t.Errorf("%v: got %v and %v, want %d to %d", request, got, err, first, last)
	}
	return cursor
}

func TestEventsAreReadBetweenTwoSequences(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.init("a", 5000)
	r.fill("order", "a", 999, 0)
	r.wantRange(&pb.ReadEventsRequest{AfterSequence: 7, UntilSequence: 8}, 8, 8)
	r.wantRange(&pb.ReadEventsRequest{AfterSequence: 7, UntilSequence: 7}, 1, 0)
	r.wantRange(&pb.ReadEventsRequest{UntilSequence: 700, Follow: true}, 1, 700)
	r.wantRange(&pb.ReadEventsRequest{AfterSequence: 333, UntilSequence: 5000}, 334, 1000)
	_, _, err := r.readRange(&pb.ReadEventsRequest{AfterSequence: 1001})
	wantReason(t, err, pb.ErrorReason_ERROR_REASON_CURSOR_OUT_OF_RANGE)

	none := []pb.EventKind{pb.EventKind_EVENT_KIND_RULES_SET}
	cursor := r.wantRange(&pb.ReadEventsRequest{AfterSequence: 10, UntilSequence: 600, Kinds: none}, 1, 0)
	if want := must(r.events("", ""))[599].GetCursor(); cursor != want {
		t.Errorf("a stream with kinds ended at %q, want %q", cursor, want)
	}
}

func TestARangeSkipsWhatWasPruned(t *testing.T) {
	t.Parallel()
	r := newManualRig(t, realRedis.start(t), usualCalls)
	r.retain(time.Minute)
	r.init("a", 10)
	r.pruneAt(time.Hour)
	r.fill("order", "a", 3, 0)
	r.wantRange(&pb.ReadEventsRequest{AfterSequence: 1, UntilSequence: 4}, 3, 4)
	r.wantRange(&pb.ReadEventsRequest{UntilSequence: 2}, 1, 0)
}
