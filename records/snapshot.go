package records

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// Snapshot is a stack's whole state. Its JSON is that of [apitype.DeploymentV3].
type Snapshot struct {
	Manifest   apitype.ManifestV1          `json:"manifest"`
	Secrets    *apitype.SecretsProvidersV1 `json:"secrets_providers,omitempty"`
	Resources  []*State                    `json:"resources,omitempty"`
	Pending    []Operation                 `json:"pending_operations,omitempty"`
	Metadata   apitype.SnapshotMetadataV1  `json:"metadata"`
	Snippets   []Snippet                   `json:"snippets,omitempty"`
	Extensions map[string]any              `json:"extensions,omitempty"`

	// Features are the features that the deployment declares, apart from those that follow from its contents.
	Features []string `json:"-"`
	unknown  unknownFields
}

// plainSnapshot is [Snapshot] without its JSON methods, so that they can encode it without calling themselves.
type plainSnapshot Snapshot

// MarshalJSON implements [json.Marshaler].
func (s Snapshot) MarshalJSON() ([]byte, error) { return json.Marshal(s) }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Snapshot) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, s) }

// MarshalJSONTo is the streaming form of MarshalJSON.
func (s Snapshot) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encodeWith(encoder, (*plainSnapshot)(&s), s.unknown)
}

// UnmarshalJSONFrom is the streaming form of UnmarshalJSON.
func (s *Snapshot) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	s.unknown, err = decodeKeeping(decoder, (*plainSnapshot)(s))
	return err
}

// ParseDeployment reads a deployment of schema version 3 or later, which is what a current CLI sends.
func ParseDeployment(deployment apitype.UntypedDeployment) (*Snapshot, error) {
	if deployment.Version < apitype.DeploymentSchemaVersionCurrent || deployment.Version > stack.DeploymentSchemaVersionLatest {
		return nil, fmt.Errorf("this plunge cannot read a deployment of version %d", deployment.Version)
	}
	var snapshot Snapshot
	if err := json.Unmarshal(deployment.Deployment, &snapshot); err != nil {
		return nil, fmt.Errorf("read the deployment: %w", err)
	}
	for _, state := range snapshot.allStates() {
		if state == nil || !state.URN.IsValid() || state.Type == "" {
			return nil, fmt.Errorf("the deployment has a resource with no valid URN or no type")
		}
	}
	shown := snapshot.shownFeatures()
	snapshot.Features = slices.DeleteFunc(slices.Clone(deployment.Features), func(f string) bool { return shown[f] })
	return &snapshot, nil
}

// Versioned has the JSON of an [apitype.UntypedDeployment]. Unlike that, it can be written out without the whole text being in memory.
type Versioned struct {
	Version  int       `json:"version,omitempty"`
	Features []string  `json:"features,omitempty"`
	Snapshot *Snapshot `json:"deployment"`
}

// Versioned is the snapshot as the CLI takes it, at the lowest schema version that holds it.
func (s *Snapshot) Versioned() Versioned {
	features := s.shownFeatures()
	for _, feature := range s.Features {
		features[feature] = true
	}
	version := apitype.DeploymentSchemaVersionCurrent
	if len(features) > 0 {
		version = stack.DeploymentSchemaVersionLatest
	}
	return Versioned{Version: version, Features: slices.Sorted(maps.Keys(features)), Snapshot: s}
}

// Deployment is [Snapshot.Versioned], with the snapshot encoded.
func (s *Snapshot) Deployment() (apitype.UntypedDeployment, error) {
	versioned := s.Versioned()
	body, err := s.MarshalJSON()
	return apitype.UntypedDeployment{Version: versioned.Version, Features: versioned.Features, Deployment: body}, err
}

func (s *Snapshot) shownFeatures() map[string]bool {
	features := map[string]bool{}
	for _, state := range s.allStates() {
		stack.ApplyFeatures(state.ResourceV3, false, features)
	}
	if len(s.Snippets) > 0 {
		features["snippets-prototype"] = true
	}
	return features
}

func (s *Snapshot) allStates() []*State {
	states := slices.Clone(s.Resources)
	for _, operation := range s.Pending {
		states = append(states, operation.Resource)
	}
	return states
}
