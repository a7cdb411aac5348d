package sale

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const checkerTimeout = time.Minute

// A Breach is a way in which the service can break a promise.
type Breach string

// The breaches that Finish looks for.
const (
	Lost            Breach = "an acknowledged reservation is missing or changed"
	Phantom         Breach = "units are reserved for a caller who was refused"
	Miscounted      Breach = "the counts differ from what callers were told"
	Oversold        Breach = "more was acknowledged than there was"
	Unresolved      Breach = "a call ended in an error"
	LedgerRewritten Breach = "the follower saw what the ledger does not hold"
	AuditFailed     Breach = "Audit found differences"
	NotLinearizable Breach = "no order of the calls explains their answers"
	Unfair          Breach = "the waiting list was not served in order, once each"
	Frozen          Breach = "the catalog is frozen"
)

// A Verdict is what a sale came to.
type Verdict struct {
	// Breaches has the instances of each breach that was found.
	Breaches map[Breach][]string
	// Calls counts answered calls, and Unknown the attempts among them that had to be repeated.
	Calls, Unknown int
	// SlowestResume is the longest time that Resumes measured.
	SlowestResume time.Duration
}

func (v *Verdict) add(b Breach, format string, args ...any) {
	v.Breaches[b] = append(v.Breaches[b], fmt.Sprintf(format, args...))
}

// Finish ends the load, lets every unknown outcome resolve, and judges the sale.
// It fails the test only if it cannot judge.
func (s *Sale) Finish() Verdict {
	s.t.Helper()
	s.closing.Store(true)
	s.buyers.Wait()
	for _, c := range s.catalogs {
		s.serveAllWaiters(c)
	}
	time.Sleep(lapseTime) // Every abandoned hold is now past its time.
	v := Verdict{Breaches: map[Breach][]string{}, Unknown: s.Unknown(""), SlowestResume: s.slowestResume}
	for _, c := range s.catalogs {
		s.checkCounts(c, &v)
		s.checkReservations(c, &v)
		s.checkLedger(c, &v)
		s.checkCatalog(c, &v)
		s.checkHistory(c, &v)
	}
	return v
}

// must retries a call that the verdict depends on, and fails the test if it does not succeed.
func must[T any](s *Sale, call func(ctx context.Context, api service) (T, error)) T {
	s.t.Helper()
	answer, err := retry(s, 0, func(_ context.Context, api service, _ bool) (T, error) {
		ctx, cancel := context.WithTimeout(s.alive, retryLimit) // An Audit takes longer than a buyer's call.
		defer cancel()
		return call(ctx, api)
	})
	if err != nil {
		s.t.Fatalf("judge the sale: %v", err)
	}
	return answer
}

func (s *Sale) countsOf(c *catalog, sku string) *inventoryv1.GetSoldResponse {
	return must(s, func(ctx context.Context, api service) (*inventoryv1.GetSoldResponse, error) {
		return api.GetSold(ctx, &inventoryv1.GetSoldRequest{Catalog: c.name, Sku: sku})
	})
}

func (s *Sale) checkCounts(c *catalog, v *Verdict) {
	expected := firstShelf.after(c.history)
	reader := &buyer{sale: s, catalog: c}
	for sku, want := range expected {
		if want.held+want.sold > want.total {
			v.add(Oversold, "%s: %+v", skus[sku], want)
		}
		if got := reader.look(sku); got != want {
			v.add(Miscounted, "%s: %+v, want %+v", skus[sku], got, want)
		}
	}
	if got, want := s.countsOf(c, lapsingSKU).GetSold(), int64(c.done[payLate]); got != want {
		v.add(Miscounted, "%d units were sold to %d late payments", got, want)
	}
	for _, message := range c.errors {
		v.add(Unresolved, "%s", message)
	}
}

func (s *Sale) checkReservations(c *catalog, v *Verdict) {
	stored := map[string]inventoryv1.State{}
	request := &inventoryv1.ListReservationsRequest{Catalog: c.name, PageSize: 1000}
	for {
		page := must(s, func(ctx context.Context, api service) (*inventoryv1.ListReservationsResponse, error) {
			return api.ListReservations(ctx, request)
		})
		for _, r := range page.GetReservations() {
			stored[r.GetReservationId()] = r.GetState()
			// A final refusal leaves a record with no items.
			if _, promised := c.promised[r.GetReservationId()]; !promised && len(r.GetItems()) > 0 {
				v.add(Phantom, "%v", r)
			}
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			break
		}
	}
	for id, want := range c.promised {
		if stored[id] != want {
			v.add(Lost, "%s is %v, want %v", id, stored[id], want)
		}
	}
}

func (s *Sale) checkLedger(c *catalog, v *Verdict) {
	s.t.Helper()
	var ledger, followed []uint64
	var list waitingList
	err := s.readLedger(c.name, false, func(event *inventoryv1.Event, digest uint64) {
		ledger = append(ledger, digest)
		if err := list.replay(event); err != nil {
			v.add(Unfair, "event %d: %v", event.GetSequence(), err)
		}
	})
	if err != nil {
		s.t.Fatalf("read the ledger: %v", err)
	}
	if len(list.ids) > 0 {
		v.add(Unfair, "%v had no offer", list.ids)
	}
	if list.handedOn == 0 {
		s.t.Errorf("too little traffic in %s: no unit passed from one waiter to the next", c.name)
	}
	var followErr error
	proctest.Eventually(s.t, "the follower to catch up", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		followed, followErr = c.followed, c.followErr
		return len(followed) >= len(ledger) || followErr != nil
	})
	if followErr != nil || !slices.Equal(followed, ledger) {
		v.add(LedgerRewritten, "it saw %d events of %d; its error is %v", len(followed), len(ledger), followErr)
	}
}

func (s *Sale) checkCatalog(c *catalog, v *Verdict) {
	audit := must(s, func(ctx context.Context, api service) (*inventoryv1.AuditResponse, error) {
		return api.Audit(ctx, &inventoryv1.AuditRequest{Catalog: c.name})
	})
	if !audit.GetConsistent() {
		v.add(AuditFailed, "%v", audit.GetDifferences())
	}
	list := must(s, func(ctx context.Context, api service) (*inventoryv1.ListCatalogsResponse, error) {
		return api.ListCatalogs(ctx, &inventoryv1.ListCatalogsRequest{})
	})
	if !slices.ContainsFunc(list.GetCatalogs(), func(l *inventoryv1.Catalog) bool { return l.GetName() == c.name && !l.GetFrozen() }) {
		v.add(Frozen, "%s among %v", c.name, list.GetCatalogs())
	}
}

func (s *Sale) checkHistory(c *catalog, v *Verdict) {
	s.t.Helper()
	for _, a := range slices.Concat(modelled, unmodelled) {
		if v.Calls += c.done[a]; c.done[a] == 0 {
			s.t.Errorf("too little traffic in %s: no %s", c.name, a)
		}
	}
	switch linearizable(c.history, checkerTimeout) {
	case porcupine.Ok:
	case porcupine.Illegal:
		v.add(NotLinearizable, "%d calls in %s", len(c.history), c.name)
	case porcupine.Unknown:
		s.t.Errorf("the checker did not finish the %d calls of %s in %v", len(c.history), c.name, checkerTimeout)
	}
}
