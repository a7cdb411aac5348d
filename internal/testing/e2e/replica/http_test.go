package replica_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/server"
	"github.com/inventoryd/inventoryd/server/servertest"
)

const servicePath = "/inventory.v1.InventoryService/"

// webCaller calls a server as a shop with nothing but an HTTP library would.
type webCaller struct {
	t      *testing.T
	url    string
	client *http.Client
}

func plainCaller(t *testing.T, addr string) webCaller {
	return webCaller{t, "http://" + addr, &http.Client{Transport: &http.Transport{}}}
}

// post returns the status and the lines of the answer. The headers are pairs.
func (c webCaller) post(method, body string, headers ...string) (int, *bufio.Reader, error) {
	request, err := http.NewRequestWithContext(proctest.Context(c.t), http.MethodPost, c.url+servicePath+method, strings.NewReader(body))
	must(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := c.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	c.t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, bufio.NewReader(response.Body), nil
}

// want checks the status and the first line, and returns the rest.
func (c webCaller) want(httpStatus int, text, method, body string, headers ...string) *bufio.Reader {
	c.t.Helper()
	got, lines, err := c.post(method, body, headers...)
	must(c.t, err)
	if line, _ := lines.ReadString('\n'); got != httpStatus || !strings.Contains(line, text) {
		c.t.Errorf("%s %s: got %d %s, want %d and %s", method, body, got, line, httpStatus, text)
	}
	return lines
}

func as(token string) []string { return []string{"Authorization", "Bearer " + token} }

func TestHTTPPassesTheSameTokensAndMetrics(t *testing.T) {
	t.Parallel()
	addr, metrics, file := proctest.FreeAddr(t), proctest.FreeAddr(t), tempFile(t, tokens)
	replica := proctest.StartReplica(t, "--in-memory", "--tokens-file", file, "--http-listen", addr, "--metrics-listen", metrics, "--log-level", "debug")
	replica.WaitLog("console=http://" + addr + "/")
	c, order := plainCaller(t, addr), `{"reservation_id": "a", "items": [{"sku": "hat", "quantity": 1}]}`

	c.want(401, "ERROR_REASON_UNAUTHENTICATED", "Reserve", "not even JSON")
	c.want(401, `{"error":`, "ReadEvents", "{}", as(wrongToken)...)
	c.want(403, "needs a token with the role", "Reserve", order, as(countsToken)...)
	c.want(403, "limited to other catalogs", "Reserve", order, as(shopToken)...)
	c.want(200, `"created":true`, "InitStock", `{"sku": "hat", "quantity": 2}`, as(staffToken)...)
	c.want(200, "OUTCOME_RESERVED", "Reserve", order, append(as(reserveToken), "Host", "stock.example")...)
	c.want(200, `"actor":"box-office"`, "ReadEvents", "{}", as(readToken)...)
	for labels, want := range map[string]float64{`grpc_code="OK"`: 1, `grpc_code="PermissionDenied"`: 2, `grpc_code="Unauthenticated"`: 1} {
		if got := metric(t, metrics, "grpc_server_handled_total", `grpc_method="Reserve"`, labels); got != want {
			t.Errorf("%s: counted %v calls, want %v", labels, got, want)
		}
	}

	watch := c.want(200, `"sold":"1"`, "WatchStock", `{"skus": ["hat"]}`, as(countsToken)...)
	replace(t, file, adminToken+" admin\n")
	replica.WaitLog("reloaded")
	c.want(200, `"paused":true`, "SetRules", `{"sku": "hat", "rules": {"paused": true}, "update_mask": "*"}`, as(adminToken)...)
	if rest, err := io.ReadAll(watch); err != nil || !strings.HasPrefix(string(rest), `{"error":{"code":16`) {
		t.Errorf("the stream of a revoked token went on with %s (%v)", rest, err)
	}
	for _, path := range []string{"/", "/healthz", "/openapi.json"} {
		if code, _ := get(t, addr, path); code != http.StatusOK {
			t.Errorf("%s gives %d without a token", path, code)
		}
	}
	if strings.Contains(replica.Logs(), "s3cret") {
		t.Errorf("a token is in the log:\n%s", replica.Logs())
	}
}

func TestHTTPHasTheSameTLS(t *testing.T) {
	t.Parallel()
	authority, addr := proctest.NewAuthority(t), proctest.FreeAddr(t)
	cert, key := authority.Issue()
	startTLS(t, authority.ClientConfig(authority), "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.CertFile, "--http-listen", addr)
	caller := func(issuer *proctest.Authority) webCaller {
		return webCaller{t, "https://" + addr, &http.Client{Transport: &http.Transport{TLSClientConfig: authority.ClientConfig(issuer)}}}
	}
	caller(authority).want(200, `"catalogs":[]`, "ListCatalogs", "{}")
	// A browser presents its certificate for any site's request.
	caller(authority).want(403, "another site", "ListCatalogs", "{}", "Sec-Fetch-Site", "cross-site")
	for _, c := range []webCaller{caller(nil), caller(proctest.NewAuthority(t)), plainCaller(t, addr)} {
		if code, _, _ := c.post("ListCatalogs", "{}"); code == http.StatusOK {
			t.Errorf("%s served a caller without a trusted certificate", c.url)
		}
	}
}

func TestHTTPSettingsAreChecked(t *testing.T) {
	t.Parallel()
	taken := proctest.StartReplica(t, "--in-memory").Addr()
	for args, want := range map[string]string{
		"--http-listen 0.0.0.0:0":                               "not a loopback address",
		"--http-listen 8080":                                    "--http-listen must be HOST:PORT",
		"--http-listen " + taken:                                "choose another address with --http-listen",
		"--http-hosts stock.example":                            "needs --http-listen",
		"--http-listen 127.0.0.1:0 --http-hosts a.example:80":   "no scheme, port or wildcard",
		"--metrics-catalogs shop":                               "needs --metrics-listen",
		"--metrics-listen 127.0.0.1:0 --metrics-catalogs Shop*": "--metrics-catalogs: catalog must be",
	} {
		if out, ok := run(t, nil, strings.Fields("--in-memory --listen 127.0.0.1:0 "+args)...); ok || !strings.Contains(out, want) {
			t.Errorf("%s: got %q, want %q", args, out, want)
		}
	}
	addr := proctest.FreeAddr(t)
	proctest.StartReplica(t, "--in-memory", "--http-listen", addr, "--http-hosts", "a.example,b.example")
	plainCaller(t, addr).want(200, "catalogs", "ListCatalogs", "{}", "Host", "b.example:8080")
	plainCaller(t, addr).want(403, "--http-hosts", "ListCatalogs", "{}", "Host", "c.example:8080")
}

func TestAStopFinishesHTTPCallsAndEndsStreams(t *testing.T) {
	t.Parallel()
	addr := proctest.FreeAddr(t)
	replica := proctest.StartReplica(t, "--in-memory", "--http-listen", addr, "--drain-timeout", "1m")
	c := plainCaller(t, addr)
	c.want(200, "created", "InitStock", `{"sku": "hat", "quantity": 2}`)
	watch := c.want(200, "hat", "WatchStock", `{"skus": ["hat"]}`)

	// The server asks for the body once the call is in flight.
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	defer conn.Close()
	order, answers := `{"reservation_id": "a", "items": [{"sku": "hat", "quantity": 1}]}`, bufio.NewReader(conn)
	fmt.Fprintf(conn, "POST %sReserve HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", servicePath, len(order))
	_, err = answers.ReadString('\n')
	must(t, err)

	replica.Signal(syscall.SIGTERM)
	if rest, err := io.ReadAll(watch); err != nil || !strings.Contains(string(rest), "ERROR_REASON_DRAINING") {
		t.Errorf("the stream ended with %s (%v)", rest, err)
	}
	proctest.Eventually(t, "the port to close", func() bool {
		_, _, err := plainCaller(t, addr).post("ListCatalogs", "{}")
		return err != nil
	})
	fmt.Fprint(conn, order)
	if answer, err := io.ReadAll(answers); err != nil || !strings.Contains(string(answer), "OUTCOME_RESERVED") {
		t.Errorf("the call in flight got %s (%v)", answer, err)
	}
	must(t, replica.Wait())
}

func TestAnHTTPCallJoinsItsCallersTrace(t *testing.T) {
	t.Parallel()
	const traceID = "0123456789abcdef0123456789abcdef"
	addr, spans := proctest.FreeAddr(t), tracetest.NewSpanRecorder()
	servertest.Start(t, func(c *server.Config) {
		c.HTTPListen, c.Tracer = addr, trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	})
	plainCaller(t, addr).want(200, "catalogs", "ListCatalogs", "{}", "Traceparent", "00-"+traceID+"-0123456789abcdef-01")
	proctest.Eventually(t, "a span", func() bool { return len(spans.Ended()) > 0 })
	if span := spans.Ended()[0]; !strings.HasSuffix(span.Name(), "/ListCatalogs") || span.SpanContext().TraceID().String() != traceID {
		t.Errorf("got the span %s in trace %s", span.Name(), span.SpanContext().TraceID())
	}
}

func TestCurlLinesOfTheManual(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(api=http://127.0.0.1:50080.*?)```")
	for page, wants := range map[string][]string{
		"README.md":    {"OUTCOME_RESERVED", `"sold":"2"`},
		"docs/http.md": {"STATE_HELD", "STATE_SOLD", `"paused":true`, "EVENT_KIND_CONFIRMED"},
	} {
		addr := proctest.FreeAddr(t)
		proctest.StartReplica(t, "--in-memory", "--http-listen", addr)
		block := blocks.FindStringSubmatch(deploytest.Shipped(t, page))
		if block == nil {
			t.Fatalf("%s has no sale with curl", page)
		}
		shell := proctest.Command(t, "sh", "-ec", strings.ReplaceAll(block[1], "127.0.0.1:50080", addr))
		shell.Env = append(shell.Env, "no_proxy=*")
		out, err := shell.Output()
		for _, want := range wants {
			if err != nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "ERROR_REASON") {
				t.Errorf("%s: got %s (%v), want %s", page, out, err, want)
			}
		}
	}
}
