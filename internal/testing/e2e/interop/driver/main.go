// Driver puts the Go SDK under the conformance suite. See sdk/CONFORMANCE.md.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/interop/protocol"
)

func main() {
	var printing sync.Mutex
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var command protocol.Command
		if err := in.Decode(&command); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		say := func(reply protocol.Reply) {
			printing.Lock()
			defer printing.Unlock()
			reply.Tag = command.Tag
			if err := out.Encode(reply); err != nil {
				log.Fatal(err)
			}
		}
		go func() {
			last, err := run(context.Background(), &command, say)
			if last.Done = true; err != nil {
				last.Error = new(describe(err))
			}
			say(last)
		}()
	}
}

func run(ctx context.Context, command *protocol.Command, say func(protocol.Reply)) (last protocol.Reply, _ error) {
	c, err := connect(command.Client)
	if err != nil {
		return last, err
	}
	defer c.Close()
	switch {
	case command.Sale != nil:
		return sell(ctx, c, command.Sale)
	case command.Ledger != nil:
		return last, readLedger(ctx, c, command.Ledger, say)
	case command.Watch != nil:
		return last, watch(ctx, c, command.Watch, say)
	default:
		return protocol.Reply{Results: runSteps(ctx, c, command.Steps)}, nil
	}
}

func connect(s protocol.Settings) (*client.Client, error) {
	options := []client.Option{client.WithToken(s.Token)}
	if s.AttemptTimeoutMs != 0 {
		options = append(options, client.WithAttemptTimeout(milliseconds(s.AttemptTimeoutMs)))
	}
	if s.RetryForMs != 0 {
		options = append(options, client.WithRetryFor(milliseconds(s.RetryForMs)))
	}
	if s.CAFile != "" {
		roots, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, err
		}
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(roots)
		if s.CertFile != "" {
			pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
			if err != nil {
				return nil, err
			}
			config.Certificates = []tls.Certificate{pair}
		}
		options = append(options, client.WithTLS(config))
	}
	return client.New(s.Addresses, options...)
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func readLedger(ctx context.Context, c *client.Client, l *protocol.Ledger, say func(protocol.Reply)) error {
	read := c.Catalog(l.Catalog).ReadEvents
	if l.Follow {
		read = c.Catalog(l.Catalog).FollowEvents
	}
	for event, err := range read(ctx, l.Cursor) {
		if err != nil {
			return err
		}
		if say(protocol.Reply{Sequence: event.GetSequence()}); event.GetReason() == "stop" {
			break
		}
	}
	return nil
}

func watch(ctx context.Context, c *client.Client, w *protocol.Watch, say func(protocol.Reply)) error {
	for stocks, err := range c.Catalog(w.Catalog).WatchStock(ctx, w.SKU) {
		if err != nil {
			return err
		}
		for _, stock := range stocks {
			if say(protocol.Reply{Total: stock.GetTotal()}); stock.GetTotal() == w.UntilTotal {
				return nil
			}
		}
	}
	return nil
}

func describe(err error) protocol.Result {
	r := protocol.Result{Kind: protocol.Crashed, Message: err.Error()}
	if refusal, ok := errors.AsType[*client.RefusalError](err); ok {
		r.Kind, r.ID, r.Outcome, r.Available = protocol.Refused, refusal.ID, int32(refusal.Outcome), refusal.Available
	} else if unknown, ok := errors.AsType[*client.UnknownOutcomeError](err); ok {
		r.Kind, r.ID = protocol.Unknown, unknown.ID
	} else if failure, ok := errors.AsType[*client.Error](err); ok {
		r.Kind, r.Code, r.Reason, r.State = protocol.Failed, uint32(failure.Code), int32(failure.Reason), int32(failure.State)
	}
	return r
}
