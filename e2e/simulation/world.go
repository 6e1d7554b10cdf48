package simulation

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
)

// world is the cloud, the two stores and the processes of one history.
type world struct {
	*history
	stores [2]*store
	began  time.Time
	// tracer gets a line for each thing that happens, unless it is nil.
	tracer io.Writer
	// racing counts the processes of the race, and the writes that are still on their way.
	racing sync.WaitGroup
	nonces atomic.Int64

	// mu guards the rest, the cloud, and much of each process. It is never held during a wait.
	mu      sync.Mutex
	cloud   *cloud
	mirrors []*mirror
	// leases has the process of each lease that exists, by its run's ID. It has nil for one that has ended.
	leases map[string]*process
	// calls are the provider calls that are changing the cloud.
	calls   map[*call]bool
	reached tally
	// broken is the first promise that was broken, or nil.
	broken *breach
}

type store struct {
	*memstore.Store
	// id is what the markers call it.
	id string
}

// breach is a broken promise.
type breach struct {
	Promise string `json:"promise"`
	// Check is the text before its details were filled in. It tells one way of breaking a promise from another.
	Check string `json:"check"`
	Text  string `json:"text"`
}

// play plays a history to its end, or until a promise is broken. It must be called in a bubble of package testing/synctest.
func play(h *history, tracer io.Writer) (*breach, tally) {
	w := &world{history: h, began: time.Now(), tracer: tracer, cloud: newCloud(), leases: map[string]*process{}, calls: map[*call]bool{}, reached: tally{}}
	for i := range w.stores {
		w.stores[i] = &store{Store: memstore.New(), id: diy.Backend{}.WithLocation(locationOf(i)).LocationID()}
	}
	places := []place{mainStack}
	for _, c := range h.race {
		if c.verb == move || c.at == otherStack {
			places = append(places, otherStack)
		} else if c.at == namesake {
			places = append(places, namesake)
		}
	}
	for _, at := range places {
		if !w.mirrorOf(at).exists() {
			w.mustSucceed(&command{name: "init", verb: stackInit, at: at})
		}
	}
	for _, c := range h.setup {
		w.mustSucceed(c)
		time.Sleep(time.Minute)
	}
	racers := w.runRace()
	if w.broken == nil {
		w.settle(racers)
	}
	// A read that the last run has given up on may still be on its way. Any goroutine that is left after this is a leak, and panics.
	time.Sleep(time.Minute)
	return w.broken, w.reached
}

func (w *world) runRace() (racers []*process) {
	for _, m := range w.meddlings {
		w.racing.Go(func() {
			time.Sleep(m.delay)
			w.locked(func() { w.meddle(m) })
		})
	}
	for i, c := range w.race {
		p := w.newProcess(c, true)
		racers = append(racers, p)
		w.racing.Go(func() {
			time.Sleep(c.delay + time.Duration(i+1))
			_ = p.run()
		})
	}
	w.racing.Wait()
	return racers
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

var shorter = strings.NewReplacer(
	"urn:pulumi:", "", "::shop::", ":", "aws:sqs/queue:", "", "aws:sns/topic:", "", "aws:iam/role:", "", "aws:ec2/vpc:", "", "aws:s3/bucketPolicy:", "",
	"shop:index:", "", "pulumi:providers:", "", "pulumi:pulumi:", "", "https://sqs."+region+".amazonaws.com/"+account+"/", "",
	"arn:aws:sns:"+region+":"+account+":", "", diy.RecordsPrefix, "", "\n", "\n                   ",
)

// The methods below need the mutex, unless no process is running.

func (w *world) trace(who, format string, args ...any) {
	if w.tracer != nil {
		fmt.Fprintf(w.tracer, "%9.3f %-8s %s\n", time.Since(w.began).Seconds(), who, shorter.Replace(fmt.Sprintf(format, args...)))
	}
}

func (p *process) trace(format string, args ...any) { p.world.trace(p.name, format, args...) }

// breaks notes that the process has broken a promise.
func (p *process) breaks(promise, format string, args ...any) {
	text := shorter.Replace(fmt.Sprintf(format, args...))
	if p.trace("BREAKS %s: %s", promise, text); p.world.broken == nil {
		p.world.broken = &breach{Promise: promise, Check: format, Text: p.name + ": " + text}
	}
}

// tell shows the user some messages. None may have a secret in it.
func (p *process) tell(texts ...string) {
	for _, text := range texts {
		if text == "" || p.isKilled {
			continue
		}
		p.told = append(p.told, text)
		if p.trace("says: %s", text); strings.Contains(text, secretPrefix) {
			p.breaks("P7", "a message has a secret in the clear: %s", text)
		}
	}
}
