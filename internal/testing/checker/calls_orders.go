package checker

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file has the calls about reservations, and what their answers claim.

func (m Millis) orNil() *durationpb.Duration {
	if m == 0 {
		return nil
	}
	return durationpb.New(m.duration())
}

// showsReservation returns an answer that claims that the ledger had this reservation. If states are given, it must be in one of them.
func showsReservation(r *pb.Reservation, states ...pb.State) answer {
	return answer{text: func() string { return describe(r) }, check: func(snap *snapshot) error {
		o := snap.orders[r.GetReservationId()]
		if !proto.Equal(o.Reservation, r) || snap.overdue(o) || len(states) > 0 && !o.in(states...) {
			return fmt.Errorf("a caller was told %s at %v, and the ledger has %s", describe(r), snap.now.Sub(start), describe(o.Reservation))
		}
		return nil
	}}
}

// rejectedFor returns the answer for an error about a reservation. The call is valid in the
// given states, so WRONG_STATE is a false answer in those.
func rejectedFor(id string, e *pb.Error, states ...pb.State) answer {
	a := rejected(e)
	a.check = func(snap *snapshot) error {
		o, known := snap.orders[id]
		missing, wrong := e.GetReason() == pb.ErrorReason_ERROR_REASON_RESERVATION_NOT_FOUND, e.GetReason() == pb.ErrorReason_ERROR_REASON_WRONG_STATE
		if missing && known || wrong && (!known || o.in(states...)) {
			return fmt.Errorf("a caller was told %v, and the ledger has %s", e.GetReason(), describe(o.Reservation))
		}
		return nil
	}
	return a
}

func (p *player) request(s Step) *pb.ReserveRequest {
	request := &pb.ReserveRequest{
		Catalog: p.catalog, ReservationId: s.ID, Items: itemsOf(s.Lines), BuyerId: s.Buyer,
		Hold: s.Hold.orNil(), Wait: s.Wait.orNil(), IsRetry: s.Retry, Replaces: s.Replaces, FromHold: s.FromHold, Override: s.Override,
	}
	if s.Exchange != "" {
		request.Exchange = &pb.Exchange{ReservationId: s.Exchange, Items: itemsOf(s.Back), Shipped: s.Shipped, EffectiveTime: s.effectiveTime()}
	}
	return request
}

func (p *player) reserve(s Step) []answer {
	response, err := p.api(s).Reserve(p.ctx, p.request(s))
	return []answer{reserved(s, response, errorOf(err))}
}

func (p *player) batchReserve(s Step) (answers []answer) {
	request := &pb.BatchReserveRequest{}
	for _, entry := range s.Batch {
		request.Requests = append(request.Requests, p.request(entry))
	}
	response, err := p.api(s).BatchReserve(p.ctx, request)
	if err != nil || len(response.GetResults()) != len(s.Batch) {
		return []answer{{failed: fmt.Errorf("BatchReserve answered %v, %v", response, errorOf(err))}}
	}
	for i, result := range response.GetResults() {
		answers = append(answers, reserved(s.Batch[i], result.GetResponse(), result.GetError()))
	}
	return answers
}

// rejectedOrder returns the answer for an error of a Reserve, which may be about any of the reservations that it names.
func rejectedOrder(s Step, e *pb.Error) answer {
	a := rejected(e)
	a.check = func(snap *snapshot) (err error) {
		for _, named := range []struct {
			id     string
			states []pb.State
		}{{s.Replaces, []pb.State{held, expired}}, {s.Exchange, []pb.State{sold}}, {s.FromHold, []pb.State{held}}} {
			if named.id == "" {
				continue
			}
			if err = rejectedFor(named.id, e, named.states...).check(snap); err == nil {
				break
			}
		}
		return err
	}
	return a
}

