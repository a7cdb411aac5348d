package checker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	noFailures  = "no call fails"
	trueAnswers = "every answer is true"
	onlyOnce    = "a request takes effect once"
	allAsked    = "the ledger has what callers were told, and no more"
)

// answer is what a caller was told, as claims that the ledger must confirm. Every field is optional.
type answer struct {
	// text describes the answer for the trace.
	text func() string
	// failed is an error that no call may ever get.
	failed error
	// record notes a change that no event will show. It runs before the group's events are read.
	record func() error
	// check must return nil for the snapshot at some moment between the start and the end of the group.
	check func(*snapshot) error
	// mustLog matches each event that the call must have logged, and mayLog matches those that it is allowed to log.
	mustLog []eventTest
	mayLog  eventTest
	// frozen is set if the call was refused for a freeze. That is then all that it claims.
	frozen bool
	// step is the call behind the events.
	step Step
}

type eventTest func(*pb.Event) bool

// about matches the events of a kind that are about a reservation or a SKU.
func about(kind pb.EventKind, name string) eventTest {
	return func(e *pb.Event) bool {
		return e.GetKind() == kind && e.GetReservation().GetReservationId()+e.GetStock().GetSku() == name
	}
}

// errorOf gives a call's error the form that it has in a batch.
func errorOf(err error) *pb.Error {
	if err == nil {
		return nil
	}
	return &pb.Error{
		Code: int32(status.Code(err)), Reason: wire.Reason(err), Message: err.Error(), NotApplied: wire.Info(err).GetMetadata()["outcome"] == "not_applied",
	}
}

// rejected returns the answer for an error. No server fails in a game, so every error must say that nothing was applied.
func rejected(e *pb.Error) answer {
	a := answer{text: e.GetReason().String, frozen: e.GetReason() == pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN}
	if !e.GetNotApplied() || e.GetReason() == pb.ErrorReason_ERROR_REASON_INTERNAL {
		a.failed = errors.New(e.GetMessage())
	}
	return a
}

func rejection(err error) []answer { return []answer{rejected(errorOf(err))} }

// judge applies a group's events to the snapshot, and checks them against the promises and the answers.
func (p *player) judge(answers []answer, events []*pb.Event) *Failure {
	p.state.now = p.now
	moments := []*snapshot{p.state}
	for len(events) > 0 {
		cause, size, err := p.state.nextCommit(answers, events)
		for _, e := range events[:size] {
			p.noteEvent(e)
		}
		if err != nil {
			return broken(allAsked, err)
		}
		if failure := p.judgeCommit(cause, events[:size]); failure != nil {
			return failure
		}
		events, moments = events[size:], append(moments, p.state)
	}
	if failure := p.state.checkBlocks(); failure != nil {
		return failure
	}
	for _, a := range answers {
		if len(a.mustLog) > 0 {
			return broken(allAsked, fmt.Errorf("no event confirms %s", a.text()))
		}
		if a.frozen {
			a.check = checkFrozen
		}
		if a.check != nil && !slices.ContainsFunc(moments, func(snap *snapshot) bool { return a.check(snap) == nil }) {
			return broken(trueAnswers, a.check(p.state))
		}
	}
	return nil
}

func (p *player) noteEvent(e *pb.Event) {
	p.trace = append(p.trace, func() string { return "           > " + describeEvent(e) })
	p.ledger = append(p.ledger, e)
	p.Seen[e.GetKind()]++
}

// judgeCommit applies the events of one commit, and checks each against the promises.
func (p *player) judgeCommit(cause Step, events []*pb.Event) *Failure {
	states := []*snapshot{p.state}
	for _, e := range events {
		p.state = p.state.with(e, cause)
		states = append(states, p.state)
	}
	if err := p.warehouse.follow(p.state, cause, events); err != nil {
		return broken(onlyOnce, err)
	}
	for i, e := range events {
		c := change{Event: e, cause: cause, before: states[0], last: states[i], after: states[i+1], end: p.state, warehouse: p.warehouse}
		for _, promise := range promises {
			if err := promise.check(c); err != nil {
				return broken(promise.name, err)
			}
		}
	}
	return nil
}

