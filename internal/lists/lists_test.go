package lists

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAppendNewAndUnion(t *testing.T) {
	for name, c := range map[string]struct{ a, b, appended, union []int }{
		"nothing":               {},
		"new items":             {a: []int{3}, b: []int{2, 1}, appended: []int{3, 2, 1}, union: []int{1, 2, 3}},
		"an item that is there": {a: []int{2, 1}, b: []int{1}, appended: []int{2, 1}, union: []int{1, 2}},
		"a new item twice":      {b: []int{1, 1}, appended: []int{1}, union: []int{1}},
		"a list with repeats":   {a: []int{2, 2}, b: []int{1}, appended: []int{2, 2, 1}, union: []int{1, 2}},
	} {
		before := slices.Clone(c.a)
		require.Equal(t, c.union, Union(c.a, c.b), name)
		require.Equal(t, before, c.a, "%s: Union changes no list", name)
		require.Equal(t, c.appended, AppendNew(c.a, c.b...), name)
	}
}

func TestAs(t *testing.T) {
	type name string
	require.Equal(t, []name{"b", "a"}, As[name]([]string{"b", "a"}))
	require.Nil(t, As[name](nil))
}
