package stockfile

import (
	"cmp"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

type readCase struct {
	text    string
	options Options
	// want is the whole summary of a file that is read, or the start of that of a refused one.
	want string
}

func checkReadings(t *testing.T, cases []readCase) {
	t.Helper()
	for i, c := range cases {
		got := summary(c.text, c.options)
		if refused := strings.Contains(c.want, ": "); got != c.want && (!refused || !strings.HasPrefix(got, c.want)) {
			t.Errorf("case %d, %.60q: got %s, want %s", i, c.text, got, c.want)
		}
	}
}

func TestUnitsThatCannotBeSoldAreNotOfferedUnasked(t *testing.T) {
	checkReadings(t, []readCase{
		{"货号,库存,可售库存\nbowl,8,5\n", Options{}, `2: quantity could be 库存 ("8") or 可售库存 ("5")`},
		{"品番,在庫数,引当可能数\nbowl,8,5\n", Options{}, `2: quantity could be 在庫数 ("8") or 引当可能数 ("5")`},
		{"Artikelnummer;Bestand;Verfügbar\nbowl;8;5\n", Options{}, "2: quantity could be Bestand"},
		{"SKU,Quantity,Salable Quantity\nbowl,8,-1\n", Options{}, "2: quantity could be Quantity"},
		{"货号,库存,可售库存\nbowl,8,5\n", Options{QuantityColumn: "可售库存"}, "2:bowl=5"},
		{"货号,库存,可售库存\nbowl,8,5\n", Options{QuantityColumn: "库存"}, "2:bowl=8"},
		{"货号,库存,可售库存,不可售库存\nbowl,8,8,0\n", Options{}, "2:bowl=8"},
		{"SKU,Qty,Unavailable,Available online,Available from\nbowl,8,0,yes,2030-01-01\n", Options{}, "2:bowl=8"},
	})
}

func TestAListOfSKUs(t *testing.T) {
	checkReadings(t, []readCase{
		{"sku,qty\n\"cup-s, cup-l\",5\n", Options{}, `2: sku "cup-s, cup-l" seems to list several SKUs`},
		{"sku,qty\n101;102,5\n", Options{}, `2: sku "101;102" seems to list`},
		{"sku,qty\n甲，乙,5\n", Options{}, `2: sku "甲，乙" seems to list`},
		{"sku;qty\npipe 1,5m;5\n", Options{LiteralSKUs: true}, "2:pipe 1,5m=5"},
		{"sku;qty;site\npipe;5;Bern, north\n", Options{LocationColumn: "site"}, "2:pipe@Bern, north=5"},
	})
}

func TestAddingUpRows(t *testing.T) {
	const lots = "sku,site,qty\ntea,Oslo,10\njam,Oslo,1\ntea,Oslo,-2\ntea,Riga,4\n"
	sum := Options{SumDuplicates: true}
	checkReadings(t, []readCase{
		{lots, sum, "2:tea=12 3:jam=1"},
		{lots, Options{SumDuplicates: true, NegativeAsZero: true}, "2:tea=12 3:jam=1"},
		{lots, Options{SumDuplicates: true, LocationColumn: "site"}, "2:tea@Oslo=8 3:jam@Oslo=1 5:tea@Riga=4"},
		{"sku,qty\ntea,1\ntea,2\n合计,3\n", sum, `4: sku "合计" looks like a row of sums`},
		{"sku,qty\ntea,1\ntea,(3)\n", sum, `2: quantity "-2" is negative`},
		{"sku,qty,limit\ntea,1,2\ntea,3,\n", sum, `3: sku "tea" is also on line 2; rows that are added up must have the same rules`},
		{"sku,qty,count_time\ntea,1,2020-01-01 1:00Z\ntea,3,2020-01-01 2:00Z\n", sum, `3: sku "tea" is also on line 2; rows that`},
		{"sku,qty,seat_rows\nhall,,A=2\nhall,,B=2\n", sum, `3: sku "hall" is also on line 2; put all its seats on one row`},
		{"sku,qty\ntea,1000000000000\ntea,1\n", sum, `3: sku "tea" is also on line 2; its rows add up to more`},
	})
}

func TestSKUsFromSeveralColumns(t *testing.T) {
	const shop = "Handle,Option1 Value,Option2 Value,Variant SKU,Qty\ntee,\"Red, dark\",S,,1\ntee,,,,\ntee,,S,,2\ntee,S,,,3\nbag,,,,4\n"
	checkReadings(t, []readCase{
		{shop, Options{}, `1: column "Variant SKU" is blank in every row`},
		{shop, Options{SKUColumns: []string{"handle", "Option1 Value", "Option2 Value"}}, "2:tee/Red, dark/S=1 4:tee//S=2 5:tee/S=3 6:bag=4"},
		{shop, Options{SKUColumns: []string{"Handle", "Size"}}, `1: the header has no column "Size", which --sku-column names`},
		{"a,b,qty\n,x,1\ny,x,1\n", Options{SKUColumns: []string{"a", "b"}}, "2: sku is blank"},
		{"a,b,qty\ny,x,\nz,x,1\n", Options{SKUColumns: []string{"a", "b"}}, "2: quantity is blank"},
		{"a,b,qty\ny," + strings.Repeat("x", 127) + ",1\n", Options{SKUColumns: []string{"a", "b"}}, `2: sku "y/xxx`},
		{"sku,qty,Stock level\ntee,,4\n", Options{}, `1: column "qty" is blank in every row; fill it in, or choose one with --quantity-column 'Stock level'`},
	})
}

func TestDecimalMarks(t *testing.T) {
	point, comma := Options{DecimalMark: Point}, Options{DecimalMark: Comma}
	book := func(quantity any) string {
		return workbookOf(t, sheet{name: "Stock", rows: [][]any{{"sku", "qty"}, {"a", quantity}}})
	}
	checkReadings(t, []readCase{
		{"sku;qty\na;0.000\nb;0,000\nc;1400.000\n", Options{}, "2:a=0 3:b=0 4:c=1400"},
		{"sku;qty\na;１２０\nb;１，０００\n", point, "2:a=120 3:b=1000"},
		{"sku;qty\na;17.000\nb;2,500\nc;1,400.000\n", point, "2:a=17 3:b=2500 4:c=1400"},
		{"sku;qty\na;17.000\nb;2,000\nc;1.400,000\n", comma, "2:a=17000 3:b=2 4:c=1400"},
		{"sku;qty\na;-3.000\n", point, `2: quantity "-3" is negative`},
		{"sku;qty\na;2.500\n", point, `2: quantity "2.500" is not a whole number`},
		{"sku;qty\na;1.000.000\n", point, `2: quantity "1.000.000" is not a whole number`},
		{"sku;qty\na;5.0\n", comma, `2: quantity "5.0" is not a whole number`},
		{"sku;qty\na;0.500\n", comma, `2: quantity "0.500" is not a whole number`},
		{book("2.500"), comma, "2:a=2500"},
		{book(2.125), comma, `2: quantity "2.125" is not a whole number`},
	})
	file, problems := Read(t.Context(), []byte("sku;qty;limit\na;1;2.000\n"), point)
	if problems != nil || file.Rows[0].Rules.Limit != 2 {
		t.Errorf("got %+v, %v", file, problems)
	}
}

// edited returns a workbook after a change to it.
func edited(t *testing.T, book string, edit func(*excelize.File) error) string {
	t.Helper()
	file, err := excelize.OpenReader(strings.NewReader(book))
	if err != nil {
		t.Fatal(err)
	}
	failure := edit(file)
	data, err := file.WriteToBuffer()
	if err := cmp.Or(failure, err); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func TestFormulasThatWereNeverCalculated(t *testing.T) {
	plain := workbookOf(t,
		sheet{name: "Notes", rows: [][]any{{"Counted in May"}}},
		sheet{name: "Stock", rows: [][]any{{"sku", "qty", "limit", "price"}, {"tea", 701, 702, 703}}})
	with := func(changes ...string) string { return rezipped(t, plain, strings.NewReplacer(changes...)) }
	const calcPr, onLoad = `<calcPr `, `<calcPr fullCalcOnLoad="1" `
	formulaIn := func(sheet, cell string) string {
		return edited(t, plain, func(f *excelize.File) error { return f.SetCellFormula(sheet, cell, "1+1") })
	}
	checkReadings(t, []readCase{
		{with("<v>701</v>", "<f>3*3</f><v>9</v>"), Options{}, "2:tea=9"},
		{with("<v>701</v>", "<f>3*0</f><v>0</v>"), Options{}, "2:tea=0"},
		{with(`"><v>702</v>`, `" t="str"><f>""</f><v></v>`), Options{}, "2:tea=701"},
		{with("<v>701</v>", "<f>3*3</f><v>0</v>", calcPr, onLoad), Options{}, "2: the formula in B2 has not been calculated; open the workbook"},
		{with("<v>702</v>", "<f>1+1</f><v/>"), Options{}, "2: the formula in C2 has not"},
		{with(`<c r="C2"><v>702</v>`, `<c><f>1+1</f>`), Options{}, "2: the formula in C2 has not"},
		{with("<v>703</v>", "<f>1+1</f>", calcPr, onLoad), Options{}, "2:tea=701"},
		{with("<v>703</v>", "<f>1+1</f>"), Options{Where: where(t, "price!=2")}, "2: the formula in D2 has not"},
		{formulaIn("Stock", "A5"), Options{}, "5: the formula in A5 has not"},
		{formulaIn("Stock", "E1"), Options{}, "1: the formula in E1 has not"},
		{formulaIn("Notes", "B2"), Options{}, "2:tea=701"},
	})
}

func TestMergedCells(t *testing.T) {
	merged := func(ranges ...string) string {
		book := workbookOf(t, sheet{name: "Stock", rows: [][]any{
			{"Autumn"},
			{"site", "sku", "qty", "note", "limit"},
			{"Oslo", "tea", 1, "new", 2},
			{"Riga", "jam", 3},
			{"Bern", "oil", 5, "old", 6},
		}})
		return edited(t, book, func(f *excelize.File) (err error) {
			for _, cells := range ranges {
				first, last, _ := strings.Cut(cells, ":")
				err = cmp.Or(err, f.MergeCell("Stock", first, last))
			}
			return err
		})
	}
	bySite := Options{LocationColumn: "site"}
	checkReadings(t, []readCase{
		{merged("A1:E1", "A3:A4"), bySite, "3:tea@Oslo=1 4:jam@Oslo=3 5:oil@Bern=5"},
		{merged("A3:A9"), Options{Where: where(t, "site=Oslo")}, "3:tea=1 4:jam=3 5:oil=5"},
		{merged("B3:B4"), bySite, "3:tea@Oslo=1 4:tea@Riga=3 5:oil@Bern=5"},
		{merged("C3:D3"), Options{}, "3:tea=1 4:jam=3 5:oil=5"},
		{merged("C3:C4"), Options{}, "3: quantity is merged over lines 3 to 4"},
		{merged("C3:C4"), Options{Where: where(t, "site=Riga")}, "4: quantity is merged over lines 3 to 4"},
		{merged("D3:E3"), Options{}, "3: per_buyer_limit is merged with a cell to its left"},
	})
	file, problems := Read(t.Context(), []byte(merged("E3:E4")), Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	for i, want := range []int64{2, 2, 6} {
		if row := file.Rows[i]; row.Rules.Limit != want {
			t.Errorf("%s has the limit %d, want %d", row.SKU, row.Rules.Limit, want)
		}
	}
}
