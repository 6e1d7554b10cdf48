package outcome

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

const password = "hunter2"

// fixture is a reporter, with all that it has sent out.
type fixture struct {
	*Reporter

	screen   screen
	failures []error
	debugLog strings.Builder
}

type screen struct{ notices, progress []string }

func (s *screen) Notify(_ context.Context, text string)   { s.notices = append(s.notices, text) }
func (s *screen) Progress(_ context.Context, text string) { s.progress = append(s.progress, text) }

func newFixture(secrets ...string) *fixture {
	f := &fixture{}
	log := slog.New(slog.NewTextHandler(&f.debugLog, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.Reporter = New(&f.screen, func(err error) { f.failures = append(f.failures, err) }, log)
	for _, secret := range secrets {
		f.learn(secret)
	}
	return f
}

// learn adds a secret as a call to a provider does.
func (f *fixture) learn(secret string) {
	f.Secrets.IncludeProperties(&structpb.Struct{Fields: map[string]*structpb.Value{"key": props.Secret(structpb.NewStringValue(secret))}})
}

// learnEncrypted adds the password as a secret of the configuration. onDecrypt is called when the job is asked to decrypt it.
func (f *fixture) learnEncrypted(onDecrypt func()) {
	keys := keyring.New(decrypter{onDecrypt: onDecrypt}, &apitype.SecretsProvidersV1{Type: "passphrase"})
	f.Secrets.IncludeConfig(keys, map[string]apitype.ConfigValue{"shop:key": {Secret: true, String: "ciphertext"}})
}

type decrypter struct {
	keyring.Crypter

	onDecrypt func()
}

func (d decrypter) Decrypt(context.Context, apitype.SecretsProvidersV1, string) (string, error) {
	d.onDecrypt()
	return password, nil
}

// refusalQuoting returns a refusal that has the text in its cause, its subject, a fact and its fix.
func refusalQuoting(text string) *refusal.Error {
	refused := refusal.New(refusal.RecordConflict, "cause %s", text).About("subject "+text, "id", "fact "+text).WithFix("fix %s", text)
	refused.Blockers = []refusal.Blocker{{Project: "shop", Stack: "dev", Run: "run-1"}}
	return refused
}

func TestResultsThatCouldNotBeStoredReachTheJobUntouched(t *testing.T) {
	// The job has to save these exactly, even where a secret happens to match a part of one.
	unstored := func(name string) protocol.Unstored {
		return protocol.Unstored{
			Format: protocol.UnstoredFormat, Stack: records.Stack{Project: "shop", Name: name},
			UnstoredChanges: protocol.UnstoredChanges{Changes: []protocol.Change{{Key: "resources/" + password}}},
		}
	}
	f := newFixture(password)
	f.Change(func(o *protocol.Outcome) { o.Failure, o.Unstored = "not stored", append(o.Unstored, unstored("dev")) })
	require.Equal(t, protocol.Outcome{Failure: "not stored", Unstored: []protocol.Unstored{unstored("dev")}}, f.Outcome())

	// Neither that read, nor a later refusal or warning, may displace them.
	_ = f.NoteError(refusalQuoting("a"))
	f.Warn("late")
	f.Change(func(o *protocol.Outcome) { o.Unstored = append(o.Unstored, unstored("prod")) })
	require.Equal(t, protocol.Outcome{
		Warnings: []string{"late"}, Refusal: refusalQuoting("a"), Failure: "not stored",
		Unstored: []protocol.Unstored{unstored("dev"), unstored("prod")},
	}, f.Outcome())
}

func TestNothingIsLostWhenManyReportAtOnce(t *testing.T) {
	const writers = 50
	r := New(&screen{}, func(error) {}, slog.New(slog.DiscardHandler))
	warnings := []string{"shared"}
	var all sync.WaitGroup
	for i := range writers {
		warnings = append(warnings, fmt.Sprintf("warning %d", i))
		all.Go(func() {
			r.Warn("shared")
			r.Warn("warning %d", i)
			_ = r.NoteError(refusalQuoting("a"))
			r.Change(func(o *protocol.Outcome) { o.Unstored = append(o.Unstored, protocol.Unstored{}) })
			r.Outcome()
		})
	}
	all.Wait()

	got := r.Outcome()
	require.ElementsMatch(t, warnings, got.Warnings)
	require.Len(t, got.Unstored, writers)
	require.Equal(t, refusalQuoting("a"), got.Refusal)
}

func TestWarningsWaitForTheEndInOrderAndOnceEach(t *testing.T) {
	f := newFixture()
	f.Warn("queue %s has drifted", "b")
	f.Warn("queue %s has drifted", "a")
	f.Warn("queue b has drifted")

	require.Equal(t, protocol.Outcome{Warnings: []string{"queue b has drifted", "queue a has drifted"}}, f.Outcome())
	require.Empty(t, f.screen.notices)
}

func TestOnlyTheFirstRefusalIsKept(t *testing.T) {
	first, second := refusalQuoting("first"), refusal.New(refusal.DeleteRefused, "second")
	plain := errors.New("the store is down")
	for name, test := range map[string]struct {
		errs []error
		want *refusal.Error
	}{
		"no error":                      {errs: []error{nil}},
		"another error":                 {errs: []error{plain}},
		"two refusals":                  {errs: []error{first, second}, want: first},
		"a refusal after another error": {errs: []error{plain, first}, want: first},
		"a refusal and then no refusal": {errs: []error{first, plain, nil}, want: first},
		"a wrapped refusal":             {errs: []error{fmt.Errorf("begin: %w", first), second}, want: first},
		"a joined refusal":              {errs: []error{errors.Join(plain, first)}, want: first},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			for _, err := range test.errs {
				_ = f.NoteError(err)
			}
			require.Equal(t, protocol.Outcome{Refusal: test.want}, f.Outcome())
		})
	}
}

