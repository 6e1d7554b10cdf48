package settings

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/records"
)

func parse(t *testing.T, env ...string) Settings {
	t.Helper()
	s, err := Parse(env)
	require.NoError(t, err)
	return s
}

// view holds the values of the settings, in a form that can be compared.
type view struct {
	run                           protocol.Settings
	program                       *records.Program
	wait                          Wait
	home                          Home
	backend, stock, waivers       string
	address, token, tokenFile, ca string
	private, noCache, debug       bool
	connectTimeout, storeTimeout  time.Duration
	cacheFolder, profile          string
	catalog                       Catalog
}

// viewOf also returns the error of each setting that has one, by the setting's name.
func viewOf(s Settings) (view, map[string]string) {
	errs := map[string]string{}
	v := view{
		backend: s.Backend, stock: s.StockBackend, waivers: s.Waivers, noCache: s.Store.NoCache, cacheFolder: s.Store.CacheFolder,
		address: s.Host.Address, token: s.Host.Token, tokenFile: s.Host.TokenFile, ca: s.Host.CAFile, profile: s.CPUProfile,
		catalog: s.Catalogs.For("aws-native"),
	}
	v.run, v.program, v.wait = get(errs, "Run", s.Run.Get), get(errs, "Program", s.Program.Get), get(errs, "Wait", s.Wait.Get)
	v.home, v.storeTimeout = get(errs, "Home", s.Home.Get), get(errs, "Timeout", s.Store.Timeout)
	v.private, v.connectTimeout = get(errs, "PrivateNetwork", s.Host.PrivateNetwork.Get), get(errs, "ConnectTimeout", s.Host.ConnectTimeout.Get)
	v.debug = get(errs, "Debug", s.Debug.Get)
	return v, errs
}

func get[T any](errs map[string]string, name string, read func() (T, error)) T {
	value, err := read()
	if err != nil {
		errs[name] = err.Error()
	}
	return value
}

