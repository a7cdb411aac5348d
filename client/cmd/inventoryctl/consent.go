package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
)

// consent is the --yes flag of the commands that ask for confirmation.
type consent struct {
	Yes bool `short:"y" help:"Do not ask for confirmation."`
}

// ask returns nil once the person has agreed to an action.
func (c consent) ask(ctx context.Context, action string) error {
	if c.Yes {
		return nil
	}
	if !isTerminal(os.Stdin) {
		return withExit(exitUsage, fmt.Errorf("this would %s; add --yes to do it without a terminal", action))
	}
	fmt.Fprintf(os.Stderr, "This will %s.\nGo ahead? [y/N] ", display.Safe(action))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

// deleting asks for confirmation, naming any consequence. It then calls remove and prints the
// result.
func (c consent) deleting(ctx context.Context, s *console, what, consequence string, response proto.Message, remove func() error) error {
	if err := c.ask(ctx, phrases("delete "+what, consequence)); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	return s.say(response, "Deleted %s.", what)
}
