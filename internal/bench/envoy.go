package bench

import (
	"fmt"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// envoy runs the shipped configuration. The baseline reports health only under the empty name.
func envoy(t proctest.TB, bind string, replicas []string) *proctest.Process {
	return deploytest.StartEnvoy(t, bind, replicas, "{service_name: inventory.v1.InventoryService}", "{}")
}

// throughEnvoy returns the real checkout against the usual design, with both behind
// the shipped Envoy and as many replicas.
func throughEnvoy(scale float64) (all []scenario) {
	viaSDK, viaUnary := realCheckout(scale)
	for _, replicas := range []int{1, 3} {
		name := map[int]string{1: "one replica", 3: "three replicas"}[replicas]
		behind := func(s side) side {
			return s.with("Envoy, "+name, func(s *side) { s.setup.proxy, s.setup.replicas = envoy, replicas })
		}
		baseline := behind(viaUnary.onBaseline())
		all = append(all,
			against(fmt.Sprint("envoy-sdk-", replicas), "Real checkout through Envoy, "+name+": SDK", behind(viaSDK), baseline),
			against(fmt.Sprint("envoy-unary-", replicas), "Real checkout through Envoy, "+name+": unary", behind(viaUnary), baseline))
	}
	return all
}
