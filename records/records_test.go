package records

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
)

var dev = Stack{Project: "shop", Name: "dev"}

func urn(name string) resource.URN { return resource.URN("urn:pulumi:dev::shop::a:b:C::" + name) }

func stateOf(t *testing.T, name, members string) *State {
	var state State
	body := `{"urn": "` + string(urn(name)) + `", "type": "a:b:C", "custom": true` + members + `}`
	require.NoError(t, json.Unmarshal([]byte(body), &state))
	return &state
}

func recordOf(states ...*State) *Record {
	return &Record{Kind: KindResource, URN: states[0].URN, States: states, Ownership: &Ownership{By: ByRecord, Why: "test"}}
}

func needing(t *testing.T, name string, dependencies ...string) *State {
	state := stateOf(t, name, "")
	for _, dependency := range dependencies {
		state.Dependencies = append(state.Dependencies, urn(dependency))
	}
	return state
}

// These keys are stored in users' buckets, and may never change.
func TestKeys(t *testing.T) {
	require.Equal(t, "stacks/shop/dev/resources/orders-d6902fbf592db8bff69298f04d60b396",
		dev.Key(KindResource, "urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"))
	require.Equal(t, "stacks/shop/dev/outputs/arn-42e7ab5b52beca9d20fbc05fa6b72c0a", dev.Key(KindOutput, "arn"))
	require.Equal(t, "stacks/shop/dev/secrets", dev.Key(KindSecrets, ""))

	keys := map[string]bool{}
	for _, name := range []string{"", "a", "A", "a/", "../a", "日本", "a\x00", strings.Repeat("a", 400), strings.Repeat("a", 401)} {
		key := dev.Key(KindResource, string(urn(name)))
		require.Regexp(t, `^stacks/shop/dev/resources/[a-z0-9][a-z0-9-]{31,72}$`, key)
		require.False(t, keys[key])
		keys[key] = true
	}
	for _, name := range []string{"", "..", "a/b", "a b"} {
		require.Error(t, Stack{Project: "shop", Name: name}.Check(), name)
	}
}

func TestUnknownFieldsAreKept(t *testing.T) {
	const deployment = `{"manifest": {"time": "0001-01-01T00:00:00Z", "magic": "", "version": ""}, "metadata": {}, "future": [1],
		"resources": [{"urn": "urn:pulumi:dev::shop::a:b:C::x", "custom": false, "type": "a:b:C", "later": {"a": 1}}],
		"snippets": [{"uuid": "u", "name": "", "type": "", "code": "", "descriptor": {"name": ""}, "newer": true}]}`
	features := []string{"snippets-prototype", "unheard-of"}
	snapshot, err := ParseDeployment(apitype.UntypedDeployment{Version: 4, Features: features, Deployment: []byte(deployment)})
	require.NoError(t, err)
	var stored []*Record
	for _, record := range append(snapshot.Extras(), recordOf(snapshot.Resources[0])) {
		body, err := record.Encode()
		require.NoError(t, err)
		decoded, err := Decode(dev, record.KeyIn(dev), body)
		require.NoError(t, err)
		stored = append(stored, decoded)
	}
	snapshot, err = Assemble(dev, stored)
	require.NoError(t, err)
	back, err := snapshot.Deployment()
	require.NoError(t, err)
	require.JSONEq(t, deployment, string(back.Deployment))
	require.Equal(t, features, back.Features)
}

func TestDecodeRefusesByKey(t *testing.T) {
	record := recordOf(stateOf(t, "x", ""))
	key := record.KeyIn(dev)
	body, err := record.Encode()
	require.NoError(t, err)
	good := string(body)
	damaged := []string{
		"", "null", "{}", "[]", good + "x",
		strings.Replace(good, `"kind": "resource"`, `"kind": "other"`, 1),
		strings.Replace(good, `"by": "record"`, `"by": "me"`, 1),
		strings.Replace(good, "::x", "::y", 1), strings.ReplaceAll(good, "::x", "::y"),
		strings.ReplaceAll(good, "urn:pulumi:", ""),
		strings.Replace(good, `"states": [`, `"states": [null, `, 1),
	}
	for cut := range len(strings.TrimSpace(good)) {
		damaged = append(damaged, good[:cut])
	}
	for _, body := range damaged {
		_, err := Decode(dev, key, []byte(body))
		require.True(t, refusal.Is(err, refusal.DamagedRecord), "%s: %v", body, err)
		require.ErrorContains(t, err, key)
	}
	_, err = Decode(dev, key, []byte(`{"states": "another shape", "format": 2}`))
	require.True(t, refusal.Is(err, refusal.NewerRecordFormat), err)
	require.ErrorContains(t, err, key)
}

