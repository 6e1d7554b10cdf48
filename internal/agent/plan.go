package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/natefinch/atomic"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// stampField is the top-level member of a saved plan that holds our stamp. Pulumi ignores it.
const stampField = "plunge"

func readPlan(path string) (members map[string]json.RawMessage, err error) {
	body, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(body, &members)
	}
	if err != nil || members == nil {
		return nil, fmt.Errorf("%s is not a saved plan: %w", path, cmp.Or(err, errors.New("it is empty")))
	}
	return members, nil
}

// readStamp returns the stamp of a saved plan, which says which records its preview read. It refuses a plan that has none.
func readStamp(path string) (*protocol.PlanStamp, error) {
	members, err := readPlan(path)
	if err != nil {
		return nil, err
	}
	var stamp protocol.PlanStamp
	if json.Unmarshal(members[stampField], &stamp) != nil || stamp.Records == nil {
		return nil, protocol.UnstampedPlan(path)
	}
	return &stamp, nil
}

// writeStamp adds a stamp to the plan that the CLI has just saved.
func writeStamp(path string, stamp *protocol.PlanStamp) error {
	members, err := readPlan(path)
	if err != nil {
		return err
	}
	if members[stampField], err = json.Marshal(stamp); err != nil {
		return err
	}
	body, err := json.MarshalIndent(members, "", "    ")
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(append(body, '\n')))
}
