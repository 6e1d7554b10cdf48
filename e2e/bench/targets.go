//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
)

// target is a bound on a figure.
type target struct {
	what          string
	figure, bound float64
	atLeast       bool
}

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }

// targets returns each target with one side's figure for it. The figure is zero, or no number, if that was not measured.
func (r *results) targets(of side) []target {
	ours := func(work string) sample { return r.median(work, of) }
	against := func(work, stockWork string) float64 {
		return ratio(ours(work).Wall, r.median(stockWork, stockSide).Wall)
	}
	ofStock := func(work string) float64 { return against(work, work) }
	ofFloor := func(work string) float64 { return ratio(ours(work).Wall, r.median(work, floor).Wall) }
	targets := []target{
		{what: "AWS, one change: of stock with `--refresh`", figure: against("AWS: one change", "AWS: one change, --refresh"), bound: 0.75},
		{what: "AWS, one change with `--refresh=false`: of stock", figure: against("AWS: one change, --refresh=false", "AWS: one change"), bound: 1},
		{what: "AWS, one change: lines printed", figure: float64(ours("AWS: one change").Lines), bound: float64(r.median("AWS: one change", stockSide).Lines + 5)},
		{what: "No change to 600 with slow reads: of stock with `--refresh`", figure: against("600 slow reads: no change", "600 slow reads: no change, --refresh"), bound: 0.5},
		{what: "No change to 60: of stock", figure: ofStock("60: no change"), bound: 1.3},
		{what: "Preview of 60: of stock", figure: ofStock("60: preview"), bound: 1.2},
		{what: "Create 600: of the floor", figure: ofFloor("600: create"), bound: 1.8},
		{what: "No change to 600: of the floor", figure: ofFloor("600: no change"), bound: 1.3},
		{what: "Destroy 600: of the floor", figure: ofFloor("600: destroy"), bound: 2.3},
	}
	for _, command := range []string{"stack output", "StackReference"} {
		large, small := "3,000 on S3: "+command, "30 on S3: "+command
		targets = append(targets,
			target{what: command + " of 3,000 on S3: requests, against those for 30", figure: float64(ours(large).requests()), bound: float64(ours(small).requests())},
			target{what: command + " of 3,000 on S3: of stock", figure: ofStock(large), bound: 0.5})
	}
	targets = append(targets, target{what: "One change among 3,000 on S3, with no cache: of stock", figure: ofStock("3,000 on S3: one change"), bound: 1})
	for _, size := range []string{"5 MB", "50 MB"} {
		work := size + " output: no change"
		targets = append(targets,
			target{what: "No change with an output of " + size + ": of stock's time", figure: ofStock(work), bound: 1.5},
			target{what: "No change with an output of " + size + ": of stock's memory", figure: ratio(ours(work).JobMemory, r.median(work, stockSide).JobMemory), bound: 1.5})
	}
	// After a destroy there is no state left to measure.
	allowed := math.Floor(150 + 4*ratio(ours("30,000 on near S3: create").State, megabyte))
	for _, command := range []string{"create", "one change", "destroy"} {
		large, small := ours("30,000 on near S3: "+command), ours("3,000 on near S3: "+command)
		targets = append(targets,
			target{what: "30,000 resources, " + command + ": times the CPU of 3,000", figure: ratio(large.CPU, small.CPU), bound: 12},
			target{what: "30,000 resources, " + command + ": peak MB, against 150 and 4 times the state", figure: ratio(large.Memory, megabyte), bound: allowed})
	}
	return append(targets,
		target{what: "Create 600: times as fast as DIY", figure: 1 / ofStock("600: create"), bound: 6, atLeast: true},
		target{what: "Create 600 on S3: of the floor on files", figure: ratio(ours("600 on S3: create").Wall, r.median("600: create", floor).Wall), bound: 5},
		target{what: "Chain: round trips a step, the run's own included", figure: ratio(ours("chain on S3: create").RoundTrips, chainLength), bound: 3},
	)
}

func (t target) isMeasured() bool {
	return t.figure != 0 && !math.IsNaN(t.figure) && !math.IsInf(t.figure, 0)
}

func (t target) isMet() bool {
	return t.atLeast && t.figure >= t.bound || !t.atLeast && t.figure <= t.bound
}

// shown is empty for a figure that was not measured.
func (t target) shown() string {
	if !t.isMeasured() {
		return ""
	}
	return fmt.Sprintf("%.4g", math.Round(100*t.figure)/100)
}

// printTargets leaves out those for which a side was not run.
func (r *results) printTargets(w io.Writer) {
	fmt.Fprintln(w, "| Figure | plunge | CLI alone | Target | Met |\n|---|--:|--:|---|---|")
	alone := r.targets(bare)
	for i, t := range r.targets(plunge) {
		if !t.isMeasured() {
			continue
		}
		side, met := "at most", "**no**"
		if t.atLeast {
			side = "at least"
		}
		if t.isMet() {
			met = "yes"
		} else if alone[i].isMeasured() && !alone[i].isMet() {
			met = "**no**, nor by the CLI alone"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s %g | %s |\n", t.what, t.shown(), alone[i].shown(), side, t.bound, met)
	}
}
