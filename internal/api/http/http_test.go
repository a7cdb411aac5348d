package http_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	httpapi "github.com/inventoryd/inventoryd/internal/api/http"
	"github.com/inventoryd/inventoryd/internal/inventory"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestJSONHasTheProtosNames(t *testing.T) {
	onBothProtocols(t, httpapi.Config{}, func(t *testing.T, f *fixture) {
		got := f.post("Reserve", `{"reservation_id": "a", "items": [{"sku": "é<", "quantity": "9007199254740993"}]}`).line()
		for _, want := range []string{`"sku":"é<","quantity":"9007199254740993"`, `"buyer_id":""`, `"replayed":false`} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
		for body, paths := range map[string]string{
			`{"update_mask": "paused,rules.per_buyer_limit"}`: "paused rules.per_buyer_limit",
			`{"updateMask" : "perBuyerLimit"}`:                "per_buyer_limit",
			`{"update_mask": "*"}`:                            "*",
			`{"reason": "\"update_mask\": \"paused\""}`:       "",
		} {
			if got := f.post("SetRules", body).line(); !strings.Contains(got, `"sku":"`+paths+`"`) {
				t.Errorf("%s gave %s, want the paths %q", body, got, paths)
			}
		}
		// This has no length, takes many pieces, and has more braces than a request may have objects.
		text := strings.Repeat(`{\"`, 200_000)
		long := io.MultiReader(strings.NewReader(`{"metadata": {"k": "` + text + `"}}`))
		if got := f.send(http.MethodPost, prefix+"Reserve", long).line(); !strings.Contains(got, text) {
			t.Errorf("a long body gave %.200s", got)
		}
	})
}

func TestTheLargestCallsFit(t *testing.T) {
	t.Parallel()
	order := &pb.ReserveRequest{Metadata: map[string]string{}, Items: slices.Repeat([]*pb.Item{{}}, inventory.MaxBatchLines/inventory.MaxBatchRequests)}
	for i := range inventory.MaxMetadataKeys {
		order.Metadata[strconv.Itoa(i)] = "x"
	}
	const seats = inventory.MaxSeats / inventory.MaxRows
	row := &pb.Row{Labels: make([]string, seats), Aisles: make([]int32, seats-1)}
	f := start(t, httpapi.Config{})
	for method, request := range map[string]proto.Message{
		"BatchReserve": &pb.BatchReserveRequest{Requests: slices.Repeat([]*pb.ReserveRequest{order}, inventory.MaxBatchRequests)},
		"AddRows":      &pb.AddRowsRequest{Rows: slices.Repeat([]*pb.Row{row}, inventory.MaxRows)},
	} {
		if answer := f.post(method, protojson.MarshalOptions{EmitUnpopulated: true}.Format(request)); answer.status != 200 {
			t.Errorf("%s got %s", method, answer.line())
		}
	}
}

func TestBadRequestsDoNothing(t *testing.T) {
	t.Parallel()
	f := start(t, httpapi.Config{})
	for body, message := range map[string]string{
		`{"hodl": "60s"}`:                `unknown field "hodl"`,
		`{"items": [{"qty": 1}]}`:        `unknown field "qty"`,
		`{"hold": "60s", "hold": "1s"}`:  "duplicate field",
		`{"hold": 60}`:                   "not a well-formed ReserveRequest",
		`{"items": [{"quantity": 1.5}]}`: "quantity",
		`{} {}`:                          "not a well-formed",
		`{"buyer_id": "` + "\xff" + `"}`: "UTF-8",
		"\x1f\x8b":                       "not a well-formed",
		``:                               "no body",
		`{"` + strings.Repeat("x", 1e5) + `": 1}`:               "unknown field",
		`{"items": [{}` + strings.Repeat(`,{}`, 300_000) + `]}`: "too many entries",
		`{"buyer_id": "` + strings.Repeat("x", 4<<20) + `"}`:    "at most 4194304 bytes",
		`{"items": ` + strings.Repeat(`[`, 100_000) + `}`:       "not a well-formed",
	} {
		f.post("Reserve", body).wantFailure(t, 400, "INVALID_ARGUMENT", "not_applied", message)
	}
	endless := io.MultiReader(strings.NewReader(strings.Repeat(" ", 8<<20) + "{}"))
	f.send(http.MethodPost, prefix+"Reserve", endless).wantFailure(t, 400, "INVALID_ARGUMENT", "not_applied", "at most 8388608 bytes")
	f.post("Reserve?catalog=shop", `{}`).wantFailure(t, 400, "INVALID_ARGUMENT", "not_applied", "no query")
	f.post("Reserve", `{}`, "Grpc-Timeout", "5s").wantFailure(t, 400, "INVALID_ARGUMENT", "not_applied", "Grpc-Timeout")
	f.post("reserve", `{}`).wantFailure(t, 404, "INVALID_ARGUMENT", "not_applied", "no such method")
	f.post("Reserve", `{}`, "Content-Encoding", "gzip").wantFailure(t, 415, "INVALID_ARGUMENT", "not_applied", "not compressed")

	cut := f.dial(head("Reserve", 100) + "{}").(*net.TCPConn)
	must(t, cut.CloseWrite())
	if answer, _ := io.ReadAll(cut); !strings.Contains(string(answer), "ERROR_REASON_CANCELED") {
		t.Errorf("a body that was cut short got %s", answer)
	}
	if n := f.orders.Load(); n != 0 {
		t.Errorf("%d bad requests reached the handler", n)
	}
}

