package client

import (
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// onlyShard is the shard name that a replica reports when one shard holds every catalog.
const onlyShard = "*"

// batchers batch the Reserve and Confirm calls of one catalog, or of all catalogs on one shard.
type batchers struct {
	reserves *batcher[reserveEntry, *inventoryv1.ReserveResponse]
	confirms *batcher[confirmEntry, *Reservation]
}

func (c *Client) newBatchers() *batchers {
	return &batchers{newBatcher(c, c.sendReserves), newBatcher(c, c.sendConfirms)}
}

func (c *Catalog) batchers() *batchers {
	if every := c.client.everyCatalog.Load(); every != nil && c.mayShare {
		return every
	}
	if shared := c.shared.Load(); shared != nil {
		return shared
	}
	return c.own()
}

// noteShard records the shard that an answer named for its jobs' catalogs, so that they share
// batches from now on. If it named none, each catalog goes back to its own batchers.
func noteShard[Q, R any](c *Client, jobs []*job[Q, R], shard string) {
	var shared, every *batchers
	if shard != "" {
		known, found := c.shards.Load(shard)
		if !found {
			known, _ = c.shards.LoadOrStore(shard, c.newBatchers())
		}
		shared, _ = known.(*batchers)
	}
	if shard == onlyShard {
		shared, every = nil, shared
	}
	c.everyCatalog.Store(every)
	for _, j := range jobs {
		if j.catalog.mayShare && j.catalog.shared.Load() != shared {
			j.catalog.shared.Store(shared)
		}
	}
}