func TestEachVariableChangesOnlyItsOwnSetting(t *testing.T) {
	defaults := view{
		run:  protocol.Settings{Refresh: protocol.RefreshAll, IndexWait: time.Minute},
		home: "/home/a/.plunge", connectTimeout: 30 * time.Second, storeTimeout: time.Minute,
		catalog: Catalog{MetadataVariable: "PLUNGE_AWS_NATIVE_METADATA"},
	}
	stamp := &records.Program{Commit: "abc", Time: time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)}
	for entries, change := range map[string]func(*view){
		"": func(*view) {},
		"PLUNGE_MARKERS= ;PLUNGE_WAIT=;PLUNGE_LOG=;PLUNGE_RECORD_CACHE=true": func(*view) {},

		"PLUNGE_HOME=/srv/p/":                    func(v *view) { v.home = "/srv/p" },
		"PLUNGE_BACKEND_URL= plunge+s3://b\n":    func(v *view) { v.backend = "plunge+s3://b" },
		"PULUMI_BACKEND_URL=s3://b":              func(v *view) { v.stock = "s3://b" },
		"PLUNGE_ALLOW_INSECURE=versioning":       func(v *view) { v.waivers = "versioning" },
		"PLUNGE_STORE_TIMEOUT=0s":                func(v *view) { v.storeTimeout = 0 },
		"PLUNGE_RECORD_CACHE=False":              func(v *view) { v.noCache = true },
		"PLUNGE_RECORD_CACHE=/cache":             func(v *view) { v.cacheFolder = "/cache" },
		"PULUMI_PROVIDER_PROXY=h:1 ":             func(v *view) { v.address = "h:1" },
		"PLUNGE_TOKEN=t\n":                       func(v *view) { v.token = "t" },
		"PLUNGE_TOKEN_FILE=/t":                   func(v *view) { v.tokenFile = "/t" },
		"PLUNGE_TLS_CA=/ca":                      func(v *view) { v.ca = "/ca" },
		"PLUNGE_PRIVATE_NETWORK=1":               func(v *view) { v.private = true },
		"PLUNGE_CONNECT_TIMEOUT=2s":              func(v *view) { v.connectTimeout = 2 * time.Second },
		"PLUNGE_CPU_PROFILE=/p":                  func(v *view) { v.profile = "/p" },
		"PLUNGE_AWS_NATIVE_CACHE=/c":             func(v *view) { v.catalog.CacheFolder = "/c" },
		"PLUNGE_AWS_NATIVE_METADATA=/m":          func(v *view) { v.catalog.MetadataFile = "/m" },
		"PLUNGE_WAIT=90s":                        func(v *view) { v.wait = Wait{Limit: 90 * time.Second, IsSet: true} },
		"PLUNGE_WAIT=0":                          func(v *view) { v.wait = Wait{IsSet: true} },
		"PLUNGE_LOG=Debug":                       func(v *view) { v.debug, v.run.Debug = true, true },
		"PLUNGE_MARKERS=FALSE":                   func(v *view) { v.run.NoMarkers = true },
		"PLUNGE_RAW_MARKERS=true":                func(v *view) { v.run.RawMarkers = true },
		"PLUNGE_LISTERS=0":                       func(v *view) { v.run.NoListers = true },
		"PLUNGE_ALLOW_RANDOM_AUTONAMES=true":     func(v *view) { v.run.AllowRandomAutonames = true },
		"PLUNGE_IMPORT_EXISTING=true":            func(v *view) { v.run.ImportExisting = true },
		"PLUNGE_SHOW_UNFINDABLE=true":            func(v *view) { v.run.ShowUnfindable = true },
		"PLUNGE_ALLOW_OLDER_PROGRAM=true":        func(v *view) { v.run.AllowOlderProgram = true },
		"PLUNGE_RECORD_OWNED=a:b:C, d:e:F g:h:I": func(v *view) { v.run.RecordOwned = []string{"a:b:C", "d:e:F", "g:h:I"} },
		"PLUNGE_DURING_HOLD= a repair ":          func(v *view) { v.run.DuringHold = "a repair" },
		"PLUNGE_REFRESH=false":                   func(v *view) { v.run.Refresh = "" },
		"PLUNGE_REFRESH=Changed":                 func(v *view) { v.run.Refresh = protocol.RefreshChanged },
		"PLUNGE_INDEX_WAIT=5s":                   func(v *view) { v.run.IndexWait = 5 * time.Second },
		"PLUNGE_TAKE_FROM_STORE=0123456789ab":    func(v *view) { v.run.TakeFromStore = "0123456789ab" },
		"PLUNGE_REPLACE=Delete-First":            func(v *view) { v.run.ReplaceOrder = "delete-first" },
		"PLUNGE_NO_REPLACE=true":                 func(v *view) { v.run.Guards.NoReplace = true },
		"PLUNGE_NO_BREAK=true":                   func(v *view) { v.run.Guards.NoBreak = true },
		"PLUNGE_NO_OVERWRITE_DRIFT=true":         func(v *view) { v.run.Guards.NoOverwriteDrift = true },
		"PLUNGE_MAX_DELETES=0":                   func(v *view) { v.run.Guards.MaxDeletes = new(0) },

		"PLUNGE_PROGRAM_COMMIT=abc;PLUNGE_PROGRAM_TIME=2026-01-02T16:04:05+01:00": func(v *view) { v.program = stamp },
		"PLUNGE_PROGRAM_COMMIT=abc;PLUNGE_PROGRAM_TIME=1767366245":                func(v *view) { v.program = stamp },
	} {
		want := defaults
		want.run.RecordOwned = []string{}
		change(&want)
		got, errs := viewOf(parse(t, strings.Split("HOME=/home/a;"+entries, ";")...))
		require.Empty(t, errs, entries)
		require.Equal(t, want, got, entries)
	}
}