// The headers are those that a browser sends for each trick.
func TestOtherSitesCannotAct(t *testing.T) {
	t.Parallel()
	f := start(t, httpapi.Config{Hosts: []string{"stock.example"}})
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site", "Origin", "https://other.example"},
		{"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:1"},
		{"Origin", "https://other.example"},
		{"Origin", "null"},
	} {
		f.post("Reserve", `{}`, headers...).wantFailure(t, 403, "PERMISSION_DENIED", "not_applied", "another site")
	}
	for _, kind := range []string{"", "text/plain", "text/plain; x=application/json", "application/x-www-form-urlencoded", "multipart/form-data"} {
		f.post("Reserve", `{}`, "Content-Type", kind).wantFailure(t, 415, "INVALID_ARGUMENT", "not_applied", "Content-Type")
	}
	for _, host := range []string{"other.example:80", "localhost.other.example", "127.0.0.1.other.example"} {
		rebound := []string{"Host", host, "Origin", "http://" + host, "Sec-Fetch-Site", "same-origin"}
		f.post("Reserve", `{}`, rebound...).wantFailure(t, 403, "PERMISSION_DENIED", "not_applied", "--http-hosts")
		f.send(http.MethodGet, "/", nil, rebound...).wantFailure(t, 403, "PERMISSION_DENIED", "not_applied", "--http-hosts")
	}
	for _, verb := range []string{http.MethodGet, http.MethodOptions} {
		answer := f.send(verb, prefix+"Reserve", nil, "Origin", "https://other.example", "Access-Control-Request-Method", "POST")
		answer.wantFailure(t, 405, "INVALID_ARGUMENT", "not_applied", "POST")
		if allowed := answer.header.Get("Access-Control-Allow-Origin"); allowed != "" {
			t.Errorf("%s allows the origin %s", verb, allowed)
		}
	}
	if n := f.orders.Load(); n != 0 {
		t.Errorf("%d of them reached the handler", n)
	}

	for _, host := range []string{f.addr, "localhost:1", "[::1]:1", "Stock.Example"} {
		if answer := f.post("Reserve", `{}`, "Host", host, "Origin", "http://"+host, "Content-Type", "application/json; charset=UTF-8"); answer.status != 200 {
			t.Errorf("the console at %s got %s", host, answer.line())
		}
	}
	linked := f.send(http.MethodGet, "/", nil, "Sec-Fetch-Site", "cross-site")
	if page := linked.line(); page != "console" || linked.header.Get("X-Frame-Options") != "DENY" {
		t.Errorf("a link to the console gave %q with %v", page, linked.header)
	}
}

func TestAStreamIsFlushedLineByLineAndMayIdle(t *testing.T) {
	const timeout = 500 * time.Millisecond
	onBothProtocols(t, httpapi.Config{TransferTimeout: timeout}, func(t *testing.T, f *fixture) {
		f.updates <- &pb.WatchStockResponse{More: true}
		stream := f.post("WatchStock", `{}`)
		if got := stream.line(); got != `{"result":{"stocks":[],"deleted":[],"restart":false,"more":true}}`+"\n" {
			t.Errorf("got %s", got)
		}
		time.Sleep(2 * timeout)
		close(f.updates)
		if got := stream.line(); !strings.HasPrefix(got, `{"error":{"code":14,`) || !strings.Contains(got, "ERROR_REASON_DRAINING") {
			t.Errorf("got %s", got)
		}
		if _, err := stream.ReadByte(); !errors.Is(err, io.EOF) {
			t.Errorf("after the error came %v", err)
		}
		if early := f.post("WatchStock", `{}`); early.status != 503 || !strings.HasPrefix(early.line(), `{"error":`) {
			t.Errorf("an error before the first message has the status %d", early.status)
		}
	})
}

