package agent

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"

	"github.com/plunge-iac/plunge/internal/environ"
)

// Prompter asks for a passphrase once, for both the CLI and plunge.
//
// The CLI is told that the passphrase is in a file, which is a FIFO. So the question comes just when
// the CLI's own would have, and not at all for a command that needs no secret.
type Prompter struct {
	mu sync.Mutex
	// salt is that of the stack which the CLI opened last, and so is about to ask for.
	salt string
	// entered holds the passphrases typed so far; bySalt, those that have been checked.
	entered []string
	bySalt  map[string]string
}

// mustAskForPassphrase reports whether the CLI would ask for a passphrase on the terminal, if it needed one.
func mustAskForPassphrase(env environ.Env, invocation Invocation) bool {
	_, given := env.Lookup("PULUMI_CONFIG_PASSPHRASE")
	return !given && env.Get("PULUMI_CONFIG_PASSPHRASE_FILE") == "" &&
		cmdutil.Interactive() && !invocation.IsOn("non-interactive")
}

// serve answers each reader of a new FIFO at path. It calls interrupt if the user gives up.
func (p *Prompter) serve(path string, interrupt func()) error {
	if p.bySalt == nil {
		p.bySalt = map[string]string{}
	}
	renew := func() error {
		if err := syscall.Mkfifo(path+".new", 0o600); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	}
	if err := renew(); err != nil {
		return err
	}
	go func() {
		for {
			fifo, err := os.OpenFile(path, os.O_WRONLY, 0)
			// Each reader gets a FIFO of its own, or one that is slow to close would be answered twice.
			if err != nil || renew() != nil {
				return
			}
			p.mu.Lock()
			salt := p.salt
			p.mu.Unlock()
			phrase, err := p.passphraseFor(salt)
			if err != nil {
				// The CLI stays waiting: an empty answer would be taken for an empty passphrase.
				interrupt()
				abandoned = append(abandoned, fifo)
				continue
			}
			_, _ = fifo.WriteString(phrase)
			_ = fifo.Close()
		}
	}()
	return nil
}

// abandoned keeps unanswered FIFOs from being closed by the garbage collector.
var abandoned []*os.File

// expect notes the salt of the stack whose passphrase the CLI will ask for next.
func (p *Prompter) expect(salt string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.salt = salt
}

// passphraseFor returns the passphrase that opens a salt, or a new one if salt is empty.
func (p *Prompter) passphraseFor(salt string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if phrase, ok := p.bySalt[salt]; ok {
		return phrase, nil
	}
	for tried := 0; ; tried++ {
		asked := salt == "" || tried >= len(p.entered)
		if asked {
			phrase, err := ask(salt == "")
			if err != nil {
				return "", err
			}
			p.entered, tried = append(p.entered, phrase), len(p.entered)
		}
		var err error
		if salt != "" {
			_, err = passphrase.GetPassphraseSecretsManager(p.entered[tried], salt)
		}
		if !errors.Is(err, passphrase.ErrIncorrectPassphrase) {
			p.bySalt[salt] = p.entered[tried]
			return p.entered[tried], err
		}
		if asked {
			fmt.Fprintln(os.Stderr, "error: incorrect passphrase")
		}
	}
}

// manager returns the secrets manager for a salt. If salt is empty, it makes one from a new passphrase.
func (p *Prompter) manager(salt string) (secrets.Manager, error) {
	phrase, err := p.passphraseFor(salt)
	if err != nil {
		return nil, err
	}
	if salt != "" {
		return passphrase.GetPassphraseSecretsManager(phrase, salt)
	}
	_, manager, err := passphrase.NewPassphraseSecretsManager(phrase)
	return manager, err
}

// ask reads a passphrase from the terminal, with the same questions as stock Pulumi.
func ask(isNew bool) (string, error) {
	if isNew {
		return askForNew("passphrase")
	}
	return askUntilUsable("Enter your passphrase to unlock config/secrets\n    (set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE to remember)", "")
}

// askForNew reads a new passphrase, which has to be typed twice. noun is what the questions call it.
func askForNew(noun string) (string, error) {
	return askUntilUsable("Enter your "+noun+" to protect config/secrets", "Re-enter your "+noun+" to confirm")
}

func askUntilUsable(question, toConfirm string) (string, error) {
	for {
		phrase, err := cmdutil.ReadConsoleNoEcho(question)
		again := phrase
		if err == nil && toConfirm != "" {
			again, err = cmdutil.ReadConsoleNoEcho(toConfirm)
		}
		switch {
		case err != nil:
			return "", err
		case phrase != again:
			fmt.Fprintln(os.Stderr, "error: passphrases do not match")
		case phrase != strings.TrimSpace(phrase):
			// The CLI trims what it reads from a file.
			fmt.Fprintln(os.Stderr, "error: give a passphrase that begins or ends with a space in PULUMI_CONFIG_PASSPHRASE")
		default:
			return phrase, nil
		}
	}
}
