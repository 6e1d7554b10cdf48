package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// readSettings reads the job's choices from the environment, and the stamp of the program that it runs.
func (p *process) readSettings(ctx context.Context) error {
	if err := p.readVariables(); err != nil {
		return err
	}
	p.settings.Applies = !p.invocation.Is("preview") && !p.invocation.IsOn("preview-only") && !p.invocation.IsOn("dry-run")
	if p.invocation.Deploys() && p.settings.Program == nil {
		p.settings.Program = stampFromGit(ctx, cmp.Or(p.stampDir(), p.project.WorkDir))
	}
	if !p.invocation.GetsDefaultRefresh(p.project) {
		p.settings.Refresh = ""
	}
	if p.settings.Guards.NoOverwriteDrift && p.settings.Refresh == "" && (p.invocation.Is("up") || p.invocation.Is("preview")) {
		return refusal.New(refusal.GuardRefused, "--no-overwrite-drift needs plunge's own refresh to see the drift, and this run does not have it").
			WithFix("Leave out --refresh, %s=false and the project's options.refresh; or run the command again with: --no-overwrite-drift=false", refreshVariable)
	}
	return nil
}

// refreshSetting returns the mode that the default refresh has, for a command that gets one.
func refreshSetting() (protocol.RefreshMode, error) {
	if strings.EqualFold(strings.TrimSpace(os.Getenv(refreshVariable)), string(protocol.RefreshChanged)) {
		return protocol.RefreshChanged, nil
	}
	on, err := boolVariable(refreshVariable, true)
	if err != nil {
		return "", fmt.Errorf("%w, or to %s", err, protocol.RefreshChanged)
	}
	if !on {
		return "", nil
	}
	return protocol.RefreshAll, nil
}

// readVariables reports every setting that is not valid.
func (p *process) readVariables() error {
	var errs []error
	check := func(err error) { errs = append(errs, err) }
	isOn := func(name string, unset bool) bool {
		on, err := boolVariable(name, unset)
		check(err)
		return on
	}
	p.settings.NoMarkers = !isOn(markersVariable, true)
	p.settings.RawMarkers = isOn(rawMarkersVariable, false)
	p.settings.NoListers = !isOn(listersVariable, true)
	p.settings.AllowRandomAutonames = isOn(randomNamesVariable, false)
	p.settings.AllowOlderProgram = isOn(allowOlderVariable, false)
	p.settings.RecordOwned = strings.Fields(strings.ReplaceAll(os.Getenv(recordOwnedVariable), ",", " "))
	p.settings.DuringHold = strings.TrimSpace(os.Getenv(protocol.DuringHoldVariable))
	var err error
	p.settings.Refresh, err = refreshSetting()
	check(err)
	p.settings.IndexWait, err = durationVariable(indexWaitVariable, time.Minute)
	check(err)
	p.settings.TakeFromStore, err = takeFromStoreSetting()
	check(err)
	p.settings.ReplaceOrder, err = replaceOrderSetting()
	check(err)
	p.settings.Guards, err = readGuards()
	check(err)
	p.wait, err = waitSetting()
	check(err)
	if p.invocation.Deploys() {
		p.settings.Program, err = stampFromVariables()
		check(err)
	}
	return errors.Join(errs...)
}

const (
	allowOlderVariable    = "PLUNGE_ALLOW_OLDER_PROGRAM"
	takeFromStoreVariable = "PLUNGE_TAKE_FROM_STORE"
	refreshVariable       = "PLUNGE_REFRESH"
	markersVariable       = "PLUNGE_MARKERS"
	rawMarkersVariable    = "PLUNGE_RAW_MARKERS"
	recordOwnedVariable   = "PLUNGE_RECORD_OWNED"
	randomNamesVariable   = "PLUNGE_ALLOW_RANDOM_AUTONAMES"
	replaceVariable       = "PLUNGE_REPLACE"
	listersVariable       = "PLUNGE_LISTERS"
	indexWaitVariable     = "PLUNGE_INDEX_WAIT"
	// jobDirVariable is where a script was started.
	jobDirVariable = "PLUNGE_INTERNAL_DIR"
)

var storeIDPattern = regexp.MustCompile(`^[0-9a-f]{12}$`)

// takeFromStoreSetting returns the ID of the store whose objects the command may take over, or "".
func takeFromStoreSetting() (string, error) {
	id := strings.TrimSpace(os.Getenv(takeFromStoreVariable))
	if id != "" && !storeIDPattern.MatchString(id) {
		return "", fmt.Errorf("--take-from-store or %s is %q; give a store's ID, which is 12 lower-case hex digits, "+
			"as in the plunge-store marker of its objects", takeFromStoreVariable, id)
	}
	return id, nil
}

func replaceOrderSetting() (autoname.Order, error) {
	text := strings.TrimSpace(os.Getenv(replaceVariable))
	order, err := autoname.ParseOrder(strings.ToLower(text))
	if err != nil {
		return "", fmt.Errorf("%s is %q; %w", replaceVariable, text, err)
	}
	return order, nil
}

// stampDir is the job's folder for an inline program, whose CLI runs in a temporary one.
func (p *process) stampDir() string {
	if p.invocation.Value("client") == "" {
		return ""
	}
	// With no `plunge run` above it, PWD still names the folder of the shell that started the program.
	return cmp.Or(os.Getenv(jobDirVariable), os.Getenv("PWD"))
}

func boolVariable(name string, unset bool) (bool, error) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return unset, nil
	}
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, fmt.Errorf("%s is %q; set it to true or false", name, text)
	}
	return value, nil
}

func durationVariable(name string, unset time.Duration) (time.Duration, error) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return unset, nil
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return 0, fmt.Errorf("%s is %q; set it to a duration, such as 90s or 5m", name, text)
	}
	return value, nil
}
