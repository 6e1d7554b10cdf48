package unstored

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// File is one run's saved results. They are of two kinds: changes, which are writes to the stack's records that the
// host had prepared and could not make, and steps, which the [Witness] saw finish and the host has not accounted for.
type File struct {
	Path string `json:"-"`
	protocol.Unstored
	// StoreStamp identifies the run's store. Store is its URL, to show to the user, and Place is a form of that URL
	// without its options, to compare. The first release of plunge wrote none of the three.
	protocol.StoreStamp
	Store string `json:"store,omitempty"`
	Place string `json:"place,omitempty"`
	// Sealed, if set, has the changes and the steps, encrypted as a whole with the stack's key.
	Sealed string `json:"sealed,omitempty"`
	// Objects lists the sealed steps in plain text, for a person who opens the file. A recovery does not use it.
	Objects []Object `json:"objects,omitempty"`
	// Recovered is set once the results are in the store.
	Recovered bool `json:"recovered,omitempty"`
}

// Object is what may be shown of a step.
type Object struct {
	URN resource.URN `json:"urn"`
	// ID is hidden if it holds a secret.
	ID string `json:"id"`
	// Was is "created", "updated" or "deleted".
	Was string `json:"was"`
}

var pastTense = map[apitype.OperationType]string{
	apitype.OperationTypeCreating: "created", apitype.OperationTypeUpdating: "updated", apitype.OperationTypeDeleting: "deleted",
}

type sealedPart struct {
	Changes []protocol.Change       `json:"changes"`
	Steps   []protocol.FinishedStep `json:"steps"`
}

// Parse reads a file's content.
func Parse(path string, body []byte) (*File, error) {
	file := &File{Path: path}
	err := json.Unmarshal(body, file)
	if err == nil && (file.Format < 1 || file.Stack.Check() != nil) {
		err = errors.New("it names no format or no stack")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of unstored results, or is damaged: %w", path, err)
	}
	return file, nil
}

// Describe says what may be shown of each result. It needs the stack's key only for those that have secrets, and hides
// the ID of such a result if crypter fails.
func Describe(ctx context.Context, results []Result, crypter config.Crypter) (objects []Object) {
	for _, result := range results {
		object := Object{URN: result.begun.Resource.URN, ID: mask.Placeholder, Was: pastTense[result.begun.Type]}
		if step, err := result.step(ctx, crypter); err == nil {
			object.ID = secrecy.ShownID(step.State, decrypter(ctx, crypter))
		}
		objects = append(objects, object)
	}
	return objects
}

// Fill adds the results, as steps, to any changes that the file already has from the host, and encrypts both as a whole
// into Sealed, since a provider may have put a secret anywhere, even in an ID. It leaves the file as it is only if
// there are no results and no change shows a secret in plain text.
func (f *File) Fill(ctx context.Context, results []Result, crypter config.Crypter) error {
	part := sealedPart{Changes: f.Changes}
	for _, result := range results {
		step, err := result.step(ctx, crypter)
		if err != nil {
			return fmt.Errorf("the result for %s: %w", result.begun.Resource.URN, err)
		}
		part.Steps = append(part.Steps, step)
	}
	if len(part.Steps) == 0 && !f.changesShowSecret(decrypter(ctx, crypter)) {
		return nil
	}
	plaintext, err := json.Marshal(part)
	if err != nil {
		return err
	}
	f.Format, f.Changes, f.Objects = protocol.UnstoredStepsFormat, nil, Describe(ctx, results, crypter)
	f.Sealed, err = crypter.EncryptValue(ctx, string(plaintext))
	return err
}

// changesShowSecret reports whether a change has a resource state whose ID or plain outputs contain one of that state's
// secrets. If the secrets cannot be decrypted it reports false, and the changes are then saved as the store would have
// held them.
func (f *File) changesShowSecret(decrypt records.Decrypt) bool {
	showsSecret := func(body json.RawMessage) bool {
		var record records.Record
		return json.Unmarshal(body, &record) == nil && slices.ContainsFunc(record.States, func(state *records.State) bool {
			secrets, err := secrecy.Of(state, decrypt)
			holdsSecret := secrets.Finder()
			return err == nil && (holdsSecret(string(state.ID)) || holdsSecret(fmt.Sprint(state.Outputs)))
		})
	}
	return slices.ContainsFunc(f.Changes, func(change protocol.Change) bool { return showsSecret(change.Was) || showsSecret(change.Is) })
}

// Open decrypts the file if it is sealed, and returns what the host is to recover. Results without steps get the older
// format, so that an older host can take them. A file in a newer format than this plunge knows is returned undecrypted,
// for the host to refuse.
func (f *File) Open(ctx context.Context, crypter config.Crypter) (protocol.Unstored, error) {
	opened := f.Unstored
	if f.Sealed == "" || f.Format > protocol.UnstoredStepsFormat {
		return opened, nil
	}
	var part sealedPart
	plaintext, err := crypter.DecryptValue(ctx, f.Sealed)
	if err == nil {
		err = json.Unmarshal([]byte(plaintext), &part)
	}
	if err != nil {
		return opened, fmt.Errorf("decrypt the results in %s with the stack's key: %w", f.Path, err)
	}
	if opened.Changes, opened.Steps = part.Changes, part.Steps; len(part.Steps) == 0 {
		opened.Format = protocol.UnstoredFormat
	}
	return opened, nil
}
