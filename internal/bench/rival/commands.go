package rival

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// readThenWrite oversells: two buyers can read the same count.
func (s *Server) readThenWrite(_ context.Context, order *inventoryv1.ReserveRequest) (bool, error) {
	conn := s.pool.Get()
	defer conn.Close()
	line := order.Items[0]
	key := counterKey(order.Catalog, line.Sku)
	left, err := redis.Int64(conn.Do("GET", key))
	if err != nil || left < line.Quantity {
		return false, err
	}
	s.config.Work()
	_, err = conn.Do("SET", key, left-line.Quantity)
	return true, err
}

// underMutex is right on one replica and oversells on two.
func (s *Server) underMutex() taker {
	var mutexes sync.Map // by counter
	return func(ctx context.Context, order *inventoryv1.ReserveRequest) (bool, error) {
		entry, _ := mutexes.LoadOrStore(counterKey(order.Catalog, order.Items[0].Sku), new(sync.Mutex))
		mutex := entry.(*sync.Mutex)
		mutex.Lock()
		defer mutex.Unlock()
		return s.readThenWrite(ctx, order)
	}
}

// decrement takes first and gives back if that was too much. Meanwhile the counter
// is negative and refuses orders that would fit. It cannot tell a retry from a new order.
func (s *Server) decrement(_ context.Context, order *inventoryv1.ReserveRequest) (bool, error) {
	conn := s.pool.Get()
	defer conn.Close()
	line := order.Items[0]
	key := counterKey(order.Catalog, line.Sku)
	left, err := redis.Int64(conn.Do("DECRBY", key, line.Quantity))
	if err != nil || left >= 0 {
		return true, err
	}
	s.config.Work()
	_, err = conn.Do("INCRBY", key, line.Quantity)
	return false, err
}

var errAborted = errors.New("another buyer wrote first")

// transact is one optimistic transaction, in two round trips.
func (s *Server) transact(order *inventoryv1.ReserveRequest) (bool, error) {
	conn := s.pool.Get()
	defer conn.Close()
	line := order.Items[0]
	key := counterKey(order.Catalog, line.Sku)
	write, args := "DECRBY", redis.Args{key, line.Quantity}
	if s.config.Technique == WatchSortedSet {
		key = productsKey(order.Catalog)
		write, args = "ZINCRBY", redis.Args{key, -line.Quantity, line.Sku}
	}
	// A failed Send fails the next Do, and Close sends UNWATCH where it is needed.
	_ = conn.Send("WATCH", key)
	left, err := s.left(conn, order.Catalog, line.Sku)
	if err != nil || left[0] < line.Quantity {
		return false, err
	}
	s.config.Work()
	_ = conn.Send("MULTI")
	_ = conn.Send(write, args...)
	if _, err = redis.Values(conn.Do("EXEC")); errors.Is(err, redis.ErrNil) {
		return false, errAborted
	}
	return true, err
}

func (s *Server) watchAndRetry(ctx context.Context, order *inventoryv1.ReserveRequest) (bool, error) {
	for attempt := 0; ; attempt++ {
		if taken, err := s.transact(order); !errors.Is(err, errAborted) {
			return taken, err
		}
		if err := backOff(ctx, attempt); err != nil {
			return false, err
		}
	}
}

// watchOnce undersells: a buyer who loses the race is turned away.
func (s *Server) watchOnce(_ context.Context, order *inventoryv1.ReserveRequest) (bool, error) {
	taken, err := s.transact(order)
	if errors.Is(err, errAborted) {
		return false, nil
	}
	return taken, err
}

// backOff waits exponentially longer, with full jitter, so that the callers who lost do not slow
// the one who is about to succeed.
func backOff(ctx context.Context, attempt int) error {
	const doublings = 7
	select {
	case <-time.After(rand.N(time.Millisecond << min(attempt, doublings))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
