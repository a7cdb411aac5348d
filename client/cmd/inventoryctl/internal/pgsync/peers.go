package pgsync

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A catalog on a second deployment, such as one that was restored for staging, looks just like the
// original after a loss and a restore. Copying it would make the original look as if it had lost data.
// The one difference is that the original still sells. So each instance says which catalogs it
// follows, and a newcomer leaves those alone unless it reaches the same deployment.

const (
	heartbeat = time.Second
	// peerTimeout is how long an instance counts as running after its last heartbeat.
	peerTimeout = 10 * heartbeat
	// peerNotice is how long an instance on the same deployment may take to notice a loss.
	peerNotice = 3 * heartbeat
)

// announce keeps this instance's row in inventory.instances until ctx ends.
func (s *Sync) announce(ctx context.Context) {
	// After an error the next heartbeat tries again, and the rounds report the cause.
	exec := func(statement string, args ...any) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), peerNotice)
		defer cancel()
		_, _ = s.pool.Exec(ctx, statement, args...)
	}
	for {
		select {
		case <-time.After(heartbeat):
			if catalogs := s.following.Load(); catalogs != nil {
				// An array that is kept as it is costs no write.
				exec(`INSERT INTO inventory.instances AS i VALUES ($1, now(), $2) ON CONFLICT (id) DO UPDATE
					SET seen = now(), catalogs = CASE WHEN i.catalogs = $2 THEN i.catalogs ELSE $2 END`, s.id, *catalogs)
			}
		case <-ctx.Done():
			if s.following.Load() != nil {
				exec("DELETE FROM inventory.instances WHERE id = $1 OR seen < now() - interval '1 day'", s.id)
			}
			return
		}
	}
}

// standing is what a follower has found out about its peers.
type standing struct {
	// accepted says that this deployment has, or has had, the catalog that PostgreSQL has.
	accepted bool
	// doubtedSince is when a peer was first seen to follow another copy, by PostgreSQL's clock.
	doubtedSince time.Time
	// foreign says that the peer went on doing so. It lasts, so that a restart of the peer gives
	// nothing away.
	foreign bool
}

// checkPeers fails if another instance follows the catalog on another deployment. It takes the tables' last event.
func (f *follower) checkPeers(ctx context.Context, last event) error {
	if f.accepted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var seen *time.Time
	var now time.Time
	if err := f.pool.QueryRow(ctx, `SELECT max(seen), now() FROM inventory.instances
		WHERE id <> $1 AND $2 = ANY(catalogs) AND seen > now() - $3::interval`, f.id, f.name, peerTimeout).Scan(&seen, &now); err != nil {
		return err
	}
	var err error
	if f.accepted = seen == nil && !f.foreign; !f.accepted {
		f.accepted, err = f.canReadBackup(ctx)
	}
	if err == nil && !f.accepted && seen == nil && last.GetExists() {
		f.accepted, err = f.isFreeze(ctx, last.sequence) // It has been sealed there, and has moved here.
	}
	if err != nil || f.accepted {
		return err
	}
	if f.doubtedSince.IsZero() {
		f.doubtedSince = now
	}
	if f.foreign = f.foreign || seen.Sub(f.doubtedSince) > peerNotice; f.foreign {
		return stopf("another sync copies it into this database from another deployment. Give this one a database of its own, " +
			"or limit it with --catalog. If the other deployment is given up, stop its sync and start this one again")
	}
	time.Sleep(shortestRound) // The peer may have been killed, or be about to notice a loss.
	return errMoved
}

// canReadBackup reports whether this deployment knows the cursor of a generation that is being read.
func (f *follower) canReadBackup(ctx context.Context) (known bool, _ error) {
	err := transact(ctx, f.pool, func(tx pgx.Tx) error {
		open, err := readGenerations(ctx, tx, "WHERE catalog = $1 AND cursor <> '' ORDER BY generation LIMIT 1 FOR NO KEY UPDATE", f.name)
		if len(open) == 0 {
			return err
		}
		_, err = f.client.API().ReadCopy(ctx, &inventoryv1.ReadCopyRequest{Catalog: f.name, Cursor: *open[0].Cursor})
		if known = err == nil; errors.Is(err, client.ErrCursorGone) || errors.Is(err, client.ErrNotFound) {
			return nil
		}
		return err
	})
	return known, err
}

// isFreeze reports whether the tables' event with a sequence froze the catalog on purpose, as a move does.
func (f *follower) isFreeze(ctx context.Context, sequence int64) (is bool, _ error) {
	err := f.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM inventory.events WHERE catalog = $1 AND sequence = $2 AND kind = 'catalog_frozen')",
		f.name, sequence).Scan(&is)
	return is, err
}
