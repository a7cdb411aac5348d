package seating

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/client"
)

func TestRowsAreReadAndWritten(t *testing.T) {
	for text, want := range map[string]string{
		"A=18":                    "{A 18 [] []}",
		"a=b=4/10/4":              "{a=b 18 [] [4 14]}",
		"A=5..1:odd/2..6:even":    "{A 6 [5 3 1 2 4 6] [3]}",
		"A=10..12,14,W1..W3":      "{A 7 [10 11 12 14 W1 W2 W3] []}",
		"12=A..C/F..D":            "{12 6 [A B C F E D] [3]}",
		"A=08..11":                "{A 4 [08 09 10 11] []}",
		"A=7..7":                  "{A 1 [7] []}",
		"A=7..7/9":                "{A 2 [7 9] [1]}",
		"A=1%2F2,1%2D2,1.5,box a": "{A 4 [1/2 1-2 1.5 box a] []}",
	} {
		row, err := ParseRow(text)
		if got := fmt.Sprint(row); err != nil || got != want || FormatRow(row) != text {
			t.Errorf("%s is read as %s, with error %v, and written as %s", text, got, err, FormatRow(row))
		}
	}
}

func TestBadRowsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"A":                 "write a row like",
		"=4":                "the name",
		"A=0":               "count of 1 to 500",
		"A=4//4":            "count of 1 to 500",
		"A=1-20":            "labels such as 1..20",
		"A=1-10,12":         "as 1..10",
		"A=300/300":         "at most 500",
		"A=1..999999999":    "at most 500",
		"A=1..300,A1..A300": "at most 500",
		"A=1..5/5..9":       `the label "5"`,
		"A=1..20:odd":       "both of its numbers",
		"A=1..9:prime":      ":odd or :even",
		"A=A1..B4":          "not a range",
		"A=1,,2":            "1 to 32 bytes",
		"A=1,5%":            "%25",
		"A=1,%1B":           "control",
	} {
		if _, err := ParseRow(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnyRowSurvivesWriting(t *testing.T) {
	pieces := strings.Fields(`0 1 2 3 4 5 9 A B C . .. , / : ; = " % - 席 :odd`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5_000 {
		row, seen := client.Row{Name: "A"}, map[string]bool{}
		for range 1 + random.IntN(6) {
			var stem string
			for range random.IntN(4) {
				stem += pieces[random.IntN(len(pieces))]
			}
			start, step, width := 8+random.IntN(5), random.IntN(5)-2, random.IntN(3)
			for i := range 1 + random.IntN(5) {
				label := stem
				if step != 0 {
					label += fmt.Sprintf("%0*d", width, start+i*step)
				}
				if label != "" && !seen[label] {
					if row.Seats > 0 && random.IntN(6) == 0 {
						row.Aisles = append(row.Aisles, row.Seats)
					}
					seen[label], row.Labels, row.Seats = true, append(row.Labels, label), row.Seats+1
				}
			}
		}
		if got, err := ParseRow(FormatRow(row)); row.Seats > 0 && (err != nil || !reflect.DeepEqual(got, row)) {
			t.Fatalf("%q is written as %s, and read as %q: %v", row.Labels, FormatRow(row), got.Labels, err)
		}
	}
}

func TestSeatsAreReadAsTheyAreWritten(t *testing.T) {
	for text, labels := range map[string][]string{
		"a:b:7-9":           {"7", "8", "9"},
		"a:b:1001-1002":     {"1001", "1002"},
		"a:b:5,3,1":         {"5", "3", "1"},
		"a:b:09,10":         {"09", "10"},
		"a:b:W%3A1,1%2D2,A": {"W:1", "1-2", "A"},
	} {
		var seats []client.Seat
		for i := range labels {
			seats = append(seats, client.Row{Name: "a:b", Labels: labels}.Seat(int32(i+1)))
		}
		var read Seats
		if err := read.UnmarshalText([]byte(text)); err != nil || !reflect.DeepEqual(read, Seats{"a:b", labels}) || FormatList(seats) != text {
			t.Errorf("%s is read as %q, with error %v, and written as %s", text, read, err, FormatList(seats))
		}
	}
}

// Allocations stand for the work, because they do not vary from run to run.
func TestALongRowTakesNoMoreWorkForEachLabel(t *testing.T) {
	for name, label := range map[string]func(i int) string{
		"no ranges":    func(i int) string { return fmt.Sprint(i * 7 % 500) },
		"short ranges": func(i int) string { return fmt.Sprint(i/4*7%125*4 + i%4) },
		"one range":    func(i int) string { return fmt.Sprint("W", 1000+i) },
	} {
		work := func(seats int) float64 {
			labels := make([]string, seats)
			for i := range labels {
				labels[i] = label(i)
			}
			return testing.AllocsPerRun(1, func() { formatLabels(labels) }) / float64(seats)
		}
		if short, long := work(12), work(500); long > 2*short {
			t.Errorf("%s: a label takes %.0f allocations in a long row, and %.0f in a short one", name, long, short)
		}
	}
}
