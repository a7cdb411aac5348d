package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/progress"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// A round copies what changed during the one before. Selling stops for about as long as a round
// takes, so the seal waits for a short one.
const (
	shortRound = 200 * time.Millisecond
	maxRounds  = 20
)

type moveCmd struct {
	To      []string `required:"" group:"The other deployment" placeholder:"HOST:PORT" help:"Its server, or several replicas."`
	ToToken string   `group:"The other deployment" env:"INVENTORY_TO_TOKEN" placeholder:"TOKEN" help:"Its bearer token. That of --token is never sent there."`
	ToTLS   tlsFlags `embed:"" group:"The other deployment" prefix:"to-" xorprefix:"to-"`
	consent
}

func (moveCmd) Help() string {
	return `The catalog sells on while it is copied, and stops only for its last events. Afterwards it refuses every write here, so send your buyers to the new address. After an interruption, run the command again.

Examples:

	inventoryctl move --catalog shop --to inventory.internal:50051
	INVENTORY_TO_TOKEN=... inventoryctl move --catalog shop --to inventory.example.com:443 --to-tls`
}

// move is one run of the command.
type move struct {
	*console
	source, target *client.Client
	// address is where the seal says that the catalog has gone.
	address string
	// sealed is set once the source may have stopped selling.
	sealed bool
	// nameWasFree is set if the target had neither such a catalog nor a freeze of one.
	nameWasFree bool
}

func (c *moveCmd) Run(ctx context.Context, s *console) (err error) {
	m := &move{console: s, address: strings.Join(slices.Sorted(slices.Values(c.To)), ",")}
	if m.source, err = s.connect(ctx); err != nil {
		return err
	}
	if m.target, err = s.connectTo(ctx, deployment{addrs: c.To, token: c.ToToken, tlsFlags: c.ToTLS, addrFlag: "--to", tlsFlag: "--to-tls"}); err != nil {
		return err
	}
	if arrived, err := m.check(ctx); err != nil {
		return err
	} else if arrived != nil {
		return newOutcome(arrived).report(s, fmt.Sprintf("Catalog %q has moved to %s already.", s.catalogName(), m.address))
	}
	// A move destroys nothing and can be reversed, so a script needs no --yes.
	if isTerminal(os.Stdin) {
		if err := c.ask(ctx, fmt.Sprintf("move catalog %q to %s, after which %s refuses its orders", s.catalogName(), m.address, strings.Join(s.Addr, ", "))); err != nil {
			return err
		}
	}
	return m.run(ctx)
}

// check refuses a move that cannot work. If an earlier run has finished, it returns the catalog as
// the target has it.
func (m *move) check(ctx context.Context) (arrived *client.CatalogInfo, _ error) {
	name := m.catalogName()
	here, err := m.source.Catalog(name).CheckCursor(ctx, "")
	if err != nil {
		return nil, err
	}
	there, err := m.target.Catalog(name).CheckCursor(ctx, "")
	if err != nil {
		return nil, m.atTarget(err)
	}
	info := here.GetCatalog()
	m.nameWasFree = there.GetCatalog() == nil
	switch movedTo, lost := info.GetFreeze().GetMovedTo(), there.GetCatalog().GetFreeze(); {
	case !there.GetExists() && lost.GetMissingEvents() > 0:
		// The target refuses this too, but the advice after a seal would then be to try again.
		return nil, withExit(exitRefused, m.atTarget(fmt.Errorf("catalog %q has been lost, and %s: restore it there", name, missingText(lost))))
	case movedTo == m.address:
		m.sealed = true
		return m.findArrival(ctx, info, there)
	case movedTo != "":
		return nil, withExit(exitRefused, errors.New(movedText(info)+": to finish that move, give that address"))
	case info.GetFrozen():
		return nil, withExit(exitRefused, fmt.Errorf("catalog %q is %s: restore or thaw it first", name, frozenText(info)))
	case !here.GetExists():
		return nil, withExit(exitNotFound, fmt.Errorf("%w %q", errNoCatalog, name))
	default:
		return nil, nil
	}
}

