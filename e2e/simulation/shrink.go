package simulation

import (
	"slices"
)

// shrink leaves out as many of a history's events as it can, one at a time, for as long as stillBreaks says that the history breaks the
// promise in the same way. It returns the numbers of those that it has left out.
func shrink(seed uint64, stillBreaks func(*history) bool) (without []int) {
	for isSmaller := true; isSmaller; {
		isSmaller = false
		for _, e := range slices.Backward(generate(seed, without).events) {
			if fewer := append(slices.Clone(without), e.number); stillBreaks(generate(seed, fewer)) {
				without, isSmaller = fewer, true
			}
		}
	}
	slices.Sort(without)
	return without
}
