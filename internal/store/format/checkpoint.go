package format

import (
	"fmt"
	"hash/crc64"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// The checkpoint's fields start with one of these.
const (
	CheckpointSKU     = "s" // and a SKU: its Sums
	CheckpointRecord  = "r" // and an id: the record of a reservation that outlives its events
	CheckpointTallies = "t" // the Digest of all buyers' tallies
	CheckpointKept    = "k" // how many sales outlive their events with no record here; see KeptSales
)

// Digest summarizes a set of counts that is too large to store. It is the sum of each count times the hash of its name, so changes
// can be added in any order.
type Digest uint64

// digestRange is part of the stored format: replicas of format 2 add digests in Lua, which needs them this small.
const digestRange = 1 << 48

var hashTable = crc64.MakeTable(crc64.ECMA)

// Hash returns the hash of a count's name, which is a buyer and a SKU, or a row and a seat.
func Hash(owner, name string) uint64 {
	var room [64]byte
	h := crc64.Checksum(append(append(append(room[:0], owner...), '\t'), name...), hashTable)
	// A checksum is linear, so sums of checksums would cancel far too often.
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Add adds a count.
func (d *Digest) Add(hash uint64, count int64) {
	*d = (*d + Digest(hash|1)*Digest(count)) % digestRange
}

// AddSeat adds a seat that is taken, or with -1 one that is freed.
func (d *Digest) AddSeat(seat inventory.Seat, sign int64) {
	d.Add(Hash(seat.Row, strconv.Itoa(int(seat.Number))), sign)
}

// Sums are a SKU's counts, and the digest of its seats that are taken.
type Sums struct {
	inventory.Counts
	Seats Digest
}

// Add adds other sums.
func (s *Sums) Add(other *Sums) {
	s.Counts.Add(other.Counts)
	s.Seats.Add(0, int64(other.Seats))
}

// Subtract takes other sums away.
func (s *Sums) Subtract(other *Sums) {
	s.Counts.Add(inventory.Counts{Total: -other.Total, Held: -other.Held, Sold: -other.Sold, Shipped: -other.Shipped, Waiting: -other.Waiting})
	s.Seats.Add(0, -int64(other.Seats))
}

// String encodes the sums as a field of the checkpoint. It is empty if they are all zero.
func (s *Sums) String() string {
	if *s == (Sums{}) {
		return ""
	}
	return fmt.Sprintf("%d,%d,%d,%d,%d,%d", s.Held, s.Sold, s.Total, s.Shipped, s.Waiting, uint64(s.Seats))
}

// String encodes a digest as the checkpoint stores it.
func (d Digest) String() string { return strconv.FormatUint(uint64(d), 10) }

// DecodeSums decodes a SKU's field of the checkpoint.
func DecodeSums(raw string) (Sums, error) {
	s := scanner{rest: raw}
	counts := inventory.Counts{Held: s.number(','), Sold: s.number(','), Total: s.number(','), Shipped: s.number(','), Waiting: s.number(',')}
	return Sums{Counts: counts, Seats: Digest(s.number(','))}, s.check("checkpoint", raw)
}

// DecodeDigest decodes the field of the tallies.
func DecodeDigest(raw string) (Digest, error) {
	s := scanner{rest: raw}
	return Digest(s.number(',')), s.check("checkpoint", raw)
}