func TestABadValueFailsOnlyTheSettingsThatNeedIt(t *testing.T) {
	const aBool, aDuration = "; set it to true or false", "; set it to a duration, such as 90s or 5m"
	const anID = "; give a store's ID, which is 12 lower-case hex digits, as in the plunge-store marker of its objects"
	for _, c := range []struct{ entries, settings, complaint string }{
		{"PLUNGE_MARKERS=no", "Run", `PLUNGE_MARKERS is "no"` + aBool},
		{"PLUNGE_RAW_MARKERS=no", "Run", `PLUNGE_RAW_MARKERS is "no"` + aBool},
		{"PLUNGE_LISTERS=no", "Run", `PLUNGE_LISTERS is "no"` + aBool},
		{"PLUNGE_ALLOW_RANDOM_AUTONAMES=no", "Run", `PLUNGE_ALLOW_RANDOM_AUTONAMES is "no"` + aBool},
		{"PLUNGE_ALLOW_OLDER_PROGRAM=no", "Run", `PLUNGE_ALLOW_OLDER_PROGRAM is "no"` + aBool},
		{"PLUNGE_NO_REPLACE=yes", "Run", `PLUNGE_NO_REPLACE is "yes"` + aBool},
		{"PLUNGE_NO_OVERWRITE_DRIFT=yes", "Run", `PLUNGE_NO_OVERWRITE_DRIFT is "yes"` + aBool},
		{"PLUNGE_REFRESH=some", "Run", `PLUNGE_REFRESH is "some"` + aBool + ", or to changed"},
		{"PLUNGE_INDEX_WAIT=-1s", "Run", `PLUNGE_INDEX_WAIT is "-1s"` + aDuration},
		{"PLUNGE_REPLACE=never", "Run", `PLUNGE_REPLACE is "never"; set it to create-first or delete-first, or leave it unset`},
		{"PLUNGE_MAX_DELETES=-1", "Run", `--max-deletes or PLUNGE_MAX_DELETES is "-1"; give a number of objects, 0 or more`},
		{"PLUNGE_TAKE_FROM_STORE=0123456789AB", "Run", `--take-from-store or PLUNGE_TAKE_FROM_STORE is "0123456789AB"` + anID},
		{"PLUNGE_TAKE_FROM_STORE=0123456789abc", "Run", `--take-from-store or PLUNGE_TAKE_FROM_STORE is "0123456789abc"` + anID},
		{"PLUNGE_INDEX_WAIT=1;PLUNGE_MARKERS=no", "Run", `PLUNGE_MARKERS is "no"` + aBool + "\n" + `PLUNGE_INDEX_WAIT is "1"` + aDuration},
		{"PLUNGE_LOG=true", "Run Debug", `PLUNGE_LOG is "true"; set it to debug, or leave it unset`},
		{"PLUNGE_WAIT=10", "Run Wait", `--wait or PLUNGE_WAIT is "10"; give a duration, such as 90s or 10m`},
		{"PLUNGE_STORE_TIMEOUT=10", "Timeout", `PLUNGE_STORE_TIMEOUT is "10"; give a duration, such as 90s or 10m`},
		{"PLUNGE_CONNECT_TIMEOUT=10", "ConnectTimeout", `PLUNGE_CONNECT_TIMEOUT is "10"` + aDuration},
		{"PLUNGE_PRIVATE_NETWORK=yes", "PrivateNetwork", `PLUNGE_PRIVATE_NETWORK is "yes"` + aBool},
		{"HOME=", "Home", "$HOME is not defined; set PLUNGE_HOME"},
		{"PLUNGE_PROGRAM_COMMIT=abc", "Program",
			`PLUNGE_PROGRAM_COMMIT is "abc" and PLUNGE_PROGRAM_TIME is ""; set both, the time as in 2026-01-02T15:04:05Z or in seconds since 1970`},
	} {
		want := map[string]string{}
		for _, name := range strings.Fields(c.settings) {
			want[name] = c.complaint
		}
		_, errs := viewOf(parse(t, strings.Split("HOME=/home/a;"+c.entries, ";")...))
		require.Equal(t, want, errs, c.entries)
	}
}

func TestAFlagComesBeforeItsVariableAndReachesAChild(t *testing.T) {
	for name, values := range map[string][2]string{
		"backend": {"plunge+s3://a", "plunge+s3://b"}, "take-from-store": {"aaaaaaaaaaaa", "bbbbbbbbbbbb"}, "wait": {"soon", "2m"},
		"max-deletes": {"5", "0"}, "private-network": {"false", "true"}, "no-replace": {"true", "false"},
		"no-overwrite-drift": {"false", "true"}, "allow-older-program": {"true", "false"}, "no-break": {"false", "true"},
	} {
		variable := Flags[slices.IndexFunc(Flags, func(flag Flag) bool { return flag.Name == name })].Variable
		before := parse(t, variable+"="+values[0])
		after, err := before.WithFlags(map[string]string{name: values[1]})
		require.NoError(t, err)
		want, _ := viewOf(parse(t, variable+"="+values[1]))
		for _, s := range []Settings{after, parse(t, after.Env...)} {
			got, _ := viewOf(s)
			require.Equal(t, want, got, name)
			require.Equal(t, []string{name}, s.Inherited.GivenFlags)
		}
		unchanged, _ := viewOf(before)
		require.NotEqual(t, want, unchanged, name)

		_, err = before.WithFlags(map[string]string{name: " "})
		require.EqualError(t, err, "--"+name+" is empty; give it a value, or leave it out")
	}
}

func TestWhatAChildInherits(t *testing.T) {
	s := parse(t, "PATH=/bin", "PLUNGE_TLS_CA=/ca", "PLUNGE_CPU_PROFILE=/p").WithHistory("/h").WithStartDir("/outer").WithStartDir("/inner").
		WithScriptDir("/s").WithOverridden([]string{"s3://a", "gs://b"}).WithCheckedCLI("/my bin/pulumi", "v3.1.0").
		WithFirstOnPath("/stubs").WithOwnHost("127.0.0.1:1", "token")
	below := parse(t, s.Env...)
	require.Equal(t, Inherited{
		History: "/h", GivenFlags: []string{}, StartDir: "/outer", ScriptDir: "/s", Overridden: []string{"s3://a", "gs://b"},
		CLIPath: "/my bin/pulumi", CLIVersion: "v3.1.0",
	}, below.Inherited)
	require.Equal(t, []string{"/stubs", "/bin"}, below.Env.Path())
	require.Equal(t, []string{"127.0.0.1:1", "token", "", ""}, []string{below.Host.Address, below.Host.Token, below.Host.CAFile, below.CPUProfile})
}

