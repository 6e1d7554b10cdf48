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

// Known decrypts nothing until a mask is asked for, which most runs never do. The zero value is ready to use.
type Known struct {
	mu sync.Mutex
	// unopened holds the functions that decrypt the secrets which have been included since the last mask was made.
	unopened []func(context.Context)
	// plaintexts is true for a secret of the configuration.
	plaintexts map[string]bool
	// urns and ids are those of the states, a line each.
	urns, ids strings.Builder
	// latest is nil if there are secrets that it has yet to learn.
	latest *mask.Mask
}

// IncludeStates adds the secrets of states, which are ciphertext.
func (k *Known) IncludeStates(keys *Keyring, states ...*records.State) {
	k.includeLater(func(ctx context.Context) {
		for _, state := range states {
			k.urns.WriteString(string(state.URN) + "\n")
			k.ids.WriteString(string(state.ID) + "\n")
		}
		secrecy.Each(states, func(state *records.State, secret map[string]any) {
			ciphertext, _ := secret["ciphertext"].(string)
			var value structpb.Value
			// The job has the same key as the engine, so what it cannot decrypt has not reached a provider.
			if plaintext, err := keys.DecryptValue(ctx, ciphertext); err != nil || value.UnmarshalJSON([]byte(plaintext)) != nil {
				return
			}
			// Some providers keep a whole output secret, such as all of an object's labels, though the program gave them openly.
			open := mask.ClearTexts(state.Inputs)
			k.add(false, slices.DeleteFunc(mask.TextsIn(&value), func(text string) bool { return open[text] })...)
		})
	})
}

// IncludeConfig adds the secrets of a stack's configuration.
func (k *Known) IncludeConfig(keys *Keyring, settings map[string]apitype.ConfigValue) {
	k.includeLater(func(ctx context.Context) {
		for _, setting := range settings {
			if !setting.Secret {
				continue
			}
			value := config.NewSecureValue(setting.String)
			if setting.Object {
				value = config.NewSecureObjectValue(setting.String)
			}
			plaintexts, _ := value.SecureValues(keys)
			k.add(true, plaintexts...)
		}
	})
}

// IncludeProperties adds the secrets that a call to a provider, or its reply, has wrapped as such.
func (k *Known) IncludeProperties(all ...*structpb.Struct) {
	if secrets := mask.SecretsIn(all...); len(secrets) > 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.add(false, secrets...)
	}
}

func (k *Known) includeLater(open func(context.Context)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unopened = append(k.unopened, open)
}

func (k *Known) add(fromConfig bool, plaintexts ...string) {
	if k.plaintexts == nil {
		k.plaintexts = map[string]bool{}
	}
	for _, plaintext := range plaintexts {
		if was, known := k.plaintexts[plaintext]; !known || fromConfig && !was {
			k.plaintexts[plaintext], k.latest = fromConfig, nil
		}
	}
}

// Mask returns the mask for all the secrets that are known by now. It leaves out those that are part of a URN, and
// those from a state that are part of an ID. Pulumi prints and stores both openly, and the commands that plunge advises need them.
func (k *Known) Mask(ctx context.Context) mask.Mask {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, open := range k.unopened {
		open(context.WithoutCancel(ctx))
	}
	if k.unopened = nil; k.latest == nil {
		var secrets []string
		for plaintext, fromConfig := range k.plaintexts {
			if !strings.Contains(k.urns.String(), plaintext) && (fromConfig || !strings.Contains(k.ids.String(), plaintext)) {
				secrets = append(secrets, plaintext)
			}
		}
		k.latest = new(mask.New(secrets))
	}
	return *k.latest
}

// MakeSecret marks as secret each value, in properties that plunge has read for itself, that would put a known secret in
// the state unencrypted. stored are the properties that those are to replace, and may be nil.
func (k *Known) MakeSecret(ctx context.Context, live *structpb.Struct, stored map[string]any) {
	known := sync.OnceValue(func() mask.Mask { return k.Mask(ctx) })
	mask.MakeSecret(live, stored, func(text string) bool { return known().Finds(text) })
}
