package diy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var checkpointExtensions = []string{".json", ".json" + encoding.GZIPExt, ".json" + encoding.ZSTDExt}

// Checkpoint is a stack's DIY checkpoint. For a stack of plunge's it holds only the root and its outputs.
type Checkpoint struct {
	Key      string
	Snapshot *records.Snapshot
	// Ours is set if plunge wrote it last.
	Ours bool

	version stores.Version
}

// checkpointFile is [apitype.VersionedCheckpoint] with our mark, which stock Pulumi drops when it writes.
type checkpointFile struct {
	Version    int            `json:"version"`
	Features   []string       `json:"features,omitempty"`
	Checkpoint checkpointBody `json:"checkpoint"`
	Plunge     string         `json:"plunge,omitempty"`
}

type checkpointBody struct {
	Stack  string          `json:"stack"`
	Latest json.RawMessage `json:"latest,omitempty"`
}

const mark = "This stack's resources are in .pulumi/records. Run it with plunge."

// Checkpoint reads a stack's checkpoint, or returns nil if it has none.
func (b Backend) Checkpoint(ctx context.Context, name records.Stack) (*Checkpoint, error) {
	for _, extension := range checkpointExtensions {
		key := baseKey(name) + extension
		object, err := b.store.Get(ctx, key)
		if errors.Is(err, stores.ErrNotFound) {
			continue
		}
		checkpoint := &Checkpoint{Key: key, version: object.Version}
		if err == nil {
			checkpoint.Snapshot, checkpoint.Ours, err = parseCheckpoint(object.Body)
		}
		if err != nil {
			return nil, fmt.Errorf("read the checkpoint %s: %w", key, err)
		}
		return checkpoint, nil
	}
	return nil, nil
}

func parseCheckpoint(body []byte) (snapshot *records.Snapshot, ours bool, err error) {
	marshaler := encoding.Compress(encoding.JSON, encoding.DetectCompression(body))
	var file checkpointFile
	if err := marshaler.Unmarshal(body, &file); err != nil {
		return nil, false, err
	}
	if file.Version < apitype.DeploymentSchemaVersionCurrent {
		upgraded, _, _, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(marshaler, body)
		if err != nil {
			return nil, false, err
		}
		file.Version = apitype.DeploymentSchemaVersionCurrent
		if file.Checkpoint.Latest, err = json.Marshal(upgraded.Latest); err != nil {
			return nil, false, err
		}
	}
	if file.Checkpoint.Latest == nil {
		return &records.Snapshot{}, file.Plunge != "", nil
	}
	snapshot, err = records.ParseDeployment(apitype.UntypedDeployment{
		Version: file.Version, Features: file.Features, Deployment: file.Checkpoint.Latest,
	})
	return snapshot, file.Plunge != "", err
}

// Publish writes the checkpoint of a stack of plunge's over old, which is nil for a new stack. It
// returns [stores.ErrConflict] if old is not the present one.
func (b Backend) Publish(ctx context.Context, name records.Stack, old *Checkpoint, snapshot *records.Snapshot) error {
	deployment, err := snapshot.Deployment()
	if err != nil {
		return err
	}
	if old == nil {
		if err := b.declareLayout(ctx); err != nil {
			return err
		}
		old = &Checkpoint{Key: baseKey(name) + checkpointExtensions[0]}
	}
	body, err := marshalerFor(old.Key).Marshal(checkpointFile{
		Version: deployment.Version, Features: deployment.Features, Plunge: mark,
		Checkpoint: checkpointBody{Stack: QualifiedName(name), Latest: deployment.Deployment},
	})
	if err != nil {
		return err
	}
	return b.put(ctx, old.Key, body, old.version)
}

func marshalerFor(key string) encoding.Marshaler {
	switch {
	case strings.HasSuffix(key, encoding.GZIPExt):
		return encoding.Gzip(encoding.JSON)
	case strings.HasSuffix(key, encoding.ZSTDExt):
		return encoding.Zstd(encoding.JSON)
	default:
		return encoding.JSON
	}
}
