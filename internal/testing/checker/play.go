package checker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// World is what a game needs besides the API. The service must sweep and prune only when the World tells it to.
type World interface {
	// SetClock stops the service's clock at a time.
	SetClock(now time.Time) error
	// Sweep has a replica end the overdue holds and waits of a catalog, and make its offers. It does not prune.
	Sweep(ctx context.Context, replica int, catalog string) error
	// Prune has a replica remove what is past a catalog's retention.
	Prune(ctx context.Context, replica int, catalog string) error
}

// Table plays one game at a time, each in a catalog of its own.
type Table struct {
	Replicas []pb.InventoryServiceClient
	World    World
	// Seen counts the events of all games by their kinds.
	Seen  map[pb.EventKind]int
	games int
}

// Failure is a broken promise.
type Failure struct {
	// Promise names the promise, and Detail says how it was broken.
	Promise, Detail string
	// Story lists the calls, answers and events that led to it.
	Story string
}

func (f *Failure) String() string {
	return fmt.Sprintf("%s\nBROKEN: %s: %s", f.Story, f.Promise, f.Detail)
}

// broken returns nil if there is no error.
func broken(promise string, err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Promise: promise, Detail: err.Error()}
}

const (
	largestGroup = 4
	// maxGroups keeps the warehouse's microseconds within the millisecond that everything else sees.
	maxGroups = 1000
	// gameTimeout bounds a game, so that a call that hangs is a failure.
	gameTimeout = time.Minute
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	// The prologue makes the catalog. The epilogue looks at everything, before and after all holds and waits have ended.
	prologue = Game{{Do: doUpdateCatalog, Rule: retention}}
	epilogue = Game{{Do: doListStock}, {Do: doJump, Ms: 3_600_000}, {Do: doSweep}, {Do: doListStock}, {Do: doList}, {Do: doAudit}, {Do: doPrune}, {Do: doAudit}}
)

// player is the state of one game.
type player struct {
	*Table
	ctx     context.Context
	catalog string
	now     time.Time
	state   *snapshot
	// groups counts the groups so far.
	groups int
	// group has the steps that are being sent.
	group []Step
	// ledger has every event so far.
	ledger []*pb.Event
	// readers has the sequence that each named reader has passed.
	readers   map[string]int64
	warehouse *warehouse
	// copy is the copy that is being read, and backups has the whole ones so far.
	copy    copytest.Copy
	backups []*backup
	trace   []func() string
}

// Play returns the first promise that a game breaks, or nil.
func (t *Table) Play(ctx context.Context, game Game) *Failure {
	ctx, cancel := context.WithTimeout(ctx, gameTimeout)
	defer cancel()
	if t.games++; t.Seen == nil {
		t.Seen = map[pb.EventKind]int{}
	}
	p := &player{Table: t, ctx: ctx, catalog: fmt.Sprint("game-", t.games), now: start, state: newSnapshot(), readers: map[string]int64{}}
	p.warehouse = &warehouse{shelves: map[string]*shelf{}}
	failure := p.playAll(slices.Concat(prologue, game, Game{{Do: doThaw}}))
	for failure == nil && len(p.warehouse.outbox) > 0 {
		failure = p.play(Game{{Do: doSend}})
	}
	if failure == nil {
		failure = p.playAll(epilogue)
	}
	if failure != nil {
		failure.Story = p.formatTrace()
		return failure
	}
	if _, err := t.Replicas[0].DeleteCatalog(ctx, &pb.DeleteCatalogRequest{Catalog: p.catalog, Force: true}); err != nil {
		return &Failure{Promise: noFailures, Detail: err.Error(), Story: p.formatTrace()}
	}
	return nil
}

func (p *player) playAll(steps Game) *Failure {
	for len(steps) > 0 {
		size := groupSize(steps)
		var failure *Failure
		switch steps[0].Do {
		case doBackup:
			failure = p.backUp(steps[0])
		case doRestore:
			failure = p.restore(steps[0])
		default:
			failure = p.play(steps[:size])
		}
		if failure != nil {
			return failure
		}
		steps = steps[size:]
	}
	return nil
}

// groupSize returns how many of the first steps are sent at once.
func groupSize(steps []Step) int {
	size := 1
	for size < min(len(steps), largestGroup) && steps[size].Together && fitTogether(steps[:size+1]) {
		size++
	}
	return size
}

func hasPrune(group []Step) bool {
	return slices.ContainsFunc(group, func(s Step) bool { return s.Do == doPrune })
}

