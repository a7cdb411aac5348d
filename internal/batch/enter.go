package batch

import "context"

// Enter waits for room in a channel that counts those who are in.
func Enter(ctx context.Context, room chan struct{}) (leave func(), _ error) {
	select {
	case room <- struct{}{}:
		return func() { <-room }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
