package twin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// This file decides which differences between two views are allowed.

// change is what changes from outside have done to one fact. An empty value means that there is no such fact.
type change struct {
	from, to string
	// repaired is set once a step has said that plunge puts the fact back.
	repaired bool
}

// drift has, by path, the facts that were changed or removed from outside, and that stock has left that way since.
// A fact that was added from outside is never here, so plunge is never allowed to take one away.
type drift map[string]*change

// note takes stock's views before and after a change from outside.
func (d drift) note(before, after view) {
	for path, value := range before {
		if after[path] != value && d[path] == nil {
			d[path] = &change{from: value}
		}
	}
	for path, c := range d {
		c.to = after[path]
	}
}

// expectRepair marks the drift at or under a path, and the references to the object that the path names, as repaired.
// It reports whether there is any.
func (d drift) expectRepair(under string) (found bool) {
	for path, c := range d {
		if path == under || strings.HasPrefix(path, under+"/") || strings.Contains(c.to, "<missing "+under+">") {
			c.repaired, found = true, true
		}
	}
	return found
}

// differences lists where plunge's view is not what it should be. That is stock's view, with the repairs put back.
// A fact that stock has changed again is no longer drift.
func (d drift) differences(stock, plunge view) (found []string) {
	maps.DeleteFunc(d, func(path string, c *change) bool { return stock[path] != c.to })
	want := maps.Clone(stock)
	for path, c := range d {
		if !c.repaired {
			continue
		}
		want[path] = c.from
		// An object that plunge has made again is younger than the one that was deleted.
		if strings.HasSuffix(path, madeAt) && plunge[path] != "" {
			want[path] = plunge[path]
		}
	}
	paths := slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(plunge)))
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if want[path] == plunge[path] {
			continue
		}
		difference := fmt.Sprintf("%s: stock has %s, and plunge has %s", path, cmp.Or(stock[path], "none"), cmp.Or(plunge[path], "none"))
		if want[path] != stock[path] {
			difference += ", but should have put back " + want[path]
		}
		found = append(found, difference)
	}
	return found
}
