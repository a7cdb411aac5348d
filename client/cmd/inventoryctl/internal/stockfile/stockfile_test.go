package stockfile

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/inventory"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// summary is a file's rows as LINE:SKU=QUANTITY, or its problems as LINE: CAUSE.
func summary(text string, options Options) string {
	file, problems := Read(context.Background(), []byte(text), options)
	var parts []string
	for _, p := range problems {
		parts = append(parts, fmt.Sprintf("%d: %v", p.Line, p.Cause))
	}
	if file != nil {
		for _, r := range file.Rows {
			parts = append(parts, fmt.Sprintf("%d:%s=%d", r.Line, r.SKU, r.Quantity))
		}
	}
	return strings.Join(parts, " ")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	excel, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("SKU\tQuantity\r\n鞋\t5\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string][2]string{
		"plain":                {"sku,quantity\n007,0\nb,12", "2:007=0 3:b=12"},
		"semicolons":           {"sku;quantity;name\na;5;b,c\n", "2:a=5"},
		"tabs and a gap":       {"note\tsku\tqty\n\ta\t5\n", "2:a=5"},
		"BOM and CRLF":         {"\uFEFFsku,quantity\r\na,5\r\n", "2:a=5"},
		"CR alone":             {"sku,quantity\ra,5\r", "2:a=5"},
		"UTF-16":               {excel, "2:鞋=5"},
		"order, case, extras":  {"Price, QTY ,Total,Sku\n9.99,5,49.95,a\n", "2:a=5"},
		"padding":              {"sku , quantity\n a\u00a0, 5 \n \"b c\" , \"6\" \n", "2:a=5 3:b c=6"},
		"blank rows":           {"sku,quantity\n\n,\n \na,5\n\n\nb,6\n,,,\n", "5:a=5 8:b=6"},
		"titles":               {"sep=;\n\"Spring, SKU list\nStock;\n\nsku;quantity\na;5\n", "6:a=5"},
		"a cell of two lines":  {"sku,note,quantity\na,\"x\ny\",5\nb,,6\n", "2:a=5 4:b=6"},
		"stray quotes":         {"sku,quantity,note\n24\" tv,5,\nb,6,\"big\nc,7,\nd,8,\"x\"\n", "2:24\" tv=5 3:b=6 4:c=7 5:d=8"},
		"ragged rows":          {"sku,quantity,note\na,5\nb,6,,,\n", "2:a=5 3:b=6"},
		"header again":         {"sku,quantity\na,5\nsku,quantity\nb,6\n", "2:a=5 4:b=6"},
		"whole numbers":        {"sku;qty\na;5,00\nb;1 000\nc;1.000.000\nd;1,000.00\ne;010\nf;1000000000000\n", "2:a=5 3:b=1000 4:c=1000000 5:d=1000 6:e=10 7:f=1000000000000"},
		"apostrophes":          {"sku,quantity\n'007,1\n'90s-tee,2\n'Total,3\n", "2:007=1 3:'90s-tee=2 4:Total=3"},
		"text formulas":        {"sku,quantity\n=\"007\",1\n\"=\"\"008\"\"\",2\n", "2:007=1 3:008=2"},
		"a padded code":        {"sku,quantity,bin\na,1,000\nb,2,045\n", "2:a=1 3:b=2"},
		"a price":              {"sku,quantity,price\na,1,500\nb,0,050\n", "2:a=1 3:b=0"},
		"a total alone":        {"sku,total,limit\na,9,1\n", "2:a=9"},
		"a total of money":     {"SKU,Unit cost,Total,Current qty\nlamp,20,140,7\n", "2:lamp=7"},
		"a flag and a count":   {"SKU,In stock?,In stock,Stock\nlamp,1,1,30\n", "2:lamp=30"},
		"a marked title":       {"SKU,On hand (not editable)\nlamp,3\n", "2:lamp=3"},
		"rows of pictures":     {"Variant SKU,Inventory quantity,Picture\n,,a.png\nlamp,3,b.png\n", "3:lamp=3"},
		"seats give the count": {"sku,quantity,seat_rows\nhall,,A=2; B = 3\n", "2:hall=5"},
		"legacy text, ignored": {"sku,quantity,name\na,5,gr\xf6\xdfe\n", "2:a=5"},
	} {
		if got := summary(c[0], Options{}); got != c[1] {
			t.Errorf("%s: got %s, want %s", name, got, c[1])
		}
	}
}

func TestWhatWouldBeAGuessIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                             "1: found no header",
		"a,5\nb,6\n":                                                   "1: found no header",
		"Spring\nsku,price\na,5\n":                                     `2: the header has no column "quantity"`,
		"sku,quantity\n":                                               "1: there are no rows",
		"sku,quantity\na,\nb,1\n":                                      "2: quantity is blank",
		"sku,quantity\n,5\nb,1\n":                                      "2: sku is blank",
		"sku,quantity\na,\"1,000\"\n":                                  `2: quantity "1,000" is ambiguous`,
		"sku,quantity\na,1.000\n":                                      `2: quantity "1.000" is ambiguous`,
		"sku,quantity\na,1,000\n":                                      "2: quantity may be 1,000",
		"sku,quantity,limit\na,1,500,\n":                               "2: quantity may be 1,500",
		"sku,quantity,limit\na,1,000\n":                                "2: quantity may be 1,000",
		"sku,quantity\na,b,5\n":                                        "2: the row has 3 cells",
		"sku,quantity\n\"a,5\nb,6\n":                                   "2: a quote is not closed",
		"sku,quantity\na,1.5\n":                                        `2: quantity "1.5" is not a whole number`,
		"sku,quantity\na,1E+05\n":                                      `2: quantity "1E+05" is not a whole number`,
		"sku,quantity\na,1000000000001\n":                              `2: quantity "1000000000001" is not a whole number`,
		"sku,quantity\na,1\nb,2\n a,1\n":                               `4: sku "a" is also on line 2`,
		"sku,quantity\n4.00638E+12,1\n":                                `2: sku "4.00638E+12" looks like a number that a spreadsheet rounded`,
		"sku,quantity\na,1\nTotal,1\n":                                 `3: sku "Total" looks like a row of sums`,
		"sku,quantity\ngr\xf6\xdfe,1\n":                                `2: sku "gr\xf6\xdfe" is not UTF-8`,
		"sku,quantity\n\x1b[2J,1\n":                                    `2: sku "\x1b[2J" must not contain control characters`,
		"sku,total,available\na,9,9\nb,9,4":                            `3: quantity could be total ("9") or available ("4"); choose with --quantity-column`,
		"sku,quantity,price\na,1,000\n":                                "2: quantity may be 1,000",
		"sku,quantity,price\na,12,050\n":                               "2: quantity may be 12,050",
		"sku,quantity,note\na,2,025\nb,2,red\n":                        "2: quantity may be 2,025",
		"SKU,Preis,Total\nlamp,20,140\n":                               `1: the header has no column "quantity"; choose one with --quantity-column Total`,
		"SKU,In stock?\nlamp,1\n":                                      `1: the header has no column "quantity"; give the title`,
		"SKU,Available\nlamp,1\nrug,0\n":                               `1: column "Available" has only 0 and 1`,
		"SKU,Current Quantity Depot\nlamp,1\n":                         `1: the header has no column "quantity"; choose one with --quantity-column 'Current Quantity Depot'`,
		"Stock\nRef,Qty,Text\nlamp,1,Stock\n":                          `2: the header has no column "sku"; choose one with --sku-column Ref`,
		"\xbb\xf5\xba\xc5,\xbf\xe2\xb4\xe6\na,1\n":                     "1: the header is not UTF-8; name the file's encoding",
		"sku,quantity\na,-1\n":                                         `2: quantity "-1" is negative; --negative-as-zero`,
		"sku,quantity\n#N/A,1\n":                                       `2: sku "#N/A" looks like a formula that failed`,
		"sku,Warehouse,qty\na,x,1\na,y,1\n":                            `3: sku "a" is also on line 2; add up each SKU's rows with --sum-duplicates, make a SKU for each location with --location-column Warehouse`,
		"sku,qty,open,close\na,1,2031-01-02 9:00Z,2031-01-02 10:00+01": "2: close_time is not after open_time",
		"sku,qty,seat_rows\na,4,A=2;B=3\n":                             "2: quantity is 4 but seat_rows has 5 seats",
		"sku,qty,seat_rows\na,501,A=501\n":                             "2: seat_rows may have at most",
		"sku,qty,draws_from\na,4,x=1;x=2\n":                            `2: draws_from names "x" twice`,
		"sku,qty,draws_from\na,4,x\n":                                  `2: draws_from "x" is not NAME=COUNT`,
		"sku,qty,catalog_paused\na,1,yes\nb,1,\nc,1,no\n":              "4: the catalog's rules differ from those on line 2",
		"PK\x03\x04 and no more":                                       "1: the file is neither CSV nor an .xlsx workbook",
		"sku,qty,paused\na,1,maybe\n":                                  `2: paused "maybe" is not true or false`,
		"sku,qty,open\na,1,2030-06-01 10:00":                           `2: open_time "2030-06-01 10:00" has no time zone`,
		"sku,qty,open\na,1,01/02/2030":                                 `2: open_time "01/02/2030" is not a time`,
		"sku,qty,open\na,1,2030-02-30T1:00Z":                           `2: open_time "2030-02-30T1:00Z" is not a time`,
	} {
		if got := summary(text, Options{}); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestChosenColumns(t *testing.T) {
	if got := summary("Artikel;SKU;Menge;Qty\na;x;5;9\n", Options{SKUColumns: []string{"artikel"}, QuantityColumn: "Menge"}); got != "2:a=5" {
		t.Error(got)
	}
}

func where(t *testing.T, texts ...string) []Condition {
	conditions := make([]Condition, len(texts))
	for i, text := range texts {
		if err := conditions[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return conditions
}

func TestOptions(t *testing.T) {
	const depots = "SKU,Depot,Status,Qty\nlamp,Oslo,active,3\nlamp,Riga,active,-2\nrug,Oslo,draft,Not stocked\nvase,Bern,draft,8\n"
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{depots, Options{Where: where(t, "depot=oslo")}, "2:lamp=3"},
		{depots, Options{Where: where(t, "Depot=Oslo", "Depot=Bern")}, "2:lamp=3 5:vase=8"},
		{depots, Options{Where: where(t, "Depot!=Riga", "Status!=active")}, "5:vase=8"},
		{depots, Options{Where: where(t, "Depot=Rome")}, "1: --where leaves no rows"},
		{depots, Options{Where: where(t, "City=Oslo")}, `1: the header has no column "City", which --where names`},
		{depots, Options{LocationColumn: "City"}, `1: the header has no column "City", which --location-column names`},
		{depots, Options{LocationColumn: "Depot", NegativeAsZero: true}, "2:lamp@Oslo=3 3:lamp@Riga=0 5:vase@Bern=8"},
		{"sku,qty\n,4\na,5\n", Options{Where: where(t, "sku!=")}, "3:a=5"},
		{"sku,qty,city\na,1,K\xf6ln\n", Options{Where: where(t, "city!=Köln")}, `2: "K\xf6ln" is not UTF-8`},
		{"sku,Available\na,1\n", Options{QuantityColumn: "available"}, "2:a=1"},
		{"\xbb\xf5\xba\xc5,\xbf\xe2\xb4\xe6\n\xd0\xac,6\n", Options{Encoding: simplifiedchinese.GBK}, "2:鞋=6"},
		{"sku,qty\nb\xe4r,6\n", Options{Encoding: unicode.UTF8}, "2: sku \"b\uFFFDr\" has lost a letter"},
	} {
		if got := summary(c.text, c.options); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q with %+v: got %s, want %s", c.text, c.options, got, c.want)
		}
	}
	file, _ := Read(t.Context(), []byte(depots+",,draft,\n"), Options{Where: where(t, "SKU!=vase"), LocationColumn: "Depot", NegativeAsZero: true})
	if want := (Tally{Filtered: 1, Empty: 1, NotStocked: 1, Negative: 1}); file.Tally != want {
		t.Errorf("got %+v, want %+v", file.Tally, want)
	}
}

func TestLocalTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2030-06-01 10:00":  "2030-06-01T08:00:00Z",
		"2030-01-01 0:00":   "2029-12-31T23:00:00Z",
		"2030-06-01 10:00Z": "2030-06-01T10:00:00Z",
		"2030-03-31 03:00":  "2030-03-31T01:00:00Z",
		"2030-03-31 02:30":  "", // skipped
		"2030-10-27 02:30":  "", // twice
	} {
		if got, err := parseTimeIn(text, berlin); timeCell(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %v, %v, want %s", text, got, err, want)
		}
	}
}

