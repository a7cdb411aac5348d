package admission

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/inventoryd/inventoryd/internal/inventory"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func nested(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// entry returns the shortest entry of a list or a map, or nil for another field.
func entry(d protoreflect.FieldDescriptor, i int) []byte {
	switch {
	case d.IsMap():
		return nested(d.Number(), nested(1, fmt.Append(nil, i)))
	case d.IsList() && isNumber(d):
		return nested(d.Number(), make([]byte, 8))
	case d.IsList():
		return nested(d.Number(), nil)
	}
	return nil
}

// eachCostliest calls try with messages that take the most memory for their length: for each
// list and map, one with many entries in it, and one with many parents of one entry each.
func eachCostliest(message protoreflect.MessageDescriptor, depth int, try func(path string, many, one []byte)) {
	const entries = 5000
	for i := 0; i < message.Fields().Len() && depth < 4; i++ {
		d := message.Fields().Get(i)
		if one := entry(d, 0); one != nil {
			var many []byte
			for n := range entries {
				many = append(many, entry(d, n)...)
			}
			try(string(d.Name()), many, one)
		}
		if d.Message() == nil || d.IsMap() {
			continue
		}
		eachCostliest(d.Message(), depth+1, func(path string, many, one []byte) {
			path, one = string(d.Name())+"."+path, nested(d.Number(), one)
			if try(path, nested(d.Number(), many), one); d.IsList() {
				try("each of "+path, bytes.Repeat(one, entries), one)
			}
		})
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestEstimateIsNeverBelowWhatDecodingTakes(t *testing.T) {
	// Two messages from elsewhere bring maps, packed numbers and a type that contains itself.
	messages := []protoreflect.MessageDescriptor{
		new(structpb.ListValue).ProtoReflect().Descriptor(), new(descriptorpb.SourceCodeInfo).ProtoReflect().Descriptor(),
	}
	methods := pb.File_inventory_v1_inventory_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		messages = append(messages, methods.Get(i).Input())
	}
	tried := 0
	for _, message := range messages {
		generated, _ := protoregistry.GlobalTypes.FindMessageByName(message.FullName())
		eachCostliest(message, 0, func(path string, data, _ []byte) {
			tried++
			s, err := schemas{}.of(message).inspect(data)
			if err != nil {
				return // refused, so never decoded
			}
			decoded, before := generated.New().Interface(), heap()
			if err := wire.Decode(data, decoded); err != nil {
				t.Fatal(err)
			}
			if taken := heap() - before; taken > s.bytes {
				t.Errorf("%s, %s: decoding took %d bytes, and the estimate was %d", message.Name(), path, taken, s.bytes)
			}
			runtime.KeepAlive([]proto.Message{decoded})
		})
	}
	if tried < 10 {
		t.Errorf("only %d requests were tried", tried)
	}
}

func TestTheLargestValidBatchIsWithinTheLimit(t *testing.T) {
	order := &pb.ReserveRequest{
		Hold: durationpb.New(time.Hour), Wait: durationpb.New(time.Hour), Metadata: map[string]string{},
		Items: slices.Repeat([]*pb.Item{{Sku: "sku", Quantity: 1}}, inventory.MaxBatchLines/inventory.MaxBatchRequests),
	}
	for key := range 16 {
		order.Metadata[fmt.Sprint(key)] = strings.Repeat("v", 41)
	}
	batch := &pb.BatchReserveRequest{Requests: slices.Repeat([]*pb.ReserveRequest{order}, inventory.MaxBatchRequests)}
	data, err := batch.MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	if len(data) < wire.MaxRequestBytes*95/100 {
		t.Fatalf("the batch has only %d bytes", len(data))
	}
	_, err = schemas{}.of(batch.ProtoReflect().Descriptor()).inspect(data)
	if err != nil {
		t.Fatal(err)
	}
}

func TestInspectRefusesDeepNesting(t *testing.T) {
	var list []byte
	for range maxDepth {
		list = nested(1, nested(6, list))
	}
	_, err := schemas{}.of(new(structpb.ListValue).ProtoReflect().Descriptor()).inspect(list)
	if err == nil || !strings.Contains(err.Error(), "nested too deeply") {
		t.Errorf("got %v", err)
	}
}
