package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const alertRules = "deploy/prometheus-rules.yaml"

// prometheus is a real server that scrapes one replica and evaluates the shipped rules.
type prometheus struct {
	*proctest.Process
	addr string
}

type alertRule struct {
	Name, Query, Health, State string
	Alerts                     []struct{ Annotations struct{ Summary string } }
}

func startPrometheus(t *testing.T, target string) prometheus {
	config, addr := filepath.Join(t.TempDir(), "prometheus.yaml"), proctest.FreeAddr(t)
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 200ms}
rule_files: [%q]
scrape_configs: [{job_name: inventoryd, static_configs: [{targets: [%q]}]}]
`, filepath.Join(proctest.Root(t), alertRules), target), 0o600))
	cmd := proctest.Command(t, "prometheus", "--config.file", config, "--web.listen-address", addr, "--storage.tsdb.path", t.TempDir())
	return prometheus{proctest.Start(t, cmd), addr}
}

// ask returns the data of an API call, which is empty while Prometheus starts.
func ask[Data any](p prometheus, path string) Data {
	var body struct{ Data Data }
	if response, err := http.Get("http://" + p.addr + "/api/v1/" + path); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&body) // every caller waits for data
	}
	return body.Data
}

func (p prometheus) rules() (all []alertRule) {
	for _, group := range ask[struct{ Groups []struct{ Rules []alertRule } }](p, "rules").Groups {
		all = append(all, group.Rules...)
	}
	return all
}

// await returns a rule once it is in a state.
func (p prometheus) await(name, state string) (found alertRule) {
	p.WaitUntil(name+" to be "+state, func() bool {
		return slices.ContainsFunc(p.rules(), func(rule alertRule) bool {
			found = rule
			return rule.Name == name && rule.State == state
		})
	})
	return found
}

// awaitSeries waits until a selector has matched a series, which may since have gone.
func (p prometheus) awaitSeries(selector string) {
	p.WaitUntil("a series for "+selector, func() bool {
		return len(ask[struct{ Result []json.RawMessage }](p, "query?query="+url.QueryEscape("count_over_time("+selector+"[1h])")).Result) > 0
	})
}

func TestPrometheusEvaluatesTheAlerts(t *testing.T) {
	t.Parallel()
	redis, metrics := redistest.Start(t), proctest.FreeAddr(t)
	api := proctest.API(t, proctest.StartReplica(t, "--redis", redis.URL(), "--metrics-listen", metrics).Addr())
	p := startPrometheus(t, metrics)
	crowd.Stock(t, api, "shop", 1)
	_, err := api.CreateReader(t.Context(), &pb.CreateReaderRequest{Catalog: "shop", Name: "warehouse"})
	must(t, err)
	p.awaitSeries("inventory_reader_lag_seconds")
	p.await("InventoryNoReplica", "inactive")
	rules := p.rules()
	if want := strings.Count(deploytest.Shipped(t, alertRules), "- alert:"); len(rules) != want {
		t.Errorf("Prometheus has %d rules of %d", len(rules), want)
	}
	for _, rule := range rules {
		// A slow disk can make the queue alert pending, but nothing may fire.
		if rule.Health != "ok" || rule.State == "firing" {
			t.Errorf("with all well: %+v", rule)
		}
	}

	redis.Do("FLUSHALL")
	if _, err := api.Reserve(t.Context(), crowd.Order("shop", "order")); err == nil {
		t.Fatal("a catalog that lost its data sold")
	}
	if alerts := p.await("InventoryCatalogFrozen", "firing").Alerts; len(alerts) != 1 || !strings.Contains(alerts[0].Annotations.Summary, "shop") {
		t.Errorf("got %+v", alerts)
	}
	// Prometheus accepts a misspelt metric or label, and the alert then never fires.
	for _, rule := range rules {
		for _, selector := range regexp.MustCompile(`inventory_\w+(\{.*?\})?`).FindAllString(rule.Query, -1) {
			p.awaitSeries(selector)
		}
	}
	_, err = api.ThawCatalog(t.Context(), &pb.ThawCatalogRequest{Catalog: "shop"})
	must(t, err)
	p.await("InventoryCatalogFrozen", "inactive")

	redis.Kill()
	p.await("InventoryReplicaUnhealthy", "pending")
}

func TestABadLineInTheTokensFileRaisesAnAlert(t *testing.T) {
	t.Parallel()
	const good = "a-token-that-is-long-enough admin\n"
	tokens, metrics := filepath.Join(t.TempDir(), "tokens"), proctest.FreeAddr(t)
	must(t, os.WriteFile(tokens, []byte(good+"half a line\n"), 0o600))
	proctest.StartReplica(t, "--in-memory", "--tokens-file", tokens, "--metrics-listen", metrics)
	p := startPrometheus(t, metrics)
	if alerts := p.await("InventoryAccessFileBad", "pending").Alerts; len(alerts) != 1 || !strings.Contains(alerts[0].Annotations.Summary, "tokens") {
		t.Errorf("got %+v", alerts)
	}
	must(t, os.WriteFile(tokens, []byte(good), 0o600))
	p.await("InventoryAccessFileBad", "inactive")
}
