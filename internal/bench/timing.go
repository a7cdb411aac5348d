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
)

const (
	rpcsName = "rpcs"
	crowd    = 64
)

// timeRPCs times every RPC through the plain stub, the SDK and the command line.
// The number of calls follows the length of a round.
func timeRPCs(ctx context.Context, s *scope, who contender, o Common) {
	count := func(perSecond float64) int { return max(1, int(perSecond*o.Round.Seconds())) }
	alone, commands, together := count(50), count(5), count(500)
	r := startRig(s, who, setup{noRewrite: true})
	c := calls{ctx, r.client, r.client.API(), r.client.Catalog(busyCatalog), r.client.Catalog(stillCatalog)}
	s.check(c.stockUp())
	ctl := commandLine{proctest.Binary(s, proctest.Inventoryctl), r.servers[0].Addr()}
	t := table{{"RPC", "Unary, median", "SDK, median", "Command line, median", fmt.Sprintf("Unary, %d callers", crowd), "SDK, the same"}}
	for _, call := range c.all() {
		s.Logf("%s: %s", rpcsName, call.name)
		time.Sleep(min(o.Round, time.Second)) // or a scan would still be yielding to the row before
		measure := func(form func(string) error, n, callers int) (latency, throughput string) {
			latencies, elapsed, err := call.time(ctx, form, n, callers)
			if err != nil {
				s.Fatalf("%s: %w", call.name, err)
			}
			return figure(median(latencies), p50.unit), figure(float64(len(latencies))/elapsed.Seconds(), rate.unit)
		}
		unaryAlone, _ := measure(call.unary, alone, 1)
		sdkAlone, _ := measure(call.sdk, alone, 1)
		command, _ := measure(func(id string) error { return ctl.run(call, id) }, commands, 1)
		_, unaryCrowd := measure(call.unary, together, crowd)
		_, sdkCrowd := measure(call.sdk, together, crowd)
		t.add(call.name, unaryAlone, sdkAlone, command, unaryCrowd, sdkCrowd)
	}
	english.Fprintf(o.Out, "\nEach RPC, in one pass: medians of %d calls in a row and of %d runs of inventoryctl; rates over %d calls.\n",
		alone, commands, together)
	t.write(o.Out)
}

func (c calls) stockUp() error {
	if err := errOf2(c.busy.InitStock(c.ctx, item, 1_000_000_000)); err != nil {
		return err
	}
	if err := errOf2(c.still.InitStock(c.ctx, item, stillSales)); err != nil {
		return err
	}
	if err := parallel.Each(c.ctx, stillSKUs-1, crowd, func(ctx context.Context, _ int) error {
		return errOf2(c.still.InitStock(ctx, client.NewID(), 1))
	}); err != nil {
		return err
	}
	return parallel.Each(c.ctx, stillSales, crowd, func(ctx context.Context, _ int) error { return errOf(c.still.Reserve(ctx, order("", 0))) })
}

// time makes n calls, and returns the milliseconds of each and the time of all.
func (r rpc) time(ctx context.Context, call func(id string) error, n, callers int) ([]float64, time.Duration, error) {
	ids, latencies := make([]string, n), make([]float64, n)
	for i := range ids {
		ids[i] = client.NewID()
	}
	if r.prepare != nil {
		if err := parallel.Each(ctx, n, crowd, func(_ context.Context, i int) error { return persist(r.prepare, ids[i]) }); err != nil {
			return nil, 0, err
		}
	}
	start := time.Now()
	err := parallel.Each(ctx, n, callers, func(_ context.Context, i int) error {
		sent := time.Now()
		err := persist(call, ids[i])
		latencies[i] = time.Since(sent).Seconds() * 1000
		return err
	})
	return latencies, time.Since(start), err
}

// persist repeats a call that was shed, as its error tells a caller to.
func persist(call func(id string) error, id string) error {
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
	_, _ = cmd.Process.Kill(), cmd.Wait() // it ends by the kill
	return err
}