func TestFailReturnsAnErrorThatItsCallerCanStillMatch(t *testing.T) {
	f := newFixture(password)
	require.NoError(t, f.NoteError(nil))
	for _, err := range []error{errors.New("rejected " + password), fmt.Errorf("begin: %w", refusalQuoting(password))} {
		require.ErrorIs(t, f.NoteError(err), err)
	}
}

func TestOnFailureIsToldOfEveryErrorMasked(t *testing.T) {
	f := newFixture(password)
	for _, err := range []error{nil, refusalQuoting(password), errors.New("rejected " + password), refusalQuoting("later")} {
		_ = f.NoteError(err)
	}
	require.Equal(t, []error{refusalQuoting("[secret]"), errors.New("rejected [secret]"), refusalQuoting("later")}, f.failures)
}

func TestTheDebugLogNamesARefusalButHasNoObjectIDOrErrorText(t *testing.T) {
	f := newFixture(password)
	_ = f.NoteError(errors.New("the store is down"))
	_ = f.NoteError(refusal.New(refusal.DeleteRefused, "it has no marker").About("orders", "id", "queue-4711", "cause", "rejected "+password))

	logged := f.debugLog.String()
	require.Contains(t, logged, "DeleteRefusedError")
	require.Contains(t, logged, "it has no marker")
	for _, text := range []string{"the store is down", "queue-4711", password} {
		require.NotContains(t, logged, text)
	}
}

func TestTheOutcomeIsMaskedEvenWithASecretThatWasLearntLater(t *testing.T) {
	f := newFixture()
	f.Warn("first %s", password)
	f.Warn("second %s", password)
	_ = f.NoteError(refusalQuoting(password))
	f.Change(func(o *protocol.Outcome) { o.Failure = "rejected " + password })
	f.learn(password)

	require.Equal(t, protocol.Outcome{
		Warnings: []string{"first [secret]", "second [secret]"}, Refusal: refusalQuoting("[secret]"), Failure: "rejected [secret]",
	}, f.Outcome())
}

func TestReadingTheOutcomeChangesNothingThatWasCollected(t *testing.T) {
	f := newFixture(password)
	refused := refusalQuoting(password)
	_ = f.NoteError(refused)
	f.Warn("rejected %s", password)
	f.Outcome()
	// Had the read masked the kept warning, this one would not count as a repeat.
	f.Warn("rejected %s", password)

	require.Equal(t, []string{"rejected [secret]"}, f.Outcome().Warnings)
	require.Equal(t, refusalQuoting(password), refused)
}

func TestANoticeIsShownAtOnceMaskedAndIsNotKept(t *testing.T) {
	f := newFixture(password)
	f.Notify(t.Context(), "rejected "+password)

	require.Equal(t, screen{notices: []string{"rejected [secret]"}}, f.screen)
	require.Zero(t, f.Outcome())
}

