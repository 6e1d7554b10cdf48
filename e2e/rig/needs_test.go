package rig

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recorder stands in for a test, and notes how it was ended.
type recorder struct {
	testing.TB
	reason, ending string
}

func (r *recorder) Helper()               {}
func (r *recorder) Attr(_, value string)  { r.reason = " " + value }
func (r *recorder) Skip(...any)           { r.end("skipped" + r.reason) }
func (r *recorder) Fatal(...any)          { r.end("failed") }
func (r *recorder) Fatalf(string, ...any) { r.end("failed") }

func (r *recorder) end(ending string) {
	r.ending = ending
	runtime.Goexit()
}

func endingOf(test func(testing.TB)) string {
	r, ended := &recorder{ending: "ran"}, make(chan struct{})
	go func() {
		defer close(ended)
		test(r)
	}()
	<-ended
	return r.ending
}

// cacheHas makes the cache seem to have a part in that folder, or with "", to lack it.
func cacheHas(t *testing.T, part, folder string) {
	lookups.Store(part, func() string { return folder })
	t.Cleanup(func() { lookups.Delete(part) })
}

func setShort(t *testing.T, short bool) {
	before := testing.Short()
	require.NoError(t, flag.Set("test.short", strconv.FormatBool(short)))
	t.Cleanup(func() { require.NoError(t, flag.Set("test.short", strconv.FormatBool(before))) })
}

func TestWhatATestAsksForDecidesItsTier(t *testing.T) {
	cacheHas(t, "pulumi", "/cache/pulumi")
	cacheHas(t, "moto", "/cache/moto")
	cacheHas(t, "release", "/cache/release")
	cacheHas(t, "yaml", "")
	cacheHas(t, "gcs", "")
	t.Setenv("SOME_DATA", "/data")
	t.Setenv("NO_DATA", "")
	needs := map[string]func(testing.TB){
		"the CLI":           func(t testing.TB) { Part(t, "pulumi") },
		"a missing yaml":    func(t testing.TB) { Part(t, "yaml") },
		"a server":          func(t testing.TB) { Part(t, "moto") },
		"a missing server":  func(t testing.TB) { Part(t, "gcs") },
		"the release":       func(t testing.TB) { Release(t) },
		"a program":         func(t testing.TB) { Program(t, "sh") },
		"a missing program": func(t testing.TB) { Program(t, "no-such-program") },
		"data":              func(t testing.TB) { Data(t, "SOME_DATA") },
		"missing data":      func(t testing.TB) { Data(t, "NO_DATA") },
		"root":              NeedRoot,
	}
	const otherTier = "skipped other-tier"
	for _, c := range []struct {
		short    bool
		tier, ci string
		// want has the ending for some of the needs. rest, if set, is the ending for all the others.
		want map[string]string
		rest string
	}{
		{short: true, ci: "true", rest: otherTier},
		{tier: "go", ci: "true", want: map[string]string{"the CLI": "ran", "a missing yaml": "failed"}, rest: otherTier},
		{tier: "all", ci: "true", want: map[string]string{
			"a server": "ran", "the release": "ran", "a program": "ran", "data": "ran",
			"a missing server": "failed", "a missing program": "failed", "missing data": "skipped no-data",
		}},
		{want: map[string]string{"a server": "ran", "a missing server": "skipped", "a missing program": "skipped"}},
		{tier: "misspelt", want: map[string]string{"a server": "failed"}},
	} {
		t.Run(fmt.Sprintf("short=%t tier=%s CI=%s", c.short, c.tier, c.ci), func(t *testing.T) {
			setShort(t, c.short)
			t.Setenv(tierVariable, c.tier)
			t.Setenv("CI", c.ci)
			for name, need := range needs {
				if want := cmp.Or(c.want[name], c.rest); want != "" {
					assert.Equal(t, want, endingOf(need), name)
				}
			}
		})
	}
}
