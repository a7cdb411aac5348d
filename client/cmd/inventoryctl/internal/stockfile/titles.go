package stockfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// field is a value that a row may give.
type field int

const (
	skuField field = iota
	quantityField
	locationField
	countTimeField
	poolsField
	seatRowsField
	limitField
	openField
	closeField
	pausedField
	catalogLimitField
	catalogOpenField
	catalogCloseField
	catalogPausedField
	fieldCount
)

// naming is how a field is called, in messages and in files.
type naming struct {
	name string
	flag string // the flag that picks its column, if there is one
	// titles are in the form of titleKey. A later group counts only if no column has a title of an earlier one.
	titles [][]string
}

var (
	availableTitles = strings.Fields("available availablequantity availableqty quantityavailable qtyavailable availablestock")
	onHandTitles    = strings.Fields("onhand onhandcurrent quantityonhand qtyonhand onhandquantity onhandqty stockonhand")
)

var namings = [fieldCount]naming{
	skuField: {"sku", "--sku-column", groups(
		"sku skus skuid skucode variantsku productsku itemsku sellersku",
		`artikelnummer артикул 商品编码 商品代码 商品编号 产品编码 产品代码 产品编号 商家编码 货号
		商品編碼 商品代碼 商品編號 貨號 商品コード 商品番号 品番 상품코드`,
	)},
	quantityField: {"quantity", "--quantity-column", [][]string{
		strings.Fields("quantity qty"),
		slices.Concat(availableTitles, onHandTitles, strings.Fields(`
			total stock units inventory currentquantity currentqty currentstock stocklevel stockquantity stockqty
			quantityinstock qtyinstock unitsinstock inventoryquantity inventoryqty variantinventoryqty variantinventoryquantity
			menge bestand lagerbestand quantité cantidad quantità quantidade aantal количество 数量 數量 库存 库存数量 庫存 在庫数 수량`)),
		{"instock"},
	}},
	locationField:      {"location", "--location-column", nil},
	countTimeField:     {"count_time", "", groups("counttime countedat")},
	poolsField:         {"draws_from", "", groups("drawsfrom")},
	seatRowsField:      {"seat_rows", "", groups("seatrows")},
	limitField:         {"per_buyer_limit", "", groups("perbuyerlimit buyerlimit limitperbuyer limitpercustomer maxperbuyer maxpercustomer", "limit")},
	openField:          {"open_time", "", groups("opentime opensat openat", "open opens")},
	closeField:         {"close_time", "", groups("closetime closesat closeat", "close closes")},
	pausedField:        {"paused", "", groups("paused pause")},
	catalogLimitField:  {"catalog_per_buyer_limit", "", groups("catalogperbuyerlimit")},
	catalogOpenField:   {"catalog_open_time", "", groups("catalogopentime")},
	catalogCloseField:  {"catalog_close_time", "", groups("catalogclosetime")},
	catalogPausedField: {"catalog_paused", "", groups("catalogpaused")},
}

func (f field) String() string { return namings[f].name }

func groups(lists ...string) (titles [][]string) {
	for _, list := range lists {
		titles = append(titles, strings.Fields(list))
	}
	return titles
}

// titleKey normalizes a title by dropping case, spaces and punctuation, and the note that Shopify
// adds to read-only columns.
func titleKey(title string) string {
	return strings.TrimSuffix(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title), "noteditable")
}

var (
	// These find the columns to suggest when the user has to choose one.
	likelyTitles = map[field]*regexp.Regexp{
		skuField:      regexp.MustCompile(`sku|ref|code|article|item|^id$|^ean|^upc`),
		quantityField: regexp.MustCompile(`qty|quantit|stock|inventory|available|onhand|total|^count|units|数量|數量|库存|庫存|在庫|可[销銷售用]`),
		locationField: regexp.MustCompile(`^(location|warehouse|store|source|depot|branch|outlet|site)(name|code|id)?$|` +
			`^(lager|lagerort|standort|entrepôt|almacén|magazzino|magazijn|склад)$|^(仓库|倉庫|门店|門店|店舗|창고)`),
	}
	// sellableTitle matches the many titles for the units that are left to sell.
	sellableTitle = regexp.MustCompile(`^(qty|quantity|stock|units)?(available|sellable|sale?able)|^free(stock|qty|quantity|tosell)|` +
		`^(verfügbar|beschikbaar|доступн|свободн)|^(stock|quantité|cantidad|quantità|quantidade)?dispon[ií][bv]|` +
		`(^|[^不])可[销銷售用]|販売可能|引当可能|有効在庫|^가용`)
	amountTitle = regexp.MustCompile(`price|cost|amount|value|total|weight|limit|^max`)

	// exportedCounts are the counts that Write gives beside the total.
	exportedCounts = strings.Fields("available held sold shortfall")
	// flagTitles are titles whose column holds yes and no as often as a number of units.
	flagTitles = strings.Fields("available instock")
)

// isQuestion says whether a title, such as "In stock?", asks for yes or no.
func isQuestion(title string) bool { return strings.HasSuffix(title, "?") }

// isExport says whether a header is one that Write wrote.
func isExport(keys []string) bool {
	return !slices.ContainsFunc(exportedCounts, func(key string) bool { return !slices.Contains(keys, key) })
}

// totalMeansUnits says whether a column "Total" is safe to take for the quantity. Beside
// a column that this package does not know, it may as well be a sum of money.
func totalMeansUnits(keys []string) bool {
	return isExport(keys) || !slices.ContainsFunc(keys, func(key string) bool {
		return key != "" && !slices.Contains(exportedCounts, key) &&
			!slices.ContainsFunc(namings[:], func(n naming) bool { return slices.Contains(slices.Concat(n.titles...), key) })
	})
}

// Measure is the kind of count that a quantity is.
type Measure string

// The measures.
const (
	Unstated  Measure = ""
	Total     Measure = "total"
	Available Measure = "available"
	OnHand    Measure = "on-hand"
)

func (m *Measure) UnmarshalText(text []byte) error {
	if *m = Measure(text); *m != Total && *m != Available && *m != OnHand {
		return fmt.Errorf("%q is not total, available or on-hand", text)
	}
	return nil
}

// measureOf returns the measure that the title of the quantity column suggests.
func measureOf(key string) Measure {
	switch {
	case key == "total":
		return Total
	case sellableTitle.MatchString(key):
		return Available
	default:
		return Unstated
	}
}
