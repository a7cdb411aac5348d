package main

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// The exit codes, which scripts rely on.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitRefused     = 3 // the server understood and said no
	exitUnknown     = 4 // the command may have taken effect
	exitCheckFailed = 5 // an audit or a rehearsal found a fault, or a restore is not complete
	exitNotFound    = 6
	exitInterrupted = 130
)

type exitError struct {
	error
	code int
}

func (e *exitError) Unwrap() error { return e.error }

// withExit gives an error an exit code other than the one that its kind implies.
func withExit(code int, err error) error { return &exitError{error: err, code: code} }

func exitCodeOf(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code
	}
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return exitUnknown
	case errors.Is(err, client.ErrRefused):
		return exitRefused
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	switch status.Code(err) {
	case codes.OK:
		return 0
	case codes.InvalidArgument:
		return exitUsage
	case codes.AlreadyExists, codes.FailedPrecondition:
		return exitRefused
	case codes.NotFound:
		return exitNotFound
	default:
		return exitFailed
	}
}

// advice suggests a command or a flag for each error reason. The server's own messages name RPCs
// and fields.
var advice = map[inventoryv1.ErrorReason]string{
	inventoryv1.ErrorReason_ERROR_REASON_CATALOG_NOT_FOUND:   "check --catalog against `inventoryctl catalogs`",
	inventoryv1.ErrorReason_ERROR_REASON_SKU_NOT_FOUND:       "see `inventoryctl list` and `inventoryctl init`",
	inventoryv1.ErrorReason_ERROR_REASON_SEAT_NOT_FOUND:      "see `inventoryctl seats`",
	inventoryv1.ErrorReason_ERROR_REASON_READER_NOT_FOUND:    "see `inventoryctl readers`",
	inventoryv1.ErrorReason_ERROR_REASON_SKU_EXISTS:          "see `inventoryctl adjust`, `inventoryctl set-rules` and `inventoryctl add-rows`",
	inventoryv1.ErrorReason_ERROR_REASON_BUYER_REQUIRED:      "add --buyer",
	inventoryv1.ErrorReason_ERROR_REASON_CATALOG_FROZEN:      "`inventoryctl status` says why, and what to do",
	inventoryv1.ErrorReason_ERROR_REASON_LEDGER_START_PRUNED: "add --accept-pruned to go on without those events",
	inventoryv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED:     "set INVENTORY_TOKEN or --token",
}

// advisedError carries a command's own advice, which replaces the general advice for its reason.
type advisedError struct {
	error
	advice string
}

func (e *advisedError) Unwrap() error { return e.error }

// advise adds advice to an error that has this reason.
func advise(err error, reason inventoryv1.ErrorReason, advice string) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Reason == reason {
		return &advisedError{err, advice}
	}
	return err
}

// adviseOnState is advise for a reservation whose state forbade the call.
func adviseOnState(err error, state client.State, advice string) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.State == state {
		return &advisedError{err, advice}
	}
	return err
}

// settle adds to an unknown outcome the flags with which to run the command again safely.
func settle(err error, flags string) error {
	if unknown, ok := errors.AsType[*client.UnknownOutcomeError](err); ok {
		return fmt.Errorf("%w; to settle it, run the command again with %s %q", err, flags, unknown.ID)
	}
	return err
}

func explain(err error) string {
	if exitCodeOf(err) == exitInterrupted {
		return "interrupted"
	}
	if e, ok := errors.AsType[*advisedError](err); ok {
		return fmt.Sprintf("%v (%s)", err, e.advice)
	}
	if e, ok := errors.AsType[*client.Error](err); ok && advice[e.Reason] != "" {
		return fmt.Sprintf("%v (%s)", err, advice[e.Reason])
	}
	return err.Error()
}
