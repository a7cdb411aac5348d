package stockfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?:\d\d)(:\d\d(?:\.\d+)?)?)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)

// ParseTime reads an ISO 8601 time that names its zone, to the millisecond.
func ParseTime(text string) (time.Time, error) { return parseTimeIn(text, nil) }

var errNoZone = errors.New("has no time zone; write it like " + exampleTime)

const exampleTime = "2030-06-01T10:00+02:00 or 2030-06-01 08:00 UTC"

// parseTimeIn is ParseTime, but also takes a time without a zone if local is not nil.
func parseTimeIn(text string, local *time.Location) (time.Time, error) {
	if match := isoTime.FindStringSubmatch(strings.ToUpper(text)); match != nil {
		date, clock, seconds := match[1], match[2], cmp.Or(match[3], ":00")
		zone := zoneSpellings.Replace(match[4])
		if zone == "" && local == nil {
			return time.Time{}, fmt.Errorf("%q %w", text, errNoZone)
		}
		for _, layout := range []string{time.DateTime + "Z0700", time.DateTime + "Z07"} {
			t, err := time.Parse(layout, date+" "+clock+seconds+cmp.Or(zone, "Z"))
			if err != nil || t.UnixMilli() <= 0 {
				continue
			}
			t = t.Truncate(time.Millisecond).UTC()
			if zone == "" {
				return onClockOf(local, t)
			}
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time like %s", text, exampleTime)
}

var zoneSpellings = strings.NewReplacer("UTC", "Z", "GMT", "Z", ":", "")

// onClockOf interprets the date and time of wall in a zone. It fails if a change of daylight
// saving time skips or repeats that time.
func onClockOf(zone *time.Location, wall time.Time) (time.Time, error) {
	var instants []time.Time
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := instant.In(zone).Zone(); actual == offset && !slices.Contains(instants, instant) {
			instants = append(instants, instant)
		}
	}
	if len(instants) != 1 {
		return time.Time{}, fmt.Errorf("%s is skipped or comes twice as the clocks change in %s; write it with its offset", wall.Format(time.DateTime), zone)
	}
	return instants[0], nil
}
