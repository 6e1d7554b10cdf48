// Package lists has what the standard slices package lacks.
package lists

import "slices"

// AppendNew appends the items that the list does not have yet, in their order.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
