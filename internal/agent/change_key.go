package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file is the job's part of `stack change-secrets-provider`: it opens the two keys, and rewrites the stack's configuration
// file. The CLI is not run for this. It saves the new key's settings in that file before it has encrypted anything again, so a
// kill would leave secrets that nothing can open.

// KeyChange is what [Job.ChangeKey] has done.
type KeyChange struct {
	protocol.KeyChangeResult
	// File is the stack's configuration file.
	File string
	// AlreadyDone is set if the stack had the new passphrase already.
	AlreadyDone bool
}

// ChangeKey moves a stack's secrets to the secrets provider that the user has named: "passphrase", or the URL of a cloud key.
func (j Job) ChangeKey(ctx context.Context, stack records.Stack, provider string) (change KeyChange, err error) {
	err = j.withoutCLI(ctx, func(a *agent) (err error) {
		change, err = a.changeKey(ctx, stack, provider)
		return err
	})
	return change, err
}

func (a *agent) changeKey(ctx context.Context, stack records.Stack, provider string) (change KeyChange, _ error) {
	path, file, err := a.keys.stackFile(stack)
	if err == nil && path == "" {
		err = fmt.Errorf("the secrets in the configuration file of stack %s have to change too; run the command in the folder of its project", stack)
	}
	if err != nil {
		return change, err
	}
	change.File = path
	key, err := link.ReadKey.Call(ctx, a.link, stack)
	if err != nil {
		return change, err
	}
	request := protocol.KeyChangeRequest{Stack: stack, From: cmp.Or(key.Previous, key.Secrets)}
	// The old key comes first, so that its passphrase is asked for before the new one.
	var oldKeyErr error
	if key.Previous == nil && key.Secrets != nil {
		_, oldKeyErr = stackCrypter{a.keys, key.Secrets}.EncryptValue(ctx, "")
	}
	manager, isPresentKey, err := a.newKey(provider, key, request.From, oldKeyErr != nil)
	switch {
	case oldKeyErr != nil && isPresentKey && !secrecy.IsKeyOf(file, key.Secrets):
		return change, refusal.New(refusal.SecretsMismatch, "stack %s has that passphrase already, but %s is still under an earlier one", stack, path).
			WithFix("Use the file that the change has written. If that is lost, put this line in the file, and set its secrets again:\n"+
				"  encryptionsalt: %s", secrecy.KeySettingsOf(key.Secrets).Salt)
	case oldKeyErr != nil && isPresentKey:
		// An earlier try has got to its end, and the environment still has the old passphrase.
		change.AlreadyDone = true
		return change, nil
	case oldKeyErr != nil:
		return change, fmt.Errorf("open the present key of stack %s: %w", stack, oldKeyErr)
	case err != nil:
		return change, err
	case key.Previous != nil && !isPresentKey:
		return change, refusal.New(refusal.SecretsMismatch, "an earlier change of the key of stack %s, to %s, was cut short, and this is another", stack, secrecy.Describe(key.Secrets)).
			WithFix("The stack has that key already. Finish that change first, with the same key or new passphrase as then.")
	}
	request.To = apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()}
	a.keys.remember(manager)
	save, err := a.reencryptFile(path, file, request)
	if err != nil {
		return change, err
	}
	a.keys.saveFile.Store(&save)
	change.KeyChangeResult, err = link.ChangeKey.Call(ctx, a.link, request)
	return change, err
}

// newKey returns the key to change to. If a change was cut short or mayBeDone is set, and the user has named the key that the stack
// has now, it returns that one and says so. Otherwise it makes a new one.
func (a *agent) newKey(provider string, key protocol.StackKey, from *apitype.SecretsProvidersV1, mayBeDone bool) (_ secrets.Manager, isPresentKey bool, _ error) {
	present := secrecy.KeySettingsOf(key.Secrets)
	if provider != passphrase.Type {
		if key.Previous != nil && present.URL == provider {
			manager, err := a.keys.manager(*key.Secrets)
			return manager, true, err
		}
		if mayBeDone {
			return nil, false, nil
		}
		manager, err := cloud.NewCloudSecretsManager(&workspace.ProjectStack{}, provider, true)
		return manager, false, err
	}
	phrase, err := a.newPassphrase(from != nil && from.Type == passphrase.Type)
	if err != nil {
		return nil, false, err
	}
	if present.Salt != "" && (key.Previous != nil || mayBeDone) {
		manager, err := passphrase.GetPassphraseSecretsManager(phrase, present.Salt)
		return manager, err == nil, nil
	}
	_, manager, err := passphrase.NewPassphraseSecretsManager(phrase)
	return manager, false, err
}

// newPassphrase gets the new passphrase where stock Pulumi does. The environment has it unless that has the old one, as it does when
// one passphrase replaces another. Then a terminal is asked, or else a line is read from standard input.
func (a *agent) newPassphrase(replacesPassphrase bool) (string, error) {
	if !replacesPassphrase {
		if phrase, isSet := a.Settings.Env.Lookup("PULUMI_CONFIG_PASSPHRASE"); isSet {
			return phrase, nil
		}
		if path := a.Settings.Env.Get("PULUMI_CONFIG_PASSPHRASE_FILE"); path != "" {
			phrase, err := os.ReadFile(a.Project.Resolve(path))
			return strings.TrimSpace(string(phrase)), err
		}
	}
	if cmdutil.Interactive() && !a.Invocation.IsOn("non-interactive") {
		return askForNew("new passphrase")
	}
	// An empty line is an empty passphrase, as under stock. No line at all is a mistake, and must not leave the secrets with none.
	if lines := bufio.NewScanner(os.Stdin); lines.Scan() {
		return strings.TrimSpace(lines.Text()), nil
	}
	return "", errors.New("there is no terminal to ask for the new passphrase on; give it as a line on standard input")
}

// reencryptFile moves the secrets in a stack's configuration to the new key, and returns the function that saves the file.
func (a *agent) reencryptFile(path string, file *workspace.ProjectStack, request protocol.KeyChangeRequest) (save func() error, err error) {
	if secrecy.IsKeyOf(file, &request.To) {
		return func() error { return nil }, nil
	}
	if file.Config, err = file.Config.Copy(stackCrypter{a.keys, request.From}, stackCrypter{a.keys, &request.To}); err != nil {
		return nil, refusal.New(refusal.SecretsMismatch, "the secrets in %s cannot be opened with the key that stack %s is changing from", path, request.Stack).
			About(path, "cause", err.Error()).WithFix("Run the command with that key's passphrase, and with the stack's own file.")
	}
	edit := cloud.EditProjectStack
	if request.To.Type == passphrase.Type {
		edit = passphrase.EditProjectStack
	}
	// Pulumi writes the file in place, so it is given another, which then replaces the real one in one step.
	draft := filepath.Join(a.Scratch.dir, filepath.Base(path))
	if err := cmp.Or(edit(file, request.To.State), file.Save(draft)); err != nil {
		return nil, err
	}
	body, err := os.ReadFile(draft)
	if real, notThere := filepath.EvalSymlinks(path); notThere == nil {
		path = real
	}
	return func() error {
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), atomic.WriteFile(path, bytes.NewReader(body)))
	}, err
}