func TestRules(t *testing.T) {
	file, problems := Read(t.Context(), []byte("SKU,Qty,Colour,Per-buyer limit,Open time,CLOSE_TIME,Paused\na,5,red,2,2030-06-01T10:00+02:00,2030-06-01 9:00:00.0009 utc,Yes\n"), Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	open := time.Date(2030, 6, 1, 8, 0, 0, 0, time.UTC)
	if r := file.Rows[0].Rules; r.Limit != 2 || !r.Open.Equal(open) || !r.Close.Equal(open.Add(time.Hour)) || !r.Paused {
		t.Errorf("got %+v", r)
	}
	if !slices.Equal(file.Ignored, []string{"Colour"}) {
		t.Errorf("ignored %q", file.Ignored)
	}
}

func TestSpreadsheetsGetText(t *testing.T) {
	for _, sku := range []string{"=cmd", "+1", "-x", "@a", "＝1", "007", "1E5", "1.23E+12", "3/4", "12:30 PM", "MAR-1", "Sept2", "(5)", "5%", "TRUE", "'=x"} {
		if escape(sku) != "'"+sku {
			t.Errorf("%s is not marked as text", sku)
		}
	}
	for _, sku := range []string{"sneaker", "A1", "12A-red", "'x", "鞋42", "march"} {
		if escape(sku) != sku {
			t.Errorf("%s is marked for no reason", sku)
		}
	}
}

func TestReadReadsWhatWriteWrote(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"'", `"`, "=", ",", ";", "|", " ", "0", "7", "E+12", ".", "x", "鞋", "\uFEFF", "Total", "sku", "mar"})
	skus := rapid.Map(rapid.SliceOfN(pieces, 1, 5), func(p []string) string { return strings.Join(p, "") }).
		Filter(func(sku string) bool { return inventory.CheckText("sku", sku) == nil })
	rules := rapid.Custom(func(t *rapid.T) Rules {
		r := Rules{Limit: rapid.Int64Range(0, 999).Draw(t, "limit"), Paused: rapid.Bool().Draw(t, "paused")}
		if open := time.UnixMilli(rapid.Int64Range(0, 1<<45).Draw(t, "open")).UTC(); open.Unix() > 0 {
			r.Open, r.Close = open, open.Add(time.Millisecond)
		}
		return r
	})
	part := rapid.Custom(func(t *rapid.T) Part { return Part{skus.Draw(t, "name"), rapid.Int64Range(1, 500).Draw(t, "count")} })
	parts := rapid.SliceOfNDistinct(part, 0, 3, func(p Part) string { return p.Name })
	rapid.Check(t, func(t *rapid.T) {
		sale := &Sale{Rules: rules.Draw(t, "catalog"), SeatRows: map[string][]Part{}}
		var want []*Row
		for i, sku := range rapid.SliceOfNDistinct(skus, 1, 20, rapid.ID).Draw(t, "skus") {
			row := &Row{
				Line: i + 2, SKU: sku, Quantity: rapid.Int64Range(0, inventory.MaxQuantity).Draw(t, "total"),
				Rules: rules.Draw(t, "rules"), Pools: sortedParts(parts.Draw(t, "pools")), SeatRows: parts.Draw(t, "rows"),
			}
			if len(row.SeatRows) > 0 {
				row.Quantity, sale.SeatRows[sku] = seatsIn(row.SeatRows), row.SeatRows
			}
			stock := &client.Stock{Sku: sku, Total: row.Quantity, Rules: row.Rules.Message()}
			for _, pool := range row.Pools {
				stock.DrawsFrom = append(stock.DrawsFrom, &inventoryv1.Item{Sku: pool.Name, Quantity: pool.Count})
			}
			want, sale.Stocks = append(want, row), append(sale.Stocks, stock)
		}
		var text bytes.Buffer
		if err := Write(&text, sale); err != nil {
			t.Fatal(err)
		}
		file, problems := Read(t.Context(), text.Bytes(), Options{})
		if problems != nil {
			t.Fatalf("%s has the problems %v", &text, problems)
		}
		if diff := cmp.Diff(want, file.Rows, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%s was misread: %s", &text, diff)
		}
		if got := file.CatalogRules; (got == nil) != (sale.Rules == Rules{}) || got != nil && *got != sale.Rules {
			t.Fatalf("%s gave the catalog %v", &text, got)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("title\nsku;qty;open\n\"a\" ;5;2030-06-01 10:00Z\n\n\"b\n;1,000"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, problems := Read(t.Context(), data, Options{}); (file == nil) == (problems == nil) {
			t.Errorf("got %v with %v", file, problems)
		}
	})
}
