package remote

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
)

// Severity says what follows from a [Finding]. To refuse a bucket is to stop the command with an error. A user waives a
// setting, and so goes on without it, by naming it in the URL's allow_insecure or in PLUNGE_ALLOW_INSECURE.
type Severity int

const (
	// Fails refuses the bucket, unless the setting is waived.
	Fails Severity = iota
	// Unreadable is for a setting that could not be read. It refuses a command that writes, as Fails does, and warns
	// one that only reads.
	Unreadable
	// Destroys refuses the bucket whatever is waived: it would delete current records.
	Destroys
	// Advice is a warning.
	Advice
)

// Finding is one setting of a bucket that is not as it should be.
type Finding struct {
	Setting  string
	Severity Severity
	Problem  string
	// Fix tells the user what to do: a command to run where there is one, and otherwise advice in words.
	Fix string
}

// Inspection reads some settings of a bucket, with one try for each request, and judges them.
type Inspection struct {
	Settings []string
	// MayDestroy is set if it can make a finding of severity [Destroys]. It then runs even if its settings are waived.
	MayDestroy bool
	// Access tells the user how to get permission to read the settings.
	Access  string
	Inspect func(context.Context) ([]Finding, error)
}

// Inspect returns what is wrong with the bucket's settings, apart from those that are waived.
func (s *Store) Inspect(ctx context.Context, waived []string) []Finding {
	isWaived := func(setting string) bool { return slices.Contains(waived, setting) }
	found := make([][]Finding, len(s.bucket.Inspections))
	var group sync.WaitGroup
	for i, inspection := range s.bucket.Inspections {
		if inspection.MayDestroy || len(slices.DeleteFunc(slices.Clone(inspection.Settings), isWaived)) > 0 {
			group.Go(func() { found[i] = s.inspect(ctx, inspection) })
		}
	}
	group.Wait()
	return slices.DeleteFunc(slices.Concat(found...), func(f Finding) bool { return f.Severity != Destroys && isWaived(f.Setting) })
}

func (s *Store) inspect(ctx context.Context, inspection Inspection) (findings []Finding) {
	// Each inspection has a retrier of its own. Some servers answer 500 for a setting that they lack, and that must not
	// count as an outage of the store.
	tries := retrier{patience: s.options.Patience}
	err := tries.do(ctx, func(ctx context.Context) (err error) {
		findings, err = inspection.Inspect(ctx)
		return err
	})
	if err == nil {
		return findings
	}
	fix := inspection.Access
	if errors.Is(err, ErrRejected) {
		fix = "the server may lack this setting; go on without it only if the records are safe there"
	} else if isTemporary(err) {
		fix = "run the command again"
	}
	findings = nil
	for _, setting := range inspection.Settings {
		findings = append(findings, Finding{Setting: setting, Severity: Unreadable, Problem: "it cannot be read: " + err.Error(), Fix: fix})
	}
	return findings
}

// KeepDays is for how many days the lifecycle rule that plunge suggests keeps a record's earlier versions.
const KeepDays = 30

// LifecycleFindings returns the finding about a bucket's lifecycle rules, if there is one. destructive names the rules
// that would remove current records. expiresOld says whether some rule expires the records' earlier versions. fix is
// the command that corrects the whole list of rules.
func LifecycleFindings(setting string, destructive []string, expiresOld bool, fix string) []Finding {
	var findings []Finding
	if len(destructive) > 0 {
		findings = append(findings, Finding{Setting: setting, Severity: Destroys, Fix: fix,
			Problem: "current records would be taken away by " + strings.Join(destructive, " and ")})
	} else if !expiresOld {
		findings = append(findings, Finding{Setting: setting, Fix: fix,
			Problem: "no rule expires the earlier versions of all the records, so they would pile up"})
	}
	return findings
}
