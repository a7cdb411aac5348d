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
	// step is the call behind the events, which the simulated warehouse needs.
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
	a := answer{text: e.GetReason().String}
	if !e.GetNotApplied() || e.GetReason() == pb.ErrorReason_ERROR_REASON_INTERNAL || e.GetReason() == pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN {
		a.failed = errors.New(e.GetMessage())
	}
	return a
}

func rejection(err error) []answer { return []answer{rejected(errorOf(err))} }

// judge applies a group's events to the snapshot, and checks them against the promises and the answers.
func (p *player) judge(answers []answer, events []*pb.Event) *Failure {
	p.state.now = p.now
	moments := []*snapshot{p.state}
	for _, e := range events {
		p.trace = append(p.trace, func() string { return "           > " + describeEvent(e) })
		p.ledger = append(p.ledger, e)
		p.Seen[e.GetKind()]++
		cause, explained := explain(answers, e)
		if !explained {
			return broken(allAsked, fmt.Errorf("no answer explains %s", describeEvent(e)))
		}
		c := change{Event: e, last: p.state, before: moments[len(moments)-1], after: p.state.with(e, cause)}
		for _, promise := range promises {
			if err := promise.check(c); err != nil {
				return broken(promise.name, err)
			}
		}
		// The two events of a swap are one step, with no moment between them.
		if p.state = c.after; e.GetReplacedBy() == "" {
			moments = append(moments, p.state)
		}
	}
	for _, a := range answers {
		if len(a.mustLog) > 0 {
			return broken(allAsked, fmt.Errorf("no event confirms %s", a.text()))
		}
		if a.check != nil && !slices.ContainsFunc(moments, func(snap *snapshot) bool { return a.check(snap) == nil }) {
			return broken(trueAnswers, a.check(p.state))
		}
	}
	return nil
}

// explain finds the cause of an event. An event that a call must have logged is explained only once.
func explain(answers []answer, e *pb.Event) (cause Step, found bool) {
	for i := range answers {
		a := &answers[i]
		if at := slices.IndexFunc(a.mustLog, func(test eventTest) bool { return test(e) }); at >= 0 {
			a.mustLog = slices.Delete(a.mustLog, at, at+1)
			return a.step, true
		}
	}
	byTheService := e.GetKind() == pb.EventKind_EVENT_KIND_EXPIRED || e.GetKind() == pb.EventKind_EVENT_KIND_OFFERED
	return Step{}, byTheService || slices.ContainsFunc(answers, func(a answer) bool { return a.mayLog != nil && a.mayLog(e) })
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
	if r.GetExpireTime() != nil {
		text += fmt.Sprint(" until ", r.GetExpireTime().AsTime().Sub(start))
	}
	return text
}

func describeEvent(e *pb.Event) string {
	kind := strings.TrimPrefix(e.GetKind().String(), "EVENT_KIND_")
	switch {
	case e.GetReservation() != nil:
		return kind + ": " + describe(e.GetReservation())
	case e.GetStock() != nil:
		return fmt.Sprint(kind, ": ", e.GetStock())
	}
	return kind
}