func TestSame(t *testing.T) {
	decrypt := func(ciphertext string) (string, error) {
		plaintext, _, ok := strings.Cut(ciphertext, "#")
		if !ok {
			return "", errors.New("bad ciphertext")
		}
		return plaintext, nil
	}
	secret := func(ciphertext string) string {
		return `, "outputs": {"a": [{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "` + ciphertext + `"}]}`
	}
	for pair, want := range map[[2]string]bool{
		{secret("x#1"), secret("x#2")}:               true,
		{secret("x#1"), secret("y#1")}:               false,
		{secret("bad"), secret("bad2")}:              false,
		{secret("x#1"), `, "outputs": {"a": ["x"]}`}: false,
		{"", `, "modified": "2026-01-01T00:00:00Z", "sourcePosition": "a", "stackTrace": [{}]`}: true,
		{"", `, "dependencies": [], "propertyDependencies": {"a": []}, "inputs": {}`}:           true,
		{`, "dependencies": ["a", "b"]`, `, "dependencies": ["b", "a"]`}:                        true,
		{"", `, "inputs": {"a": []}`}:               false,
		{"", `, "protect": true`}:                   false,
		{"", `, "unknown": 1`}:                      false,
		{"", `, "created": "2026-01-01T00:00:00Z"`}: false,
	} {
		require.Equal(t, want, Same(recordOf(stateOf(t, "x", pair[0])), recordOf(stateOf(t, "x", pair[1])), decrypt), pair)
	}
}

func describe(states []*State) (names []string) {
	for _, state := range states {
		names = append(names, state.URN.Name()+string(state.ID))
	}
	return names
}

func TestAssembleOrder(t *testing.T) {
	old := func(state *State) *State {
		state.Delete, state.ID = true, "-old"
		return state
	}
	// The old a needed b, and now b needs a: the records form a cycle, and the states do not.
	all := []*Record{
		recordOf(needing(t, "a"), old(needing(t, "a", "b"))),
		recordOf(needing(t, "b", "a"), old(needing(t, "b"))),
		recordOf(needing(t, "c", "a")),
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range 10 {
		r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		snapshot, err := Assemble(dev, all)
		require.NoError(t, err)
		require.Equal(t, []string{"a", "b-old", "b", "a-old", "c"}, describe(snapshot.Resources))
	}
}

func TestAssembleReportsWhatIsMissingAndKeepsTheRest(t *testing.T) {
	snapshot, err := Assemble(dev, []*Record{
		recordOf(needing(t, "a", "gone")), recordOf(needing(t, "b", "c")), recordOf(needing(t, "c", "b")), recordOf(needing(t, "d", "c")),
	})
	require.True(t, refusal.Is(err, refusal.MissingReference))
	require.ErrorContains(t, err, string(urn("gone")))
	require.ErrorContains(t, err, "depends on this resource in turn")
	require.NotContains(t, err.Error(), string(urn("d")))
	require.Len(t, snapshot.Resources, 4)
}

func TestReadersFollowARenameOnceItsNewRecordHasTheResource(t *testing.T) {
	moving, renamed := recordOf(needing(t, "old")), recordOf(needing(t, "new"))
	moving.MovedTo, moving.MoveID, renamed.MovesIn = urn("new"), "second", []string{"first"}
	assemble := func(others ...*Record) *Snapshot {
		snapshot, err := Assemble(dev, append(others, moving, recordOf(needing(t, "user", "old"))))
		require.NoError(t, err)
		return snapshot
	}
	require.Equal(t, []string{"old", "user"}, describe(assemble().Resources))
	require.Equal(t, []string{"new", "old", "user"}, describe(assemble(recordOf(needing(t, "new"))).Resources), "a different resource has the new URN")
	require.Equal(t, []string{"new", "old", "user"}, describe(assemble(renamed).Resources), "an earlier resource came the same way")
	renamed.MovesIn = append(renamed.MovesIn, "second")
	require.Equal(t, []string{"new", "user"}, describe(assemble(renamed).Resources))

	// The first release wrote neither field.
	moving.MoveID, renamed.MovesIn = "", nil
	snapshot := assemble(renamed)
	require.Equal(t, []string{"new", "user"}, describe(snapshot.Resources))
	require.Equal(t, []resource.URN{urn("new")}, snapshot.Resources[1].Dependencies)
}
