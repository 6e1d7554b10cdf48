package storeurl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// This file decides whether the problems found in a bucket's settings stop a command, and writes the messages about them.

// mustRefuse reports whether the findings about a bucket stop a command. A setting that could not be read stops only a
// command that changes the store.
func mustRefuse(findings []remote.Finding, changes bool) bool {
	return slices.ContainsFunc(findings, func(f remote.Finding) bool {
		return f.Severity == remote.Fails || f.Severity == remote.Destroys || f.Severity == remote.Unreadable && changes
	})
}

// contractRefused is the refusal of a bucket, with the fix for each finding and the way to waive it.
func (u URL) contractRefused(findings []remote.Finding) error {
	refused := refusal.New(refusal.ContractRefused, "the bucket of %s is not known to keep records safe", u)
	var waivable []string
	for _, f := range findings {
		switch f.Severity {
		case remote.Advice:
		case remote.Destroys:
			refused.About(f.Setting, "problem", f.Problem+"; this cannot be waived", "fix", f.Fix)
		default:
			refused.About(f.Setting, "problem", f.Problem, "fix", f.Fix)
			waivable = append(waivable, f.Setting)
		}
	}
	if len(waivable) == 0 {
		return refused.WithFix("Apply each fix above, and run the command again.")
	}
	return refused.WithFix("Apply each fix above, and run the command again.\nTo go on without these settings, %s", howToWaive(waivable...))
}

func howToWaive(settings ...string) string {
	list := strings.Join(settings, ",")
	return fmt.Sprintf("put %s=%s in the store's URL, or set %s=%s", waiversKey, list, WaiversVariable, list)
}

// warningsOf words the findings that do not stop a command. The settings that could not be read share one line.
func warningsOf(findings []remote.Finding) (warnings []string) {
	var unreadable []string
	for _, f := range findings {
		if f.Severity == remote.Advice {
			warnings = append(warnings, fmt.Sprintf("%s: %s; %s\nTo go on without this setting, %s", f.Setting, f.Problem, f.Fix, howToWaive(f.Setting)))
		} else {
			unreadable = append(unreadable, f.Setting)
		}
	}
	if len(unreadable) > 0 {
		warnings = append(warnings, fmt.Sprintf("the bucket's %s could not be read, so this command can only read the store; `plunge doctor` says more",
			strings.Join(unreadable, ", ")))
	}
	return warnings
}

// protocol is the scheme to use for an endpoint that has none.
func (u URL) protocol() string {
	// The error is ignored because the driver has already refused a value that is not true or false.
	on, _ := remote.Address{Query: u.query}.Switches("disableSSL", "disable_https")
	if on["disableSSL"] || on["disable_https"] {
		return "http"
	}
	return cmp.Or(u.query.Get("protocol"), "https")
}

// createCommand returns the command of the cloud's CLI that creates the bucket.
func (u URL) createCommand() string {
	withFlags := func(command []string, keysAndFlags ...string) string {
		for pair := range slices.Chunk(keysAndFlags, 2) {
			if value := u.query.Get(pair[0]); value != "" {
				if pair[0] == "endpoint" && !strings.Contains(value, "://") {
					// The clouds' CLIs take none without a scheme.
					value = u.protocol() + "://" + value
				}
				command = append(command, pair[1], value)
			}
		}
		return refusal.Command(command...)
	}
	switch u.scheme {
	case "s3":
		return withFlags([]string{"aws", "s3", "mb", "s3://" + u.bucket}, "endpoint", "--endpoint-url", "region", "--region", "profile", "--profile")
	case "gs":
		return withFlags([]string{"gcloud", "storage", "buckets", "create", "gs://" + u.bucket})
	case azureScheme:
		return withFlags([]string{"az", "storage", "container", "create", "--name", u.bucket}, "storage_account", "--account-name", "endpoint", "--blob-endpoint")
	}
	return withFlags([]string{"kubectl", "create", "namespace", u.bucket}, "kubeconfig", "--kubeconfig", "context", "--context")
}
