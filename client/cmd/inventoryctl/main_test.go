package main

import (
	"testing"

	"github.com/alecthomas/kong"
)

func TestOnlyTheNamedCommandIsBuilt(t *testing.T) {
	built := func(args ...string) []*kong.Node {
		return kong.Must(new(commandLine), helpVars(), kong.IgnoreFields(otherCommands(args)...)).Model.Children
	}
	all := built()
	for _, command := range all {
		if got := built(command.Name, "list"); len(got) != 1 || got[0].Name != command.Name {
			t.Errorf("%s builds %d commands", command.Name, len(got))
		}
	}
	for _, first := range []string{"--json", "help", "version", "Sold", "settotal", "sold-", "", "é"} {
		if got := built(first, "list"); len(got) != len(all) {
			t.Errorf("%q builds %d of %d commands", first, len(got), len(all))
		}
	}
}
