package twin

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/records"
)

// This file reads each side's state from its backend's files, which costs far less than `stack export`.

// stackState is what a backend holds for one stack.
type stackState struct {
	resources []apitype.ResourceV3
	outputs   obj
	secrets   *apitype.SecretsProvidersV1
}

// stacks returns the state of each stack, by "project/stack".
func (s *side) stacks() map[string]*stackState {
	if s.isStock {
		return s.stacksInCheckpoints()
	}
	return s.stacksInRecords()
}

func (s *side) stacksInCheckpoints() map[string]*stackState {
	stacks, dir := map[string]*stackState{}, filepath.Join(s.store, ".pulumi/stacks")
	paths, err := filepath.Glob(dir + "/*/*.json")
	require.NoError(s.t, err)
	for _, path := range paths {
		body, err := os.ReadFile(path)
		require.NoError(s.t, err)
		latest := parse[struct{ Checkpoint apitype.CheckpointV3 }](s.t, string(body)).Checkpoint.Latest
		if latest == nil {
			continue
		}
		stack := &stackState{resources: latest.Resources, secrets: latest.SecretsProviders}
		for _, state := range latest.Resources {
			if state.Type == resource.RootStackType {
				stack.outputs = state.Outputs
			}
		}
		stacks[strings.TrimSuffix(strings.TrimPrefix(path, dir+"/"), ".json")] = stack
	}
	return stacks
}

func (s *side) stacksInRecords() map[string]*stackState {
	stacks, dir := map[string]*stackState{}, filepath.Join(s.store, ".pulumi/records/stacks")
	folders, err := filepath.Glob(dir + "/*/*")
	require.NoError(s.t, err)
	for _, folder := range folders {
		stack := &stackState{outputs: obj{}}
		for path, body := range sandbox.FilesByPath(s.t, folder) {
			if strings.HasPrefix(filepath.Base(path), ".") {
				continue
			}
			switch record := parse[records.Record](s.t, body); record.Kind {
			case records.KindResource:
				for _, state := range record.States {
					stack.resources = append(stack.resources, state.ResourceV3)
				}
			case records.KindOutput:
				stack.outputs[record.Name] = record.Value
			case records.KindSecrets:
				stack.secrets = record.Secrets
			}
		}
		stacks[strings.TrimPrefix(folder, dir+"/")] = stack
	}
	return stacks
}

// revealed replaces each secret in a value of the stack with {"secret": plaintext}.
func (s *side) revealed(stack *stackState, value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = s.revealed(stack, item)
		}
		return items
	case obj:
		if ciphertext, ok := value["ciphertext"].(string); ok {
			plaintext, err := s.decrypter(stack.secrets).DecryptValue(s.t.Context(), ciphertext)
			require.NoError(s.t, err)
			return obj{"secret": parse[any](s.t, plaintext)}
		}
		members := obj{}
		for key, member := range value {
			members[key] = s.revealed(stack, member)
		}
		return members
	}
	return value
}
