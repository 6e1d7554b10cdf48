package agent

import (
	"context"
	"os"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/plunge-iac/plunge/internal/backend/diy"
	"github.com/plunge-iac/plunge/internal/link"
)

// This file decides which arguments and variables the Pulumi CLI is started with.

// defaultRefresh reports whether it falls to plunge to turn the refresh on, and that is safe.
func (j Job) defaultRefresh(ctx context.Context) (on bool, err error) {
	v := j.Invocation
	said := len(v.Values("refresh")) > 0
	always := j.Project.Project != nil && j.Project.Options != nil && j.Project.Options.Refresh == "always"
	// A refresh with the program reads old objects with the new configuration. After a change of region
	// it would find them all gone, and drop their records.
	withProgram := v.IsOn("run-program") || env.RunProgram.Value()
	if !j.Refresh || !v.isAny("up", "preview") || said || always || withProgram {
		return false, nil
	}
	// A refresh ahead of the program fails on a target that is not in the state yet.
	targets := v.literalTargets()
	if len(targets) == 0 {
		return true, nil
	}
	err = j.Ask(ctx, func(l *link.Link) (err error) {
		on, err = link.AllRecorded.Call(ctx, l, targets)
		return err
	})
	return on, err
}

// pointAt gives the CLI its settings.
func (a *agent) pointAt(h *home) {
	o := a.overlay
	o.set("PULUMI_HOME", h.dir)
	o.set("PULUMI_BACKEND_URL", h.backend)
	o.set("PULUMI_API", h.backend)
	o.set("PULUMI_ACCESS_TOKEN", a.token)
	o.set("PULUMI_CREDENTIAL_STORE", "plaintext")
	o.unset("PULUMI_CREDENTIALS_PATH", "PULUMI_CREDENTIAL_HELPER", "PULUMI_CREDENTIAL_HELPER_ARGS",
		"PULUMI_CONSOLE_DOMAIN", "PULUMI_DISABLE_JOURNALING", "PULUMI_DISABLE_BEGIN_UPDATE")
	// Without this, the CLI takes the user's name for the organization of a short name in PULUMI_STACK.
	o.set("PULUMI_DEFAULT_ORGANIZATION", diy.Organization)
	// To the CLI we are a service, whose default secrets provider is the service. These two make it a passphrase.
	o.set("PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER", "true")
	if chosen := os.Getenv("PULUMI_OPTION_SECRETS_PROVIDER"); chosen == "" || chosen == "default" {
		o.set("PULUMI_OPTION_SECRETS_PROVIDER", passphrase.Type)
	}
	// Beside the journal the CLI serialises a whole snapshot at each step, and discards it. This stops that.
	// Without a journal it would give up crash safety, but the host refuses such an update.
	o.set("PULUMI_SKIP_CHECKPOINTS", "true")
	if os.Getenv("PULUMI_JOURNALING_BATCH_PERIOD") == "" {
		o.set("PULUMI_JOURNALING_BATCH_PERIOD", "1")
	}
	if a.Invocation.Is("about") {
		// Without this, it shows no URL for the backend.
		o.set("PULUMI_CONSOLE_DOMAIN", strings.TrimPrefix(h.backend, "http://"))
	}
	if a.Invocation.Is("state") {
		// So that these work on a broken state. The host refuses to let them break a whole one.
		o.set("PULUMI_OPTION_DISABLE_INTEGRITY_CHECKING", "true")
	}
	if a.Settings.DefaultRefresh {
		o.set("PULUMI_OPTION_REFRESH", "true")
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
