package diy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var checkpointExtensions = []string{".json", ".json" + encoding.GZIPExt, ".json" + encoding.ZSTDExt}

// Checkpoint is the file in which the DIY backend keeps a stack's state. For a stack that plunge keeps in records, it
// holds only the secrets provider, the root resource with the stack's outputs, and a made-up provider (see [IsStopProvider]).
type Checkpoint struct {
	Key      string
	Snapshot *records.Snapshot
	// Ours is set if the checkpoint says that the stack's resources are in records. Either it has plunge's mark, an extra
	// top-level JSON field, or stock Pulumi has written it back with only the made-up provider and the root resource.
	// Snapshot then leaves out that provider.
	Ours bool
	// Outdated is set if the checkpoint is ours but lacks that provider or plunge's mark, and so has to be written
	// again.
	Outdated bool

	version stores.Version
	body    []byte
}

// Digest identifies the checkpoint's content.
func (c *Checkpoint) Digest() string { return fmt.Sprintf("%x", sha256.Sum256(c.body)) }

// BackupKey is where [Backend.BackUp] keeps the checkpoint, beside DIY's own backups.
func (c *Checkpoint) BackupKey(name records.Stack) string {
	extension := strings.TrimPrefix(c.Key, baseKey(name))
	return ".pulumi/backups/" + name.String() + "/" + name.Name + ".before-plunge-" + c.Digest()[:12] + extension
}

// BackUp keeps a copy of a checkpoint, byte for byte.
func (b Backend) BackUp(ctx context.Context, name records.Stack, checkpoint *Checkpoint) error {
	return b.createIfAbsent(ctx, checkpoint.BackupKey(name), checkpoint.body)
}

// checkpointFile is [apitype.VersionedCheckpoint] with one more field, plunge's mark. Stock Pulumi drops that field
// when it writes the file.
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

const plungeMark = "This stack's resources are in .pulumi/records. Run it with plunge."

// CheckpointKey is where a new checkpoint goes.
func CheckpointKey(name records.Stack) string { return baseKey(name) + checkpointExtensions[0] }

// CheckpointKeys returns the keys that a stack's checkpoint may have, one for each compression. The first is a prefix
// of the others.
func CheckpointKeys(name records.Stack) (keys []string) {
	for _, extension := range checkpointExtensions {
		keys = append(keys, baseKey(name)+extension)
	}
	return keys
}

// Checkpoint reads a stack's checkpoint, or returns nil if it has none. If a change of compression has left several, it
// takes the one that was written last, as the DIY backend does, going by the time in each one's manifest.
func (b Backend) Checkpoint(ctx context.Context, name records.Stack) (*Checkpoint, error) {
	return b.CheckpointAgain(ctx, name, nil)
}

// CheckpointAgain is [Backend.Checkpoint], but returns known, which may be nil, if the file has not changed since that was read.
// It saves parsing a checkpoint with large outputs several times in one command.
func (b Backend) CheckpointAgain(ctx context.Context, name records.Stack, known *Checkpoint) (newest *Checkpoint, _ error) {
	for _, extension := range checkpointExtensions {
		checkpoint, err := b.readCheckpoint(ctx, baseKey(name)+extension, known)
		if err != nil {
			return nil, err
		}
		if newest == nil || checkpoint != nil && checkpoint.Snapshot.Manifest.Time.After(newest.Snapshot.Manifest.Time) {
			newest = checkpoint
		}
		// If stock Pulumi had written a newer one, it would have removed plunge's. So there is no need to look further.
		if newest != nil && newest.Ours {
			break
		}
	}
	return newest, nil
}

// readCheckpoint reads and parses the checkpoint at a key. It returns nil if there is none.
func (b Backend) readCheckpoint(ctx context.Context, key string, known *Checkpoint) (*Checkpoint, error) {
	checkpoint, err := b.getUnparsed(ctx, key)
	if checkpoint == nil {
		return nil, err
	}
	if known != nil && known.Key == key && known.version == checkpoint.version {
		return known, nil
	}
	if err := checkpoint.parse(); err != nil {
		return nil, fmt.Errorf("read the checkpoint %s: %w", key, err)
	}
	return checkpoint, nil
}

// getUnparsed fetches the bytes of the checkpoint at a key. The checkpoint is nil if there is none or if the read
// fails.
func (b Backend) getUnparsed(ctx context.Context, key string) (*Checkpoint, error) {
	object, err := b.store.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint %s: %w", key, err)
	}
	return &Checkpoint{Key: key, version: object.Version, body: object.Body}, nil
}

