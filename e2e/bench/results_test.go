//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/e2e/mems3"
)

// timed has those wall times, in seconds, for a create of 600 resources.
func timed(seconds map[string][]time.Duration) *results {
	r := &results{samples: map[row][]sample{}}
	for side, all := range seconds {
		at := row{"600: create", side}
		r.order = append(r.order, at)
		for _, each := range all {
			r.samples[at] = append(r.samples[at], sample{Wall: each * time.Second})
		}
	}
	return r
}

func TestTheMedian(t *testing.T) {
	r := timed(map[string][]time.Duration{plunge.name: {9, 1, 2}, floor.name: {9, 1, 2, 4}})
	assert.Equal(t, 2*time.Second, r.median("600: create", plunge).Wall)
	assert.Equal(t, 3*time.Second, r.median("600: create", floor).Wall)
	assert.Zero(t, r.median("600: create", stockSide))
}

func TestOnlyTheTargetsThatWereMeasuredAreJudged(t *testing.T) {
	var table strings.Builder
	timed(map[string][]time.Duration{plunge.name: {6}, floor.name: {2}, stockSide.name: {36}, bare.name: {4}}).printTargets(&table)
	assert.Equal(t, `| Figure | plunge | CLI alone | Target | Met |
|---|--:|--:|---|---|
| Create 600: of the floor | 3 | 2 | at most 1.8 | **no**, nor by the CLI alone |
| Create 600: times as fast as DIY | 6 | 9 | at least 6 | yes |
`, table.String())
}

// A target that misspelt its work would be left out of the table, as one that was not measured is.
func TestTheScenariosMeasureEveryTargetAndEveryBarOfTheChart(t *testing.T) {
	r := &results{samples: map[row][]sample{}}
	measured := sample{Wall: 1, CPU: 1, Memory: 1, Written: 1, Reads: 1, RoundTrips: 1, JobMemory: 1, Lines: 1}
	for _, s := range scenarios {
		for _, step := range s.steps {
			for _, player := range slices.Concat(s.sides, s.once) {
				if step.only == nil || player.among(step.only) {
					r.samples[row{s.name + ": " + step.name, player.name}] = []sample{measured}
				}
			}
		}
	}
	var table strings.Builder
	r.printTargets(&table)
	for _, target := range r.targets(plunge) {
		assert.Contains(t, table.String(), "| "+target.what+" |")
	}
	assert.Equal(t, 3*len(charted), strings.Count(r.chart(), "<rect x="))
}

func TestASampleCountsTheBucketsRequests(t *testing.T) {
	at := func(kind mems3.Kind, key string, written int, began int64) mems3.Request {
		return mems3.Request{Kind: kind, Key: ".pulumi/" + key, Written: written, Began: time.Unix(began, 0), Ended: time.Unix(began+1, 0)}
	}
	s := sample{Written: 4096}
	s.count([]mems3.Request{
		at(mems3.Read, "meta.yaml", 0, 0), at(mems3.Write, "records/probes/1", 1, 1),
		at(mems3.List, "records/stacks/shop", 0, 2), at(mems3.Write, "records/stacks/shop/a", 10, 3), at(mems3.Delete, "records/stacks/shop/b", 0, 3),
	})
	assert.Equal(t, sample{Reads: 1, Lists: 1, Writes: 2, Deletes: 1, Written: 11, RoundTrips: 3}, s)
}