func TestProgressIsShownAndTakenAway(t *testing.T) {
	f := newFixture()
	f.Progress(t.Context(), "reading records: 1 of 2")
	f.Progress(t.Context(), "")

	require.Equal(t, screen{progress: []string{"reading records: 1 of 2", ""}}, f.screen)
}

func TestSecretsAreDecryptedOnlyWhenThereIsSomethingToSay(t *testing.T) {
	f := newFixture()
	decrypts := 0
	f.learnEncrypted(func() { decrypts++ })

	f.Progress(t.Context(), "reading records: 1 of 2")
	require.NoError(t, f.NoteError(nil))
	require.NoError(t, f.ConcealError(nil))
	require.Zero(t, f.Outcome())
	require.Zero(t, decrypts)

	require.Equal(t, "rejected [secret]", f.Conceal("rejected "+password))
	require.Equal(t, 1, decrypts)
}

func TestWaitingForTheJobToDecryptHoldsUpNoOtherReport(t *testing.T) {
	for name, say := range map[string]func(*fixture){
		"an outcome": func(f *fixture) { f.Warn("a warning"); f.Outcome() },
		"a refusal":  func(f *fixture) { _ = f.NoteError(refusalQuoting("a")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			wasUnlocked := false
			f.learnEncrypted(func() {
				if wasUnlocked = f.mu.TryLock(); wasUnlocked {
					f.mu.Unlock()
				}
			})
			say(f)
			require.True(t, wasUnlocked)
		})
	}
}

func TestAnErrorWithNoSecretIsLeftAsItIs(t *testing.T) {
	f := newFixture(password)
	for _, err := range []error{fmt.Errorf("read: %w", context.Canceled), status.Error(codes.NotFound, "no such queue")} {
		require.Same(t, err, f.ConcealError(err))
	}
}

func TestAMaskedErrorDoesNotWrapTheOneWithTheSecret(t *testing.T) {
	cause := errors.New("rejected " + password)
	masked := newFixture(password).ConcealError(fmt.Errorf("read: %w", cause))

	require.EqualError(t, masked, "read: rejected [secret]")
	require.NotErrorIs(t, masked, cause)
}

func TestAMaskedRefusalIsStillARefusal(t *testing.T) {
	f := newFixture(password)
	refused := refusalQuoting(password)
	for _, err := range []error{refused, fmt.Errorf("with %s: %w", password, refused)} {
		require.Equal(t, refusalQuoting("[secret]"), f.ConcealError(err))
	}
	require.Equal(t, refusalQuoting(password), refused)
}

func TestAMaskedProviderErrorStillNamesTheObjectThatWasMade(t *testing.T) {
	// The engine records the object from these details, so its properties must keep their real values.
	made := &rpc.ErrorResourceInitFailed{
		Id: "queue-4711", Properties: &structpb.Struct{Fields: map[string]*structpb.Value{"key": props.Secret(structpb.NewStringValue(password))}},
	}
	failure, err := status.New(codes.Aborted, "rejected "+password).WithDetails(made)
	require.NoError(t, err)

	for name, err := range map[string]error{"as it came": failure.Err(), "wrapped": fmt.Errorf("create: %w", failure.Err())} {
		t.Run(name, func(t *testing.T) {
			masked := status.Convert(newFixture(password).ConcealError(err))

			require.Equal(t, codes.Aborted, masked.Code())
			require.Contains(t, masked.Message(), "rejected [secret]")
			require.NotContains(t, masked.Message(), password)
			require.Len(t, masked.Details(), 1)
			require.True(t, proto.Equal(made, masked.Details()[0].(proto.Message)))
			require.ErrorContains(t, err, password, "the original has been changed")
		})
	}
}

func TestTheReasonsForWhichAnObjectIsNotReadyAreMasked(t *testing.T) {
	failure, err := status.New(codes.Unknown, "not ready").WithDetails(&rpc.ErrorResourceInitFailed{Id: "db-1", Reasons: []string{"rejected hunter2"}})
	require.NoError(t, err)
	details := status.Convert(newFixture("hunter2").ConcealError(failure.Err())).Details()
	require.Len(t, details, 1)
	state := details[0].(*rpc.ErrorResourceInitFailed)
	require.Equal(t, "db-1", state.Id)
	require.Equal(t, []string{"rejected [secret]"}, state.Reasons)
}
