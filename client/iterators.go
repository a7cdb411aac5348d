package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type opener[R any] func(context.Context) (grpc.ServerStreamingClient[R], error)

// relay yields pick(message) for each message of a stream. An error ends the iteration.
func relay[R, T any](ctx context.Context, c *Client, endless bool, open opener[R], pick func(*R) T, yield func(T, error) bool) {
	if err := stream(ctx, c, endless, open, func(message *R) bool { return yield(pick(message), nil) }); err != nil {
		var none T
		yield(none, err)
	}
}

// stream passes messages to handle until it returns false, and opens the stream
// again whenever it breaks.
func stream[R any](ctx context.Context, c *Client, endless bool, open opener[R], handle func(*R) bool) error {
	history := attempts{client: c}
	for {
		opened, received := time.Now(), false
		err := receive(ctx, open, func(message *R) bool {
			received = true
			return handle(message)
		})
		switch eof := errors.Is(err, io.EOF); {
		case err == nil, eof && !endless:
			return nil
		case eof:
			err = status.Error(codes.Unavailable, "the stream ended early")
		}
		// If the stream was working, this is a new outage and the retry time starts again. A stream
		// without messages counts as working if it stayed open for longer than any timeout.
		if received || time.Since(opened) > 2*c.attemptTimeout {
			history = attempts{client: c}
		}
		if err := history.failed(ctx, failure{err: fromStatus(err)}); err != nil {
			return err
		}
		history.pause(ctx)
	}
}

func receive[R any](ctx context.Context, open opener[R], handle func(*R) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opened, err := open(ctx)
	for err == nil {
		var message *R
		if message, err = opened.Recv(); err == nil && !handle(message) {
			return nil
		}
	}
	return err
}

// pages yields the elements of a paged list. An error is the last thing that it yields.
func pages[T any](fetch func(token string) (page []*T, next string, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token, more := "", true; more; more = token != "" {
			page, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, element := range page {
				if !yield(element, nil) {
					return
				}
			}
			token = next
		}
	}
}