func reserved(s Step, response *pb.ReserveResponse, e *pb.Error) answer {
	if e != nil {
		// The service cannot say that the earlier attempts of a retry were not applied. A game never sends them.
		e.NotApplied = e.GetNotApplied() || s.Retry && codes.Code(e.GetCode()) != codes.Unavailable
		a := rejectedOrder(s, e)
		if a.step = s; s.isRepeat {
			a.failed = fmt.Errorf("the repeat of %s was refused: %s", s.ID, e.GetMessage())
		}
		return a
	}
	r := response.GetReservation()
	if r == nil {
		return refused(s, response)
	}
	a := showsReservation(r, released, expired, returned)
	if outcome := response.GetOutcome(); outcome == pb.Outcome_OUTCOME_RESERVED {
		a = showsReservation(r, held, sold)
	} else if outcome == pb.Outcome_OUTCOME_WAITING {
		a = showsReservation(r, waiting)
	}
	if a.step = s; response.GetReplayed() {
		return a
	} else if s.isRepeat {
		a.failed = fmt.Errorf("the repeat of %s was no replay", s.ID)
	}
	kind := pb.EventKind_EVENT_KIND_SOLD
	if s.Wait > 0 && r.GetState() == waiting {
		kind = pb.EventKind_EVENT_KIND_WAITING
	} else if s.Hold > 0 {
		kind = pb.EventKind_EVENT_KIND_HELD
	}
	made := proto.CloneOf(r)
	made.Shipped = nil // The shipped units that an exchange passes on have an event of their own.
	a.mustLog = []eventTest{func(e *pb.Event) bool {
		asSent := r.GetBuyerId() == s.Buyer && r.GetFromHold() == s.FromHold && r.GetOverride() == s.Override
		return (about(kind, s.ID)(e) && asSent || finishes(s, e)) && proto.Equal(e.GetReservation(), made)
	}}
	a.mayLog = func(e *pb.Event) bool {
		return e.GetReplacedBy() == s.ID && e.GetReservation().GetReservationId() == s.Replaces+s.Exchange
	}
	return a
}

func refused(s Step, response *pb.ReserveResponse) answer {
	a := answer{text: textOf(response), check: func(snap *snapshot) error {
		block := snap.orders[s.FromHold]
		buyer := shopper{snap, s.Buyer, s.Override, block}
		switch {
		case s.FromHold != "" && (!block.in(held) || snap.overdue(block)):
			return fmt.Errorf("%s got %v from %s", s.ID, response.GetOutcome(), describe(block.Reservation))
		case s.Override && response.GetOutcome() != pb.Outcome_OUTCOME_SOLD_OUT,
			s.FromHold != "" && (response.GetOutcome() == pb.Outcome_OUTCOME_CLOSED || response.GetOutcome() == pb.Outcome_OUTCOME_NOT_OPEN):
			return fmt.Errorf("%s got %v, which does not apply to it", s.ID, response.GetOutcome())
		case s.Retry && !response.GetRefusal().GetFinal():
			return fmt.Errorf("the refusal of the retry %s is not final", s.ID)
		case buyer.surelyGets(itemsOf(s.Lines)):
			return fmt.Errorf("%s got %v while its units were free, on sale and within every limit", s.ID, response.GetOutcome())
		case response.GetOutcome() != pb.Outcome_OUTCOME_SOLD_OUT:
			return nil
		}
		err := buyer.checkTakenSeats(s, response.GetRefusal())
		if snap.stocks[response.GetRefusal().GetSku()].held == 0 && !slices.ContainsFunc(itemsOf(s.Lines), hasChoice) {
			return err // No expiry could free what the cart lacks.
		}
		return cmp.Or(err, snap.checkSwept())
	}}
	if response.GetRefusal().GetFinal() {
		a.step, a.mustLog = Step{Override: s.Override}, []eventTest{about(pb.EventKind_EVENT_KIND_ID_ENDED, s.ID)}
	}
	return a
}

// checkTakenSeats checks the seats in a refusal. Each must have been named and not to be had. All such seats of the refusal's SKU must
// be there, unless a swap may have given them back.
func (b shopper) checkTakenSeats(s Step, refusal *pb.Refusal) error {
	shown := &pb.Item{Sku: refusal.GetSku(), Seats: refusal.GetSeats()}
	listed := b.seatsOf(shown)
	unexplained := slices.Clone(listed)
	for _, line := range itemsOf(s.Lines) {
		for _, at := range b.seatsOf(line) {
			if b.canHave(line.GetSku(), at) {
				continue
			}
			if !slices.Contains(listed, at) && b.seatSource(b.block, line.GetSku()) == refusal.GetSku() && s.Replaces+s.Exchange == "" {
				return fmt.Errorf("the refusal {%v} lacks the seat %v", refusal, at)
			}
			if i := slices.Index(unexplained, at); i >= 0 {
				unexplained = slices.Delete(unexplained, i, i+1)
			}
		}
	}
	if len(unexplained) > 0 {
		return fmt.Errorf("the refusal {%v} has the seats %v, which were free or not named", refusal, unexplained)
	}
	return b.checkLabels(shown)
}

