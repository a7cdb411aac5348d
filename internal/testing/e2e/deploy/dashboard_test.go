package deploy_test

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title, Type string
		Targets     []struct{ Expr, LegendFormat string }
	}
}

type series struct {
	Metric map[string]string
	Value  [2]json.Number
}

var (
	// variables are as Grafana fills them in.
	variables   = strings.NewReplacer("$job", "inventoryd", "$catalog", ".+", "$__rate_interval", "1m")
	selector    = regexp.MustCompile(`\w+\{.*?\}`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

// query leaves out NaN, which is no number to JSON either.
func (p prometheus) query(expr string) []series {
	found := ask[struct{ Result []series }](p, "query?query="+url.QueryEscape("("+variables.Replace(expr)+") >= 0")).Result
	slices.SortFunc(found, func(a, b series) int { return strings.Compare(a.Metric["catalog"], b.Metric["catalog"]) })
	return found
}

// awaitLabels waits until a query has a value with some labels.
func (p prometheus) awaitLabels(expr string, labels ...string) {
	p.WaitUntil("a value of "+expr+" by "+strings.Join(labels, ", "), func() bool {
		return slices.ContainsFunc(p.query(expr), func(s series) bool {
			return !slices.ContainsFunc(labels, func(label string) bool { return s.Metric[label] == "" })
		})
	})
}

// awaitUnits waits until a gauge has just these catalogs and values.
func (p prometheus) awaitUnits(state, want string) {
	p.WaitUntil(state+" units of "+want, func() bool {
		var got []string
		for _, s := range p.query("inventory_" + state + "_units") {
			got = append(got, s.Metric["catalog"]+"="+s.Value[1].String())
		}
		return strings.Join(got, " ") == want
	})
}

func TestEveryQueryOfTheDashboardHasData(t *testing.T) {
	t.Parallel()
	var board dashboard
	must(t, json.Unmarshal([]byte(deploytest.Shipped(t, "deploy/grafana-dashboard.json")), &board))
	redis, metrics := redistest.Start(t), proctest.FreeAddr(t)
	api := proctest.API(t, proctest.StartReplica(t, "--redis", redis.URL(), "--metrics-listen", metrics, "--metrics-catalogs", "shop,org7.*").Addr())
	p := startPrometheus(t, metrics)
	for _, catalog := range []string{"shop", "shop2", "org7.gala", "org8.gala"} {
		crowd.Stock(t, api, catalog, 10)
	}
	reserve := func(catalog, id string, units int64, hold, wait *durationpb.Duration) {
		order := crowd.Order(catalog, id)
		order.Items[0].Quantity, order.BuyerId, order.Hold, order.Wait = units, id, hold, wait
		_, err := api.Reserve(t.Context(), order)
		must(t, err)
	}
	hour := durationpb.New(time.Hour)
	reserve("shop", "sold", 1, nil, nil)
	reserve("shop", "held", 2, hour, nil)
	reserve("shop", "waiting", 9, hour, hour)
	_, err := api.CreateReader(t.Context(), &pb.CreateReaderRequest{Catalog: "shop", Name: "warehouse"})
	must(t, err)
	p.awaitUnits("available", "org7.gala=10 shop=7")
	p.awaitUnits("held", "org7.gala=0 shop=2")
	p.awaitUnits("sold", "org7.gala=0 shop=1")

	// A rate needs something to happen after the first scrape.
	for i := range 3 {
		reserve("shop2", strconv.Itoa(i), 1, nil, nil)
	}
	if _, err := api.Reserve(t.Context(), &pb.ReserveRequest{}); err == nil {
		t.Fatal("an empty order was taken")
	}
	var selectors []string
	for _, panel := range board.Panels {
		if (panel.Type == "row") != (len(panel.Targets) == 0) {
			t.Errorf("the panel %q has %d queries", panel.Title, len(panel.Targets))
		}
		for _, target := range panel.Targets {
			var labels []string
			for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				labels = append(labels, match[1])
			}
			p.awaitLabels(target.Expr, labels...)
			selectors = append(selectors, selector.FindAllString(variables.Replace(target.Expr), -1)...)
		}
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			match := labelValues.FindStringSubmatch(variable.Query)
			p.awaitLabels(match[1], match[2])
		}
	}

	// A query that falls back to zero would hide a misspelt metric, so each must also have had a series.
	redis.Do("FLUSHALL")
	for _, selector := range selectors {
		p.awaitSeries(selector)
	}
	redis.Kill()
	p.awaitUnits("sold", "")
}
