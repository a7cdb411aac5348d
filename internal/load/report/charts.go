package report

import (
	"math"
	"slices"
	"strconv"

	"github.com/go-analyze/charts"

	"github.com/inventoryd/inventoryd/internal/load"
)

// The chart library spaces its points evenly, so time is cut into cells, with a
// label after each cellsPerLabel.
const cellsPerLabel = 40

var (
	green = charts.ColorFromHex("#1a7f4b")
	blue  = charts.ColorFromHex("#2563eb")
	amber = charts.ColorFromHex("#d97706")
	red   = charts.ColorFromHex("#b42318")
	grey  = charts.ColorFromHex("#7b8794")
)

type line struct {
	name   string
	color  charts.Color
	values []float64
}

type chart struct {
	title  string
	labels []string // one for each value
	shown  int      // how many of the labels
	lines  []line
}

func (c chart) draw() ([]byte, error) {
	var series charts.LineSeriesList
	var colors []charts.Color
	for _, l := range c.lines {
		series, colors = append(series, charts.LineSeries{Name: l.name, Values: l.values}), append(colors, l.color)
	}
	font := charts.FontStyle{FontSize: 9}
	option := charts.NewLineChartOptionWithSeries(series)
	option.Theme = charts.GetDefaultTheme().WithSeriesColors(colors)
	option.Padding = charts.NewBox(4, 4, 16, 4)
	option.Symbol, option.LineStrokeWidth = charts.Symbol{Shape: charts.SymbolNone}, 1.6
	option.Legend.FontStyle, option.Legend.Symbol = font, charts.SymbolDot
	option.XAxis = charts.XAxisOption{Labels: c.labels, LabelCount: c.shown, BoundaryGap: new(false), LabelFontStyle: font}
	option.YAxis[0] = charts.YAxisOption{Min: new(0.0), LabelFontStyle: font}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 560, Height: 230})
	if err := painter.LineChart(option); err != nil {
		return nil, err
	}
	return painter.Bytes()
}

func chartsOf(r *load.Result) []chart {
	var all []chart
	if len(r.Stock) > 0 {
		all = append(all, stockChart(r))
	}
	if len(r.Distribution) > 0 {
		points := r.Timeline
		// A last step that was cut short would show as a spike.
		if n := len(points); n > 1 && points[n-1].Seconds-points[n-2].Seconds < points[0].Seconds/2 {
			points = points[:n-1]
		}
		all = append(all, throughputChart(r, points), latencyChart(r, points), distributionChart(r))
	}
	return all
}

func stockChart(r *load.Result) chart {
	title := "Stock, in units"
	if r.TrackedSKUs < r.SKUs {
		title = english.Sprintf("Stock of the first %d SKUs, in units", r.TrackedSKUs)
	}
	axis := newTimeAxis(r.Stock, r.Stock[len(r.Stock)-1].Seconds, func(p load.StockPoint) float64 { return p.Seconds })
	c := axis.chart(title,
		line{"available", blue, axis.interpolated(func(p load.StockPoint) int64 { return p.Available })},
		line{"sold", green, axis.interpolated(func(p load.StockPoint) int64 { return p.Sold })},
	)
	if r.Holds {
		c.lines = append(c.lines, line{"held", amber, axis.interpolated(func(p load.StockPoint) int64 { return p.Held })})
	}
	return c
}

func throughputChart(r *load.Result, points []load.Point) chart {
	axis := newTimeAxis(points, r.Seconds, func(p load.Point) float64 { return p.Seconds })
	c := axis.chart("Checkouts a second",
		line{"wins", green, axis.stepped(mean, func(p load.Point) float64 { return p.Wins })},
		line{"refusals", amber, axis.stepped(mean, func(p load.Point) float64 { return p.Refusals })},
		line{"errors and unknown", red, axis.stepped(mean, func(p load.Point) float64 { return p.Failures })},
	)
	if r.Counts.Waiters > 0 {
		c.lines = append(c.lines, line{"waiters", blue, axis.stepped(mean, func(p load.Point) float64 { return p.Waiters })})
	}
	if r.OfferedRate > 0 {
		c.lines = slices.Insert(c.lines, 0, line{"offered", grey, axis.stepped(mean, func(p load.Point) float64 { return p.Offered })})
	}
	return c
}

