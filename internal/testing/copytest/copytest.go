// Package copytest copies and restores catalogs through the API, for tests of the server.
package copytest

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"

	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Copy is a copy of a catalog that is being read into memory.
type Copy struct {
	Catalog string
	Data    []byte
	// Last is the latest response.
	Last *pb.ReadCopyResponse
}

// Step reads the next pieces.
func (c *Copy) Step(ctx context.Context, api pb.InventoryServiceClient) error {
	response, err := api.ReadCopy(ctx, &pb.ReadCopyRequest{Catalog: c.Catalog, Cursor: c.Last.GetCursor()})
	if err != nil {
		return err
	}
	for _, piece := range response.GetPieces() {
		c.Data = append(c.Data, piece.GetData()...)
	}
	c.Last = response
	return nil
}

// CatchUp reads until the copy has every change so far.
func (c *Copy) CatchUp(ctx context.Context, api pb.InventoryServiceClient) error {
	for {
		if err := c.Step(ctx, api); err != nil || c.Last.GetCaughtUp() {
			return err
		}
	}
}

// Close ends the copy.
func (c *Copy) Close(ctx context.Context, api pb.InventoryServiceClient) error {
	_, err := api.ReadCopy(ctx, &pb.ReadCopyRequest{Catalog: c.Catalog, Cursor: c.Last.GetCursor(), Close: true})
	return err
}

// Restore is one restore of a copy.
type Restore struct {
	API     pb.InventoryServiceClient
	Catalog string
	Move    bool
	// PartBytes is the size of each part. By default it is 1 MiB.
	PartBytes int
	// Request has what PrepareRestore is asked beyond the catalog and the id. It may be nil.
	Request *pb.PrepareRestoreRequest

	// The steps set the rest. Progress is the last report, with all that was left out.
	ID       string
	Progress *pb.PrepareRestoreResponse
}

// Load writes a copy beside the catalog.
func (r *Restore) Load(ctx context.Context, c *Copy) error {
	r.ID = rand.Text()
	if r.PartBytes == 0 {
		r.PartBytes = 1 << 20
	}
	for part, data := range slices.Collect(slices.Chunk(c.Data, r.PartBytes)) {
		request := &pb.WriteCopyRequest{Catalog: r.Catalog, RestoreId: r.ID, Part: int64(part), Data: data, Format: c.Last.GetFormat(), Move: r.Move}
		if _, err := r.API.WriteCopy(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// Prepare prepares the loaded copy.
func (r *Restore) Prepare(ctx context.Context) error {
	if r.Request == nil {
		r.Request = &pb.PrepareRestoreRequest{}
	}
	r.Request.Catalog, r.Request.RestoreId, r.Progress = r.Catalog, r.ID, nil
	stream, err := r.API.PrepareRestore(ctx, r.Request)
	for err == nil {
		var report *pb.PrepareRestoreResponse
		if report, err = stream.Recv(); err == nil {
			report.LeftOut, r.Progress = append(r.Progress.GetLeftOut(), report.GetLeftOut()...), report
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Finish puts the prepared copy in the catalog's place.
func (r *Restore) Finish(ctx context.Context) (*pb.Catalog, error) {
	response, err := r.API.FinishRestore(ctx, &pb.FinishRestoreRequest{Catalog: r.Catalog, RestoreId: r.ID})
	return response.GetCatalog(), err
}

// Run takes all three steps.
func (r *Restore) Run(ctx context.Context, c *Copy) (*pb.Catalog, error) {
	if err := r.Load(ctx, c); err != nil {
		return nil, err
	}
	if err := r.Prepare(ctx); err != nil {
		return nil, err
	}
	return r.Finish(ctx)
}
