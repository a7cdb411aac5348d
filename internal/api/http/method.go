package http

import (
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/inventoryd/inventoryd/internal/api/admission"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// pathPrefix and a method's name are its path, as in gRPC.
var pathPrefix = "/" + pb.InventoryService_ServiceDesc.ServiceName + "/"

// method is what all calls of one RPC share.
type method struct {
	path     string
	handler  admission.Handler
	request  *decoder
	response protoreflect.MessageType
	streams  bool
}

func methodsOf(api *admission.Registrar) map[string]*method {
	methods := map[string]*method{}
	all := pb.File_inventory_v1_inventory_proto.Services().ByName("InventoryService").Methods()
	for i := range all.Len() {
		d := all.Get(i)
		path := pathPrefix + string(d.Name())
		methods[path] = &method{
			path: path, handler: api.Handler(path), streams: d.IsStreamingServer(),
			request: newDecoder(typeOf(d.Input())), response: typeOf(d.Output()),
		}
	}
	return methods
}

func typeOf(message protoreflect.MessageDescriptor) protoreflect.MessageType {
	generated, err := protoregistry.GlobalTypes.FindMessageByName(message.FullName())
	if err != nil {
		panic(err) // Generated code registers its own types.
	}
	return generated
}
