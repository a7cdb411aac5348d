package access

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/inventoryd/inventoryd/internal/wire"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// showsBuyers has the methods whose answers hold buyers in bytes or free text, where they cannot be hidden.
var showsBuyers = map[string]bool{
	inventoryv1.InventoryService_Audit_FullMethodName:    true,
	inventoryv1.InventoryService_ReadCopy_FullMethodName: true,
}

// hidesBuyers reports whether the answers to a method must lose their buyers. The role counts
// never sees one, not even in the order that a further method such as ShipItems returns.
func (g *grant) hidesBuyers(method string) bool { return g.role == counts && g.methods[method] }

// withoutBuyers clears every buyer id of an answer, and its metadata, which may say as much.
func withoutBuyers(answer any) (proto.Message, error) {
	if encoded, ok := answer.(wire.Encoded); ok { // Only ReadEvents sends these.
		answer = &inventoryv1.ReadEventsResponse{}
		if err := wire.Decode(encoded, answer); err != nil {
			return nil, err
		}
	}
	message := answer.(proto.Message)
	clearBuyers(message.ProtoReflect())
	return message, nil
}

func clearBuyers(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Name() == "buyer_id" || field.Name() == "metadata":
			message.Clear(field)
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range value.List().Len() {
				clearBuyers(value.List().Get(i).Message())
			}
		default:
			clearBuyers(value.Message())
		}
		return true
	})
}
