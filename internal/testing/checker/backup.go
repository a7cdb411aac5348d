package checker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/testing/copytest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// This file makes copies, and notes what the catalog showed when each was made.

// backup is a whole copy, with what the player knew and the API showed as of its sequence.
type backup struct {
	copy   copytest.Copy
	state  *snapshot
	ledger []*pb.Event
	shown  picture
}

// readCopy takes the game's copy N steps further. It starts one if there is none.
func (p *player) readCopy(s Step) []answer {
	c := p.openCopy()
	var err error
	for i := int64(0); i < s.N && err == nil; i++ {
		err = c.Step(p.ctx, p.api(s))
	}
	return []answer{{failed: err, record: func() error {
		p.copy = c
		return nil
	}}}
}

func (p *player) openCopy() copytest.Copy {
	return copytest.Copy{Catalog: p.catalog, Data: slices.Clip(p.copy.Data), Last: p.copy.Last}
}

// backUp catches the game's copy up, and keeps it. It sweeps first, so that looking at the catalog changes nothing.
func (p *player) backUp(s Step) *Failure {
	if failure := p.play(Game{{Do: doSweep}}); failure != nil {
		return failure
	}
	p.traceStep(fmt.Sprintf("copy %d: ", len(p.backups)), s)
	p.copy = p.openCopy()
	err := p.copy.CatchUp(p.ctx, p.api(s))
	shown, lookErr := p.look(s, p.catalog, p.state.sequence)
	if err = cmp.Or(err, lookErr); err != nil {
		return broken(noFailures, err)
	}
	if got := p.copy.Last.GetSequence(); got != p.state.sequence {
		return broken(exactCopy, fmt.Errorf("the copy ends at %d, and the ledger at %d", got, p.state.sequence))
	}
	p.backups = append(p.backups, &backup{copy: p.copy, state: p.state.clone(), ledger: slices.Clip(p.ledger), shown: shown})
	if s.Close {
		err, p.copy = p.copy.Close(p.ctx, p.api(s)), copytest.Copy{}
	}
	return broken(noFailures, err)
}

// picture has everything that the API shows of a catalog, by name. It has no cursors, because those name their catalog.
type picture map[string]proto.Message

// look returns the picture of a catalog as of a sequence. A restore may have added a thaw after that.
func (p *player) look(s Step, catalog string, sequence int64) (picture, error) {
	api, shown := p.api(s), picture{}
	stock, stockErr := api.ListStock(p.ctx, &pb.ListStockRequest{Catalog: catalog})
	audit, auditErr := api.Audit(p.ctx, &pb.AuditRequest{Catalog: catalog})
	shown["the stock"], shown["the audit"] = stock, &pb.AuditResponse{Consistent: audit.GetConsistent(), Differences: audit.GetDifferences()}

	reservations, err := p.listAll(s, catalog)
	for _, r := range reservations {
		if r.GetState() == waiting { // Only this call shows a waiter's place.
			response, getErr := api.GetReservation(p.ctx, &pb.GetReservationRequest{Catalog: catalog, ReservationId: r.GetReservationId()})
			r, err = response.GetReservation(), cmp.Or(err, getErr)
		}
		shown["the reservation "+r.GetReservationId()] = r
	}
	readers, readersErr := api.ListReaders(p.ctx, &pb.ListReadersRequest{Catalog: catalog})
	for _, r := range readers.GetReaders() {
		shown["the reader "+r.GetName()] = &pb.Reader{Sequence: r.GetSequence()}
	}
	events, eventsErr := p.readEvents(s, catalog, "")
	for _, e := range events {
		if e.Cursor = ""; e.GetCatalog() != nil {
			e.Catalog.Name = ""
		}
		if e.GetSequence() <= sequence || e.GetKind() != thawedEvent {
			shown[fmt.Sprint("event ", e.GetSequence())] = e
		}
	}
	check, checkErr := api.CheckCursor(p.ctx, &pb.CheckCursorRequest{Catalog: catalog})
	if c := check.GetCatalog(); c != nil {
		c.Name, c.Sequence, c.ReaderLag, c.CopyPosition = "", 0, nil, 0
		shown["the catalog"] = c
	}
	return shown, errors.Join(stockErr, auditErr, err, readersErr, eventsErr, checkErr)
}

func (original picture) compare(restored picture) error {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(original)), slices.Sorted(maps.Keys(restored))) {
		if !proto.Equal(original[name], restored[name]) {
			return fmt.Errorf("%s was {%v}, and is restored as {%v}", name, original[name], restored[name])
		}
	}
	return nil
}
