package storeurl

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// Status is how a [Check] came out.
type Status string

// These are the statuses. Only Failed makes `plunge doctor` fail. Waived is for a bucket setting that the user has chosen
// to go on without.
const (
	OK      Status = "ok"
	Waived  Status = "waived"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Check is one line of `plunge doctor`.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Error is the name of the refusal that a command would meet, if it has one.
	Error refusal.Name `json:"error,omitempty"`
	Fix   string       `json:"fix,omitempty"`
	// Waiver says how to go on without a bucket's setting. It is empty if that cannot be waived.
	Waiver string `json:"waiver,omitempty"`
}

// writeCheck is the name of the check that writes a scratch key. Its status is Warning if the credentials may only read.
const writeCheck = "write"

// Failure returns a failed check that describes err. fix is the advice to show if err carries none of its own.
func Failure(name string, err error, fix string) Check {
	check := Check{Name: name, Status: Failed, Detail: err.Error(), Fix: fix}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		check.Error, check.Detail, check.Fix = refused.Name, refused.Cause, refused.Fix
		for _, item := range refused.Items {
			for _, fact := range item.Facts {
				check.Detail += ": " + fact.Value
			}
		}
	} else if known, ok := errors.AsType[*remote.ErrorWithFix](err); ok {
		check.Detail, check.Fix = known.Cause.Error(), known.Fix
	}
	return check
}

// Examine checks the credentials, reading, writing, the bucket's settings and the backend's layout, and leaves out the
// checks that an earlier failure makes impossible. It writes and removes scratch keys. waivers is the value of
// [WaiversVariable].
func (u URL) Examine(ctx context.Context, options Options, waivers string) []Check {
	waived, err := u.waivers(waivers)
	if err != nil {
		return []Check{Failure("waivers", err, "correct the name, or take it out")}
	}
	checks, b, store := u.examineAccess(ctx, options)
	if store != nil && b != nil {
		writes := !slices.ContainsFunc(checks, func(check Check) bool { return check.Name == writeCheck && check.Status == Warning })
		checks = append(checks, examineSettings(b.store.Inspect(ctx, waived), drivers[u.scheme].Settings, waived, writes)...)
	}
	if u.metadata != nil {
		var more []Check
		more, _, store = u.metadata.examineAccess(ctx, options)
		for _, check := range more {
			check.Name = "metadata_" + check.Name
			checks = append(checks, check)
		}
	}
	if store != nil {
		layout := Check{Name: "layout", Status: OK, Detail: "Pulumi's own files in the store have a layout that plunge knows"}
		if err := diy.New(store).CheckLayout(ctx); err != nil {
			layout = Failure(layout.Name, err, "restore that file, or upgrade plunge")
		}
		checks = append(checks, layout)
	}
	return checks
}

// examineAccess checks the credentials, a read and a write. It also returns the store if it can be read, and its bucket if
// it has one.
func (u URL) examineAccess(ctx context.Context, options Options) (checks []Check, b *bucket, store stores.Store) {
	var err error
	if u.scheme == fileScheme {
		store, err = u.openFile()
	} else {
		if b, err = u.newClient(ctx, options, nil); err != nil {
			return []Check{Failure("credentials", err, "check the URL and the credentials; `plunge help stores` says what each kind of store needs")}, nil, nil
		}
		checks = []Check{{Name: "credentials", Status: OK, Detail: "from " + b.Credentials}}
		store, err = b.store, u.checkReachable(ctx, b)
	}
	if err != nil {
		return append(checks, Failure("read", err, "check the store's URL")), nil, nil
	}
	checks = append(checks, Check{Name: "read", Status: OK, Detail: "the store answers"})

	write := Check{Name: writeCheck, Status: OK, Detail: "a scratch key was written and removed"}
	switch err := tryWriting(ctx, store); {
	case errors.Is(err, remote.ErrDenied), errors.Is(err, fs.ErrPermission):
		write.Status, write.Detail = Warning, "only commands that read will work: "+err.Error()
		write.Fix = "for up and destroy, grant the permissions to write that `plunge help stores` lists"
	case refusal.Is(err, refusal.ContractRefused):
		write = Failure(remote.ConditionalWrites, err, "")
	case err != nil:
		write = Failure(write.Name, err, cmp.Or(u.fixFor(err), "check the store's health and its free space"))
	case b != nil && b.Custom:
		checks = append(checks, write)
		write = Check{Name: remote.ConditionalWrites, Status: OK, Detail: "the endpoint enforces all three conditions"}
		// Before the first write to an endpoint that is not the cloud's own, the store tests its conditional create, update
		// and delete. The write above passed that test, so Prove only returns the remembered result.
		if tombstones, _ := b.store.Prove(ctx); tombstones {
			write.Detail = "the endpoint has no conditional delete, so a deleted record leaves a tombstone"
		}
	}
	return append(checks, write), b, store
}

func tryWriting(ctx context.Context, store stores.Store) error {
	key := probesPrefix + strings.ToLower(rand.Text())
	version, err := store.Create(ctx, key, []byte("created"))
	if err == nil {
		version, err = store.Update(ctx, key, []byte("updated"), version)
	}
	if err == nil {
		err = store.Delete(ctx, key, version)
	}
	return err
}

// examineSettings turns the findings about a bucket into one check for each setting. A check fails if it would stop a
// command that these credentials can run. writes says whether they can write.
func examineSettings(findings []remote.Finding, settings, waived []string, writes bool) (checks []Check) {
	for _, setting := range settings {
		check := Check{Name: setting, Status: OK, Detail: "as it should be"}
		if i := slices.IndexFunc(findings, func(f remote.Finding) bool { return f.Setting == setting }); i >= 0 {
			check.Status, check.Detail, check.Fix = Warning, findings[i].Problem, findings[i].Fix
			if findings[i].Severity != remote.Destroys {
				check.Waiver = howToWaive(setting)
			}
			if mustRefuse(findings[i:i+1], writes) {
				check.Status, check.Error = Failed, refusal.ContractRefused
			}
		} else if slices.Contains(waived, setting) {
			check.Status, check.Detail = Waived, "by "+waiversKey+" or "+WaiversVariable
		}
		checks = append(checks, check)
	}
	return checks
}
