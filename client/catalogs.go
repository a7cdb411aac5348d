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
	request := &inventoryv1.DeleteCatalogRequest{Catalog: c.name, Force: force}
	_, err := callUntimed(ctx, c.client, notIdempotent, "", c.client.api.DeleteCatalog, request)
	return err
}

// Thaw reopens a catalog that was frozen because Redis lost data, and reports whether it was
// frozen. It is never sent twice.
func (c *Catalog) Thaw(ctx context.Context) (thawed bool, _ error) {
	response, err := call(ctx, c.client, notIdempotent, "", c.client.api.ThawCatalog, &inventoryv1.ThawCatalogRequest{Catalog: c.name})
	return response.GetThawed(), err
}

// Audit checks the counters and the reservation records against the ledger. It is
// safe during a sale, and its time grows with the catalog.
func (c *Catalog) Audit(ctx context.Context) (*AuditReport, error) {
	return callUntimed(ctx, c.client, readOnly, "", c.client.api.Audit, &inventoryv1.AuditRequest{Catalog: c.name})
}
