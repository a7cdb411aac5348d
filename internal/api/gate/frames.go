package gate

import (
	"encoding/binary"

	"golang.org/x/net/http2"
)

const (
	frameHeaderBytes = 9
	resetBytes       = frameHeaderBytes + 4
)

// frame is the start of an HTTP/2 frame: its header, and up to four bytes of its payload.
type frame []byte

func (f frame) length() int           { return int(binary.BigEndian.Uint32(f) >> 8) }
func (f frame) kind() http2.FrameType { return http2.FrameType(f[3]) }
func (f frame) flags() http2.Flags    { return http2.Flags(f[4]) }
func (f frame) stream() uint32        { return binary.BigEndian.Uint32(f[5:]) }
func (f frame) payload() []byte       { return f[frameHeaderBytes:] }

// frames follows the frames of one direction.
type frames struct {
	skip int    // the bytes before the next frame
	held []byte // the start of a frame that has not all come
}

// walk visits the frames that start in data, which must begin with what is held. It returns how many bytes may go on.
func (fs *frames) walk(data []byte, visit func(at int, f frame)) int {
	at := fs.skip
	for at+frameHeaderBytes <= len(data) {
		length := frame(data[at:]).length()
		end := at + min(frameHeaderBytes+length, resetBytes)
		if end > len(data) {
			break
		}
		visit(at, data[at:end])
		at += frameHeaderBytes + length
	}
	passed := min(at, len(data))
	fs.skip, fs.held = at-passed, append(fs.held[:0], data[passed:]...)
	return passed
}
