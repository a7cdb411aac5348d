package load

import (
	crand "crypto/rand"
	"encoding/base64"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/durationpb"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// action is what a buyer does with a reservation.
type action uint8

const (
	buyAtOnce action = iota // There is no hold.
	pay
	release
	abandon
)

// checkout is one buyer's attempt. Each worker reuses its own, to avoid allocations.
type checkout struct {
	number   int64
	request  inventoryv1.ReserveRequest
	lines    []inventoryv1.Item // the storage behind request.Items
	counters []int              // the counter of each line's SKU
	catalog  int
	account  int
	action   action

	outcome inventoryv1.Outcome
	refused string              // the SKU that was sold out
	given   []*inventoryv1.Item // the reservation's items
	failure failure             // of the latest call
}

// won reports whether the latest call succeeded and the checkout has its units.
func (c *checkout) won() bool {
	return c.failure.none() && c.outcome == inventoryv1.Outcome_OUTCOME_RESERVED
}

func (c *checkout) endsItsHold() bool { return c.action == pay || c.action == release }

// units is the size of a cart.
func units(items []*inventoryv1.Item) (sum int64) {
	for _, item := range items {
		sum += item.Quantity
	}
	return sum
}

// planner derives a checkout's request from the seed and its number alone, so that a run is
// repeatable however the workers are scheduled.
type planner struct {
	*shop
	workload   *Workload
	hold, wait *durationpb.Duration
	source     rand.PCG
	random     *rand.Rand
}

func newPlanner(shop *shop, workload *Workload) *planner {
	p := &planner{shop: shop, workload: workload}
	p.random = rand.New(&p.source)
	if workload.Hold > 0 {
		p.hold = durationpb.New(workload.Hold)
	}
	if workload.Wait > 0 {
		p.wait = durationpb.New(workload.Wait)
	}
	return p
}

func (p *planner) plan(c *checkout, number int64, id string) {
	const scatter = 0x9e3779b97f4a7c15 // keeps the streams of neighbouring numbers apart
	p.source.Seed(uint64(p.workload.Seed), uint64(number)*scatter)
	c.number, c.catalog = number, p.below(len(p.catalogs))
	c.request.Catalog, c.request.ReservationId, c.request.Hold = p.catalogs[c.catalog], id, p.hold
	c.request.Wait = p.wait
	p.fillCart(c)
	if p.workload.Accounts > 0 {
		c.account = p.below(p.workload.Accounts)
		c.request.BuyerId = buyerID(int64(c.account))
	} else if p.wait != nil {
		c.request.BuyerId = buyerID(number)
	}
	if p.hold == nil {
		return
	}
	switch roll := p.random.Float64(); {
	case roll < p.workload.Pay:
		c.action = pay
	case roll < p.workload.Pay+p.workload.Release:
		c.action = release
	default:
		c.action = abandon
	}
}

func buyerID(n int64) string { return string(strconv.AppendInt([]byte("buyer-"), n, 10)) }

func (p *planner) fillCart(c *checkout) {
	if c.lines == nil {
		c.lines = make([]inventoryv1.Item, p.workload.MaxLines)
	}
	lines := min(p.onSale, p.workload.MinLines+p.below(p.workload.MaxLines-p.workload.MinLines+1))
	c.request.Items, c.counters = c.request.Items[:0], c.counters[:0]
	namesSeats := p.workload.Pick > 0 && p.random.Float64() < p.workload.Pick
	var namedHalls []int // A cart may not name a seat twice, so only one line for each hall names any.
	for i := range lines {
		sku := p.pickSKU()
		for slices.Contains(c.counters, p.counter(c.catalog, sku)) {
			sku = (sku + 1) % p.onSale
		}
		line := &c.lines[i]
		line.Sku, line.Quantity = p.skus[sku], 1+p.random.Int64N(p.workload.MaxQuantity)
		line.Alternatives, line.Split, line.Seats = line.Alternatives[:0], false, nil
		if hall, seats := p.hall(c.catalog, sku); namesSeats && seats != nil && !slices.Contains(namedHalls, hall) {
			p.nameSeats(line, seats)
			namedHalls = append(namedHalls, hall)
		} else {
			p.allowChoice(line, sku)
		}
		c.request.Items = append(c.request.Items, line)
		c.counters = append(c.counters, p.counter(c.catalog, sku))
	}
}

// nameSeats asks for seats side by side in any row, free or not.
func (p *planner) nameSeats(line *inventoryv1.Item, seats *seatMap) {
	row := &seats.rows[p.below(len(seats.rows))]
	line.Quantity = min(line.Quantity, int64(row.Seats))
	first := 1 + p.below(int(row.Seats)-int(line.Quantity)+1)
	for i := range int(line.Quantity) {
		line.Seats = append(line.Seats, &inventoryv1.Seat{Row: row.Name, Number: int32(first + i)})
	}
}

func (p *planner) allowChoice(line *inventoryv1.Item, sku int) {
	line.Split = p.workload.Split
	for i := range min(p.workload.Alternatives, p.onSale-1) {
		line.Alternatives = append(line.Alternatives, p.skus[p.alternative(sku, 1+i)])
	}
}

func (p *planner) pickSKU() int {
	if p.popularity == nil {
		return p.below(p.onSale)
	}
	sku, _ := slices.BinarySearch(p.popularity, p.random.Float64()*p.popularity[len(p.popularity)-1])
	return sku
}

func (p *planner) below(n int) int {
	if n == 1 {
		return 0
	}
	return p.random.IntN(n)
}

// zipfWeights returns the running sum of n Zipf weights. rand.Zipf will not do, because it takes
// only exponents above 1.
func zipfWeights(n int, exponent float64) []float64 {
	sums, sum := make([]float64, n), 0.0
	for i := range sums {
		sum += math.Pow(float64(i+1), -exponent)
		sums[i] = sum
	}
	return sums
}

// idSource makes random ids. They do not depend on the seed, because a second sale in the same
// catalog would then only replay the first.
type idSource struct {
	random *rand.ChaCha8
	raw    []byte
	text   []byte
}

func newIDSource(bytes int) *idSource {
	var seed [32]byte
	crand.Read(seed[:])
	return &idSource{random: rand.NewChaCha8(seed), raw: make([]byte, (bytes*3+3)/4)}
}

// next returns a random string of at least the length given to newIDSource. The caller cuts it
// into ids.
func (s *idSource) next() string {
	_, _ = s.random.Read(s.raw) // never fails
	s.text = base64.RawURLEncoding.AppendEncode(s.text[:0], s.raw)
	return string(s.text)
}
