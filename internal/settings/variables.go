package settings

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// variables reads typed values from an environment. A variable that is empty, or only white space, counts as unset.
type variables struct{ env environ.Env }

func (v variables) text(name string) string { return strings.TrimSpace(v.env.Get(name)) }

func (v variables) isOn(name string, byDefault bool) (bool, error) {
	text := v.text(name)
	if text == "" {
		return byDefault, nil
	}
	on, isBool := parseBool(text)
	if !isBool {
		return false, fmt.Errorf("%s is %q; set it to true or false", name, text)
	}
	return on, nil
}

func parseBool(text string) (on, isBool bool) {
	on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	return on, err == nil
}

func (v variables) duration(name string, byDefault time.Duration) (time.Duration, error) {
	return v.durationOr(name, byDefault, "%s is %q; set it to a duration, such as 90s or 5m")
}

// durationOr takes the format of its complaint, which is given the variable's name and value.
func (v variables) durationOr(name string, byDefault time.Duration, complaint string) (time.Duration, error) {
	text := v.text(name)
	if text == "" {
		return byDefault, nil
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return 0, fmt.Errorf(complaint, name, text)
	}
	return value, nil
}

// run reads [Settings.Run]. It goes on after a bad value, so that one error can report several.
func (v variables) run() (run protocol.Settings, err error) {
	var errs []error
	isOn := func(name string, byDefault bool) bool {
		on, err := v.isOn(name, byDefault)
		errs = append(errs, err)
		return on
	}
	run.NoMarkers = !isOn(markersVariable, true)
	run.RawMarkers = isOn(rawMarkersVariable, false)
	run.NoListers = !isOn(listersVariable, true)
	run.AllowRandomAutonames = isOn(randomNamesVariable, false)
	run.ImportExisting = isOn(importExistingVariable, false)
	run.ShowUnfindable = isOn(showUnfindableVariable, false)
	run.AllowOlderProgram = isOn(allowOlderVariable, false)
	run.RecordOwned = strings.Fields(strings.ReplaceAll(v.text(recordOwnedVariable), ",", " "))
	run.DuringHold = v.text(protocol.DuringHoldVariable)
	run.Refresh, err = v.refresh()
	errs = append(errs, err)
	run.IndexWait, err = v.duration(indexWaitVariable, time.Minute)
	errs = append(errs, err)
	run.LogRetention, err = v.logRetention()
	errs = append(errs, err)
	run.IsAutomation, _ = parseBool(v.text(automationVariable))
	run.TakeFromStore, err = v.takeFromStore()
	errs = append(errs, err)
	run.ReplaceOrder, err = v.replaceOrder()
	errs = append(errs, err)
	run.Guards, err = v.guards()
	errs = append(errs, err)
	run.Debug, err = v.debug()
	errs = append(errs, err)
	report, err := v.report()
	run.Reports, errs = report.Path != "", append(errs, err)
	_, err = v.wait()
	return run, errors.Join(append(errs, err)...)
}

// refresh returns the mode of the refresh that plunge adds to an update by default, or "" if that is turned off.
func (v variables) refresh() (protocol.RefreshMode, error) {
	if strings.EqualFold(v.text(RefreshVariable), string(protocol.RefreshChanged)) {
		return protocol.RefreshChanged, nil
	}
	on, err := v.isOn(RefreshVariable, true)
	if err != nil {
		return "", fmt.Errorf("%w, or to %s", err, protocol.RefreshChanged)
	}
	if !on {
		return "", nil
	}
	return protocol.RefreshAll, nil
}

// logRetention returns 0 if the variable is not set.
func (v variables) logRetention() (time.Duration, error) {
	text := v.text(logRetentionVariable)
	retention, ok := past.ParseDuration(text)
	if text != "" && (!ok || retention <= 0) {
		return 0, fmt.Errorf("%s is %q; set it to how long a run is to stay in the log, such as 30d or 52w", logRetentionVariable, text)
	}
	return retention, nil
}

var storeIDPattern = regexp.MustCompile(`^[0-9a-f]{12}$`)

// takeFromStore returns the ID of the store whose objects the command may take over, or "".
func (v variables) takeFromStore() (string, error) {
	id := v.text(takeFromStoreVariable)
	if id != "" && !storeIDPattern.MatchString(id) {
		return "", fmt.Errorf("--take-from-store or %s is %q; give a store's ID, which is 12 lower-case hex digits, "+
			"as in the plunge-store marker of its objects", takeFromStoreVariable, id)
	}
	return id, nil
}

func (v variables) replaceOrder() (autoname.Order, error) {
	text := v.text(replaceVariable)
	order, err := autoname.ParseOrder(strings.ToLower(text))
	if err != nil {
		return "", fmt.Errorf("%s is %q; %w", replaceVariable, text, err)
	}
	return order, nil
}

func (v variables) guards() (guards protocol.Guards, err error) {
	if guards.NoReplace, err = v.isOn(NoReplaceVariable, false); err != nil {
		return guards, err
	}
	if guards.NoOverwriteDrift, err = v.isOn(NoOverwriteDriftVariable, false); err != nil {
		return guards, err
	}
	if guards.NoBreak, err = v.isOn(NoBreakVariable, false); err != nil {
		return guards, err
	}
	if text := v.text(MaxDeletesVariable); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 0 {
			return guards, fmt.Errorf("--max-deletes or %s is %q; give a number of objects, 0 or more", MaxDeletesVariable, text)
		}
		guards.MaxDeletes = &limit
	}
	return guards, nil
}

func (v variables) wait() (Wait, error) {
	limit, err := v.durationOr(waitVariable, 0, "--wait or %s is %q; give a duration, such as 90s or 10m")
	return Wait{Limit: limit, IsSet: v.text(waitVariable) != ""}, err
}

func (v variables) debug() (bool, error) {
	text := v.text(logVariable)
	if text != "" && !strings.EqualFold(text, "debug") {
		return false, fmt.Errorf("%s is %q; set it to debug, or leave it unset", logVariable, text)
	}
	return text != "", nil
}

// program returns nil if neither of its two variables is set.
func (v variables) program() (*records.Program, error) {
	commit, at := v.text(CommitVariable), v.text(CommitTimeVariable)
	if commit+at == "" {
		return nil, nil
	}
	if program := ParseProgram(commit, at); program != nil {
		return program, nil
	}
	return nil, fmt.Errorf("%s is %q and %s is %q; set both, the time as in 2026-01-02T15:04:05Z or in seconds since 1970",
		CommitVariable, commit, CommitTimeVariable, at)
}

// ParseProgram reads a program's version from a commit and its time, which is RFC 3339 or seconds since 1970.
// It returns nil if either is missing or cannot be read.
func ParseProgram(commit, at string) *records.Program {
	when, err := time.Parse(time.RFC3339, at)
	if seconds, notNumber := strconv.ParseInt(at, 10, 64); notNumber == nil {
		when, err = time.Unix(seconds, 0), nil
	}
	if err != nil || commit == "" || when.Year() > 9999 {
		return nil
	}
	return &records.Program{Commit: commit, Time: when.UTC()}
}

func (v variables) store() storeurl.Options {
	timeout := checked(v.durationOr(storeTimeoutVariable, storeurl.DefaultTimeout, "%s is %q; give a duration, such as 90s or 10m"))
	options := storeurl.Options{Timeout: timeout.Get}
	// The cache's variable is true, false, or a folder.
	if on, isBool := parseBool(v.text(recordCacheVariable)); isBool {
		options.NoCache = !on
	} else {
		options.CacheFolder = v.text(recordCacheVariable)
	}
	return options
}