func latencyChart(r *load.Result, points []load.Point) chart {
	axis := newTimeAxis(points, r.Seconds, func(p load.Point) float64 { return p.Seconds })
	// A step in which nothing was answered has no latency, and shows as a gap.
	worst := func(values []float64) float64 {
		if highest := slices.Max(values); highest > 0 {
			return highest
		}
		return charts.GetNullValue()
	}
	return axis.chart("Latency of Reserve, in ms",
		line{"p50", blue, axis.stepped(worst, func(p load.Point) float64 { return p.Latency.P50 })},
		line{"p99", amber, axis.stepped(worst, func(p load.Point) float64 { return p.Latency.P99 })},
	)
}

// distributionChart spreads out the tail: 0 to 90%, 90% to 99% and so on each get the same width.
func distributionChart(r *load.Result) chart {
	nines := (len(r.Distribution) - 1 + load.QuantilesPerNine - 1) / load.QuantilesPerNine
	nines = max(nines, 1)
	c := chart{title: "Latency by percentile, in ms", shown: nines + 1, lines: []line{{name: "latency", color: blue}}}
	for i := range nines*load.QuantilesPerNine + 1 {
		nine := int(math.Round(float64(i) / load.QuantilesPerNine))
		c.labels = append(c.labels, strconv.FormatFloat(100*(1-math.Pow10(-nine)), 'f', max(0, nine-2), 64)+"%")
		value := charts.GetNullValue()
		if i < len(r.Distribution) {
			value = r.Distribution[i].Milliseconds
		}
		c.lines[0].values = append(c.lines[0].values, value)
	}
	return c
}

// timeAxis maps points, which come at uneven times, onto evenly spaced cells.
type timeAxis[P any] struct {
	points []P
	times  []float64
	unit   float64 // the seconds between two labels: 1, 2 or 5 times a power of ten
	units  int
}

func newTimeAxis[P any](points []P, end float64, timeOf func(P) float64) timeAxis[P] {
	const mostUnits = 8
	a := timeAxis[P]{points: points}
	for _, p := range points {
		a.times = append(a.times, timeOf(p))
	}
	least := max(end, 0.001) / mostUnits
	power := math.Pow10(int(math.Floor(math.Log10(least))))
	for _, digit := range []float64{10, 5, 2, 1} {
		if digit*power >= least {
			a.unit = digit * power
		}
	}
	a.units = max(1, int(math.Ceil(end/a.unit)))
	return a
}

func (a timeAxis[P]) at(cell int) float64 { return float64(cell) * a.unit / cellsPerLabel }

func (a timeAxis[P]) chart(title string, lines ...line) chart {
	c := chart{title: title, shown: a.units + 1, lines: lines}
	for cell := range a.units*cellsPerLabel + 1 {
		nearest := math.Round(float64(cell)/cellsPerLabel) * a.unit
		c.labels = append(c.labels, strconv.FormatFloat(nearest, 'f', -1, 32)+" s")
	}
	return c
}

// fill calls value with the first point at or after each cell. Cells past the last point stay empty.
func (a timeAxis[P]) fill(value func(cell, point int) float64) []float64 {
	values := make([]float64, a.units*cellsPerLabel+1)
	for cell := range values {
		values[cell] = charts.GetNullValue()
		if point, _ := slices.BinarySearch(a.times, a.at(cell)); point < len(a.points) {
			values[cell] = value(cell, point)
		}
	}
	return values
}

// stepped fills the cells from points that each cover the time since the one before. A cell
// combines all the points that overlap it.
func (a timeAxis[P]) stepped(combine func([]float64) float64, of func(P) float64) []float64 {
	return a.fill(func(cell, point int) float64 {
		values := []float64{of(a.points[point])}
		for point--; point >= 0 && a.times[point] > a.at(cell-1); point-- {
			values = append(values, of(a.points[point]))
		}
		return combine(values)
	})
}

// interpolated fills the cells from points that are readings at one instant.
func (a timeAxis[P]) interpolated(of func(P) int64) []float64 {
	return a.fill(func(cell, point int) float64 {
		after := float64(of(a.points[point]))
		if point == 0 {
			return after
		}
		before := float64(of(a.points[point-1]))
		return before + (after-before)*(a.at(cell)-a.times[point-1])/(a.times[point]-a.times[point-1])
	})
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
