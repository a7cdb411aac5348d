package admission

import (
	"context"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/batch"
)

// Decompressing or translating a request takes memory before the call has a permit.
// So requests of more than smallExpansion bytes take turns, largeExpansions at a time.
const (
	smallExpansion, largeExpansions = 32 << 10, 8
	maxExpansionWait                = 500 * time.Millisecond
)

func (c *call) takeTurn() (leave func(), _ error) {
	ctx, cancel := context.WithTimeout(c, maxExpansionWait)
	defer cancel()
	leave, late := batch.Enter(ctx, c.method.expansions)
	if late != nil {
		return nil, status.Shed(c, c.method.request.hasIsRetry)
	}
	return leave, nil
}

// admitInstead admits the plain protobuf form of the request that was read.
func (c *call) admitInstead(data []byte) error {
	c.encoded.Free()
	c.encoded = mem.SliceBuffer(data)
	return c.admit()
}
