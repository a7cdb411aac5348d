package cli_test

import (
	"bytes"
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// orderRecorder keeps the first order of a batch. A real server would refuse one that has every field.
type orderRecorder struct {
	inventoryv1.UnimplementedInventoryServiceServer
	orders chan *inventoryv1.ReserveRequest
}

func (r orderRecorder) BatchReserve(_ context.Context, batch *inventoryv1.BatchReserveRequest) (*inventoryv1.BatchReserveResponse, error) {
	r.orders <- batch.GetRequests()[0]
	reserved := &inventoryv1.BatchReserveResult_Response{Response: &inventoryv1.ReserveResponse{Outcome: inventoryv1.Outcome_OUTCOME_RESERVED}}
	return &inventoryv1.BatchReserveResponse{Results: []*inventoryv1.BatchReserveResult{{Result: reserved}}}, nil
}

// filled returns a value for a field, in which every field of a message is set. A text is its field's name.
func filled(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	switch empty.Interface().(type) {
	case protoreflect.Map:
		empty.Map().Set(protoreflect.ValueOf("key").MapKey(), filled(field, empty.Map().NewValue()))
	case protoreflect.List:
		empty.List().Append(filled(field, empty.List().NewElement()))
	case protoreflect.Message:
		for i, m := 0, empty.Message(); i < m.Descriptor().Fields().Len(); i++ {
			inner := m.Descriptor().Fields().Get(i)
			m.Set(inner, filled(inner, m.NewField(inner)))
		}
	case string:
		return protoreflect.ValueOf(string(field.Name()))
	case bool:
		return protoreflect.ValueOf(true)
	case int32:
		return protoreflect.ValueOf(int32(field.Number()))
	default:
		return protoreflect.ValueOf(int64(field.Number()))
	}
	return empty
}

func TestBatchReserveSendsEveryField(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, recorder := grpc.NewServer(), orderRecorder{orders: make(chan *inventoryv1.ReserveRequest, 1)}
	inventoryv1.RegisterInventoryServiceServer(server, recorder)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	want := new(inventoryv1.ReserveRequest)
	filled(nil, protoreflect.ValueOf(want.ProtoReflect()))
	text, err := protojson.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	cmd := inventoryctl(t, listener.Addr().String(), "batch-reserve", "-", "--catalog", want.GetCatalog())
	cmd.Stdin = bytes.NewReader(text)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if got := <-recorder.orders; !proto.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
