package unstored

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

type obj = map[string]any

const (
	thing = "urn:pulumi:dev::shop::test:index:Thing::a"
	// unreachable stands for the status of a batch that gets no answer.
	unreachable = 0
	// onlyAcknowledged stands for a status of 200 whose receipt says that the batch is not stored.
	onlyAcknowledged = 1
	// These are the kinds of journal entry.
	begin, success, failure = 0, 1, 2
)

var (
	dev     = records.Stack{Project: "shop", Name: "dev"}
	crypter = config.NewSymmetricCrypter(make([]byte, config.SymmetricCrypterKeyBytes))
)

func secret(t *testing.T, value any) obj {
	plaintext, err := json.Marshal(value)
	require.NoError(t, err)
	ciphertext, err := crypter.EncryptValue(t.Context(), string(plaintext))
	require.NoError(t, err)
	return obj{sig.Key: sig.Secret, "ciphertext": ciphertext}
}

func properties(t *testing.T, values obj) *structpb.Struct {
	converted, err := structpb.NewStruct(values)
	require.NoError(t, err)
	return converted
}

// send passes one entry about a create through the witness, to a host that answers with that status.
func send(t *testing.T, w *Witness, kind, answer int, fields obj) {
	state := obj{"urn": thing, "type": "test:index:Thing", "custom": true}
	for name, value := range fields {
		state[name] = value
	}
	entry := obj{"version": 1, "kind": kind, "operationID": 1, "state": state}
	if kind == begin {
		entry["state"], entry["operation"] = nil, obj{"type": "creating", "resource": state}
	}
	body, err := json.Marshal(obj{"entries": []obj{entry}})
	require.NoError(t, err)
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPatch,
		"/api/stacks/organization/shop/dev/update/u/journalentries", strings.NewReader(string(body)))
	response, err := w.Transport(roundTripper(func(*http.Request) (*http.Response, error) {
		if answer == unreachable {
			return nil, errors.New("no host")
		}
		receipt := protocol.Receipt{Stored: answer == http.StatusOK, Store: protocol.StoreStamp{ID: "ours"}}
		reply := httptest.NewRecorder()
		if answer != onlyAcknowledged {
			reply.WriteHeader(answer)
		}
		require.NoError(t, json.NewEncoder(reply).Encode(receipt))
		return reply.Result(), nil
	})).RoundTrip(request)
	if require.Equal(t, answer == unreachable, err != nil); err == nil {
		require.NoError(t, response.Body.Close())
	}
}

func create(t *testing.T, w *Witness, inputs obj, id string, outputs obj, fails error) error {
	return w.Intercept(t.Context(), "", &rpc.CreateRequest{Urn: thing, Properties: properties(t, inputs)}, &rpc.CreateResponse{}, nil,
		func(_ context.Context, _ string, _, response any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
			response.(*rpc.CreateResponse).Id, response.(*rpc.CreateResponse).Properties = id, properties(t, outputs)
			return fails
		})
}

func begun(t *testing.T, fields obj) *Witness {
	w := NewWitness(func() bool { return false })
	send(t, w, begin, http.StatusOK, fields)
	return w
}

func TestWhichResultsAreAtRisk(t *testing.T) {
	didNotComeUp, err := status.New(codes.Unknown, "no").WithDetails(&rpc.ErrorResourceInitFailed{Id: "a-1", Reasons: []string{"no"}})
	require.NoError(t, err)
	const none = -1
	for name, c := range map[string]struct {
		called       bool
		fails        error
		kind, answer int
		// These say whether the result is kept if the host is lost, and if it has reported on the run.
		lost, reported bool
	}{
		"the call has not returned":              {false, nil, none, 0, false, false},
		"the call has failed":                    {true, errors.New("no"), failure, unreachable, false, false},
		"the engine has sent nothing":            {true, nil, none, 0, true, true},
		"the object did not come up":             {true, didNotComeUp.Err(), none, 0, true, true},
		"the engine has missed the reply":        {true, nil, failure, http.StatusOK, true, true},
		"the result is stored":                   {true, nil, success, http.StatusOK, false, false},
		"the host has it, and has failed":        {true, nil, success, http.StatusFailedDependency, true, false},
		"the host has only acknowledged it":      {true, nil, success, onlyAcknowledged, true, false},
		"the entry has not reached the host":     {true, nil, success, unreachable, true, true},
		"the provider was started without us":    {false, nil, success, unreachable, true, true},
		"such a provider's result is in a store": {false, nil, success, http.StatusOK, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := begun(t, nil)
			if c.called {
				require.Equal(t, c.fails, create(t, w, nil, "a-1", nil, c.fails))
			}
			if c.kind != none {
				send(t, w, c.kind, c.answer, obj{"id": "a-1"})
			}
			require.Equal(t, "ours", w.Status().Store.ID)
			require.Equal(t, c.reported, len(w.Results(true)) == 1)
			require.Equal(t, c.lost, len(w.Results(false)) == 1)
			if c.lost {
				require.Equal(t, []Object{{thing, "a-1", "created"}}, Describe(t.Context(), w.Results(false), crypter))
			}
		})
	}
}

func TestNoCallStartsWithoutAHost(t *testing.T) {
	err := NewWitness(func() bool { return true }).Intercept(t.Context(), "", &rpc.DeleteRequest{}, nil, nil,
		func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil })
	require.ErrorIs(t, err, ErrNoHost)
}