// ParseState reads what `pulumi stack export` writes, or a checkpoint, of any version. It refuses a checkpoint that is
// [Checkpoint.Ours], because that lacks the stack's resources.
func ParseState(ctx context.Context, body []byte) (*records.Snapshot, error) {
	if err := limits.Check(body); err != nil {
		return nil, err
	}
	var export apitype.UntypedDeployment
	if err := encoding.Compress(encoding.JSON, encoding.DetectCompression(body)).Unmarshal(body, &export); err != nil {
		return nil, err
	}
	if export.Deployment == nil {
		checkpoint := &Checkpoint{body: body}
		if err := checkpoint.parse(); err != nil {
			return nil, err
		}
		if checkpoint.Ours {
			return nil, errors.New("it is the checkpoint of a stack that plunge keeps in records, which `plunge stack export` exports")
		}
		return checkpoint.Snapshot, nil
	}
	if export.Version < apitype.DeploymentSchemaVersionCurrent {
		upgraded, err := stack.UnmarshalUntypedDeployment(ctx, &export)
		if err != nil {
			return nil, err
		}
		export.Version = apitype.DeploymentSchemaVersionCurrent
		if export.Deployment, err = json.Marshal(upgraded); err != nil {
			return nil, err
		}
	}
	return records.ParseDeployment(export)
}

// fasterJSON is Pulumi's JSON format, read with the same library as the records.
type fasterJSON struct{ encoding.Marshaler }

func (fasterJSON) Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }

// parse decodes the checkpoint's body, and sets Snapshot, Ours and Outdated.
func (c *Checkpoint) parse() (err error) {
	marshaler := encoding.Compress(fasterJSON{encoding.JSON}, encoding.DetectCompression(c.body))
	var file checkpointFile
	if err := marshaler.Unmarshal(c.body, &file); err != nil {
		return err
	}
	if file.Version < apitype.DeploymentSchemaVersionCurrent {
		upgraded, _, _, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(marshaler, c.body)
		if err != nil {
			return err
		}
		file.Version = apitype.DeploymentSchemaVersionCurrent
		if file.Checkpoint.Latest, err = json.Marshal(upgraded.Latest); err != nil {
			return err
		}
	}
	if c.Snapshot = new(records.Snapshot); file.Checkpoint.Latest != nil {
		c.Snapshot, err = records.ParseDeployment(apitype.UntypedDeployment{
			Version: file.Version, Features: file.Features, Deployment: []byte(file.Checkpoint.Latest),
		})
		if err != nil {
			return err
		}
	}
	marked, stopped := file.Plunge != "", holdsOnlyStopProvider(c.Snapshot, file.Checkpoint.Stack)
	if c.Ours = marked || stopped; c.Ours {
		c.Outdated = !marked || !slices.ContainsFunc(c.Snapshot.Resources, IsStopProvider)
		c.Snapshot.Resources = slices.DeleteFunc(c.Snapshot.Resources, IsStopProvider)
	}
	return nil
}

// Publish writes the checkpoint of a stack that plunge keeps in records, adding plunge's mark and the provider that
// stops stock Pulumi. old is the checkpoint that was read, or nil for a new stack. If the file has changed since, it
// returns [stores.ErrConflict]. The caller must have left every resource but the root out of snapshot.
func (b Backend) Publish(ctx context.Context, name records.Stack, old *Checkpoint, snapshot *records.Snapshot) error {
	stopped := *snapshot
	stopped.Resources = append(slices.Clone(snapshot.Resources), stopProvider(name))
	return b.writeCheckpoint(ctx, name, old, &stopped, plungeMark)
}

// HandBack writes a whole state as an ordinary checkpoint, from which stock Pulumi can carry on. old is as for
// [Backend.Publish].
func (b Backend) HandBack(ctx context.Context, name records.Stack, old *Checkpoint, snapshot *records.Snapshot) error {
	return b.writeCheckpoint(ctx, name, old, snapshot, "")
}

func (b Backend) writeCheckpoint(ctx context.Context, name records.Stack, old *Checkpoint, snapshot *records.Snapshot, mark string) error {
	deployment, err := snapshot.Deployment()
	if err != nil {
		return err
	}
	if old == nil {
		if err := b.declareLayout(ctx); err != nil {
			return err
		}
		old = &Checkpoint{Key: CheckpointKey(name)}
	}
	body, err := marshalerFor(old.Key).Marshal(checkpointFile{
		Version: deployment.Version, Features: deployment.Features, Plunge: mark,
		Checkpoint: checkpointBody{Stack: name.QualifiedName(), Latest: []byte(deployment.Deployment)},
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
