// Package lists has the operations on slices that the standard slices package lacks. It knows nothing of plunge.
package lists

import (
	"cmp"
	"slices"
)

// AppendNew appends the items that the list does not have yet, in their order.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Union returns the items of all the lists, sorted and once each. It changes none of the lists.
func Union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// As converts texts to a named string type, such as a URN.
func As[T ~string](texts []string) (all []T) {
	for _, text := range texts {
		all = append(all, T(text))
	}
	return all
}
