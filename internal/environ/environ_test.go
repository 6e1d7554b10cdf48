package environ

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChangeLeavesTheOriginalAlone(t *testing.T) {
	original := append(make(Env, 0, 8), "A=1", "AB=x=y", "A=2", "EMPTY=")
	changed, other := original.With("A", "3"), original.With("B", "4")
	require.Equal(t, Env{"AB=x=y", "EMPTY=", "A=3"}, changed)
	require.Equal(t, []string{"2", "x=y", "4", ""}, []string{original.Get("A"), original.Get("AB"), other.Get("B"), original.Get("B")})
	_, isSet := original.Lookup("EMPTY")
	require.True(t, isSet)
	require.NotNil(t, Env(nil).Without("A"), "os/exec takes nil for this process's environment")
}

func TestAnOverlayIsUndoneButForLaterChanges(t *testing.T) {
	users := Env{"CHANGED=user", "REMOVED=user", "KEPT=user"}
	overlay := Overlay{}
	overlay.Set("CHANGED", "cli")
	overlay.Set("ADDED", "cli")
	overlay.Unset("REMOVED", "ABSENT")
	clis, err := users.WithOverlay(overlay)
	require.NoError(t, err)
	require.True(t, clis.HasOverlay())
	require.ElementsMatch(t, Env{"CHANGED=cli", "ADDED=cli", "KEPT=user"}, clis.Without(overlayVariable))

	for name, c := range map[string]struct{ inherited, want Env }{
		"untouched":       {clis, users},
		"no overlay":      {users, users},
		"changed between": {clis.With("CHANGED", "script").With("REMOVED", "script"), Env{"CHANGED=script", "REMOVED=script", "KEPT=user"}},
		"unset between":   {clis.Without("CHANGED"), Env{"REMOVED=user", "KEPT=user"}},
	} {
		got, err := c.inherited.WithoutOverlay()
		require.NoError(t, err, name)
		require.ElementsMatch(t, c.want, got, name)
	}
	_, err = users.With(overlayVariable, "{").WithoutOverlay()
	require.Error(t, err)
}

func TestInstall(t *testing.T) {
	t.Setenv("ENVIRON_CHANGED", "old")
	t.Setenv("ENVIRON_REMOVED", "old")
	want := Env(os.Environ()).With("ENVIRON_CHANGED", "new").Without("ENVIRON_REMOVED")
	require.NoError(t, want.Install())
	require.ElementsMatch(t, want, os.Environ())
}
