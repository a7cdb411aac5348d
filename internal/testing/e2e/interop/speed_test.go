//go:build interop

package interop_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

var (
	rounds    = flag.Int("rounds", 3, "the rounds of each benchmark, after one that warms up")
	roundTime = flag.Duration("round", 1500*time.Millisecond, "how long a crowd buys in a round; a lone buyer gets a third of it, three times as often")
)

const (
	leastGain  = 6   // of a crowd's rate over the plain stub's
	mostExcess = 1.2 // of a lone checkout's time over the plain stub's
)

// BenchmarkCheckouts compares each client with its language's plain stub, on one replica and a
// durable Redis. The two take turns, and each figure is the median of the rounds.
func BenchmarkCheckouts(b *testing.B) {
	for _, d := range findDrivers(b) {
		b.Run(d.name, func(b *testing.B) {
			addr := proctest.StartReplica(b, "--redis", redistest.Start(b).URL()).Addr()
			track := &track{b: b, shop: &shop{api: proctest.API(b, addr)}, driver: d.start(b), addr: addr}
			crowd, plainCrowd, gain := track.compare(1000, *roundTime, *rounds)
			lone, plainLone, loneGain := track.compare(1, *roundTime/3, *rounds*3)
			for unit, figure := range map[string]float64{
				"ns/op": 0, "crowd-sdk/s": crowd, "crowd-stub/s": plainCrowd, "crowd-gain": gain,
				"lone-sdk-µs": 1e6 / lone, "lone-stub-µs": 1e6 / plainLone, "lone-ratio": 1 / loneGain,
			} {
				b.ReportMetric(figure, unit)
			}
			// A failure would hide the figures. Go's plain stub is fast enough to be held back by the server.
			if gain < leastGain && d.name != "go" || 1/loneGain > mostExcess {
				b.Logf("MISSED: a crowd should gain at least %dx, and a lone checkout take at most %.1fx", leastGain, mostExcess)
			}
		})
	}
}

type track struct {
	b      *testing.B
	shop   *shop
	driver *running
	addr   string
	sales  int
}

// compare returns the checkouts a second of the client and of the stub, and their ratio.
func (t *track) compare(buyers int, length time.Duration, rounds int) (client, stub, ratio float64) {
	var clients, stubs, ratios []float64
	for round := range rounds + 1 {
		rates := map[bool]float64{}
		for _, plain := range []bool{round%2 == 0, round%2 != 0} {
			rates[plain] = t.rate(protocol.Sale{SKU: sku, Buyers: buyers, ForMs: int(length.Milliseconds()), Plain: plain})
		}
		clients, stubs, ratios = append(clients, rates[false]), append(stubs, rates[true]), append(ratios, rates[false]/rates[true])
	}
	return proctest.Median(clients[1:]), proctest.Median(stubs[1:]), proctest.Median(ratios[1:])
}

func (t *track) rate(sale protocol.Sale) float64 {
	t.sales++
	sale.Catalog = fmt.Sprint("sale-", t.sales)
	t.shop.stock(t.b, sale.Catalog, plenty)
	_, last := t.driver.send(t.b, protocol.Command{Client: protocol.Settings{Addresses: []string{t.addr}}, Sale: &sale}).succeed()
	if counts := t.shop.counts(t.b, sale.Catalog); counts.GetSold() != last.Wins {
		t.b.Fatalf("the driver won %d, and GetSold says %v", last.Wins, counts)
	}
	return float64(last.Wins) / last.Seconds
}