func fitTogether(group []Step) bool {
	count := map[string]int{}
	for _, s := range group {
		count[s.Do]++
	}
	if count[doCopy] > 1 || count[doAudit] > 0 && count[doFreeze]+count[doThaw] > 0 {
		return false // A copy has one reader, and an audit gives up at a freeze or a thaw.
	}
	return !slices.ContainsFunc(group, func(s Step) bool { return kinds[s.Do].alone || hasPrune(group) && !kinds[s.Do].besidePrune })
}

func (p *player) play(group []Step) *Failure {
	if p.groups++; p.groups >= maxGroups {
		return broken(noFailures, fmt.Errorf("a game must have fewer than %d groups", maxGroups))
	}
	p.group, p.warehouse.now = group, p.now.Add(time.Duration(p.groups)*time.Microsecond)
	if p.group = p.act(); len(p.group) == 0 {
		return nil
	}
	if err := p.World.SetClock(p.warehouse.now); err != nil {
		return broken(noFailures, err)
	}
	answers := p.send()
	for _, a := range answers {
		if a.failed != nil {
			return broken(noFailures, a.failed)
		}
		if a.record == nil {
			continue
		}
		if err := a.record(); err != nil {
			return broken(notEarly, err)
		}
	}
	if group[0].Do == doJump {
		return nil
	}
	if hasPrune(group) {
		if err := p.afterPrune(); err != nil {
			return broken(notLate, err)
		}
	}
	events, err := p.readEvents(p.group[0], p.catalog, p.cursor())
	if err != nil {
		return broken(noFailures, fmt.Errorf("ReadEvents: %w", err))
	}
	return p.judge(answers, events)
}

// act has the warehouse do its part of the group, and returns the calls to send.
func (p *player) act() (calls []Step) {
	for _, s := range p.group {
		send, waiting := true, len(p.warehouse.outbox)
		if act := kinds[s.Do].act; act != nil {
			s, send = act(p, s)
		}
		if send {
			calls = append(calls, s)
		} else if len(p.warehouse.outbox) > waiting {
			p.traceStep("kept back: ", p.warehouse.outbox[waiting].Step)
		}
	}
	return calls
}

func (p *player) traceStep(prefix string, s Step) {
	now := p.now
	p.trace = append(p.trace, func() string {
		text := fmt.Sprintf("%8v %s%v", now.Sub(start), prefix, s)
		if !s.at.IsZero() {
			text += fmt.Sprint(" as of ", s.at.Sub(start))
		}
		return text
	})
}

func (p *player) note(text string) {
	p.trace = append(p.trace, func() string { return "           = " + text })
}

func (p *player) send() []answer {
	answers := make([][]answer, len(p.group))
	var calls sync.WaitGroup
	for i, s := range p.group {
		calls.Go(func() { answers[i] = kinds[s.Do].send(p, s) })
	}
	calls.Wait()
	if last := len(p.group) - 1; hasPrune(p.group) {
		answers[last] = append(answers[last], p.list(p.group[last])...)
	}
	for i, s := range p.group {
		p.traceStep("", s)
		for _, a := range answers[i] {
			if a.text != nil {
				p.trace = append(p.trace, func() string { return "           = " + a.text() })
			}
		}
	}
	return slices.Concat(answers...)
}

func (p *player) api(s Step) pb.InventoryServiceClient { return p.Replicas[s.Replica%len(p.Replicas)] }

// cursor returns the cursor of the last event so far.
func (p *player) cursor() string {
	if len(p.ledger) == 0 {
		return ""
	}
	return p.ledger[len(p.ledger)-1].GetCursor()
}

func (p *player) readEvents(s Step, catalog, cursor string) (events []*pb.Event, _ error) {
	stream, err := p.api(s).ReadEvents(p.ctx, &pb.ReadEventsRequest{Catalog: catalog, Cursor: cursor})
	for err == nil {
		var page *pb.ReadEventsResponse
		page, err = stream.Recv()
		events = append(events, page.GetEvents()...)
	}
	if errors.Is(err, io.EOF) {
		return events, nil
	}
	return nil, err
}

// formatTrace formats the trace. Its lines are formatted only now, because a game that passes needs none.
func (p *player) formatTrace() string {
	lines := make([]string, len(p.trace))
	for i, line := range p.trace {
		lines[i] = line()
	}
	return strings.Join(lines, "\n")
}