func TestNoSecretIsSavedInTheClear(t *testing.T) {
	w := begun(t, obj{
		"inputs":                  obj{"name": "first-choice", "password": secret(t, "hunter2"), "login": obj{"user": "me", "pin": secret(t, 987654)}},
		"additionalSecretOutputs": []string{"key"},
	})
	require.NoError(t, create(t, w, obj{"name": "second-choice", "password": "hunter2"}, "thing/HUNTER2", obj{
		"password": "hunter2", "login": obj{"user": "me", "pin": 987654}, "urls": []any{"db://me:hunter2@host"}, "key": "made-up-key",
		"token": obj{sig.Key: sig.Secret, "value": "made-up-token"}, "region": "north",
	}, nil))
	file := &File{}
	require.NoError(t, file.Fill(t.Context(), w.Results(false), crypter))
	require.Equal(t, []Object{{thing, "[secret]", "created"}}, file.Objects)
	opened, err := file.Open(t.Context(), crypter)
	require.NoError(t, err)
	state := opened.Steps[0].State
	require.EqualValues(t, "thing/HUNTER2", state.ID)
	require.Equal(t, "second-choice", state.Inputs["name"])
	require.Equal(t, "north", state.Outputs["region"])
	saved, err := json.Marshal([]any{file, state.Inputs, state.Outputs})
	require.NoError(t, err)
	for _, text := range []string{"hunter2", "987654", "made-up"} {
		require.NotContains(t, strings.ToLower(string(saved)), text)
	}
}

func TestTheHostsChangesAreSealedIfTheyShowASecret(t *testing.T) {
	for id, sealed := range map[string]bool{"a-1": false, "a-hunter2": true} {
		record, err := json.Marshal(obj{"states": []obj{{"urn": thing, "id": id, "inputs": obj{"name": secret(t, "hunter2")}}}})
		require.NoError(t, err)
		fromHost := protocol.Unstored{Format: protocol.UnstoredFormat, UnstoredChanges: protocol.UnstoredChanges{Changes: []protocol.Change{{Key: "k", Is: record}}}}
		file := &File{Unstored: fromHost}
		require.NoError(t, file.Fill(t.Context(), nil, crypter))
		require.Equal(t, sealed, file.Sealed != "" && file.Changes == nil)
		opened, err := file.Open(t.Context(), crypter)
		require.NoError(t, err)
		require.Equal(t, fromHost, opened)
	}
}

func TestWhichFilesWaitForAStack(t *testing.T) {
	folder := Folder(filepath.Join(t.TempDir(), "unstored"))
	waiting := func() string {
		files, damaged, err := folder.Waiting(dev)
		require.NoError(t, err)
		return fmt.Sprint(len(files), " and ", len(damaged), " damaged")
	}
	save := func(stack records.Stack) (*File, *Draft) {
		draft, err := folder.NewDraft(stack)
		require.NoError(t, err)
		file := &File{Path: draft.Path, Unstored: protocol.Unstored{Format: protocol.UnstoredFormat, Stack: stack}}
		require.NoError(t, file.Save())
		return file, draft
	}
	require.Equal(t, "0 and 0 damaged", waiting())
	other, draft := save(records.Stack{Project: "shop", Name: "dev-2"})
	draft.Release()
	file, draft := save(dev)
	require.Equal(t, "0 and 0 damaged", waiting(), "its run is still going")
	draft.Release()
	require.Equal(t, "1 and 0 damaged", waiting())
	require.NoError(t, folder.MarkRecovered(file))
	require.NoError(t, os.WriteFile(other.Path, nil, 0o600))
	require.Equal(t, "0 and 0 damaged", waiting())
	require.NoError(t, os.WriteFile(file.Path, []byte("{}"), 0o600))
	require.Equal(t, "0 and 1 damaged", waiting())

	require.NoError(t, folder.MarkRecovered(file))
	require.Equal(t, "0 and 0 damaged", waiting())
	require.FileExists(t, file.Path)
	unrecovered := &File{Path: filepath.Join(string(folder), "artifact.json"), Unstored: file.Unstored}
	require.NoError(t, unrecovered.Save())
	for _, path := range []string{file.Path, unrecovered.Path} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*keepRecovered)))
	}
	require.Equal(t, "1 and 0 damaged", waiting())
	require.NoFileExists(t, file.Path)
}

func TestWhichStoreAFileIsFor(t *testing.T) {
	inUse := protocol.StoreStamp{ID: "ours", Location: "here"}
	for name, c := range map[string]struct {
		id, location, place string
		want                Origin
	}{
		"a file of the first release":       {"", "", "", Unstated},
		"another URL of the store":          {"ours", "there", "link", ThisStore},
		"another daemon with the same URL":  {"theirs", "there", "url", OtherStore},
		"the store that was here before":    {"theirs", "here", "url", OtherStore},
		"no ID, and a link to the store":    {"", "here", "link", ThisStore},
		"no ID, and the store has moved":    {"", "ours", "old", ThisStore},
		"no ID, and the host has two names": {"", "there", "url", SameURL},
		"no ID, and nothing in common":      {"", "there", "other", OtherStore},
	} {
		file := &File{StoreStamp: protocol.StoreStamp{ID: c.id, Location: c.location}, Place: c.place}
		require.Equal(t, c.want, file.OriginIn(inUse, "url"), name)
	}
}
