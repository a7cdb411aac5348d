package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const noCatalogs = "There are no catalogs. The commands init and import make one."

type catalogsCmd struct {
	Prefix string `placeholder:"TEXT" help:"The catalogs whose names start so."`
}

func (catalogsCmd) Help() string {
	return `Examples:

	inventoryctl catalogs --prefix org7.
	inventoryctl catalogs --json | jq -r .name`
}

func (c *catalogsCmd) Run(ctx context.Context, s *console) error {
	sdk, err := s.connect(ctx)
	if err != nil {
		return err
	}
	var steps nextSteps
	catalogs := func(yield func(*client.CatalogInfo, error) bool) {
		for info, err := range sdk.ListCatalogsWithPrefix(ctx, c.Prefix) {
			if steps.add(info); !yield(info, err) {
				return
			}
		}
	}
	if err := catalogLayout.list(s, catalogs, cmp.Or(when(c.Prefix != "", "No catalog starts so."), noCatalogs)); err != nil || s.JSON {
		return err
	}
	return steps.print(s)
}

type updateCatalogCmd struct {
	ruleFlags
	Retention     *time.Duration `placeholder:"DURATION" help:"Prune finished reservations and events older than this, such as 30d; 0 keeps everything."`
	SaleRetention *time.Duration `placeholder:"DURATION" help:"Keep sales for this long, such as 90d, if that is longer than the retention; 0 leaves them to it."`
	Create        bool           `help:"Create the catalog if there is none of this name."`
	reasonFlag
	consent
}

func (updateCatalogCmd) Help() string {
	return `These rules apply on top of each SKU's, and the limit and order sizes count units of any SKU. What you do not name stays as it is.

Examples:

	inventoryctl update-catalog --catalog arena --create --limit 4 --open +90m
	inventoryctl update-catalog --catalog arena --pause --reason "storm warning"
	inventoryctl update-catalog --catalog shop --retention 1d --sale-retention 90d`
}

func (c *updateCatalogCmd) Validate() error {
	if len(c.rules()) == 0 && c.Retention == nil && c.SaleRetention == nil && !c.Create {
		return errors.New("give --limit, --min, --max, --open, --close, --pause, --resume, --retention, --sale-retention or --create")
	}
	return nil
}

func (c *updateCatalogCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	settings := settingsOf(append(c.rules(), client.Reason(c.Reason)))
	if !c.Create {
		settings = append(settings, client.MustExist())
	}
	if c.Retention != nil {
		settings = append(settings, client.Retention(*c.Retention))
	}
	if c.SaleRetention != nil {
		settings = append(settings, client.SaleRetention(*c.SaleRetention))
	}
	if action := c.pruning(catalog.Name()); action != "" {
		if err := c.ask(ctx, action); err != nil {
			return err
		}
	}
	info, err := catalog.Update(ctx, settings...)
	if err != nil {
		return advise(err, inventoryv1.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND, "nothing changed: check --catalog, or add --create")
	}
	if c.SaleRetention != nil && *c.SaleRetention > 0 && info.GetRetention().AsDuration() == 0 {
		notef("Nothing is pruned until the catalog also has a --retention.")
	}
	return catalogLayout.print(s, &inventoryv1.UpdateCatalogResponse{Catalog: info}, info)
}

// pruning says what the new settings would delete, if anything. Any sale retention may be shorter
// than the present one, so each needs consent.
func (c *updateCatalogCmd) pruning(catalog string) string {
	switch {
	case c.Retention != nil && *c.Retention <= 0, c.Retention == nil && c.SaleRetention == nil:
		return ""
	case c.SaleRetention == nil:
		return fmt.Sprintf("delete the finished reservations and the events of catalog %q once they are %s old", catalog, durationText(*c.Retention))
	case c.Retention == nil:
		return fmt.Sprintf("delete the sales of catalog %q once they are older than its retention", catalog) +
			when(*c.SaleRetention > 0, " and "+durationText(*c.SaleRetention))
	default:
		return fmt.Sprintf("delete the events and ended holds of catalog %q once they are %s old, and its sales once they are %s old",
			catalog, durationText(*c.Retention), durationText(max(*c.Retention, *c.SaleRetention)))
	}
}

func settingsOf(rules []client.Rule) (settings []client.Setting) {
	for _, rule := range rules {
		settings = append(settings, rule)
	}
	return settings
}

type deleteCatalogCmd struct {
	Force  bool   `help:"Delete it even if units are held or sold, buyers wait, or a reader has events to read."`
	Reason string `may-be-empty:"" placeholder:"TEXT" help:"Why. It is kept with the token's name, and shown to whoever looks for the catalog."`
	consent
}

func (deleteCatalogCmd) Help() string {
	return `This is how a rehearsal is reset.

Examples:

	inventoryctl delete-catalog --catalog rehearsal --force --reason "the rehearsal is over"`
}

func (c *deleteCatalogCmd) Run(ctx context.Context, s *console, catalog *client.Catalog) error {
	action := fmt.Sprintf("delete catalog %q at %s with its stock, reservations and ledger", catalog.Name(), strings.Join(s.Addr, ", "))
	if err := c.ask(ctx, action); err != nil {
		return err
	}
	if err := catalog.DeleteWith(ctx, client.Deletion{Force: c.Force, Reason: c.Reason}); err != nil {
		return advise(err, inventoryv1.ErrorReason_ERROR_REASON_IN_USE, "add --force")
	}
	return s.say(&inventoryv1.DeleteCatalogResponse{}, "Deleted catalog %q.", catalog.Name())
}
