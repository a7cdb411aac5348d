package sale

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var digestSeed = maphash.MakeSeed()

// readLedger passes on each event with its digest, in order, and goes on from its
// cursor on another replica whenever the stream breaks.
func (s *Sale) readLedger(catalog string, follow bool, saw func(event *inventoryv1.Event, digest uint64)) error {
	request := &inventoryv1.ReadEventsRequest{Catalog: catalog, Follow: follow}
	var sequence int64
	read := func(api service) error {
		ctx, cancel := context.WithCancel(s.alive)
		defer cancel()
		stream, err := api.ReadEvents(ctx, request)
		for err == nil {
			var page *inventoryv1.ReadEventsResponse
			page, err = stream.Recv()
			for _, event := range page.GetEvents() {
				if sequence++; event.GetSequence() != sequence {
					return fmt.Errorf("event %d came in place of %d", event.GetSequence(), sequence)
				}
				encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(event)
				if err != nil {
					return err
				}
				request.Cursor = event.GetCursor()
				saw(event, maphash.Bytes(digestSeed, encoded))
			}
		}
		return err
	}
	giveUp := time.Now().Add(retryLimit)
	for replica := 0; ; replica++ {
		err := read(s.apis[replica%replicaCount])
		if errors.Is(err, io.EOF) && !follow {
			return nil
		}
		if !isUnknown(err) || !follow && time.Now().After(giveUp) {
			return err
		}
		time.Sleep(retryPause)
	}
}

func (s *Sale) follow(c *catalog) {
	err := s.readLedger(c.name, true, func(_ *inventoryv1.Event, digest uint64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.followed = append(c.followed, digest)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followErr = err
}
