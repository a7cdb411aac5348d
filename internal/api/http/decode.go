package http

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/inventoryd/inventoryd/internal/api/admission"
	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// decoder reads the JSON of one type of request.
type decoder struct {
	message protoreflect.MessageType
	// mask is the request's field mask, if it has one. maskText matches its name and then its paths.
	mask     protoreflect.FieldDescriptor
	maskText *regexp.Regexp
}

func newDecoder(message protoreflect.MessageType) *decoder {
	d := &decoder{message: message}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); f.Message() != nil && f.Message().FullName() == "google.protobuf.FieldMask" {
			d.mask, d.maskText = f, regexp.MustCompile(`"(?:`+string(f.Name())+`|`+f.JSONName()+`)"\s*:\s*"([\w.,*]{1,1000})"`)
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
	body, paths := d.takeMask(body)
	request := d.message.New()
	if err := protojson.Unmarshal(body, request.Interface()); err != nil {
		// The error quotes the caller's text, which may be megabytes long. Its prefix ends in either kind of space.
		cause := strings.TrimLeft(strings.TrimPrefix(err.Error(), "proto:"), " \u00a0")
		return nil, invalid("the request is not a well-formed %s: %.200s", d.message.Descriptor().Name(), strings.ToValidUTF8(cause, "?"))
	}
	if paths != nil {
		request.Set(d.mask, protoreflect.ValueOfMessage((&fieldmaskpb.FieldMask{Paths: paths}).ProtoReflect()))
	}
	return proto.Marshal(request.Interface())
}

var capital = regexp.MustCompile(`[A-Z]`)

// takeMask takes the paths of the field mask out of a body. protojson would refuse both the proto's
// own names and *, and take only lowerCamelCase.
func (d *decoder) takeMask(body []byte) (rest []byte, paths []string) {
	if d.mask == nil {
		return body, nil
	}
	at := d.maskText.FindSubmatchIndex(body)
	if at == nil {
		return body, nil
	}
	text := capital.ReplaceAllStringFunc(string(body[at[2]:at[3]]), func(letter string) string { return "_" + strings.ToLower(letter) })
	return slices.Concat(body[:at[2]], body[at[3]:]), strings.Split(text, ",")
}

// decodedSize estimates the memory of some JSON's objects and values once they are decoded. An empty
// object is two bytes of text, so this must be known first. Admission has the exact limit.
func decodedSize(text []byte) (size int) {
	// These include what decoding throws away. The largest call within the API's limits still fits.
	const object, value = 320, 96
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
