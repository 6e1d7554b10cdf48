package autoname

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		text                            string
		keepsAlone, keepsWithDependents bool
	}{
		{"", true, false},
		{"create-first", false, false},
		{"delete-first", true, true},
	} {
		order, err := ParseOrder(c.text)
		require.NoError(t, err)
		require.Equal(t, c.keepsAlone, order.KeepsName(false), c.text)
		require.Equal(t, c.keepsWithDependents, order.KeepsName(true), c.text)
	}
	_, err := ParseOrder("Delete-First")
	require.EqualError(t, err, "set it to create-first or delete-first, or leave it unset")
}
