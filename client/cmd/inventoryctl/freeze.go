package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type freezeCmd struct {
	Reason string `may-be-empty:"" placeholder:"TEXT" help:"Why. It is shown by status, and kept in the ledger."`
}

func (freezeCmd) Help() string {
	return `Reads, changes of stock and rules, and reserve --override still work. To stop new orders but take payments, use update-catalog --pause.

Examples:

	inventoryctl freeze --catalog arena --reason "wrong prices"`
}

func (c *freezeCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	// A freeze with neither a reason nor an actor would look like one that follows lost data.
	froze, err := catalog.Freeze(ctx, cmp.Or(c.Reason, "none given"))
	if err != nil {
		return err
	}
	response := &inventoryv1.FreezeCatalogResponse{Frozen: froze}
	if !froze {
		return s.say(response, "Catalog %q was frozen already.", catalog.Name())
	}
	return s.say(response, "Froze catalog %q.", catalog.Name())
}

type thawCmd struct {
	Force bool `help:"Thaw a catalog that has moved. Make sure that it does not sell at its new address."`
	reasonFlag
	consent
}

func (thawCmd) Help() string {
	return `After lost data, run restore first: selling from counts that went backwards oversells.

Examples:

	inventoryctl thaw --catalog arena --reason "the lost orders are back"`
}

func (c *thawCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	// A replica of the previous release cannot say why, but it can thaw.
	check, _ := catalog.CheckCursor(ctx, "")
	freeze := check.GetCatalog().GetFreeze()
	if freeze.GetMovedTo() != "" && !c.Force {
		return withExit(exitRefused, errors.New(movedText(check.GetCatalog())+": add --force only if it does not sell there"))
	}
	action := phrases(
		fmt.Sprintf("let catalog %q sell from its present counts", catalog.Name()),
		labelled("although", cmp.Or(missingText(freeze), when(check.GetCatalog().GetFrozen() && followsLoss(freeze), "it has lost data"))),
		labelled("although it has moved to", freeze.GetMovedTo()),
	)
	if err := c.ask(ctx, action); err != nil {
		return err
	}
	thawed, err := catalog.ThawWith(ctx, client.Thawing{Force: c.Force, Reason: c.Reason})
	if err != nil {
		return err
	}
	response := &inventoryv1.ThawCatalogResponse{Thawed: thawed}
	if !thawed {
		return s.say(response, "Catalog %q was not frozen.", catalog.Name())
	}
	return s.say(response, "Thawed catalog %q.", catalog.Name())
}
