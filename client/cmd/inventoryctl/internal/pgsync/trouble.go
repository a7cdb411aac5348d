package pgsync

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	outagePause = 500 * time.Millisecond
	// setAsidePause is the time between tries of a catalog that needs someone's help.
	setAsidePause = 2 * time.Second
)

// job is one of the two things that sync does for a catalog. The zero value stands for all that
// comes before them: reaching PostgreSQL, and listing the catalogs.
type job struct{ catalog, kind string }

const (
	tablesJob = "tables"
	backupJob = "backup"
)

// errSkipped means that a job was not tried.
var errSkipped = errors.New("the job was skipped")

// trouble is a series of failures of one job.
type trouble struct {
	err          error
	since, retry time.Time
	// final says that Once has given up.
	final bool
}

// troubles has the jobs that are failing. It reports a series of failures when it starts, when its
// cause changes, and when it ends.
type troubles struct {
	config *Config
	note   func(string)
	// onOutage is called for each temporary error.
	onOutage func(error)

	mu   sync.Mutex
	jobs map[job]trouble
}

// report records how a try of a job went.
func (t *troubles) report(j job, err error) {
	if errors.Is(err, errMoved) || errors.Is(err, errSkipped) || errors.Is(err, errEnded) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	last, failing := t.jobs[j]
	if err == nil {
		if delete(t.jobs, j); failing {
			t.note(fmt.Sprintf("Going on%s after %v.", j.with(" with "), time.Since(last.since).Round(time.Second/10)))
		}
		return
	}
	now, temporary := time.Now(), isOutage(err)
	next := trouble{err: oneLine(err), since: cmp.Or(last.since, now), retry: now.Add(setAsidePause)}
	text := fmt.Sprintf("Setting aside %s: %v", j.with(""), next.err)
	if temporary {
		next.retry, text = now.Add(outagePause), fmt.Sprintf("Waiting%s: %v", j.with(" with "), next.err)
		t.onOutage(err)
	}
	next.final = t.config.Once && (last.final || !temporary || status.Code(err) == codes.NotFound || now.Sub(next.since) > t.config.RetryFor)
	if t.jobs[j] = next; !next.final && (!failing || last.err.Error() != next.err.Error()) {
		t.note(text)
	}
}

// with names the job after a prefix, unless it is the zero one.
func (j job) with(prefix string) string {
	switch j.kind {
	case tablesJob:
		return fmt.Sprintf("%scatalog %q", prefix, j.catalog)
	case backupJob:
		return fmt.Sprintf("%sthe backup of catalog %q", prefix, j.catalog)
	default:
		return ""
	}
}

func (t *troubles) get(j job) (trouble, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, ok := t.jobs[j]
	return found, ok
}

func (t *troubles) has(j job) bool {
	_, ok := t.get(j)
	return ok
}

// mayTry reports whether a job is well, or due for another try.
func (t *troubles) mayTry(j job) bool {
	found, _ := t.get(j)
	return !found.final && !time.Now().Before(found.retry)
}

// forget drops the troubles of the catalogs that are gone.
func (t *troubles) forget(isGone func(catalog string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.jobs, func(j job, _ trouble) bool { return j != job{} && isGone(j.catalog) })
}

func (t *troubles) all() map[job]trouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.jobs)
}

// verdict returns an error for each job that Once has given up, and whether that is all of them.
func (t *troubles) verdict() (failures []error, settled bool) {
	jobs := t.all()
	for j, found := range jobs {
		// The backup is not tried again once the whole catalog has been given up.
		if !found.final && !jobs[job{j.catalog, tablesJob}].final {
			return nil, false
		}
		failures = append(failures, fmt.Errorf("%s: %w", j.with(""), found.err))
	}
	slices.SortFunc(failures, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return failures, true
}
