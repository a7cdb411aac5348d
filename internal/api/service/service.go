// Package service has the gRPC handlers. Each checks its request, calls the store
// and converts the answer; package status maps every error.
package service

import (
	"context"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/store"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// Config has a Service's optional parts.
type Config struct {
	// Allows checks the catalogs that admission cannot, because a request has no single
	// one: those of a batch's entries and of ListCatalogs' results.
	Allows func(ctx context.Context, catalog string) bool
	// IsStaff and IsAdmin check the roles that depend on a request's fields. An admin is staff too.
	IsStaff, IsAdmin func(ctx context.Context) bool
	// Actor names a call's token for the ledger.
	Actor func(ctx context.Context) string
	// Outcomes is told how many orders had an outcome.
	Outcomes func(outcome pb.Outcome, n int)
}

// Service implements InventoryService.
type Service struct {
	// Embedding the "unsafe" interface makes it a compile error to leave an RPC without a handler.
	pb.UnsafeInventoryServiceServer

	store  *store.Store
	config Config

	serving context.Context // ends at Drain, for every stream
	drain   context.CancelFunc
}

var _ pb.InventoryServiceServer = (*Service)(nil)

// New returns a Service on a store.
func New(s *store.Store, config Config) *Service {
	if config.Allows == nil {
		config.Allows = func(context.Context, string) bool { return true }
	}
	if config.IsAdmin == nil {
		config.IsAdmin = func(context.Context) bool { return true }
	}
	if config.IsStaff == nil {
		config.IsStaff = config.IsAdmin
	}
	if config.Actor == nil {
		config.Actor = func(context.Context) string { return "" }
	}
	serving, drain := context.WithCancel(context.Background())
	return &Service{store: s, config: config, serving: serving, drain: drain}
}

// Drain ends open streams, and new ones, so that their clients go on with another replica.
func (s *Service) Drain() { s.drain() }

// stream runs a stream's work until its caller goes or the replica drains.
func (s *Service) stream(ctx context.Context, work func(ctx context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.serving, cancel)()
	err := inventory.ErrDraining
	if s.serving.Err() == nil {
		err = work(ctx)
	}
	if err != nil && s.serving.Err() != nil {
		err = inventory.ErrDraining
	}
	return status.Of(err)
}

func (s *Service) note(ctx context.Context, reason string) inventory.Note {
	return inventory.Note{Actor: s.config.Actor(ctx), Reason: reason}
}

// respond returns the response, unless there is a status.
func respond[Response any](response *Response, failure error) (*Response, error) {
	if failure != nil {
		return nil, failure
	}
	return response, nil
}
