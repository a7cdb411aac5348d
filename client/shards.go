package client

import (
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// onlyShard is what a replica calls its shard if that has every catalog.
const onlyShard = "*"

// folders fold the orders and the payments of one catalog, or of all that are on one shard.
type folders struct {
	reserves *folder[reserveEntry, *inventoryv1.ReserveResponse]
	confirms *folder[confirmEntry, *Reservation]
}

func (c *Client) newFolders() *folders {
	return &folders{newFolder(c, c.sendReserves), newFolder(c, c.sendConfirms)}
}

func (c *Catalog) folders() *folders {
	if every := c.client.everyCatalog.Load(); every != nil && c.mayShare {
		return every
	}
	if shared := c.shared.Load(); shared != nil {
		return shared
	}
	return c.own()
}

// noteShard takes in what the answer to a batch said of its catalogs' shard. If it named none, they fold apart again.
func noteShard[Q, R any](c *Client, jobs []*job[Q, R], shard string) {
	var shared, every *folders
	if shard != "" {
		known, found := c.shards.Load(shard)
		if !found {
			known, _ = c.shards.LoadOrStore(shard, c.newFolders())
		}
		shared, _ = known.(*folders)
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
