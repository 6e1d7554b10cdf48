package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// heading is a group of the things that are counted.
type heading string

const (
	faults     heading = "Faults"
	moments    heading = "The moments of those faults"
	outcomes   heading = "Jobs"
	recoveries heading = "Jobs that got over something by themselves"
	checks     heading = "Checks"
)

// tally counts what has happened. Its zero value is empty.
type tally struct {
	mu     sync.Mutex
	counts map[heading]map[string]int
}

func (t *tally) add(h heading, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[heading]map[string]int{}
	}
	if t.counts[h] == nil {
		t.counts[h] = map[string]int{}
	}
	t.counts[h][name]++
}

func (t *tally) under(h heading) map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts[h])
}

func (t *tally) count(h heading, name string) int { return t.under(h)[name] }

func (t *tally) total(h heading) (sum int) {
	for _, count := range t.under(h) {
		sum += count
	}
	return sum
}

func (t *tally) String() string {
	var text strings.Builder
	for _, h := range []heading{faults, moments, outcomes, recoveries, checks} {
		fmt.Fprintf(&text, "  %s\n", h)
		counts := t.under(h)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "  %6d  %s\n", counts[name], name)
		}
	}
	return text.String()
}
