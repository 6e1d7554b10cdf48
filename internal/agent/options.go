package agent

import (
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"

	"github.com/plunge-iac/plunge/internal/diy"
)

// This file decides which arguments and variables the Pulumi CLI is started with.

// pointAt gives the CLI its settings.
func (a *agent) pointAt(h *home) {
	o := a.overlay
	o.Set("PULUMI_HOME", h.Mirror)
	o.Set("PULUMI_BACKEND_URL", h.backend)
	o.Set("PULUMI_API", h.backend)
	o.Set("PULUMI_ACCESS_TOKEN", a.token)
	o.Set("PULUMI_CREDENTIAL_STORE", "plaintext")
	o.Unset("PULUMI_CREDENTIALS_PATH", "PULUMI_CREDENTIAL_HELPER", "PULUMI_CREDENTIAL_HELPER_ARGS",
		"PULUMI_CONSOLE_DOMAIN", "PULUMI_DISABLE_JOURNALING", "PULUMI_DISABLE_BEGIN_UPDATE")
	// Without this, the CLI takes the user's name for the organization of a short name in PULUMI_STACK.
	o.Set("PULUMI_DEFAULT_ORGANIZATION", diy.Organization)
	// To the CLI we are a service, whose default secrets provider is the service. These two make it a passphrase.
	o.Set("PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER", "true")
	if chosen := a.Settings.Env.Get("PULUMI_OPTION_SECRETS_PROVIDER"); chosen == "" || chosen == "default" {
		o.Set("PULUMI_OPTION_SECRETS_PROVIDER", passphrase.Type)
	}
	// Beside the journal the CLI serialises a whole snapshot at each step, and discards it. This stops that.
	// Without a journal it would give up crash safety, but the host refuses such an update.
	o.Set("PULUMI_SKIP_CHECKPOINTS", "true")
	if a.Settings.Env.Get("PULUMI_JOURNALING_BATCH_PERIOD") == "" {
		o.Set("PULUMI_JOURNALING_BATCH_PERIOD", "1")
	}
	if a.Invocation.Is("about") {
		// Without this, it shows no URL for the backend.
		o.Set("PULUMI_CONSOLE_DOMAIN", strings.TrimPrefix(h.backend, "http://"))
	}
	if a.Invocation.Is("state") {
		// So that these work on a broken state. The host refuses to let them break a whole one.
		o.Set("PULUMI_OPTION_DISABLE_INTEGRITY_CHECKING", "true")
	}
}

// args are the user's, with the default secrets provider spelt out.
func (a *agent) args() []string {
	const flag = "secrets-provider"
	v := a.Invocation
	if chosen := v.Value(flag); len(v.Given(flag)) > 0 && (chosen == "default" || chosen == "") {
		return v.With(flag, passphrase.Type).Args
	}
	return v.Args
}