// findArrival looks at the target for the last event of a sealed catalog. Loading that catalog a
// second time would forget what has been sold since, there or wherever it moved next.
func (m *move) findArrival(ctx context.Context, sealed *client.CatalogInfo, there *client.CursorCheck) (*client.CatalogInfo, error) {
	if !there.GetExists() {
		if deletion := there.GetDeletion(); there.GetDeletedAfter() >= sealed.GetSequence() && deletion.GetTime().AsTime().After(sealed.GetFreeze().GetNote().GetTime().AsTime()) {
			return nil, withExit(exitRefused, fmt.Errorf("%s, and was deleted there %s: restore it from a copy that was made there", movedText(sealed), noteText(deletion)))
		}
		return nil, nil
	}
	reader, err := backup.StartReader(ctx, m.source.API(), sealed.GetName())
	if err != nil {
		return nil, err
	}
	defer reader.Close(ctx)
	// Only a whole copy tells the cursor of its last event.
	for _, err := range reader.UntilCaughtUp(ctx) {
		if err != nil {
			return nil, err
		}
	}
	check, err := m.target.Catalog(sealed.GetName()).CheckCursor(ctx, reader.Summary().Cursor)
	if err != nil || !hasEvent(check) {
		return nil, m.atTarget(err)
	}
	return check.GetCatalog(), nil
}

// atTarget says that an error comes from the other deployment.
func (m *move) atTarget(err error) error {
	if err == nil {
		return nil
	}
	return advise(fmt.Errorf("at %s: %w", m.address, err), inventoryv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED, "set INVENTORY_TO_TOKEN or --to-token")
}

func (m *move) run(ctx context.Context) error {
	name := m.catalogName()
	reader, err := backup.StartReader(ctx, m.source.API(), name)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	load := &backup.Load{API: m.target.API(), Catalog: name, Format: reader.Summary().Format, Reason: "move", Move: true}
	defer load.Close(ctx)

	var result *outcome
	if err = m.atTarget(load.Begin(ctx)); err == nil {
		err = catchUp(ctx, reader, load)
	}
	resumed, stopped := m.sealed, time.Now()
	if err == nil {
		// Nobody sells between the seal and the finish, so an interrupt must not end it there.
		result, err = m.handOver(context.WithoutCancel(ctx), reader, load)
	}
	switch {
	case err == nil:
		pause := when(!resumed, fmt.Sprintf(", with a pause of %v", time.Since(stopped).Round(time.Millisecond)))
		return result.report(m.console, fmt.Sprintf("Moved catalog %q to %s at sequence %d%s.", name, m.address, result.Sequence, pause))
	case m.sealed:
		notef("The move has not finished, and catalog %q may be selling nowhere. Run the command again. "+
			"If it cannot finish, and the catalog has not sold there, `inventoryctl thaw --force` lets it sell here.", name)
	default:
		if notef("Catalog %q has not moved.", name); m.nameWasFree {
			load.Undo(ctx)
		}
	}
	return err
}

// catchUp copies the catalog while it sells, until little is left to copy.
func catchUp(ctx context.Context, reader *backup.Reader, load *backup.Load) error {
	line := progress.Show(func() string { return readingText("Copying", reader) })
	defer line.Stop()
	for range maxRounds {
		began := time.Now()
		if err := load.Write(ctx, reader.UntilCaughtUp(ctx)); err != nil {
			return err
		}
		if time.Since(began) < shortRound {
			break
		}
	}
	return ctx.Err()
}

// handOver stops the sale at the source before it starts the sale at the target.
func (m *move) handOver(ctx context.Context, reader *backup.Reader, load *backup.Load) (*outcome, error) {
	_, err := m.source.API().SealCatalog(ctx, &inventoryv1.SealCatalogRequest{Catalog: load.Catalog, MovedTo: m.address})
	m.sealed = m.sealed || err == nil || errors.Is(err, client.ErrOutcomeUnknown)
	if err != nil {
		return nil, err
	}
	if err := load.Write(ctx, reader.UntilCaughtUp(ctx)); err != nil {
		return nil, err
	}
	result, err := finishLoad(ctx, m.console, load, backup.Until{}, reader.Summary().Acknowledged)
	return result, m.atTarget(err)
}
