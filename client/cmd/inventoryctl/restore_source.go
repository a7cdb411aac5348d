package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/pgsync"
)

// untilValue is a sequence, or a time in the past.
type untilValue struct{ point backup.Until }

func (u *untilValue) UnmarshalText(text []byte) error {
	if sequence, err := strconv.ParseInt(string(text), 10, 64); err == nil && sequence > 0 {
		u.point = backup.Until{Sequence: &sequence}
		return nil
	}
	var t timeValue
	if err := t.UnmarshalText(text); err != nil || t.at.IsZero() || t.at.After(time.Now()) {
		return fmt.Errorf("%q is neither a sequence from 1 up nor a past time, such as 2030-06-01T10:00+02:00 or -15m", text)
	}
	u.point = backup.Until{Time: t.at}
	return nil
}

// text is empty if the flag was not given.
func (u untilValue) text() string {
	if u.point.Sequence != nil {
		return "sequence " + number(*u.point.Sequence)
	}
	return when(!u.point.Time.IsZero(), u.point.Time.Local().Format(time.RFC3339))
}

// database also matches a mistyped URL and libpq's "host=… password=…", because the name of a file
// would be printed, password and all.
var database = regexp.MustCompile(`(?i)^\s*postgres(ql)?:|:/.*@|://|\b(password|host|dbname)\s*=`)

func isDatabase(arg string) bool { return database.MatchString(arg) }

// open returns the copy, and a name for it that is safe to print.
func (c *restoreCmd) open(ctx context.Context, s *console) (_ backup.Source, name string, _ error) {
	if !isDatabase(c.From) {
		source, err := backup.Open(c.From)
		if err != nil {
			return nil, "", withExit(exitUsage, err)
		}
		return source, c.From, nil
	}
	source, err := pgsync.OpenCopy(ctx, c.From, cmp.Or(c.FromCatalog, s.catalogName()), c.Until.point)
	if _, stopped := errors.AsType[pgsync.StopError](err); stopped {
		err = withExit(exitRefused, err)
	} else if errors.Is(err, pgsync.ErrBadURL) {
		err = withExit(exitUsage, err)
	}
	return source, "PostgreSQL", err
}
