package keyring

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file collects the secrets that a command's providers may have seen. A provider can quote one in an error, in its
// last words before a crash, or in what it reads of another resource.

// KnownSecrets is the set of secrets that one command knows of, from any number of stacks. Decrypting takes a call to the job,
// and perhaps a passphrase, so it is put off until a mask is needed, which in most runs is never.
// The zero value is ready to use, and it is safe for concurrent use.
type KnownSecrets struct {
	mu sync.Mutex
	// pending holds what has been included, and is yet to be decrypted.
	pending []*inclusion
	// plaintexts has each secret as a key. The value says whether the secret is in a stack's configuration.
	plaintexts map[string]bool
	// urns and ids are those of the included states, one to a line, so that one search tells whether a secret is part of any.
	urns, ids strings.Builder
	// cached is the mask that was made last. It is set to nil whenever plaintexts changes.
	cached *mask.Mask
}

// maxTries bounds the tries at a secret that cannot be decrypted. A key service may fail for a moment, but a wrong key always does.
const maxTries = 3

// inclusion is some secrets that are to be decrypted when a mask is needed.
type inclusion struct {
	// add decrypts and adds them, with the mutex of [KnownSecrets] held, and reports whether that worked for all of them.
	add   func(context.Context) (complete bool)
	tries int
}

// IncludeStates adds the encrypted secrets in stored states, which keys can decrypt. The secrets are not decrypted until a
// mask is needed, so the caller must not change the states. One that cannot be decrypted then is tried again for the next mask.
func (k *KnownSecrets) IncludeStates(keys *Keyring, states ...*records.State) {
	// Only the states that have a secret are kept, since the rest of a large run's would fill the memory.
	var withSecrets []*records.State
	secrecy.Each(states, func(state *records.State, _ map[string]any) { withSecrets = append(withSecrets, state) })
	k.mu.Lock()
	for _, state := range states {
		k.urns.WriteString(string(state.URN) + "\n")
		k.ids.WriteString(string(state.ID) + "\n")
	}
	k.mu.Unlock()
	if states = slices.Compact(withSecrets); len(states) == 0 {
		return
	}
	k.includeLater(func(ctx context.Context) bool {
		complete := true
		secrecy.Each(states, func(state *records.State, secret map[string]any) {
			ciphertext, _ := secret["ciphertext"].(string)
			var value structpb.Value
			if plaintext, err := keys.DecryptValue(ctx, ciphertext); err != nil || value.UnmarshalJSON([]byte(plaintext)) != nil {
				complete = false
				return
			}
			// Some providers make a whole output secret, such as all of an object's labels. A text that the same resource's
			// inputs have in the clear is no secret, so it is not masked.
			inClear := mask.TextsInClear(state.Inputs)
			k.add(false, slices.DeleteFunc(mask.TextsIn(&value), func(text string) bool { return inClear[text] })...)
		})
		return complete
	})
}

// IncludeConfig adds the secrets of a stack's configuration, including those inside an object. They too are decrypted
// only when a mask is needed, and tried again if that fails.
func (k *KnownSecrets) IncludeConfig(keys *Keyring, settings map[string]apitype.ConfigValue) {
	k.includeLater(func(ctx context.Context) bool {
		complete := true
		for _, setting := range settings {
			if !setting.Secret {
				continue
			}
			value := config.NewSecureValue(setting.String)
			if setting.Object {
				value = config.NewSecureObjectValue(setting.String)
			}
			plaintexts, err := value.SecureValues(keys)
			complete = complete && err == nil
			k.add(true, plaintexts...)
		}
		return complete
	})
}

// IncludeProperties adds the values that are marked as secret in a request to a provider, or in its reply.
// Those are not encrypted, so no keyring is needed.
func (k *KnownSecrets) IncludeProperties(all ...*structpb.Struct) {
	if secrets := mask.SecretsIn(all...); len(secrets) > 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.add(false, secrets...)
	}
}

func (k *KnownSecrets) includeLater(add func(context.Context) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pending = append(k.pending, &inclusion{add: add})
}

// add notes secrets, with k.mu held. A secret that is in a configuration counts as such wherever else it is found.
func (k *KnownSecrets) add(fromConfig bool, plaintexts ...string) {
	if k.plaintexts == nil {
		k.plaintexts = map[string]bool{}
	}
	for _, plaintext := range plaintexts {
		if was, known := k.plaintexts[plaintext]; !known || fromConfig && !was {
			k.plaintexts[plaintext], k.cached = fromConfig, nil
		}
	}
}

// Mask decrypts what has been included so far, and returns a mask that hides those secrets in a text. It decrypts even
// if ctx is cancelled, since a cancelled run has errors to print too.
//
// The mask leaves out a secret that is part of an included state's URN. It also leaves out one that is part of an ID,
// unless that secret is in the configuration. Pulumi prints and stores URNs and IDs in the clear, and the commands that
// plunge's messages suggest would not work with them masked.
func (k *KnownSecrets) Mask(ctx context.Context) mask.Mask {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pending = slices.DeleteFunc(k.pending, func(included *inclusion) bool {
		included.tries++
		return included.add(context.WithoutCancel(ctx)) || included.tries == maxTries
	})
	if k.cached == nil {
		var secrets []string
		for plaintext, fromConfig := range k.plaintexts {
			if !strings.Contains(k.urns.String(), plaintext) && (fromConfig || !strings.Contains(k.ids.String(), plaintext)) {
				secrets = append(secrets, plaintext)
			}
		}
		k.cached = new(mask.New(secrets))
	}
	return *k.cached
}

// MakeSecret marks as secret, in place, each value in live that has a known secret in it, or that is a secret in stored.
// live is what a provider has returned and plunge is about to put in a state. A provider can read back a secret that
// another resource wrote, as a bucket does its policy, without knowing it to be one.
//
// stored holds the properties that live is to replace, and may be nil. A text that those already have in the clear is
// left as it is. Nothing is decrypted unless live has a new text.
func (k *KnownSecrets) MakeSecret(ctx context.Context, live *structpb.Struct, stored map[string]any) {
	known := sync.OnceValue(func() mask.Mask { return k.Mask(ctx) })
	mask.MakeSecret(live, stored, func(text string) bool { return known().Finds(text) })
}
