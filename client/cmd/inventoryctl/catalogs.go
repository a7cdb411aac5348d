package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const noCatalogs = "There are no catalogs. The commands init and import make one."

type catalogsCmd struct{}

func (catalogsCmd) Help() string {
	return `Examples:

	inventoryctl catalogs --json | jq -r .name`
}

func (catalogsCmd) Run(ctx context.Context, s *console) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	return catalogLayout.list(s, c.ListCatalogs(ctx), noCatalogs)
}

type updateCatalogCmd struct {
	ruleFlags
	Retention *time.Duration `placeholder:"DURATION" help:"Prune finished reservations and events older than this, such as 30d; 0 keeps everything."`
	Create    bool           `help:"Create the catalog if there is none of this name."`
	consent
}

func (updateCatalogCmd) Help() string {
	return `These rules apply on top of each SKU's, and the limit counts units of any SKU. What you do not name stays as it is.

Examples:

	inventoryctl update-catalog --catalog arena --create --limit 4 --open +90m
	inventoryctl update-catalog --catalog arena --pause`
}

func (c *updateCatalogCmd) Validate() error {
	if len(c.rules()) == 0 && c.Retention == nil && !c.Create {
		return errors.New("give --limit, --open, --close, --pause, --resume, --retention or --create")
	}
	return nil
}

func (c *updateCatalogCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	settings := settingsOf(c.rules())
	if !c.Create {
		settings = append(settings, client.MustExist())
	}
	if c.Retention != nil {
		settings = append(settings, client.Retention(*c.Retention))
	}
	if c.Retention != nil && *c.Retention > 0 {
		action := fmt.Sprintf("delete the finished reservations and the events of catalog %q once they are %s old", catalog.Name(), durationText(*c.Retention))
		if err := c.ask(ctx, action); err != nil {
			return err
		}
	}
	info, err := catalog.Update(ctx, settings...)
	if err != nil {
		return advise(err, inventoryv1.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND, "nothing changed: check --catalog, or add --create")
	}
	return catalogLayout.print(s, &inventoryv1.UpdateCatalogResponse{Catalog: info}, info)
}

func settingsOf(rules []client.Rule) (settings []client.Setting) {
	for _, rule := range rules {
		settings = append(settings, rule)
	}
	return settings
}

type deleteCatalogCmd struct {
	Force bool `help:"Delete it even if units are held or sold, buyers wait, or a reader has events to read."`
	consent
}

func (deleteCatalogCmd) Help() string {
	return `This is how a rehearsal is reset.

Examples:

	inventoryctl delete-catalog --catalog rehearsal --force`
}

func (c *deleteCatalogCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	action := fmt.Sprintf("delete catalog %q at %s with its stock, reservations and ledger", catalog.Name(), strings.Join(s.Addr, ", "))
	if err := c.ask(ctx, action); err != nil {
		return err
	}
	if err := catalog.Delete(ctx, c.Force); err != nil {
		return advise(err, inventoryv1.ErrorReason_ERROR_REASON_IN_USE, "add --force")
	}
	return s.say(&inventoryv1.DeleteCatalogResponse{}, "Deleted catalog %q.", catalog.Name())
}

type thawCmd struct{ consent }

func (thawCmd) Help() string {
	return `Put the counts right first: selling from counts that went backwards oversells.

Examples:

	inventoryctl thaw --catalog arena`
}

func (c *thawCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	if err := c.ask(ctx, fmt.Sprintf("let catalog %q sell from its present counts", catalog.Name())); err != nil {
		return err
	}
	thawed, err := catalog.Thaw(ctx)
	if err != nil {
		return err
	}
	response := &inventoryv1.ThawCatalogResponse{Thawed: thawed}
	if !thawed {
		return s.say(response, "Catalog %q was not frozen.", catalog.Name())
	}
	return s.say(response, "Thawed catalog %q.", catalog.Name())
}
