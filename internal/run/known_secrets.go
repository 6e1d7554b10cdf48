package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file knows the secrets that a session's providers may have seen. A provider can quote one in an error, in its
// last words before a crash, or in what it reads of another resource. [Session.Conceal] masks them in each way out of
// the session: its outcome, its notices, its reports, and the errors that the engine and the daemon's log get.

// knownSecrets decrypts nothing until a mask is asked for, which most runs never do. The zero value is ready to use.
type knownSecrets struct {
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

// includeStates adds the secrets of states, which are ciphertext.
func (k *knownSecrets) includeStates(keys *keyring, states ...*records.State) {
	k.includeLater(func(ctx context.Context) {
		for _, state := range states {
			k.urns.WriteString(string(state.URN) + "\n")
			k.ids.WriteString(string(state.ID) + "\n")
		}
		eachSecret(states, func(state *records.State, secret map[string]any) {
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

// includeConfig adds the secrets of a stack's configuration.
func (k *knownSecrets) includeConfig(keys *keyring, settings map[string]apitype.ConfigValue) {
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

// includeProperties adds the secrets that a call to a provider, or its reply, has wrapped as such.
func (k *knownSecrets) includeProperties(all ...*structpb.Struct) {
	if secrets := mask.SecretsIn(all...); len(secrets) > 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.add(false, secrets...)
	}
}

func (k *knownSecrets) includeLater(open func(context.Context)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unopened = append(k.unopened, open)
}

func (k *knownSecrets) add(fromConfig bool, plaintexts ...string) {
	if k.plaintexts == nil {
		k.plaintexts = map[string]bool{}
	}
	for _, plaintext := range plaintexts {
		if was, known := k.plaintexts[plaintext]; !known || fromConfig && !was {
			k.plaintexts[plaintext], k.latest = fromConfig, nil
		}
	}
}

// current returns the mask for all the secrets that are known by now. It leaves out those that are part of a URN, and
// those from a state that are part of an ID. Pulumi prints and stores both openly, and the commands that plunge advises need them.
func (k *knownSecrets) current(ctx context.Context) mask.Mask {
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

// includeSecrets gives the session the secrets that an update starts with.
func (u *Update) includeSecrets() {
	u.seen.secretsIncluded.Do(func() {
		u.session.secrets.includeStates(u.keys, u.base.Resources...)
		u.session.secrets.includeConfig(u.keys, u.request.Program.Config)
	})
}

// Conceal masks the stack's secrets in a text that is about to be shown or logged.
func (s *Session) Conceal(text string) string {
	if text == "" {
		return ""
	}
	return s.secrets.current(context.Background()).Conceal(text)
}

// ConcealError is [Session.Conceal] for an error, which may be nil. A refusal stays one, and a provider's error keeps its code and details.
func (s *Session) ConcealError(err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Rewritten(s.Conceal)
	}
	if err == nil || s.Conceal(err.Error()) == err.Error() {
		return err
	}
	if known, ok := status.FromError(err); ok {
		concealed := known.Proto()
		concealed.Message = s.Conceal(concealed.Message)
		return status.ErrorProto(concealed)
	}
	return errors.New(s.Conceal(err.Error()))
}

// concealingAgent masks what the session has the job print at once.
type concealingAgent struct {
	Agent
	session *Session
}

func (a concealingAgent) Notify(ctx context.Context, text string) {
	a.Agent.Notify(ctx, a.session.Conceal(text))
}

// concealNew makes secret whatever in a Read of plunge's own would put one of the stack's secrets in the state in the clear.
// stored are the properties that it is to replace.
func (s *Session) concealNew(ctx context.Context, live *structpb.Struct, stored map[string]any) {
	known := sync.OnceValue(func() mask.Mask { return s.secrets.current(ctx) })
	mask.MakeSecret(live, stored, func(text string) bool { return known().Finds(text) })
}

// keepRefreshedSecrets keeps an update's reply from storing in the clear a secret that only the default refresh has found.
// One resource can read back what another wrote, as a bucket does its policy, and its provider does not know that to be a secret.
func (u *Update) keepRefreshedSecrets(ctx context.Context, urn resource.URN, outputs *structpb.Struct) {
	names := u.table.row(urn).shownLive
	for _, name := range names {
		if value := outputs.GetFields()[name]; value != nil {
			u.session.concealNew(ctx, &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}, nil)
		}
	}
}
