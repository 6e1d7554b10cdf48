package remote

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
)

// Severity says what follows from a [Finding].
type Severity int

const (
	// Fails refuses the bucket, unless the setting is waived.
	Fails Severity = iota
	// Unreadable is as Fails for a command that writes. One that only reads is warned.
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
	// Fix is a command, where there is one.
	Fix string
}

// Inspection reads some settings of a bucket, with one try for each request, and judges them.
type Inspection struct {
	Settings []string
	// MayDestroy is set if it can find what no waiver excuses, and so is made even when waived.
	MayDestroy bool
	// Access says how to make the settings readable.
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
	// Some servers answer 500 to what they lack. That is no outage of the store, and not worth a long wait.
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
		fix = "the server may lack this setting; if it is safe without, waive it"
	} else if isTemporary(err) {
		fix = "run the command again"
	}
	findings = nil
	for _, setting := range inspection.Settings {
		findings = append(findings, Finding{Setting: setting, Severity: Unreadable, Problem: "it cannot be read: " + err.Error(), Fix: fix})
	}
	return findings
}

// KeepDays is how long the rule that a fix adds keeps a record's earlier versions.
const KeepDays = 30

// LifecycleFindings words the verdict on a bucket's rules. destructive names those that would take away
// current records. fix is the command that sets the whole list of rules right.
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
