package admission

import (
	"reflect"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// What a decoded value takes beside its bytes on the wire.
const (
	// copiesOfValue counts the message and what the handler makes of it on the way to Redis.
	copiesOfValue = 2
	// A list may have twice the room that it needs.
	wordInList   = 2 * 8
	stringInList = 2 * 16
	entryInMap   = 80
	// emptyMap has room for eight entries.
	emptyMap = 384
)

// schema is what inspect needs to know of a message type. It comes from the
// descriptor and the generated struct, so a new field needs nothing here.
type schema struct {
	name   protoreflect.FullName
	fields []field // by number
	// hasIsRetry is set if is_retry is a field at any depth.
	hasIsRetry bool
}

type field struct {
	name protoreflect.Name
	// bytes is the memory that each occurrence takes once decoded.
	bytes int
	// isPackable is set for a list of numbers, where each byte may be an entry.
	isPackable                bool
	isMap, isCatalog, isRetry bool
	inner                     *schema
}

// schemas has those that are made or being made, since a message may contain itself.
type schemas map[protoreflect.FullName]*schema

func (known schemas) of(message protoreflect.MessageDescriptor) *schema {
	if s := known[message.FullName()]; s != nil {
		return s
	}
	s := &schema{name: message.FullName()}
	known[s.name] = s
	for i := range message.Fields().Len() {
		d := message.Fields().Get(i)
		f := field{
			name: d.Name(), bytes: copiesOfValue * decodedSize(d), isPackable: d.IsList() && isNumber(d),
			isMap: d.IsMap(), isCatalog: d.Name() == "catalog", isRetry: d.Name() == "is_retry",
		}
		if d.Message() != nil {
			f.inner = known.of(d.Message())
		}
		s.hasIsRetry = s.hasIsRetry || f.isRetry || f.inner != nil && f.inner.hasIsRetry
		s.fields = append(s.fields, make([]field, max(0, int(d.Number())+1-len(s.fields)))...)
		s.fields[d.Number()] = f
	}
	return s
}

func decodedSize(d protoreflect.FieldDescriptor) int {
	switch {
	case d.IsMap():
		return entryInMap
	case d.Message() != nil:
		generated, err := protoregistry.GlobalTypes.FindMessageByName(d.Message().FullName())
		if err != nil {
			panic(err) // generated code registers its own types
		}
		return wordInList + int(reflect.TypeOf(generated.Zero().Interface()).Elem().Size())
	case d.IsList() && isNumber(d):
		return wordInList
	case d.IsList() || d.HasPresence():
		return stringInList
	}
	return 0 // it is part of its message's struct
}

func isNumber(d protoreflect.FieldDescriptor) bool {
	return d.Message() == nil && d.Kind() != protoreflect.StringKind && d.Kind() != protoreflect.BytesKind
}
