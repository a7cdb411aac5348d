package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/load/parallel"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	rpcsName    = "rpcs"
	concurrency = 64
)

// timeRPCs times every RPC through the plain stub, HTTP, the SDK and the command line.
// The number of calls follows the length of a round.
func timeRPCs(ctx context.Context, s *scope, target candidate, o Common) {
	count := func(perSecond float64) int { return max(1, int(perSecond*o.Round.Seconds())) }
	alone, commands, together := count(50), count(5), count(500)
	dep := startDeployment(s, target, setup{noRewrite: true, withHTTP: true})
	c := calls{ctx, dep.client, dep.client.API(), dep.client.Catalog(busyCatalog), dep.client.Catalog(staticCatalog)}
	s.check(c.stockUp())
	viaHTTP := c
	viaHTTP.api = pb.NewInventoryServiceClient(dep.http)
	httpForms := viaHTTP.all()
	ctl := commandLine{proctest.Binary(s, proctest.Inventoryctl), dep.servers[0].Addr()}
	t := table{{
		"RPC", "Unary, median", "HTTP, median", "SDK, median", "Command line, median",
		fmt.Sprintf("Unary, %d callers", concurrency), "HTTP, the same", "SDK, the same",
	}}
	for i, call := range c.all() {
		s.Logf("%s: %s", rpcsName, call.name)
		time.Sleep(min(o.Round, time.Second)) // Otherwise a scan would still be yielding to the previous row's calls.
		measure := func(call rpc, form func(string) error, n, callers int) (latency, throughput string) {
			latencies, elapsed, err := call.time(ctx, form, n, callers)
			if err != nil {
				s.Fatalf("%s: %w", call.name, err)
			}
			return figure(median(latencies), p50.unit), figure(float64(len(latencies))/elapsed.Seconds(), rate.unit)
		}
		unaryAlone, _ := measure(call, call.unary, alone, 1)
		httpAlone, _ := measure(httpForms[i], httpForms[i].unary, alone, 1)
		sdkAlone, _ := measure(call, call.sdk, alone, 1)
		command, _ := measure(call, func(id string) error { return ctl.run(call, id) }, commands, 1)
		_, unaryRate := measure(call, call.unary, together, concurrency)
		_, httpRate := measure(httpForms[i], httpForms[i].unary, together, concurrency)
		_, sdkRate := measure(call, call.sdk, together, concurrency)
		t.add(call.name, unaryAlone, httpAlone, sdkAlone, command, unaryRate, httpRate, sdkRate)
	}
	english.Fprintf(o.Out, "\nEach RPC, in one pass: medians of %d calls in a row and of %d runs of inventoryctl; rates over %d calls.\n",
		alone, commands, together)
	t.write(o.Out)
}

func (c calls) stockUp() error {
	if err := errors.Join(errOf2(c.busy.InitStock(c.ctx, item, plenty)), errOf2(c.busy.InitStock(c.ctx, counted, plenty))); err != nil {
		return err
	}
	if err := errOf2(c.static.InitStock(c.ctx, item, staticSales)); err != nil {
		return err
	}
	if err := parallel.Each(c.ctx, staticSKUs-1, concurrency, func(ctx context.Context, _ int) error {
		return errOf2(c.static.InitStock(ctx, client.NewID(), 1))
	}); err != nil {
		return err
	}
	return parallel.Each(c.ctx, staticSales, concurrency, func(ctx context.Context, _ int) error { return errOf(c.static.Reserve(ctx, order("", 0))) })
}

// time makes n calls, and returns the milliseconds of each and the time of all.
func (r rpc) time(ctx context.Context, call func(id string) error, n, callers int) ([]float64, time.Duration, error) {
	ids, latencies := make([]string, n), make([]float64, n)
	for i := range ids {
		ids[i] = client.NewID()
	}
	if r.prepare != nil {
		if err := parallel.Each(ctx, n, concurrency, func(_ context.Context, i int) error { return withRetries(r.prepare, ids[i]) }); err != nil {
			return nil, 0, err
		}
	}
	start := time.Now()
	err := parallel.Each(ctx, n, callers, func(_ context.Context, i int) error {
		sent := time.Now()
		err := withRetries(call, ids[i])
		latencies[i] = time.Since(sent).Seconds() * 1000
		return err
	})
	return latencies, time.Since(start), err
}

// withRetries retries a call that was refused because of overload.
func withRetries(call func(id string) error, id string) error {
	const mostTries = 10_000
	err := call(id)
	for tries := 1; status.Code(err) == codes.ResourceExhausted && tries < mostTries; tries++ {
		time.Sleep(time.Millisecond)
		err = call(id)
	}
	return err
}

type commandLine struct{ program, addr string }

func (c commandLine) run(call rpc, id string) error {
	args := append([]string{"--addr", c.addr}, strings.Fields(strings.ReplaceAll(call.command, "ID", id))...)
	if call.batchArgs != nil {
		args = append(args, call.batchArgs(id)...)
	}
	cmd := exec.Command(c.program, args...)
	if call.input != nil {
		cmd.Stdin = strings.NewReader(call.input(id))
	}
	if !call.endless {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	output, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	_, _ = cmd.Process.Kill(), cmd.Wait() // The kill is the expected way for it to end.
	return err
}