func TestHTTPAndGRPCShareTheirLimits(t *testing.T) {
	t.Parallel()
	f := start(t, httpapi.Config{})
	go f.grpc.Confirm(t.Context(), &pb.ConfirmRequest{}) //nolint:errcheck // It ends with the test.
	caller := f.dial(head("Confirm", 2) + "{}")
	<-f.entered
	<-f.entered
	f.post("Reserve", `{}`).wantFailure(t, 429, "OVERLOADED", "not_applied", "")
	f.post("Reserve", `{"is_retry": true}`).wantFailure(t, 503, "OVERLOADED", "unknown", "")
	f.post("Reserve", `{}`, "X-Envoy-Attempt-Count", "2").wantFailure(t, 503, "OVERLOADED", "unknown", "")
	if quiet := f.post("Reserve", `{"catalog": "quiet"}`); quiet.status != 200 {
		t.Errorf("another catalog got %s", quiet.line())
	}
	caller.Close()
	if err := <-f.ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the call of a caller who left ended with %v", err)
	}
}

func TestACallMayOutlastTheTransferTimeoutButNotItsOwn(t *testing.T) {
	onBothProtocols(t, httpapi.Config{TransferTimeout: 500 * time.Millisecond}, func(t *testing.T, f *fixture) {
		f.post("Confirm", `{}`, "Grpc-Timeout", "1S").wantFailure(t, 504, "DEADLINE_EXCEEDED", "unknown", "")
	})
}

func TestStalledCallersAreCutOff(t *testing.T) {
	onBothProtocols(t, httpapi.Config{TransferTimeout: time.Second}, func(t *testing.T, f *fixture) {
		f.post("WatchSeats", `{}`) // This is never read.
		never, _ := io.Pipe()
		defer never.Close()
		f.send(http.MethodPost, prefix+"Reserve", io.MultiReader(strings.NewReader("{"), never)).wantFailure(t, 504, "DEADLINE_EXCEEDED", "unknown", "nothing was done")
		if err := <-f.ended; err == nil {
			t.Error("a stream that nobody read ended well")
		}
	})
}

func TestStalledHeadersAreCutOff(t *testing.T) {
	t.Parallel()
	f := start(t, httpapi.Config{HeaderTimeout: 100 * time.Millisecond})
	if _, err := io.ReadAll(f.dial("POST / HTTP/1.1\r\n")); err != nil {
		t.Errorf("the connection stayed open: %v", err)
	}
}

// Together these uploads are more than admission lets arrive at once, so it gives up on the oldest.
func TestStalledUploadsCannotFillMemory(t *testing.T) {
	t.Parallel()
	f := start(t, httpapi.Config{TransferTimeout: time.Hour})
	const uploads, size = 30, 7 << 20
	answers, start := make(chan string, uploads), head("Confirm", size+1)+strings.Repeat(" ", size)
	for range uploads {
		conn := f.dial("")
		_, _ = io.WriteString(conn, start) // The server may refuse it before its end.
		go func() {
			answer, _ := io.ReadAll(conn)
			answers <- string(answer)
		}()
	}
	if answer := <-answers; !strings.Contains(answer, "ERROR_REASON_OVERLOADED") {
		t.Errorf("the first upload to end got %q", answer)
	}
	if answer := f.post("Reserve", `{}`); answer.status != 200 {
		t.Errorf("an order beside them got %s", answer.line())
	}
}

func TestOpenAPIHasEveryMethodAndField(t *testing.T) {
	t.Parallel()
	var file struct {
		Paths       map[string]struct{ Post struct{ OperationID string } }
		Definitions map[string]struct{ Properties map[string]json.RawMessage }
	}
	f := start(t, httpapi.Config{})
	must(t, json.NewDecoder(f.send(http.MethodGet, "/openapi.json", nil)).Decode(&file))
	methods := pb.File_inventory_v1_inventory_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		name, request := string(methods.Get(i).Name()), methods.Get(i).Input()
		if file.Paths[prefix+name].Post.OperationID != name {
			t.Errorf("%s is missing; run make generate", name)
		}
		for j := range request.Fields().Len() {
			if field := request.Fields().Get(j).Name(); file.Definitions["v1"+string(request.Name())].Properties[string(field)] == nil {
				t.Errorf("%s lacks %s; run make generate", name, field)
			}
		}
		if answer := f.post(name, `{"no_such_field": 1}`); answer.status != 400 {
			t.Errorf("%s answers an unknown field with %s", name, answer.line())
		}
	}
}
