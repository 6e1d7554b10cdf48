// Package unstored keeps the results of creates, updates and deletes until they are known to be in the store, so that a
// failure to write a stack's state does not lose track of an object.
//
// It runs in the job, the side of plunge that runs the pulumi CLI and has the stack's secrets key. The other side is
// the host, which serves the CLI as its backend and writes the state to the store. The host may be another process.
//
// A [Witness] sees the engine's journal entries and the providers' replies on their way to the host. If the host or its
// store fails, the results that are not confirmed as stored go into a [File] in a local [Folder]. A later command
// recovers them, that is, sends them to the host to be stored.
//
// This package must not know how a store is read or written, nor when to save or to recover, which package agent
// decides.
package unstored

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

const (
	// slowJournal is how long the host may take over a batch before the results in hand are worth saving.
	slowJournal = time.Second
	// maxUnread bounds the bytes of journal that are kept unread, and maxUnreadEvents the batches and replies. Most runs never
	// have to read any.
	maxUnread, maxUnreadEvents = 8 << 20, 4000
)

// ErrNoHost fails a provider call that comes after the host has been lost.
var ErrNoHost = status.Error(codes.FailedPrecondition, "plunge has lost the connection to the process that has the store, and starts no further step")

// Witness records what the steps of one CLI process have done. So that a healthy run pays next to nothing, it only keeps the
// bytes that it sees, and decodes them when [Witness.Results] is called.
type Witness struct {
	hostLost func() bool

	mu sync.Mutex
	// settled is signalled whenever a call or a batch ends.
	settled *sync.Cond
	// unread holds, in order, the events that the tracker has yet to be given.
	unread      []event
	unreadBytes int
	// sent holds the time at which each batch that awaits its answer was sent.
	sent   map[*batch]time.Time
	status Status

	// reading guards the tracker.
	reading sync.Mutex
	tracker tracker
}

// event is either a batch or a reply.
type event struct {
	batch *batch
	reply *reply
}

// batch is one request with journal entries.
type batch struct {
	stack   records.Stack
	update  string
	body    []byte
	gzipped bool
	// answered is set once the host has answered, and stored if it has said that the entries are durable.
	answered, stored atomic.Bool
}

// Status is how a run is getting on.
type Status struct {
	// Version grows whenever the results in hand may have changed.
	Version int
	// Calls counts the creates, updates and deletes in flight. Changing is set when the first starts, and stays set.
	Calls    int
	Changing bool
	// Failed is set, for good, once a batch of journal entries has ended without the host saying that it is stored.
	Failed bool
	// Slow is set while a batch has waited longer than slowJournal for the host's answer.
	Slow bool
	// Store is what the host has said of its store. No step begins before that is known.
	Store protocol.StoreStamp
}

// NewWitness returns a witness that has seen nothing. hostLost reports whether the connection to the host has closed.
func NewWitness(hostLost func() bool) *Witness {
	w := &Witness{hostLost: hostLost, sent: map[*batch]time.Time{}}
	w.settled = sync.NewCond(&w.mu)
	return w
}

// Status returns how the run is getting on.
func (w *Witness) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.status
	for _, at := range w.sent {
		now.Slow = now.Slow || time.Since(at) > slowJournal
	}
	return now
}

// change runs do under the lock, and wakes whoever waits for the status to change.
func (w *Witness) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	w.status.Version++
	w.settled.Broadcast()
}

func (w *Witness) await(done func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !done() {
		w.settled.Wait()
	}
}

// AwaitCalls returns when no create, update or delete is in flight.
func (w *Witness) AwaitCalls() { w.await(func() bool { return w.status.Calls == 0 }) }

// AwaitJournal returns when no batch awaits the host's answer.
func (w *Witness) AwaitJournal() { w.await(func() bool { return len(w.sent) == 0 }) }

// Intercept is the [grpc.UnaryClientInterceptor] for the calls to a provider. It keeps the reply of each create, update
// or delete that takes effect. Once the host is lost, it fails any new one with [ErrNoHost].
func (w *Witness) Intercept(
	ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if !changesObject(request) {
		return invoke(ctx, method, request, response, conn, options...)
	}
	var finished *reply
	w.change(func() { w.status.Calls, w.status.Changing = w.status.Calls+1, true })
	defer w.change(func() {
		if w.status.Calls--; finished != nil {
			w.unread = append(w.unread, event{reply: finished})
		}
	})
	// This comes after the count, so that no call starts once AwaitCalls has returned for a lost host.
	if w.hostLost() {
		return ErrNoHost
	}
	err := invoke(ctx, method, request, response, conn, options...)
	finished = replyTo(request, response, err)
	return err
}

var journalPath = regexp.MustCompile(`^/api/stacks/[^/]+/([^/]+)/([^/]+)/update/([^/]+)/journalentries$`)

// Transport wraps the transport that carries the CLI's requests to the host, and keeps each batch of journal entries.
// If the host is lost, it holds a request's error back until the creates, updates and deletes in flight have ended.
func (w *Witness) Transport(toHost http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := w.send(request, toHost)
		if err != nil && w.hostLost() {
			// A CLI that hears of an error may end at once, and take the providers with it.
			w.AwaitCalls()
		}
		return response, err
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// send passes a request on to the host. If it is a batch of the journal, the witness keeps it, and notes from the host's
// receipt whether it was stored.
func (w *Witness) send(request *http.Request, toHost http.RoundTripper) (*http.Response, error) {
	path := journalPath.FindStringSubmatch(request.URL.Path)
	if path == nil || request.Body == nil {
		return toHost.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	b := &batch{
		stack: records.Stack{Project: path[1], Name: path[2]}, update: path[3],
		body: body, gzipped: request.Header.Get("Content-Encoding") == "gzip",
	}
	w.change(func() {
		w.unread, w.sent[b] = append(w.unread, event{batch: b}), time.Now()
		if w.unreadBytes += len(body); w.unreadBytes > maxUnread || len(w.unread) > maxUnreadEvents {
			w.unreadBytes = 0
			go w.Results(false)
		}
	})
	// The host's answer is needed even if the CLI has stopped waiting for it.
	request = request.Clone(context.WithoutCancel(request.Context()))
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := toHost.RoundTrip(request)
	var receipt protocol.Receipt
	if err == nil && response.StatusCode == http.StatusOK {
		if receipt, err = readReceipt(response); err != nil {
			response = nil
		}
	}
	w.change(func() {
		delete(w.sent, b)
		b.answered.Store(err == nil)
		b.stored.Store(receipt.Stored)
		w.status.Failed, w.status.Store = w.status.Failed || !receipt.Stored, cmp.Or(receipt.Store, w.status.Store)
	})
	return response, err
}

// readReceipt leaves the response's body for the CLI to read.
func readReceipt(response *http.Response) (receipt protocol.Receipt, err error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return receipt, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	err = json.Unmarshal(body, &receipt)
	return receipt, err
}

// Results lists the steps that have taken effect, and that the host has not said are stored.
//
// Set hostHasReported if the run has ended and the host has sent its [protocol.Outcome]. That has the host's own copy
// of whatever it received and could not store, so a step is then also left out if the host has answered the batch that
// reported its success.
func (w *Witness) Results(hostHasReported bool) []Result {
	w.reading.Lock()
	defer w.reading.Unlock()
	w.mu.Lock()
	events := w.unread
	w.unread = nil
	w.mu.Unlock()
	for _, e := range events {
		if e.batch != nil {
			w.tracker.addBatch(e.batch)
		} else {
			w.tracker.addReply(e.reply)
		}
	}
	return w.tracker.results(hostHasReported)
}
