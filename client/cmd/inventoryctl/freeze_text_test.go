package main

import (
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/client"
)

// An older inventoryd sends no freeze, and leaves a newer one no note. It only freezes after a loss.
func TestFreezeByAnOlderReplicaAsksForARestore(t *testing.T) {
	for _, freeze := range []*client.Freeze{nil, {}} {
		if step := nextStep(freeze); !strings.Contains(step, "inventoryctl restore") {
			t.Errorf("the step for %#v is %q", freeze, step)
		}
	}
}
