package gate

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"net"
	"strconv"
	"sync/atomic"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// door refuses a connection's calls unseen, while it is so far behind that refuseLate would
// refuse them all. A refusal there costs a third of a sale, so at three times its peak a replica
// would do nothing else. Here it costs a tenth, since gRPC makes no stream of the call.
//
// Headers cannot be dropped, because each changes how the next are compressed. So the door
// makes them malformed, which HTTP/2 answers with a reset of that stream alone, and on the
// way out it turns that reset into the status OVERLOADED.
type door struct {
	net.Conn // above any TLS
	late     *lateness
	in, out  frames
	// lastRefused is the highest stream whose headers were spoilt.
	lastRefused atomic.Uint32
}

func newDoor(secured net.Conn, late *lateness) *door {
	return &door{Conn: secured, late: late, in: frames{skip: len(http2.ClientPreface)}}
}

// Read needs room for more than the start of a frame, which gRPC's read buffer has.
func (d *door) Read(p []byte) (n int, err error) {
	refused := 0
	for n == 0 && err == nil {
		held := copy(p, d.in.held)
		n, err = d.Conn.Read(p[held:])
		n = d.in.walk(p[:held+n], func(_ int, f frame) {
			if d.late.tooLateForAll() && spoil(f) {
				d.lastRefused.Store(f.stream())
				refused++
			}
		})
	}
	if refused > 0 {
		d.late.method.config.Late(d.late.method.fullName, refused)
	}
	return n, err
}

// spoil puts an ordinary field in place of the first of a call's pseudo-headers. It does so only
// where both are one byte that names an entry of the table, which leaves the table as it would have been.
func spoil(f frame) bool {
	const indexed, longIndex, acceptCharset = 0x80, 0xff, 0x80 | 15
	// Malformed headers that go on in a further frame would end the whole connection.
	if f.kind() != http2.FrameHeaders || f.length() == 0 || f.flags()&^http2.FlagHeadersEndStream != http2.FlagHeadersEndHeaders {
		return false
	}
	first := &f.payload()[0]
	if *first <= indexed || *first == longIndex {
		return false
	}
	*first = acceptCharset
	return true
}

func (d *door) Write(p []byte) (int, error) {
	data, from := p, 0
	if len(d.out.held) > 0 {
		data = append(bytes.Clone(d.out.held), p...)
	}
	var answers []byte
	passed := d.out.walk(data, func(at int, f frame) {
		if f.kind() == http2.FrameRSTStream && f.stream() <= d.lastRefused.Load() && binary.BigEndian.Uint32(f.payload()) == uint32(http2.ErrCodeProtocol) {
			answers, from = appendRefusal(append(answers, data[from:at]...), f.stream()), at+resetBytes
		}
	})
	if data = data[from:passed]; answers != nil {
		data = append(answers, data...)
	}
	if _, err := d.Conn.Write(data); err != nil {
		return 0, err
	}
	return len(p), nil
}

// appendRefusal also tells the caller to send no more of the request.
func appendRefusal(b []byte, stream uint32) []byte {
	header := func(length int, kind http2.FrameType, flags http2.Flags) {
		b = binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(b, uint32(length)<<8|uint32(kind)), byte(flags)), stream)
	}
	header(len(overloadedHeaders), http2.FrameHeaders, http2.FlagHeadersEndHeaders|http2.FlagHeadersEndStream)
	b = append(b, overloadedHeaders...)
	header(4, http2.FrameRSTStream, 0)
	return binary.BigEndian.AppendUint32(b, uint32(http2.ErrCodeNo))
}

// overloadedHeaders is the whole answer to a call that may be a retry. It leaves the caller's table alone.
var overloadedHeaders = func() []byte {
	overloaded := grpcstatus.Convert(status.OfAttempt(inventory.ErrOverloaded, true))
	details, _ := proto.Marshal(overloaded.Proto()) // It was built from a valid message.
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":status", "200"},
		{"content-type", "application/grpc"},
		{"grpc-status", strconv.Itoa(int(overloaded.Code()))},
		{"grpc-message", overloaded.Message()},
		{"grpc-status-details-bin", base64.RawStdEncoding.EncodeToString(details)},
	} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true}) // A buffer never fails.
	}
	return block.Bytes()
}()
