package http

import (
	"bytes"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/inventoryd/inventoryd/internal/api/admission"
	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// decoder reads the JSON of one type of request.
type decoder struct {
	message protoreflect.MessageType
	masks   []*regexp.Regexp // Each matches a field mask's name, and then its paths.
}

func newDecoder(message protoreflect.MessageType) *decoder {
	d := &decoder{message: message}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); f.Message() != nil && f.Message().FullName() == "google.protobuf.FieldMask" {
			d.masks = append(d.masks, regexp.MustCompile(`"(?:`+string(f.Name())+`|`+f.JSONName()+`)"\s*:\s*"([\w.,]*)"`))
		}
	}
	return d
}

// toProtobuf refuses an unknown field, since a misspelt hold would otherwise be an outright sale.
func (d *decoder) toProtobuf(body []byte) ([]byte, error) {
	switch {
	case len(body) == 0:
		return nil, invalid("the request has no body; send a JSON object, if only {}")
	case decodedSize(body) > admission.MaxRequestMemory:
		return nil, invalid("the request has too many entries for one call; split it")
	}
	request := d.message.New().Interface()
	if err := protojson.Unmarshal(d.withCamelMasks(body), request); err != nil {
		// The error quotes the caller's text, which may be megabytes long. Its prefix ends in either kind of space.
		cause := strings.TrimLeft(strings.TrimPrefix(err.Error(), "proto:"), " \u00a0")
		return nil, invalid("the request is not a well-formed %s: %.200s", d.message.Descriptor().Name(), strings.ToValidUTF8(cause, "?"))
	}
	return proto.Marshal(request)
}

var wordStart = regexp.MustCompile(`_[a-z]`)

// withCamelMasks lets a field mask have the proto's names, like the rest of a request. protojson wants lowerCamelCase there.
func (d *decoder) withCamelMasks(body []byte) []byte {
	for _, mask := range d.masks {
		if at := mask.FindSubmatchIndex(body); at != nil {
			paths := wordStart.ReplaceAllFunc(body[at[2]:at[3]], func(start []byte) []byte { return bytes.ToUpper(start[1:]) })
			body = bytes.Join([][]byte{body[:at[2]], paths, body[at[3]:]}, nil)
		}
	}
	return body
}

// decodedSize estimates the memory of some JSON's objects and values once they are decoded. An empty
// object is two bytes of text, so this must be known first. Admission has the exact limit.
func decodedSize(text []byte) (size int) {
	const object, value = 192, 16
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case c == '{' && !inString:
			size += object
		case c == ',' && !inString:
			size += value
		}
	}
	return size
}

func invalid(format string, args ...any) error {
	return status.Of(inventory.Invalidf(format, args...))
}
