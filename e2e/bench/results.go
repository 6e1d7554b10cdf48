//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// row names what was measured.
type row struct{ Work, Side string }

type results struct {
	order   []row
	samples map[row][]sample
}

func (r *results) add(at row, s sample) {
	if r.samples[at] == nil {
		r.order = append(r.order, at)
	}
	r.samples[at] = append(r.samples[at], s)
	fmt.Fprintf(os.Stderr, "%s, %s: %.2f s\n", at.Work, at.Side, s.Wall.Seconds())
}

func medianOf[T ~int64](samples []sample, figure func(sample) T) T {
	figures := make([]T, len(samples))
	for i, s := range samples {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// median takes each figure's own. It is the zero value for what was not run.
func (r *results) median(work string, of side) sample {
	samples := r.samples[row{work, of.name}]
	if samples == nil {
		return sample{}
	}
	return sample{
		Wall:       medianOf(samples, func(s sample) time.Duration { return s.Wall }),
		AllCPU:     medianOf(samples, func(s sample) time.Duration { return s.AllCPU }),
		CPU:        medianOf(samples, func(s sample) time.Duration { return s.CPU }),
		JobMemory:  medianOf(samples, func(s sample) int64 { return s.JobMemory }),
		Lines:      medianOf(samples, func(s sample) int64 { return s.Lines }),
		Memory:     medianOf(samples, func(s sample) int64 { return s.Memory }),
		Written:    medianOf(samples, func(s sample) int64 { return s.Written }),
		Reads:      medianOf(samples, func(s sample) int64 { return s.Reads }),
		Lists:      medianOf(samples, func(s sample) int64 { return s.Lists }),
		Writes:     medianOf(samples, func(s sample) int64 { return s.Writes }),
		Deletes:    medianOf(samples, func(s sample) int64 { return s.Deletes }),
		RoundTrips: medianOf(samples, func(s sample) int64 { return s.RoundTrips }),
		State:      medianOf(samples, func(s sample) int64 { return s.State }),
	}
}

const megabyte = 1e6

func (s sample) requests() int64 { return s.Reads + s.Lists + s.Writes + s.Deletes }

// printFigures writes a Markdown table, with the sides of each piece of work together.
func (r *results) printFigures(w io.Writer) {
	fmt.Fprintln(w, "| Work | Side | Runs | Seconds | All CPU, s | Own CPU, s | Own MB | All MB | MB written | GET / LIST / PUT / DELETE |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|--:|--:|--:|---|")
	place := func(of row) int {
		return slices.IndexFunc(r.order, func(other row) bool { return other.Work == of.Work })
	}
	for _, at := range slices.SortedStableFunc(slices.Values(r.order), func(a, b row) int { return place(a) - place(b) }) {
		s := r.median(at.Work, side{name: at.Side})
		own, job, requests := "|", "", ""
		if at.Side == plunge.name {
			own = fmt.Sprintf("%.2f | %.0f", s.CPU.Seconds(), float64(s.Memory)/megabyte)
		}
		if s.JobMemory > 0 {
			job = fmt.Sprintf("%.0f", float64(s.JobMemory)/megabyte)
		}
		if s.requests() > 0 {
			requests = fmt.Sprintf("%d / %d / %d / %d", s.Reads, s.Lists, s.Writes, s.Deletes)
		}
		fmt.Fprintf(w, "| %s | %s | %d | %.2f | %.2f | %s | %s | %.1f | %s |\n",
			at.Work, at.Side, len(r.samples[at]), s.Wall.Seconds(), s.AllCPU.Seconds(), own, job, float64(s.Written)/megabyte, requests)
	}
}