// nextCommit returns how many of the first events make one commit, with no moment between them, and the call that caused it.
// A commit is a swap, a batch of adjustments, a shipment or a return with its corrections, or else a single event.
func (snap *snapshot) nextCommit(answers []answer, events []*pb.Event) (cause Step, size int, _ error) {
	var by *answer
	swapping := false
	for i, e := range events {
		switch {
		case isAboutBlock(e) && (i == 0 || swapping): // The promises about blocks explain it.
		case by != nil && (by.confirm(e) || followsFrom(by.step, e)):
		case swapping && isCorrection(e):
		case i > 0 && !swapping:
			return cause, i, nil
		case snap.isGrace(e):
		default:
			swapping = e.GetReplacedBy() != ""
			var explained bool
			if by, explained = snap.explain(answers, e); !explained {
				return cause, i + 1, fmt.Errorf("no answer explains %s", describeEvent(e))
			} else if by != nil {
				cause = by.step
			}
		}
	}
	return cause, len(events), nil
}

// followsFrom reports whether an event is one that the service may add to those that a call asked for.
func followsFrom(cause Step, e *pb.Event) bool {
	passesOn := cause.Exchange != "" && about(pb.EventKind_EVENT_KIND_SHIPPED, cause.ID)(e) && e.GetRequestId() == ""
	return passesOn || isCorrection(e) && (cause.Do == doShip || cause.Do == doReturn)
}

func isCorrection(e *pb.Event) bool {
	return e.GetKind() == pb.EventKind_EVENT_KIND_STOCK_ADJUSTED && e.GetRequestId() == "" && !e.GetStock().GetSeated()
}

// confirm reports whether the call must have logged an event. It does so only once for each.
func (a *answer) confirm(e *pb.Event) bool {
	at := slices.IndexFunc(a.mustLog, func(test eventTest) bool { return test(e) })
	if at >= 0 {
		a.mustLog = slices.Delete(a.mustLog, at, at+1)
	}
	return at >= 0
}

// explain reports whether an event has a cause, and returns the answer that must have logged it, if there is one.
func (snap *snapshot) explain(answers []answer, e *pb.Event) (_ *answer, explained bool) {
	for i := range answers {
		if answers[i].confirm(e) {
			return &answers[i], true
		}
	}
	if at := slices.IndexFunc(answers, func(a answer) bool { return snap.frozen && finishes(a.step, e) }); at >= 0 {
		return &answer{step: answers[at].step}, true
	}
	byTheService := e.GetKind() == pb.EventKind_EVENT_KIND_EXPIRED || e.GetKind() == pb.EventKind_EVENT_KIND_OFFERED
	return nil, byTheService || slices.ContainsFunc(answers, func(a answer) bool { return a.mayLog != nil && a.mayLog(e) })
}

func textOf(m proto.Message) func() string { return func() string { return fmt.Sprint(m) } }

func describe(r *pb.Reservation) string {
	if r == nil {
		return "nothing"
	}
	text := r.GetReservationId() + " " + strings.TrimPrefix(r.GetState().String(), "STATE_")
	if len(r.GetItems()) > 0 {
		text += fmt.Sprint(" ", r.GetItems())
	}
	if len(r.GetReturned())+len(r.GetShipped()) > 0 {
		text += fmt.Sprint(" returned ", r.GetReturned(), " shipped ", r.GetShipped())
	}
	if r.GetFromHold() != "" {
		text += " from " + r.GetFromHold()
	}
	if r.GetExpireTime() != nil {
		text += fmt.Sprint(" until ", r.GetExpireTime().AsTime().Sub(start))
	}
	return text
}

func describeEvent(e *pb.Event) string {
	kind := strings.TrimPrefix(e.GetKind().String(), "EVENT_KIND_")
	switch {
	case isAboutBlock(e):
		return fmt.Sprint(kind, " by ", e.GetMoved(), ": ", describe(e.GetReservation()))
	case e.GetReservation() != nil:
		return kind + ": " + describe(e.GetReservation())
	case e.GetStock() != nil:
		return fmt.Sprint(kind, ": ", e.GetStock())
	}
	return kind
}
