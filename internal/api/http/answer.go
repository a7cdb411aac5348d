package http

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/wire"
)

// Zeros are written out, so that a caller need not know that a missing count is 0.
var encoder = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}

// SendMsg writes a unary call's answer, or one line of a stream.
func (c *call) SendMsg(message any) error {
	if encoded, ok := message.(wire.Encoded); ok {
		message = c.method.response.New().Interface()
		if err := wire.Decode(encoded, message); err != nil {
			return status.Of(err)
		}
	}
	return status.Of(c.send(http.StatusOK, "result", message.(proto.Message)))
}

// finish ends a call whose handler has returned.
func (c *call) finish(err error) {
	switch {
	case err == nil && !c.answered: // A stream may have no message.
		c.begin(http.StatusOK)
	case err != nil && (c.streams() || !c.answered):
		err = status.Of(err)
		c.refuse(&refusal{runtime.HTTPStatusFromCode(grpcstatus.Code(err)), err})
	}
	c.limitWrites(time.Now().Add(c.timeout)) // The end of the body is still to be written.
}

func (c *call) refuse(r *refusal) {
	switch r.httpStatus {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		c.w.Header().Set("Allow", http.MethodPost)
	}
	failure := grpcstatus.Convert(r.status).Proto()
	failure.Message = strings.ToValidUTF8(failure.GetMessage(), "\uFFFD")
	_ = c.send(r.httpStatus, "error", failure) // It fails only if the caller has gone.
}

func (c *call) streams() bool { return c.method != nil && c.method.streams }

// send writes a message and flushes it. In a stream it is the one member of an object, under a key.
func (c *call) send(httpStatus int, key string, message proto.Message) error {
	var before, after string
	if c.streams() {
		before, after = `{"`+key+`":`, "}"
	}
	line, err := encoder.MarshalAppend([]byte(before), message)
	if err != nil {
		return err
	}
	line = append(append(line, after...), '\n')
	if !c.answered {
		if !c.streams() {
			c.w.Header().Set("Content-Length", strconv.Itoa(len(line)))
		}
		c.begin(httpStatus)
	}
	c.limitWrites(time.Now().Add(c.timeout))
	if _, err = c.w.Write(line); err == nil {
		err = http.NewResponseController(c.w).Flush()
	}
	if err != nil {
		return context.Canceled // The caller has gone, or has stopped reading.
	}
	c.limitWrites(time.Time{})
	return nil
}

func (c *call) begin(httpStatus int) {
	header := c.w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Type", "application/json")
	if c.streams() {
		header.Set("Content-Type", "application/x-ndjson")
		header.Set("X-Accel-Buffering", "no") // Otherwise nginx holds lines back.
	}
	c.w.WriteHeader(httpStatus)
	c.answered = true
}

func (c *call) limitWrites(deadline time.Time) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(deadline) // It fails only if the connection is closed.
}
