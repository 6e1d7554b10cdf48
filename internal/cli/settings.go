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

	"github.com/plunge-iac/plunge/internal/run"
)

// readSettings reads the job's choices from the environment.
func (p *process) readSettings(ctx context.Context) error {
	markers, markersErr := boolVariable("PLUNGE_MARKERS", true)
	raw, rawErr := boolVariable("PLUNGE_RAW_MARKERS", false)
	random, randomErr := boolVariable("PLUNGE_ALLOW_RANDOM_AUTONAMES", false)
	listers, listersErr := boolVariable("PLUNGE_LISTERS", true)
	indexWait, indexErr := durationVariable("PLUNGE_INDEX_WAIT", time.Minute)
	takeFrom, takeFromErr := takeFromStoreSetting()
	p.settings = run.Settings{
		AllowRandomAutonames: random, NoListers: !listers, IndexWait: indexWait,
		NoMarkers: !markers, RawMarkers: raw, TakeFromStore: takeFrom,
		RecordOwned: strings.Fields(strings.ReplaceAll(os.Getenv("PLUNGE_RECORD_OWNED"), ",", " ")),
	}
	p.settings.Applies = !p.invocation.Is("preview") && !p.invocation.IsOn("preview-only") && !p.invocation.IsOn("dry-run")
	var refreshErr, olderErr, guardsErr, waitErr error
	p.settings.Guards, guardsErr = readGuards(ctx)
	p.refresh, refreshErr = boolVariable("PLUNGE_REFRESH", true)
	p.settings.AllowOlderProgram, olderErr = boolVariable(allowOlderVariable, false)
	var err error
	p.wait, waitErr = waitSetting()
	if p.invocation.Deploys() {
		p.settings.Program, err = programStamp(ctx, cmp.Or(p.stampDir(), p.project.WorkDir))
	}
	return errors.Join(markersErr, rawErr, randomErr, listersErr, indexErr, takeFromErr, refreshErr, olderErr, guardsErr, waitErr, err)
}

const (
	allowOlderVariable    = "PLUNGE_ALLOW_OLDER_PROGRAM"
	takeFromStoreVariable = "PLUNGE_TAKE_FROM_STORE"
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

// stampDir is the job's folder for an inline program, whose CLI runs in a temporary one.
func (p *process) stampDir() string {
	if p.invocation.Value("client", "") == "" {
		return ""
	}
	return os.Getenv(jobDirVariable)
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