func TestAProgramSeesNothingThatChangesBetweenRuns(t *testing.T) {
	users := parse(t, "A=1")
	require.Equal(t, users.Env, users.WithHistory("/h").WithOwnHost("127.0.0.1:1", "token").ProgramEnv())
	withPlunged := parse(t, "PULUMI_PROVIDER_PROXY=h:1", "PLUNGE_TOKEN=t")
	require.Equal(t, withPlunged.Env, withPlunged.WithHistory("/h").ProgramEnv())
}

func TestAProvidersStubKeepsTheAgentToItself(t *testing.T) {
	env, err := environ.Env{"A=1"}.WithOverlay(environ.Overlay{"PLUNGE_INTERNAL_AGENT": new("http://127.0.0.1:1 token")})
	require.NoError(t, err)
	s := parse(t, env...)
	require.Equal(t, environ.Env{"A=1"}, s.Env)
}

func TestTheGuardsFence(t *testing.T) {
	for users, fenced := range map[string]bool{"": true, "s3://a": true, "plunge+s3://a": false} {
		s := parse(t, "PULUMI_BACKEND_URL="+users).WithGuardsFence().WithGuardsFence()
		require.Equal(t, fenced, IsFence(s.Env.Get(PulumiBackendVariable)), users)
		require.False(t, s.UnderShellenv())
		require.Equal(t, users, s.StockBackend)
		require.Equal(t, users, s.WithoutFence().Env.Get(PulumiBackendVariable))
	}
	require.True(t, parse(t, "PULUMI_BACKEND_URL="+shellFence).WithGuardsFence().UnderShellenv())
}

func describedNames() (names []string) {
	for _, flag := range Flags {
		names = append(names, flag.Variable)
	}
	for _, variable := range Variables {
		names = append(names, variable.Name)
	}
	return names
}

func TestEachVariableIsDescribed(t *testing.T) {
	source, err := os.ReadFile("names.go")
	require.NoError(t, err)
	declared := regexp.MustCompile(`PLUNGE_[A-Z_]+`).FindAllString(string(source), -1)
	require.Contains(t, declared, RefreshVariable)
	require.Subset(t, describedNames(), slices.DeleteFunc(declared, func(name string) bool { return strings.HasPrefix(name, "PLUNGE_INTERNAL_") }))
}

func TestEachDescribedDefaultIsTheRealOne(t *testing.T) {
	effect := func(env ...string) []any {
		s := parse(t, env...)
		run, err := s.Run.Get()
		require.NoError(t, err)
		run.LogRetention = cmp.Or(run.LogRetention, runlog.DefaultRetention)
		timeout, err := s.Store.Timeout()
		require.NoError(t, err)
		return []any{run, timeout, s.Store.NoCache, s.Store.CacheFolder, s.Host}
	}
	for _, variable := range Variables {
		require.Equal(t, effect(), effect(variable.Name+"="+variable.Default), variable.Name)
	}
}

func TestShellenvCarriesEverySetting(t *testing.T) {
	names := describedNames()
	var env []string
	for _, name := range names {
		env = append(env, name+"=value")
	}
	carried := parse(t, env...).carried("/work")
	for _, name := range names {
		isForThisProcess := slices.Contains([]string{TokenVariable, CPUProfileVariable, protocol.DuringHoldVariable}, name)
		require.Equal(t, isForThisProcess, carried[name] == "", "%s; see carriedVariables", name)
	}
	require.Equal(t, "/work/value", carried[recordCacheVariable])
	require.Equal(t, "false", parse(t, "PLUNGE_RECORD_CACHE=false").carried("/work")[recordCacheVariable])
}

func TestPlungedsFlagsComeBeforeTheirVariables(t *testing.T) {
	flags := pflag.NewFlagSet("plunged", pflag.ContinueOnError)
	listen, backend := flags.String("listen", "default", ""), flags.String("backend", "", "")
	flags.Duration("drain", 0, "")
	require.NoError(t, flags.Parse([]string{"--listen=flag"}))
	err := parse(t, "PLUNGE_LISTEN=variable", "PLUNGE_BACKEND_URL=variable", "PLUNGE_DRAIN=soon").FillDaemonFlags(flags)
	require.EqualError(t, err, `PLUNGE_DRAIN is "soon"; set it to a duration, such as 90s or 10m`)
	require.Equal(t, []string{"flag", "variable"}, []string{*listen, *backend})
	require.False(t, flags.Changed("backend"))
}
