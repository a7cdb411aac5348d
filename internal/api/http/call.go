package http

import (
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"

	"github.com/inventoryd/inventoryd/internal/api/admission"
)

// call is an HTTP request in the shape of a grpc.ServerStream.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	method  *method
	ctx     context.Context
	timeout time.Duration // of each write

	// Admission may leave a read running when it gives up on a call. reading is held meanwhile.
	reading        sync.Mutex
	asked, arrived atomic.Bool
	answered       bool
}

func (c *call) serve(trace stats.Handler) {
	c.ctx = grpc.NewContextWithServerTransportStream(metadata.NewIncomingContext(c.r.Context(), metadataOf(c.r.Header)), transport{c})
	if header := c.r.Header.Get("Grpc-Timeout"); header != "" {
		timeout, ok := parseTimeout(header)
		if !ok {
			c.refuse(badTimeout)
			return
		}
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, timeout)
		defer cancel()
	}
	c.limitWrites(time.Time{}) // A call may take long, so each write has a deadline of its own.

	var err error
	if trace != nil {
		began := time.Now()
		c.ctx = trace.TagRPC(c.ctx, &stats.RPCTagInfo{FullMethodName: c.method.path})
		defer func() { trace.HandleRPC(c.ctx, &stats.End{BeginTime: began, EndTime: time.Now(), Error: err}) }()
	}
	err = c.method.handler(c)
	c.endRead()
	c.finish(err)
}

func metadataOf(header http.Header) metadata.MD {
	md := make(metadata.MD, len(header))
	for name, values := range header {
		md[strings.ToLower(name)] = values
	}
	return md
}

var timeoutUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

func parseTimeout(text string) (_ time.Duration, ok bool) {
	digits, unit := text[:len(text)-1], timeoutUnits[text[len(text)-1]]
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || unit == 0 || len(digits) > 8 {
		return 0, false
	}
	return time.Duration(min(n, uint64(math.MaxInt64/unit))) * unit, true
}

func (c *call) Context() context.Context { return c.ctx }

// RecvMsg gives admission the body, and after that the end of the stream.
func (c *call) RecvMsg(into any) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.asked.Swap(true) {
		return io.EOF
	}
	err := admission.Deliver(admission.Body{Reader: c.r.Body, Length: c.r.ContentLength, ToProtobuf: c.method.request.toProtobuf}, into)
	c.arrived.Store(err == nil)
	return err
}

// endRead ends a read that admission has given up on, because no body may be read after its handler has returned.
func (c *call) endRead() {
	if !c.asked.Swap(true) || c.arrived.Load() {
		return
	}
	// The deadline spoils an HTTP/1 connection even if the read has just finished.
	if c.r.ProtoMajor == 1 {
		c.w.Header().Set("Connection", "close")
	}
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now()) // It fails only if the connection is closed.
	c.reading.Lock()
	defer c.reading.Unlock()
}

// SetHeader puts metadata in the answer's headers, unless they have been sent.
func (c *call) SetHeader(md metadata.MD) error {
	for name, values := range md {
		for _, value := range values {
			c.w.Header().Add(name, value)
		}
	}
	return nil
}

func (c *call) SendHeader(md metadata.MD) error { return c.SetHeader(md) }

// SetTrailer sets headers too, since few HTTP clients can read trailers.
func (c *call) SetTrailer(md metadata.MD) { _ = c.SetHeader(md) }

// transport is a call as the grpc.ServerTransportStream that interceptors find in its context.
type transport struct{ *call }

func (t transport) Method() string                  { return t.method.path }
func (t transport) SetTrailer(md metadata.MD) error { return t.SetHeader(md) }
