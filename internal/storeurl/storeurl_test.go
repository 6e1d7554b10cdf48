package storeurl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for text, want := range map[string]string{
		"plunge+file:///srv/state/":           "plunge+file:///srv/state",
		" plunge+file:///srv/state\r\n":       "plunge+file:///srv/state",
		"plunge+file://state":                 "plunge+file:///project/state",
		"plunge+file://../state":              "plunge+file:///state",
		"plunge+file://~":                     "plunge+file:///home/a",
		"plunge+file://~/a b%20c":             "plunge+file:///home/a/a b%20c",
		"plunge+file://.?no_tmp_dir=1":        "plunge+file:///project",
		"plunge+file:///srv?create_dir=yes":   "plunge+file:///srv?create_dir=true",
		"plunge+file:///srv?create_dir=false": "plunge+file:///srv",
	} {
		parsed, err := Parse(text, "/project")
		require.NoError(t, err, text)
		require.Equal(t, want, parsed.WithOptions(), text)
		again, err := Parse(want, "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.True(t, parsed.Matches(strings.TrimPrefix(want, Prefix), "/elsewhere"))
	}
}

func TestParseNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"file:///srv":                      "as in plunge+file:///srv",
		"plunge+file://":                   "names no directory",
		"plunge+file:///srv?createdir=1":   "takes create_dir",
		"plunge+postgres://a:hunter2@db/x": "has no store for",
	} {
		_, err := Parse(text, "/project")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
