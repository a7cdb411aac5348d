package format

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

var storedTexts = []string{
	"H1b8dac5b4003,1893456060000\tann\ta\t2\tb\t1\r60000\rold",
	"R1b8dac5b4006,,1,0\t\ta\t1\tb\t1",
	"S1b8dac5b4006,,1\tann\ta\t2\x1a\x1db\r\r\r\rold\ra\t1\x1fb\t2\x1dp\x1d3\x1eSb\t2\x1cA\x1c4\x1c2\x1eBb\t1\x1cA\x1c4\x1c1\x1eP1\x1eMk\tv\x1bJ",
	"2,0,9\t5,1,2,1\t7\t9\t5,,,\x1f1,2,0,ab\x1dp\x1d3\x1e06ba1694472000\x1e3",
	"1b8dac5b4006,2,1893456060000,,0,,0,0\t,,,\t1,2,3,4\t1,5,6,7,0\t0,3,1,",
	"1b8dac5b4003\n\x02S\nS1b8dac5b4003\t\tb\t1\ns1\ns2\n\x02Rid\tb\t1\nR1b8dac5b4003,,1\t\tb\t1\ns1",
	"1b8dac5b4001\n\x02A-2\tid\twhy\n0,0,3\t,,,\t\t5\t,,,\na\n\x02U\n0\t,,,\n\n\x02W\n\n",
	"*1b8dac5b4003\n\x02S\nb\t1\nS1b8dac5b4003\nann\ns1\ts2\n0\n\nbob\x1eMk\tv\ns3\n\x02X5\x1fW\tb\t\nb\t1\r5\r\r9\nX1b8dac5b4003,9\ncy\nw",
	"*1b8dac5b4003\n\x02Rid\tb\t1\x1fSb\t1\x1cA\x1c4\x1c1\x1fOb\t1\nb\t1\nR1b8dac5b4003,,1\n\ns1\n\x02T4\x1fAops\n\n\n0,0,3\t,,,\na",
	"-2,0,0,4,3,3,2,sku", "!state\tHid", "!excess\t1,a", "!seat\t3\tA\thall", "12.o4dhx1c0.1r0ljvz", "sync,4,4.a.b,*1b8dac5b4005",
	"0,0,9\t,,,\x03[[\"A\",9,1,3,7,9]]", "3\t2\ta\t1\tb\rfirst\r0,",
}

// decodeEverything gives a text to every decoder. Each must succeed or return an error that the store knows.
func decodeEverything(t *testing.T, text string) {
	r, badRecord := DecodeRecord("id", text)
	e, badEntry := DecodeEntry(text, true)
	_, badStock := DecodeStock("default", "sku", text)
	_, badHead := DecodeHead("default", text)
	_, badReply := DecodeReply("default", nil, text)
	_, badCursor := DecodeCursor("default", text)
	_, badReader := DecodeReaders(text)
	_, _, badSale := DecodeSale("id", text, 0)
	_, badSeats := DecodeSeatMap("default", "sku", strings.Split(text, "\x03"))
	_, badSums := DecodeSums(text)
	badTallies := DecodeTallies("ann", text, func(string, string, int64) {})
	for _, err := range []error{badRecord, badEntry, badStock, badHead, badReply, badCursor, badReader, badSale, badSeats, badSums, badTallies, DecodeRefusal(text).Err} {
		if _, caught := errors.AsType[*ScriptError](err); err != nil && inventory.ReasonOf(err) == 0 && !caught {
			t.Errorf("%q gave the unclassified error %v", text, err)
		}
	}
	if badRecord == nil && r.String() == "" {
		t.Errorf("%q has no description", text)
	}
	for i := 0; badEntry == nil && i < len(e.Events); i++ {
		e.Events[i].Moves(func(string, inventory.Counts) {})
	}

	var decoded []string
	encoded := Values{}.Texts([]string{text})
	if err := json.Unmarshal(encoded.JSON(), &decoded); utf8.ValidString(text) && (err != nil || decoded[0] != text) {
		t.Errorf("%q was encoded as %s", text, encoded)
	}
	if got := decodeMetadata(string(appendMetadata(nil, inventory.Metadata{"key": text}))); got["key"] != text {
		t.Errorf("the metadata %q came back as %q", text, got)
	}
}

func FuzzDecoders(f *testing.F) {
	for _, text := range storedTexts {
		f.Add(text)
	}
	f.Fuzz(decodeEverything)
}

func TestDecodersSurviveDamage(t *testing.T) {
	seed, _ := proctest.Soak(t)
	random := rand.New(rand.NewPCG(seed, 2))
	const alphabet = "\t\r\n\x02\x1a\x1b\x1c\x1d\x1e\x1f,.-*09fHRSATWQG\"\\\xff"
	for range 20_000 {
		text := []byte(storedTexts[random.IntN(len(storedTexts))])
		for edits := random.IntN(4); edits >= 0 && len(text) > 0; edits-- {
			at := random.IntN(len(text))
			switch letter := alphabet[random.IntN(len(alphabet))]; random.IntN(3) {
			case 0:
				text[at] = letter
			case 1:
				text = slices.Insert(text, at, letter)
			default:
				text = slices.Delete(text, at, at+1+random.IntN(len(text)-at))
			}
		}
		decodeEverything(t, string(text))
	}
}
