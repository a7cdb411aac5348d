package batch

import "context"

// Enter acquires a place in a semaphore, which is a channel with a value for each place that is taken.
func Enter(ctx context.Context, room chan struct{}) (leave func(), _ error) {
	select {
	case room <- struct{}{}:
		return func() { <-room }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
