package seating

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/inventoryd/inventoryd/client"
)

// Seats are some seats of one row, named as their tickets show them: by label if the row has labels,
// and otherwise by number. They are written ROW:SEATS, as in C:7, C:7-10 or C:1,3,W1.
type Seats struct {
	Row     string
	Printed []string
}

// UnmarshalText reads ROW:SEATS. The row's name ends at the last colon.
func (s *Seats) UnmarshalText(text []byte) error {
	if err := s.parse(string(text)); err != nil {
		return fmt.Errorf("%.60q is not ROW:SEATS, such as C:7, C:7-10 or C:1,3: %w", text, err)
	}
	return nil
}

func (s *Seats) parse(text string) error {
	at := strings.LastIndexByte(text, ':')
	if at < 0 {
		return errors.New("it has no colon")
	}
	*s = Seats{Row: text[:at]}
	for part := range strings.SplitSeq(text[at+1:], ",") {
		if ends := hyphenRange.FindStringSubmatch(part); ends != nil {
			if numberOf(ends[2]) < numberOf(ends[1]) {
				return errors.New("the lower number comes first")
			}
			part = ends[1] + ".." + ends[2]
		}
		printed, err := parseLabels(part)
		if err != nil {
			return err
		}
		s.Printed = append(s.Printed, printed...)
	}
	return nil
}

// numberOf returns the number that text is, or -1.
func numberOf(text string) int32 {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return -1
	}
	return int32(n)
}

// Resolve returns the seats for a request, given whether their row has labels.
func (s Seats) Resolve(labelled bool) []client.Seat {
	seats := make([]client.Seat, len(s.Printed))
	for i, printed := range s.Printed {
		if number := numberOf(printed); number >= 0 && !labelled {
			seats[i] = client.Seat{Row: s.Row, Number: number}
		} else {
			seats[i] = client.Seat{Row: s.Row, Label: printed}
		}
	}
	return seats
}

// FormatList writes seats as [Seats] reads them, with neighbours joined: A:4-6 B:1 C:5,3,1.
func FormatList(seats []client.Seat) string {
	var runs []string
	for len(seats) > 0 {
		n := 1
		for n < len(seats) && seats[n].Row == seats[0].Row && seats[n].Number == seats[n-1].Number+1 {
			n++
		}
		runs, seats = append(runs, seats[0].Row+":"+formatRun(seats[:n])), seats[n:]
	}
	return strings.Join(runs, " ")
}

func formatRun(seats []client.Seat) string {
	printed := make([]string, len(seats))
	first := numberOf(seats[0].Printed())
	countsUp := first >= 0 && len(seats) > 1
	for i, seat := range seats {
		printed[i] = escape(seat.Printed())
		countsUp = countsUp && printed[i] == strconv.Itoa(int(first)+i)
	}
	if countsUp {
		return printed[0] + "-" + printed[len(printed)-1]
	}
	return strings.Join(printed, ",")
}
