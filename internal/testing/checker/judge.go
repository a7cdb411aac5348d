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

// answer is what a caller was told, as claims that the ledger must bear out. Each may be left out.
type answer struct {
	said func() string
	// failed is an error that no call may ever get.
	failed error
	// learn takes note of what no event will show. It runs before the group's events are read.
	learn func() error
	// truth must return nil at some moment between the start and the end of the group.
	truth func(*books) error
	// wrote has a test for each event that the call must have logged, and may passes those that it can have.
	wrote []eventTest
	may   eventTest
	// step is what the simulated warehouse needs to know of the call that wrote an event.
	step Step
}

type eventTest func(*pb.Event) bool

// about passes the events of a kind that are about a reservation or a SKU.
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

// rejected is the answer of an error. Nothing breaks in a game, so each must be known to have changed nothing.
func rejected(e *pb.Error) answer {
	a := answer{said: e.GetReason().String}
	if !e.GetNotApplied() || e.GetReason() == pb.ErrorReason_ERROR_REASON_INTERNAL || e.GetReason() == pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN {
		a.failed = errors.New(e.GetMessage())
	}
	return a
}

func rejection(err error) []answer { return []answer{rejected(errorOf(err))} }

// judge enters a group's events in the books, and holds them against the promises and the answers.
func (p *player) judge(answers []answer, events []*pb.Event) *Failure {
	p.books.now = p.now
	moments := []*books{p.books}
	for _, e := range events {
		p.story = append(p.story, func() string { return "           > " + describeEvent(e) })
		p.ledger = append(p.ledger, e)
		p.Seen[e.GetKind()]++
		cause, explained := explain(answers, e)
		if !explained {
			return broken(allAsked, fmt.Errorf("no answer explains %s", describeEvent(e)))
		}
		c := change{Event: e, last: p.books, before: moments[len(moments)-1], after: p.books.with(e, cause)}
		for _, promise := range promises {
			if err := promise.check(c); err != nil {
				return broken(promise.name, err)
			}
		}
		// The two events of a swap are one step, with no moment between them.
		if p.books = c.after; e.GetReplacedBy() == "" {
			moments = append(moments, p.books)
		}
	}
	for _, a := range answers {
		if len(a.wrote) > 0 {
			return broken(allAsked, fmt.Errorf("no event bears out %s", a.said()))
		}
		if a.truth != nil && !slices.ContainsFunc(moments, func(b *books) bool { return a.truth(b) == nil }) {
			return broken(trueAnswers, a.truth(p.books))
		}
	}
	return nil
}

// explain finds the cause of an event. An event that a call must have logged is explained only once.
func explain(answers []answer, e *pb.Event) (cause Step, found bool) {
	for i := range answers {
		a := &answers[i]
		if at := slices.IndexFunc(a.wrote, func(test eventTest) bool { return test(e) }); at >= 0 {
			a.wrote = slices.Delete(a.wrote, at, at+1)
			return a.step, true
		}
	}
	unasked := e.GetKind() == pb.EventKind_EVENT_KIND_EXPIRED || e.GetKind() == pb.EventKind_EVENT_KIND_OFFERED
	return Step{}, unasked || slices.ContainsFunc(answers, func(a answer) bool { return a.may != nil && a.may(e) })
}

func saying(m proto.Message) func() string { return func() string { return fmt.Sprint(m) } }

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
