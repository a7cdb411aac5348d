package pgsync

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// StopError means that going on would make the tables wrong. It says what to do.
type StopError struct{ error }

func stopf(format string, args ...any) error { return StopError{fmt.Errorf(format, args...)} }

// transientStates are the prefixes of the SQLSTATEs that are worth a retry: a broken connection, a
// standby or a transaction that timed out, a deadlock, a full disk, a lock, a shutdown, an I/O
// error, and what the pooler Supavisor gives for a lost connection.
var transientStates = []string{"08", "25", "40", "53", "55P03", "57", "58", "XX000"}

// isOutage reports whether an error is temporary, so that the sync should wait and retry.
func isOutage(err error) bool {
	if _, stop := errors.AsType[StopError](err); stop {
		return false
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(transientStates, func(state string) bool { return strings.HasPrefix(e.Code, state) })
	}
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.InvalidArgument, codes.FailedPrecondition, codes.Unimplemented, codes.DataLoss:
		return false
	default:
		return true
	}
}

// oneLine joins the lines of a failure to connect, which has one for each attempt.
func oneLine(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return errors.New(strings.Join(slices.Compact(strings.Split(err.Error(), "\n\t")), " "))
	}
	return err
}

func reasonOf(err error) inventoryv1.ErrorReason {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e.Reason
	}
	return 0
}

// joinFailures is errors.Join on one line.
func joinFailures(failures []error) (joined error) {
	for _, err := range failures {
		if joined != nil {
			err = fmt.Errorf("%w; %w", joined, err)
		}
		joined = err
	}
	return joined
}