func (p *player) confirm(s Step) []answer {
	response, err := p.api(s).Confirm(p.ctx, &pb.ConfirmRequest{Catalog: p.catalog, ReservationId: s.ID, Reacquire: s.Reacquire})
	return []answer{confirmed(s, response.GetReservation(), errorOf(err))}
}

func (p *player) batchConfirm(s Step) (answers []answer) {
	request := &pb.BatchConfirmRequest{Catalog: p.catalog}
	for _, entry := range s.Batch {
		request.Confirmations = append(request.Confirmations, &pb.Confirmation{ReservationId: entry.ID, Reacquire: entry.Reacquire})
	}
	response, err := p.api(s).BatchConfirm(p.ctx, request)
	if err != nil || len(response.GetResults()) != len(s.Batch) {
		return []answer{{failed: fmt.Errorf("BatchConfirm answered %v, %v", response, errorOf(err))}}
	}
	for i, result := range response.GetResults() {
		answers = append(answers, confirmed(s.Batch[i], result.GetReservation(), result.GetError()))
	}
	return answers
}

func confirmed(s Step, r *pb.Reservation, e *pb.Error) answer {
	if e != nil {
		a := rejectedFor(s.ID, e, held, sold)
		if isTrue := a.check; s.Reacquire {
			a.check = func(snap *snapshot) error { return cmp.Or(isTrue(snap), snap.checkRefusedPayment(snap.orders[s.ID])) }
		}
		return a
	}
	a := showsReservation(r, sold)
	a.mayLog = func(e *pb.Event) bool {
		return about(pb.EventKind_EVENT_KIND_CONFIRMED, s.ID)(e) && (s.Reacquire || !e.GetReacquired())
	}
	return a
}

func (p *player) release(s Step) []answer {
	response, err := p.api(s).Release(p.ctx, &pb.ReleaseRequest{Catalog: p.catalog, ReservationId: s.ID})
	if err != nil {
		return []answer{rejectedFor(s.ID, errorOf(err), held, waiting, released, expired)}
	}
	a := showsReservation(response.GetReservation(), released, expired)
	a.mayLog = func(e *pb.Event) bool {
		return about(pb.EventKind_EVENT_KIND_RELEASED, s.ID)(e) || about(pb.EventKind_EVENT_KIND_ID_ENDED, s.ID)(e)
	}
	// A late payment in the same group cannot have come first, or the release would have met a sale.
	a.record = func() error {
		if o, known := p.state.orders[s.ID]; known && response.GetReservation().GetState() == expired {
			o.releasedAfterExpiry = true
			p.state.orders[s.ID] = o
		}
		return nil
	}
	return []answer{a}
}

func (p *player) extend(s Step) []answer {
	to := p.now.Add(s.Ms.duration())
	response, err := p.api(s).Extend(p.ctx, &pb.ExtendRequest{Catalog: p.catalog, ReservationId: s.ID, ExpireTime: timestamppb.New(to)})
	if err != nil {
		return []answer{rejectedFor(s.ID, errorOf(err), held)}
	}
	a := showsReservation(response.GetReservation(), held)
	if response.GetReservation().GetExpireTime().AsTime().Before(to) {
		a.failed = fmt.Errorf("%s was not extended", s.ID)
	}
	a.mayLog = func(e *pb.Event) bool {
		return about(pb.EventKind_EVENT_KIND_EXTENDED, s.ID)(e) && e.GetReservation().GetExpireTime().AsTime().Equal(to)
	}
	return []answer{a}
}

func (p *player) get(s Step) []answer {
	response, err := p.api(s).GetReservation(p.ctx, &pb.GetReservationRequest{Catalog: p.catalog, ReservationId: s.ID})
	if err != nil {
		return []answer{rejectedFor(s.ID, errorOf(err))}
	}
	response.Reservation.Ahead = nil
	return []answer{showsReservation(response.GetReservation())}
}
