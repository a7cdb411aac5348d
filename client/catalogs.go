package client

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// ListCatalogs yields the catalogs that the caller may see, by name.
func (c *Client) ListCatalogs(ctx context.Context) iter.Seq2[*CatalogInfo, error] {
	return c.ListCatalogsWithPrefix(ctx, "")
}

// ListCatalogsWithPrefix is [Client.ListCatalogs] for the catalogs whose names start with prefix.
func (c *Client) ListCatalogsWithPrefix(ctx context.Context, prefix string) iter.Seq2[*CatalogInfo, error] {
	// A replica of the previous release ignores the prefix.
	isOther := func(info *CatalogInfo) bool { return !strings.HasPrefix(info.GetName(), prefix) }
	return pages(func(token string) ([]*CatalogInfo, string, error) {
		request := &inventoryv1.ListCatalogsRequest{Prefix: prefix, PageSize: inventory.MaxPageSize, PageToken: token}
		response, err := callUntimed(ctx, c, readOnly, "", c.api.ListCatalogs, request)
		return slices.DeleteFunc(response.GetCatalogs(), isOther), response.GetNextPageToken(), err
	})
}

// GetMemory returns how much memory Redis uses, and the limit at which it refuses reservations.
func (c *Client) GetMemory(ctx context.Context) (*Memory, error) {
	return call(ctx, c, readOnly, "", c.api.GetMemory, &inventoryv1.GetMemoryRequest{})
}

// Update changes the given settings of the catalog. It creates the catalog, unless [MustExist] is
// among them. The catalog's rules apply in addition to each SKU's. It is never sent twice.
func (c *Catalog) Update(ctx context.Context, settings ...Setting) (*CatalogInfo, error) {
	request := collect(settings)
	request.Catalog = c.name
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.UpdateCatalog, request)
	return response.GetCatalog(), err
}

// Delete removes the catalog with its stock, reservations and ledger. It needs force if the
// catalog has held or sold units, waiters or unread events. It is never sent twice.
func (c *Catalog) Delete(ctx context.Context, force bool) error {
	return c.DeleteWith(ctx, Deletion{Force: force})
}

// Deletion is the options of [Catalog.DeleteWith].
type Deletion struct {
	// Force deletes a catalog that has held or sold units, waiters or unread events.
	Force bool
	// Reason is kept after the catalog is gone, with the token's name.
	Reason string
}

// DeleteWith is [Catalog.Delete] with a reason.
func (c *Catalog) DeleteWith(ctx context.Context, d Deletion) error {
	request := &inventoryv1.DeleteCatalogRequest{Catalog: c.name, Force: d.Force, Reason: d.Reason}
	_, err := callUntimed(ctx, c.client, notIdempotent, "", c.client.api.DeleteCatalog, request)
	return err
}

// Freeze stops the catalog's orders, payments and expiries until [Catalog.Thaw]. It reports false
// if the catalog was frozen already. It is never sent twice.
func (c *Catalog) Freeze(ctx context.Context, reason string) (froze bool, _ error) {
	request := &inventoryv1.FreezeCatalogRequest{Catalog: c.name, Reason: reason}
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.FreezeCatalog, request)
	return response.GetFrozen(), err
}

// FreezeIfLost is [Catalog.Freeze] for a reader of the ledger that got [ErrCursorGone]. It freezes
// the catalog only if Redis has lost the event with this cursor, and counts the events up to that
// one as missing.
func (c *Catalog) FreezeIfLost(ctx context.Context, cursor, reason string) (froze bool, _ error) {
	if cursor == "" {
		return false, nil // A reader that has read nothing knows of no loss.
	}
	request := &inventoryv1.FreezeCatalogRequest{Catalog: c.name, Reason: reason, LostCursor: cursor}
	response, err := call(ctx, c.client, idempotent, "", c.client.api.FreezeCatalog, request)
	return response.GetFrozen(), err
}

// CheckCursor says what became of the event with this cursor, why the catalog is frozen, and who
// last deleted it. The cursor may be empty, and the catalog need not exist.
func (c *Catalog) CheckCursor(ctx context.Context, cursor string) (*CursorCheck, error) {
	return call(ctx, c.client, readOnly, "", c.client.api.CheckCursor, &inventoryv1.CheckCursorRequest{Catalog: c.name, Cursor: cursor})
}

// Thaw reopens a frozen catalog, and reports whether it was frozen. It is never sent twice.
func (c *Catalog) Thaw(ctx context.Context) (thawed bool, _ error) {
	return c.ThawWith(ctx, Thawing{})
}

// Thawing is the options of [Catalog.ThawWith].
type Thawing struct {
	// Force thaws a catalog that has moved. Make sure that it does not sell at its new address.
	Force bool
	// Reason is a note for the ledger.
	Reason string
}

// ThawWith is [Catalog.Thaw] with a reason, or for a catalog that has moved.
func (c *Catalog) ThawWith(ctx context.Context, t Thawing) (thawed bool, _ error) {
	request := &inventoryv1.ThawCatalogRequest{Catalog: c.name, Force: t.Force, Reason: t.Reason}
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.ThawCatalog, request)
	return response.GetThawed(), err
}

// Audit checks the counters and the reservation records against the ledger. It is
// safe during a sale, and its time grows with the catalog.
func (c *Catalog) Audit(ctx context.Context) (*AuditReport, error) {
	return callUntimed(ctx, c.client, readOnly, "", c.client.api.Audit, &inventoryv1.AuditRequest{Catalog: c.name})
}
