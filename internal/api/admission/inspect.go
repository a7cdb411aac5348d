package admission

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// MaxRequestMemory bounds what one request may take once decoded. An empty entry of
// a list is two bytes on the wire and over a hundred in memory, so this is worked
// out first. The handlers enforce the API's exact limits.
const MaxRequestMemory = 32 << 20

const (
	maxDepth = 32
	// copiesOfRequest is how often a request's bytes are in memory: as read and as decoded.
	copiesOfRequest = 2
)

var errTooDeep = errors.New("its messages are nested too deeply")

// requestInfo is what admission needs to know of a request. Finding it allocates
// nothing, so refusing a batch costs a small part of decoding one.
type requestInfo struct {
	bytes   int    // of memory, as read and decoded
	catalog []byte // the last one named; for fairness, never for access
	isRetry bool   // of any entry
}

func (message *schema) inspect(data []byte) (requestInfo, error) {
	s := requestInfo{bytes: copiesOfRequest * len(data)}
	switch name, err := s.walk(data, message, 0); {
	case err != nil:
		return s, message.malformed(err)
	case s.bytes > MaxRequestMemory:
		return s, invalid("%s has too many entries for one call; split it", name)
	}
	if len(s.catalog) == 0 {
		s.catalog = defaultCatalog
	}
	return s, nil
}

var defaultCatalog = []byte(inventory.DefaultCatalog)

// walk inspects one message. Past MaxRequestMemory it stops, and names the field that it was in.
func (s *requestInfo) walk(data []byte, message *schema, depth int) (protoreflect.Name, error) {
	if depth > maxDepth {
		return "", errTooDeep
	}
	for previous := protowire.Number(0); len(data) > 0; {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return "", protowire.ParseError(n)
		}
		data = data[n:]
		var value []byte
		if kind == protowire.BytesType {
			value, n = protowire.ConsumeBytes(data)
		} else {
			n = protowire.ConsumeFieldValue(number, kind, data)
		}
		if n < 0 {
			return "", protowire.ParseError(n)
		}
		if int(number) < len(message.fields) {
			f := &message.fields[number]
			if f.isMap && number != previous {
				s.bytes += emptyMap
			}
			if err := s.note(f, value, n > 0 && data[0] != 0, depth); err != nil || s.bytes > MaxRequestMemory {
				return f.name, err
			}
		}
		data, previous = data[n:], number
	}
	return "", nil
}

func (s *requestInfo) note(f *field, value []byte, nonZero bool, depth int) (err error) {
	s.bytes += f.bytes
	switch {
	case f.inner != nil:
		_, err = s.walk(value, f.inner, depth+1)
	case f.isPackable:
		s.bytes += f.bytes * len(value)
	case f.isCatalog:
		s.catalog = value
	case f.isRetry:
		s.isRetry = s.isRetry || nonZero
	}
	return err
}

func (message *schema) malformed(cause error) error {
	return invalid("the request is not a well-formed %s: %v", message.name, cause)
}
