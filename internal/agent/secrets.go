package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/records"
)

// keys answers the host's questions about secrets. The keys themselves stay in the job.
type keys struct {
	project projects.Project
	// configFile is the --config-file flag.
	configFile string
	// prompter is nil unless the passphrase has to be asked for.
	prompter *Prompter
	// saveFile is set during a change of key. It saves the stack's configuration file, with the new key.
	saveFile atomic.Pointer[func() error]

	mu       sync.Mutex
	managers map[string]secrets.Manager
	made     map[records.Stack]apitype.SecretsProvidersV1
}

// handle answers the host's calls to make a key, to encrypt and to decrypt.
func (k *keys) handle(l *link.Link) {
	k.managers, k.made = map[string]secrets.Manager{}, map[records.Stack]apitype.SecretsProvidersV1{}
	link.NewSecrets.Handle(l, func(_ context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error) {
		return k.newSecrets(stack)
	})
	link.KeyChanged.Handle(l, func(context.Context, link.None) (link.None, error) {
		if save := k.saveFile.Load(); save != nil {
			return link.None{}, (*save)()
		}
		return link.None{}, errors.New("this command is not changing a key")
	})
	link.Decrypt.Handle(l, func(ctx context.Context, secret link.Secret) (string, error) {
		return stackCrypter{k, &secret.Secrets}.DecryptValue(ctx, secret.Text)
	})
	link.Encrypt.Handle(l, func(ctx context.Context, secret link.Secret) (string, error) {
		return stackCrypter{k, &secret.Secrets}.EncryptValue(ctx, secret.Text)
	})
}

// manager returns the secrets manager of a stack's secrets provider. The first call may prompt, or call a key service.
func (k *keys) manager(provider apitype.SecretsProvidersV1) (manager secrets.Manager, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if manager = k.managers[string(provider.State)]; manager != nil {
		return manager, nil
	}
	switch provider.Type {
	case passphrase.Type:
		// Once the prompter has a salt's passphrase, the passphrase package remembers it too.
		if k.prompter != nil {
			_, err = k.prompter.passphraseFor(saltOf(provider))
		}
		if err == nil {
			manager, err = passphrase.NewPromptingPassphraseSecretsManagerFromState(provider.State)
		}
	case cloud.Type:
		manager, err = cloud.NewCloudSecretsManagerFromState(provider.State)
	default:
		err = fmt.Errorf("plunge cannot open the secrets provider %q; use a passphrase or a cloud key", provider.Type)
	}
	if err == nil {
		k.managers[string(provider.State)] = manager
	}
	return manager, err
}

// remember lets a key that has just been made be used without asking for it again.
func (k *keys) remember(manager secrets.Manager) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.managers[string(manager.State())] = manager
}

func saltOf(provider apitype.SecretsProvidersV1) string {
	var state struct {
		Salt string `json:"salt"`
	}
	// Another provider's state has no salt.
	_ = json.Unmarshal(provider.State, &state)
	return state.Salt
}

// stackFile loads a stack's configuration file. The path is empty for a stack of another project.
func (k *keys) stackFile(stack records.Stack) (path string, file *workspace.ProjectStack, err error) {
	if k.project.Project == nil || string(k.project.Name) != stack.Project {
		return "", &workspace.ProjectStack{}, nil
	}
	path = workspace.ProjectStackPath(k.project.Path, k.project.Project, tokens.QName(stack.Name))
	if k.configFile != "" {
		path = k.project.Resolve(k.configFile)
	}
	// The CLI prints the file's warnings itself.
	file, err = workspace.LoadProjectStack(projects.QuietSink(), k.project.Project, path)
	return path, file, err
}

// stackOpened prepares for a stack that the CLI is about to read. If the stack's file names a cloud key but has no data key,
// as an inline program's has in each fresh folder, this writes the stored data key there. The CLI would otherwise make a new
// one, which could not decrypt the state.
func (k *keys) stackOpened(opened link.StackSecrets) error {
	if opened.Secrets.Type == passphrase.Type && k.prompter != nil {
		k.prompter.expect(saltOf(opened.Secrets))
	}
	if opened.Secrets.Type != cloud.Type {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	path, file, err := k.stackFile(opened.Stack)
	if err != nil || file.EncryptedKey != "" || file.SecretsProvider == "" {
		return nil // the CLI reports a file that does not load, if it needs it
	}
	named := file.SecretsProvider
	if err := cloud.EditProjectStack(file, opened.Secrets.State); err != nil || file.SecretsProvider != named {
		return err
	}
	return file.Save(path)
}

// newSecrets returns the secrets provider for a new stack, as stock Pulumi's DIY backend would choose it: the one in the
// stack's file, or else a new passphrase.
func (k *keys) newSecrets(stack records.Stack) (apitype.SecretsProvidersV1, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if made, ok := k.made[stack]; ok {
		return made, nil
	}
	_, file, err := k.stackFile(stack)
	if err != nil {
		return apitype.SecretsProvidersV1{}, err
	}
	var manager secrets.Manager
	switch {
	case file.SecretsProvider != "" && file.SecretsProvider != passphrase.Type && file.SecretsProvider != "default":
		manager, err = cloud.NewCloudSecretsManager(file, file.SecretsProvider, false)
	case k.prompter != nil:
		manager, err = k.prompter.manager(file.EncryptionSalt)
	default:
		manager, err = passphrase.NewPromptingPassphraseSecretsManager(file, false)
	}
	if err != nil {
		return apitype.SecretsProvidersV1{}, err
	}
	k.made[stack] = apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()}
	return k.made[stack], nil
}
