// Command deploygen rewrites the lists of methods in the files under deploy/ from the proto, and the status of Envoy's refusals.
// It runs in the root of the repository. With -check it writes nothing, and fails if a list is out of date.
package main

import (
	"encoding/base64"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var service = pb.File_inventory_v1_inventory_proto.Services().ByName("InventoryService")

type method = protoreflect.MethodDescriptor

// isRepeatable reports whether a method takes effect once however often it arrives.
func isRepeatable(m method) bool {
	return m.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// needsRetryMark reports whether a second copy of a call must say that it is one.
func needsRetryMark(m method) bool {
	request := m.Input()
	if entries := request.Fields().ByName("requests"); entries != nil {
		request = entries.Message()
	}
	return request.Fields().ByName("is_retry") != nil
}

// isLong reports whether no timeout may cut a method: it streams, or its time grows with the catalog.
func isLong(m method) bool {
	return m.IsStreamingServer() || m.Name() == "Audit" || m.Name() == "DeleteCatalog"
}

// settlesHold reports whether a method pays for a hold or frees it, which must get through a flood of orders.
func settlesHold(m method) bool {
	return m.Name() == "Confirm" || m.Name() == "BatchConfirm" || m.Name() == "Release"
}

func limited(m method) bool            { return repeatableShort(m) && !settlesHold(m) }
func repeatableShort(m method) bool    { return isRepeatable(m) && !isLong(m) }
func repeatableLong(m method) bool     { return isRepeatable(m) && isLong(m) }
func repeatableUnmarked(m method) bool { return isRepeatable(m) && !needsRetryMark(m) }
func onceShort(m method) bool          { return !isRepeatable(m) && !isLong(m) }

// list is one list of methods in a file. The first group of its pattern is where it stands.
type list struct {
	file, pattern    string
	entry, separator string
	includes         func(method) bool
}

// inPath is a list in a regular expression for a call's path.
func inPath(file, before string, includes func(method) bool) list {
	return list{file, before + `.*/\((.*)\)`, "%s", "|", includes}
}

// inServiceConfig is the names of a methodConfig that has some others before it.
func inServiceConfig(others int, includes func(method) bool) list {
	pattern := `(?s)` + strings.Repeat(`"name": \[.*?`, others) + `"name": \[\n(.*?)\n *\]`
	return list{"grpc-service-config.json", pattern, `        {"service": "` + string(service.FullName()) + `", "method": "%s"}`, ",\n", includes}
}

var lists = []list{
	inPath("envoy.yaml", "&limited_methods", limited),
	{"envoy.yaml", `request.path.matches\('/\((.*)\)\$`, "%s", "|", needsRetryMark},
	inPath("envoy.yaml", "&repeatable_methods", repeatableShort),
	inPath("envoy.yaml", "&long_methods", repeatableLong),
	inPath("haproxy.cfg", "acl repeatable path_reg", repeatableUnmarked),
	inPath("haproxy.cfg", "acl long path_reg", isLong),
	inPath("nginx.conf", "location ~", isLong),
	inServiceConfig(0, repeatableShort),
	inServiceConfig(1, repeatableLong),
	inServiceConfig(2, onceShort),
}

func (l list) update(check bool) error {
	var entries []string
	for i := range service.Methods().Len() {
		if m := service.Methods().Get(i); l.includes(m) {
			entries = append(entries, fmt.Sprintf(l.entry, m.Name()))
		}
	}
	return replace(l.file, l.pattern, strings.Join(entries, l.separator), check)
}

// updateRefusal writes the status that Envoy gives to a first attempt that it has no room for.
// Its code must be the one that Envoy sends.
func updateRefusal(check bool) error {
	refusal, err := status.New(codes.Unavailable, "the balancer is overloaded and this attempt did nothing; back off and retry with the same id").WithDetails(
		&errdetails.ErrorInfo{
			Reason: pb.ErrorReason_ERROR_REASON_OVERLOADED.String(), Domain: wire.ErrorDomain,
			Metadata: map[string]string{wire.OutcomeKey: wire.NotApplied},
		})
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(refusal.Proto())
	if err != nil {
		return err
	}
	return replace("envoy.yaml", `grpc-status-details-bin, value: "(.*)"`, base64.RawStdEncoding.EncodeToString(encoded), check)
}

// replace puts some text in place of the first group of a pattern.
func replace(file, pattern, generated string, check bool) error {
	path := "deploy/" + file
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	at := regexp.MustCompile(pattern).FindSubmatchIndex(old)
	if at == nil {
		return fmt.Errorf("%s has nothing that matches %s", path, pattern)
	}
	text := string(old[:at[2]]) + generated + string(old[at[3]:])
	switch {
	case text == string(old):
		return nil
	case check:
		return fmt.Errorf("a generated part of %s is out of date: run make generate", path)
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if a list is out of date")
	flag.Parse()
	log.SetFlags(0)
	for _, l := range lists {
		if err := l.update(*check); err != nil {
			log.Fatal(err)
		}
	}
	if err := updateRefusal(*check); err != nil {
		log.Fatal(err)
	}
}
