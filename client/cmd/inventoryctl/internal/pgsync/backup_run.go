package pgsync

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// backupRun is the backup's part of a pass. It reads in the background, so that the tables wait for
// it as little as they can. A nil run does nothing.
type backupRun struct {
	*follower
	backups

	// covered is the latest event of the current generation, and progress signals a change of it.
	covered  atomic.Int64
	progress chan struct{}
	// changesDone is nil unless the changes are being read. It then brings the result, for changesErr.
	changesDone chan error
	changesRead bool
	changesErr  error

	baseStarted sync.Once
	baseDone    sync.WaitGroup
	baseErr     error
}

func (f *follower) startBackup(ctx context.Context, open backups) *backupRun {
	r := &backupRun{follower: f, backups: open, progress: make(chan struct{}, 1)}
	if open.current != nil {
		r.covered.Store(open.current.Sequence)
	}
	if open.needsBase() {
		r.startBase(ctx)
	}
	return r
}

func (r *backupRun) startBase(ctx context.Context) {
	r.baseStarted.Do(func() {
		var after int64
		if r.current != nil {
			after = r.current.Generation
		}
		r.baseDone.Go(func() {
			if r.next == nil {
				r.next, r.baseErr = r.startGeneration(ctx, after)
			}
			if r.baseErr == nil {
				r.baseErr = r.readBase(ctx, r.next)
			}
		})
	})
}

func (r *backupRun) startChanges(ctx context.Context) {
	done := make(chan error, 1)
	r.changesDone, r.changesRead = done, true
	go func() {
		done <- r.catchUp(ctx, r.current, func() {
			r.covered.Store(r.current.Sequence)
			select {
			case r.progress <- struct{}{}:
			default:
			}
			if r.current.isOutgrown() {
				r.startBase(ctx)
			}
		})
	}()
}

// await returns once the backup has an event, so that what the tables show can be restored. They go
// on without a backup that fails, unless the cause may be lost data.
func (r *backupRun) await(ctx context.Context, sequence int64) error {
	if r == nil || r.current == nil {
		return nil
	}
	// A reading that began before the event may end without it. One that begins now gets it.
	for isFresh := false; r.changesErr == nil && r.covered.Load() < sequence && (r.changesDone != nil || !isFresh); {
		if r.changesDone == nil {
			r.startChanges(ctx)
			isFresh = true
		}
		select {
		case <-r.progress:
		case r.changesErr = <-r.changesDone:
			r.changesDone = nil
		}
	}
	if errors.Is(r.changesErr, errEnded) {
		return errMoved
	}
	return nil
}

// finish reads the changes if no event has asked for them, and promotes a generation that is whole.
func (r *backupRun) finish(ctx context.Context) error {
	if r == nil {
		return nil
	}
	if r.current != nil && !r.changesRead {
		r.startChanges(ctx)
	}
	if r.changesDone != nil {
		r.changesErr = <-r.changesDone
	}
	r.baseDone.Wait()
	if err := cmp.Or(r.changesErr, r.baseErr); err != nil || r.next == nil || !r.next.isWhole() {
		return err
	}
	return r.promote(ctx, r.next)
}
