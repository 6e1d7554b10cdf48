package settings

import "github.com/plunge-iac/plunge/internal/storeurl"

// A fence is a PULUMI_BACKEND_URL that nobody can open or create. It stops a script from running Pulumi without plunge by
// accident. plunge's `pulumi` stub ignores it, and reads the user's own value from fencedVariable. Any other Pulumi fails
// before its first step, and prints the URL, which says what to do.
const (
	// shellFence is set by `plunge shellenv`.
	shellFence = "file:///dev/null/this-pulumi-is-not-under-plunge/put-the-folder-from-plunge-shellenv-first-on-PATH"
	// guardsFence is set for a script that runs with a guard, such as --max-deletes.
	guardsFence = "file:///dev/null/this-pulumi-is-not-under-plunge/and-would-ignore-its-guards/run-the-pulumi-that-is-first-on-PATH"
)

// IsFence reports whether a URL is one that plunge sets to stop a Pulumi which runs without it.
func IsFence(url string) bool { return url == shellFence || url == guardsFence }

func (v variables) stockBackend() string {
	if IsFence(v.env.Get(PulumiBackendVariable)) {
		return v.text(fencedVariable)
	}
	return v.text(PulumiBackendVariable)
}

// UnderShellenv reports whether `plunge shellenv` has set up this environment.
func (s Settings) UnderShellenv() bool { return s.Env.Get(PulumiBackendVariable) == shellFence }

// WithGuardsFence returns settings under which a Pulumi fails unless it is started through plunge's stub.
func (s Settings) WithGuardsFence() Settings {
	// Stock Pulumi cannot open a plunge+ URL either.
	if s.UnderShellenv() || storeurl.IsPlunge(s.Env.Get(PulumiBackendVariable)) {
		return s
	}
	return s.withEnv(s.Env.With(fencedVariable, s.StockBackend).With(PulumiBackendVariable, guardsFence))
}

// WithoutFence gives PULUMI_BACKEND_URL the user's value back.
func (s Settings) WithoutFence() Settings { return s.with(PulumiBackendVariable, s.StockBackend) }
