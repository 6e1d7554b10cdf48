package keyring

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

type obj = map[string]any

const (
	queue  = "aws:sqs/queue:Queue"
	ourKey = "passphrase"
)

var errNoKey = errors.New("the job does not have that key")

// fakeJob has the key of one secrets provider. Like a real one, it never gives the same ciphertext twice.
type fakeJob struct {
	mu                     sync.Mutex
	decrypts, encrypts     int
	decryptErr, encryptErr error
}

func (j *fakeJob) Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.decrypts++
	if err := errors.Join(ctx.Err(), j.decryptErr); err != nil {
		return "", err
	}
	_, encoded, ok := strings.Cut(ciphertext, ":")
	if !ok || secrets.Type != ourKey {
		return "", errNoKey
	}
	plaintext, err := base64.StdEncoding.DecodeString(encoded)
	return string(plaintext), err
}

func (j *fakeJob) Encrypt(_ context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.encrypts++
	if j.encryptErr != nil {
		return "", j.encryptErr
	}
	if secrets.Type != ourKey {
		return "", errNoKey
	}
	return fmt.Sprint(j.encrypts) + ciphertextOf(plaintext), nil
}

func newKeyring() (*Keyring, *fakeJob) {
	job := &fakeJob{}
	return New(job, &apitype.SecretsProvidersV1{Type: ourKey}), job
}

func ciphertextOf(plaintext string) string {
	return "v:" + base64.StdEncoding.EncodeToString([]byte(plaintext))
}

func jsonOf(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// encrypted returns a secret as a state stores it.
func encrypted(value any) obj {
	return obj{sig.Key: sig.Secret, "ciphertext": ciphertextOf(jsonOf(value))}
}

// undecryptable returns a stored secret that the job cannot decrypt.
func undecryptable() obj { return obj{sig.Key: sig.Secret, "ciphertext": "of another key"} }

// marked returns a secret as a provider is sent it.
func marked(value any) obj { return obj{sig.Key: sig.Secret, "value": value} }

func structOf(t *testing.T, properties obj) *structpb.Struct {
	t.Helper()
	converted, err := structpb.NewStruct(properties)
	require.NoError(t, err)
	return converted
}

// decrypted returns stored properties with their secrets marked. It has a keyring of its own, which remembers no plaintext.
func decrypted(t *testing.T, stored obj) obj {
	t.Helper()
	keys, _ := newKeyring()
	properties, err := keys.ForEngine(stored)
	require.NoError(t, err)
	return properties.AsMap()
}

func queueWith(inputs, outputs obj) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: "urn:pulumi:dev::shop::" + queue + "::orders", Type: queue, Custom: true, ID: "queue-4711", Inputs: inputs, Outputs: outputs,
	}}
}

func TestTheJobDecryptsEachCiphertextOnce(t *testing.T) {
	keys, job := newKeyring()
	plaintexts, err := keys.BatchDecrypt(t.Context(), []string{ciphertextOf("a"), ciphertextOf("b"), ciphertextOf("a")})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "a"}, plaintexts)

	plaintext, err := keys.Decrypter(t.Context())(ciphertextOf("b"))
	require.NoError(t, err)
	require.Equal(t, "b", plaintext)
	require.Equal(t, 2, job.decrypts)
}

func TestTheJobIsNotAskedToDecryptWhatItHasJustEncrypted(t *testing.T) {
	keys, job := newKeyring()
	ciphertexts, err := keys.BatchEncrypt(t.Context(), []string{"a", "b"})
	require.NoError(t, err)
	require.Equal(t, []string{"1" + ciphertextOf("a"), "2" + ciphertextOf("b")}, ciphertexts)

	plaintexts, err := keys.BatchDecrypt(t.Context(), ciphertexts)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, plaintexts)
	require.Zero(t, job.decrypts)
}

func TestAFailedDecryptionIsTriedAgain(t *testing.T) {
	keys, job := newKeyring()
	job.decryptErr = errNoKey
	_, err := keys.DecryptValue(t.Context(), ciphertextOf("a"))
	require.ErrorIs(t, err, errNoKey)

	job.decryptErr = nil
	plaintext, err := keys.DecryptValue(t.Context(), ciphertextOf("a"))
	require.NoError(t, err)
	require.Equal(t, "a", plaintext)
}

func TestAKeyringFailsUntilItsStackHasASecretsProvider(t *testing.T) {
	keys := New(&fakeJob{}, nil)
	_, err := keys.EncryptValue(t.Context(), "a")
	require.ErrorIs(t, err, errNoSecretsProvider)
	_, err = keys.DecryptValue(t.Context(), ciphertextOf("a"))
	require.ErrorIs(t, err, errNoSecretsProvider)

	keys.SecretsProvider = &apitype.SecretsProvidersV1{Type: ourKey}
	_, err = keys.DecryptValue(t.Context(), ciphertextOf("a"))
	require.NoError(t, err)
}

func exported(value any) obj { return obj{sig.Key: sig.Secret, "plaintext": jsonOf(value)} }

func TestEverySecretOfAnExportIsEncrypted(t *testing.T) {
	keys, _ := newKeyring()
	first := queueWith(obj{"password": exported("hunter2"), "plaintext": "no secret"}, obj{"users": []any{obj{"pin": exported(1234)}}})
	second := queueWith(obj{"token": encrypted("as it was")}, nil)
	second.ReplacementTrigger = exported("trigger")

	require.NoError(t, keys.EncryptAll(t.Context(), []*records.State{first, second}))
	require.NotContains(t, jsonOf(first), "hunter2")
	require.Equal(t, obj{"password": marked("hunter2"), "plaintext": "no secret"}, decrypted(t, first.Inputs))
	require.Equal(t, obj{"users": []any{obj{"pin": marked(1234.0)}}}, decrypted(t, first.Outputs))
	require.Equal(t, obj{"token": encrypted("as it was")}, second.Inputs)
	require.Equal(t, obj{sig.Key: sig.Secret, "ciphertext": "3" + ciphertextOf(`"trigger"`)}, second.ReplacementTrigger)
}

func TestEncryptingAnExportStopsAtTheFirstFailure(t *testing.T) {
	keys, job := newKeyring()
	job.encryptErr = errNoKey
	err := keys.EncryptAll(t.Context(), []*records.State{queueWith(obj{"a": exported("a"), "b": exported("b")}, nil)})
	require.ErrorIs(t, err, errNoKey)
	require.Equal(t, 1, job.encrypts, "a later success would hide that a secret was lost")
}

func TestAnExportWithASecretInAProvidersFormIsRefused(t *testing.T) {
	keys, _ := newKeyring()
	err := keys.EncryptAll(t.Context(), []*records.State{queueWith(obj{"password": marked("hunter2")}, nil)})
	var refused *refusal.Error
	require.ErrorAs(t, err, &refused)
	require.ErrorContains(t, err, "not encrypted")
}

func TestAnExportWithNoSecretsNeedsNoSecretsProvider(t *testing.T) {
	require.NoError(t, New(&fakeJob{}, nil).EncryptAll(t.Context(), []*records.State{queueWith(obj{"name": "orders"}, nil)}))
}
