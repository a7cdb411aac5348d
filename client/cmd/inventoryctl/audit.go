package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

type auditCmd struct{}

func (auditCmd) Help() string {
	return `It is safe during a sale, and exits with 5 if it finds a difference.

Examples:

	inventoryctl audit --catalog arena`
}

func (auditCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	report, err := catalog.Audit(ctx)
	if err != nil {
		return err
	}
	if report.GetConsistent() {
		return s.say(report, "Consistent up to sequence %d: %s, %s, %s.", report.GetSequence(),
			plural(report.GetSkus(), "SKU"), plural(report.GetReservations(), "reservation"), plural(report.GetEvents(), "event"))
	}
	verdict := withExit(exitCheckFailed, fmt.Errorf("the audit found %s", plural(report.GetDifferenceCount(), "difference")))
	if s.JSON {
		return errors.Join(verdict, s.printJSON(report))
	}
	table := display.NewTable(s.out, []display.Column{{Title: "OF"}, {Title: "FIELD"}, {Title: "LEDGER"}, {Title: "STORED"}}...)
	for _, d := range report.GetDifferences() {
		of := phrases(labelled("SKU", d.GetSku()), labelled("reservation", d.GetReservationId()), labelled("buyer", d.GetBuyerId()))
		table.Row(of, d.GetField(), d.GetLedger(), d.GetStored())
	}
	table.Flush()
	return verdict
}
