package format

import (
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// Metadata is its keys and values, joined by tabs. A value may have control
// characters, each of which is stored as the escape mark and a letter.

const escapeShift = '@'

func appendMetadata(b []byte, metadata inventory.Metadata) []byte {
	type pair struct{ key, value string }
	pairs := make([]pair, 0, inventory.MaxMetadataKeys)
	for key, value := range metadata {
		pairs = append(pairs, pair{key, value})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	for i, p := range pairs {
		if i > 0 {
			b = append(b, '\t')
		}
		b = appendEscaped(append(append(b, p.key...), '\t'), p.value)
	}
	return b
}

func appendEscaped(b []byte, value string) []byte {
	from := 0
	for i := range len(value) {
		if c := value[i]; c < ' ' {
			b, from = append(append(b, value[from:i]...), escape, c+escapeShift), i+1
		}
	}
	return append(b, value[from:]...)
}

func decodeMetadata(text string) inventory.Metadata {
	metadata := inventory.Metadata{}
	for s := (scanner{rest: text}); s.rest != ""; {
		key := s.until('\t')
		metadata[key] = unescape(s.until('\t'))
	}
	return metadata
}

func unescape(value string) string {
	if strings.IndexByte(value, escape) < 0 {
		return value
	}
	plain := make([]byte, 0, len(value))
	for i := 0; i < len(value); i++ {
		c := value[i]
		if c == escape && i+1 < len(value) {
			i++
			c = value[i] - escapeShift
		}
		plain = append(plain, c)
	}
	return string(plain)
}
