package conn

import (
	"context"
	"errors"

	"github.com/gomodule/redigo/redis"
)

const scanStep = 1000

// ScanKeys returns the keys that match pattern, each once and in no order. If a
// shard is down it returns the keys of the others together with an error.
func (db *DB) ScanKeys(ctx context.Context, pattern string) ([]string, error) {
	var keys []string
	seen := map[string]bool{}
	err := db.eachPrimary(ctx, func(conn redis.Conn) error {
		return scan(ctx, conn, pattern, func(key string) {
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		})
	})
	return keys, err
}

func scan(ctx context.Context, conn redis.Conn, pattern string, found func(key string)) error {
	for cursor := "0"; ctx.Err() == nil; {
		var keys []string
		page, err := redis.Values(conn.Do("SCAN", cursor, "MATCH", pattern, "COUNT", scanStep))
		if err == nil {
			_, err = redis.Scan(page, &cursor, &keys)
		}
		if err != nil {
			return err
		}
		for _, key := range keys {
			found(key)
		}
		if cursor == "0" {
			return nil
		}
	}
	return ctx.Err()
}

// Memory returns the bytes in use and maxmemory, each summed over the primaries. A
// figure that INFO does not tell counts as zero. If a shard is down it returns the
// sums of the others together with an error.
func (db *DB) Memory(ctx context.Context) (used, limit int64, err error) {
	err = db.eachPrimary(ctx, func(conn redis.Conn) error {
		memory, err := parseInfo(conn.Do("INFO", "memory"))
		used += memory.number("used_memory")
		limit += memory.number("maxmemory")
		return unlessDenied(err)
	})
	return used, limit, err
}

// eachPrimary visits the primaries in turn, and goes on past those that fail.
func (db *DB) eachPrimary(ctx context.Context, visit func(redis.Conn) error) error {
	nodes := db.topology.primaries()
	if len(nodes) == 0 {
		return db.Health()
	}
	var errs []error
	for _, n := range nodes {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Waiting out a dead shard's timeout would delay every visit to the live ones.
		if err := n.health(); err != nil && len(nodes) > 1 {
			errs = append(errs, err)
			continue
		}
		conn := n.pool.Get()
		if err := visit(conn); err != nil {
			errs = append(errs, n.explain(err))
		}
		closeQuietly(conn)
	}
	return errors.Join(errs...)
}
