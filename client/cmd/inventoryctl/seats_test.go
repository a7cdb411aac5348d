package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/seating"
)

func rowOf(name string, seats int32, free ...byte) client.RowMap {
	return client.RowMap{Row: client.Row{Name: name, Seats: seats}, Free: free}
}

func TestSeatMapAlignsAnyRowName(t *testing.T) {
	view := &seatMapView{&client.SeatMap{Stock: unsold("hall\u202e"), Rows: []client.RowMap{
		rowOf("一階", 14, 0b11100111, 0b111110), rowOf("B\u202e", 3, 0b001),
	}}}
	wantFrame(t, frame(view, time.Time{}, 80, 24), `
hall\u202e  total 100, available 100, held 0, sold 0
ROW      FREE  1         11
一階       11  ···██···█·····
B\u202e     1  ·██
· free  █ taken
`)
}

func TestAnyHallFitsAnyScreenAndShowsItsLastSeat(t *testing.T) {
	for _, hall := range []struct{ rows, seats int }{{100, 200}, {200, 500}, {10_000, 10}, {1, 500}} {
		seats := &client.SeatMap{Stock: unsold("hall")}
		for i := range hall.rows {
			seats.Rows = append(seats.Rows, rowOf(fmt.Sprint("二階バルコニー席・舞台に向かって左 ", i), int32(hall.seats), bytes.Repeat([]byte{0}, 63)...))
		}
		seats.Rows[hall.rows-1].Free[(hall.seats-1)/8] = 1 << ((hall.seats - 1) % 8)
		for _, screen := range []struct{ width, height int }{{80, 23}, {40, 8}, {250, 60}} {
			lines := strings.Split(strings.TrimSuffix(frame(&seatMapView{seats}, time.Time{}, screen.width, screen.height), "\n"), "\n")
			last := []rune(lines[len(lines)-2])
			if len(lines) > screen.height || !strings.ContainsRune("▓▒░·", last[len(last)-1]) {
				t.Errorf("%v on %v:\n%s", hall, screen, strings.Join(lines, "\n"))
			}
		}
	}
}

func TestSeatMapShowsAsMuchOfTheLayoutAsFits(t *testing.T) {
	row, err := seating.ParseRow("A=19..1:odd/2..20:even")
	if err != nil {
		t.Fatal(err)
	}
	view := &seatMapView{&client.SeatMap{Stock: unsold("hall"), Rows: []client.RowMap{{Row: row, Free: []byte{0xfe, 0xff, 0xff}}}}}
	for width, want := range map[int]string{
		80: "██ 17 15 13 11  9  7  5  3  1 |  2  4  6  8 10 12 14 16 18 20",
		60: "█········· ··········  19..1:odd/2..20:even",
		40: "█········· ··········",
		30: "▒·········",
	} {
		if got := frame(view, time.Time{}, width, 24); !strings.Contains(got, "SEATS\nA      19  "+want+"\n") {
			t.Errorf("in %d columns the map is\n%s", width, got)
		}
	}
}
