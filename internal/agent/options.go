package agent

import (
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/environ"
)

// This file decides which arguments and variables the Pulumi CLI is started with.

// pointAtPlunge adds to an overlay what makes the CLI use its temporary home, and the agent's port as its backend.
// users is the environment that the overlay will go on.
func pointAtPlunge(o environ.Overlay, users environ.Env, v Invocation, home, backend, token string) {
	o.Set("PULUMI_HOME", home)
	o.Set("PULUMI_BACKEND_URL", backend)
	o.Set("PULUMI_API", backend)
	o.Set("PULUMI_ACCESS_TOKEN", token)
	o.Set("PULUMI_CREDENTIAL_STORE", "plaintext")
	o.Unset("PULUMI_CREDENTIALS_PATH", "PULUMI_CREDENTIAL_HELPER", "PULUMI_CREDENTIAL_HELPER_ARGS",
		"PULUMI_CONSOLE_DOMAIN", "PULUMI_DISABLE_JOURNALING", "PULUMI_DISABLE_BEGIN_UPDATE")
	// Without this, the CLI takes the user's name for the organization of a short name in PULUMI_STACK.
	o.Set("PULUMI_DEFAULT_ORGANIZATION", diy.Organization)
	// The CLI takes plunge for Pulumi Cloud, where the service is the default secrets provider. The next two variables make it
	// use the provider in the stack's state, and a passphrase for a new stack.
	o.Set("PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER", "true")
	if chosen := users.Get("PULUMI_OPTION_SECRETS_PROVIDER"); chosen == "" || chosen == "default" {
		o.Set("PULUMI_OPTION_SECRETS_PROVIDER", passphrase.Type)
	}
	// Beside the journal the CLI serialises a whole snapshot at each step, and discards it. This stops that.
	// An update with no journal would then lose its state in a crash, but the host refuses such an update.
	o.Set("PULUMI_SKIP_CHECKPOINTS", "true")
	if users.Get("PULUMI_JOURNALING_BATCH_PERIOD") == "" {
		o.Set("PULUMI_JOURNALING_BATCH_PERIOD", "1")
	}
	if v.Is("about") {
		// Without this, it shows no URL for the backend.
		o.Set("PULUMI_CONSOLE_DOMAIN", strings.TrimPrefix(backend, "http://"))
	}
	if v.Is("state") {
		// The `state` commands must work on a state that fails the integrity check. The host refuses to let them break one that
		// passes it.
		o.Set("PULUMI_OPTION_DISABLE_INTEGRITY_CHECKING", "true")
	}
}

// argsForCLI returns the user's arguments, with the default secrets provider spelt out as a passphrase.
func (v Invocation) argsForCLI() []string {
	const flag = "secrets-provider"
	if chosen := v.Value(flag); len(v.Given(flag)) > 0 && (chosen == "default" || chosen == "") {
		return v.With(flag, passphrase.Type).Args
	}
	return v.Args
}
