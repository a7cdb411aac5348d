package format

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// KeptSales is a member of the index that lists some sales whose events were pruned together. It says when they are due, and lets
// an audit check them at a fraction of the memory that a copy of each would take.
//
// A member never changes. If one of its sales does, the ledger accounts for that sale again.
type KeptSales struct {
	// Sequence and Time are no earlier than those of the last change of any of the sales.
	Sequence int64
	Time     inventory.Time
	// Checksums has the Checksum of each sale's record.
	IDs, Checksums []string
}

// KeptPrefix starts the members of the index that list kept sales. They sort by sequence.
const KeptPrefix = indexKept

const (
	sequenceDigits = 13
	checksumBytes  = 4
)

// Checksum returns a short hash of a record.
func Checksum(id, record string) string {
	return base64.RawStdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, Hash(id, record)))[:checksumBytes]
}

// String encodes the member.
func (k *KeptSales) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s%0*x%s", KeptPrefix, sequenceDigits, k.Sequence, timeHex(k.Time))
	for i, id := range k.IDs {
		text.WriteString(k.Checksums[i] + id + "\t")
	}
	return text.String()
}

// DecodeKeptSales decodes a member.
func DecodeKeptSales(member string) (KeptSales, error) {
	s := scanner{rest: strings.TrimPrefix(member, KeptPrefix)}
	k := KeptSales{Sequence: s.parse(s.take(sequenceDigits), 16), Time: s.time()}
	for s.rest != "" {
		k.Checksums, k.IDs = append(k.Checksums, s.take(checksumBytes)), append(k.IDs, s.until('\t'))
	}
	return k, s.check("list of kept sales", member)
}

// DecodeKeptCount decodes the checkpoint's count of kept sales.
func DecodeKeptCount(raw string) (int64, error) {
	s := scanner{rest: raw}
	return s.number(','), s.check("checkpoint", raw)
}

// KeptCount encodes the checkpoint's count of kept sales.
func KeptCount(n int64) string { return digits(n) }
