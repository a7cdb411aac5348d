package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

// printJSON writes a value on one line.
func (s *console) printJSON(value any) error {
	if message, ok := value.(proto.Message); ok {
		value = apiJSON{message}
	}
	line, err := jsonText(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(s.out, line)
	return err
}

func jsonText(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return display.SafeJSON(strings.TrimSuffix(text.String(), "\n")), err
}

// apiJSON gives a message protobuf's JSON mapping, with the proto's field names and with its zeros.
type apiJSON struct{ proto.Message }

func (m apiJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(m.Message)
}

// printf writes one line of a result for people.
func (s *console) printf(format string, args ...any) error {
	_, err := fmt.Fprintln(s.out, display.Safe(fmt.Sprintf(format, args...)))
	return err
}

// say prints a response for a script, or a sentence for a person.
func (s *console) say(response any, format string, args ...any) error {
	if s.JSON {
		return s.printJSON(response)
	}
	return s.printf(format, args...)
}

// layout is how one kind of message looks in a table.
type layout[M proto.Message] struct {
	columns []display.Column
	cells   func(M) []string
}

// print prints a response for a script, or its main parts for a person.
func (l layout[M]) print(s *console, response proto.Message, parts ...M) error {
	if s.JSON {
		return s.printJSON(response)
	}
	table := display.NewTable(s.out, l.columns...)
	for _, part := range parts {
		table.Row(l.cells(part)...)
	}
	table.Flush()
	return nil
}

// list prints messages as they come, and tells a person when there are none.
func (l layout[M]) list(s *console, messages iter.Seq2[M, error], none string) error {
	table := display.NewTable(s.out, l.columns...)
	defer table.Flush()
	empty := true
	for message, err := range messages {
		if err != nil {
			return err
		}
		empty = false
		if !s.JSON {
			table.Row(l.cells(message)...)
		} else if err := s.printJSON(message); err != nil {
			return err
		}
	}
	if empty && !s.JSON {
		notef("%s", none)
	}
	return nil
}

var countColumns = []display.Column{
	{Title: "SKU"},
	{Title: "TOTAL", Number: true},
	{Title: "AVAILABLE", Number: true},
	{Title: "HELD", Number: true},
	{Title: "SOLD", Number: true},
}

func countCells(s *client.Stock) []string {
	return []string{s.GetSku(), number(s.GetTotal()), number(s.GetAvailable()), number(s.GetHeld()), number(s.GetSold())}
}

var stockLayout = layout[*client.Stock]{
	columns: append(countColumns, display.Column{}),
	cells:   func(s *client.Stock) []string { return append(countCells(s), stockNotes(s)) },
}

var reservationLayout = layout[*client.Reservation]{
	columns: []display.Column{{Title: "RESERVATION"}, {Title: "STATE"}, {Title: "ITEMS"}, {}},
	cells: func(r *client.Reservation) []string {
		return []string{r.GetReservationId(), enumText(r.GetState(), "STATE_"), itemsText(r.GetItems()), reservationNotes(r)}
	},
}

var catalogLayout = layout[*client.CatalogInfo]{
	columns: []display.Column{{Title: "CATALOG"}, {Title: "SEQUENCE", Number: true}, {}},
	cells: func(c *client.CatalogInfo) []string {
		return []string{c.GetName(), number(c.GetSequence()), catalogNotes(c)}
	},
}
