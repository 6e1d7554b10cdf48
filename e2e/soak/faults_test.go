package soak

import (
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// This file has the kinds of fault.

// fault is one kind of harm.
type fault struct {
	name string
	// needsDaemon is set if it can strike only a job that goes through the plunged.
	needsDaemon bool
	// strike does the harm, and returns when it is over. It reports whether it has hit anything.
	strike func(s *site, v victim) bool
}

// victim is the job that a fault is aimed at.
type victim struct {
	*pipeline
	process *process
	// resume lets the job's provider call go on. A fault that lasts calls it as soon as the harm has begun.
	resume func()
}

var killProvider = killing("a provider is killed", func(job *process) bool { return job.killProgram("provider") })

var allFaults = []fault{
	killing("a whole job is killed", (*process).killAll),
	killing("the Pulumi CLI alone is killed", func(job *process) bool { return job.killProgram("pulumi") }),
	killing("a job is cancelled with SIGTERM", func(job *process) bool { return job.cmd.Process.Signal(syscall.SIGTERM) == nil }),
	killProvider,
	{name: "plunged is killed", needsDaemon: true, strike: killDaemon},
	{name: "the store is cut off from everyone for 4 s", strike: func(s *site, v victim) bool {
		return disrupt(s.pipelines, rig.Reset, 4*time.Second, v.resume)
	}},
	// That is longer than plunge keeps trying, and than a lease lasts, so other runs can take over meanwhile.
	{name: "the store is cut off from one machine for 25 s", strike: func(s *site, v victim) bool {
		return disrupt(s.sharingRoute(v.route), rig.Reset, 25*time.Second, v.resume)
	}},
	{name: "for 4 s, one request in three fails or loses its reply", strike: func(s *site, v victim) bool {
		flaky, _ := rig.Flaky()
		return disrupt(s.pipelines, flaky, 4*time.Second, v.resume)
	}},
}

func killing(name string, kill func(job *process) bool) fault {
	return fault{name: name, strike: func(_ *site, v victim) bool {
		defer excuse(v.pipeline)()
		return kill(v.process)
	}}
}

func killDaemon(s *site, v victim) bool {
	defer excuse(s.sharingRoute(s.daemon.route)...)()
	s.daemon.kill()
	v.resume()
	time.Sleep(time.Second)
	s.daemon.start()
	return true
}

// disrupt has the pipelines' requests to the store meet a fault for a while. It reports whether any was harmed.
func disrupt(pipelines []*pipeline, harm rig.Fault, lasting time.Duration, begun func()) bool {
	defer excuse(pipelines...)()
	var harmed atomic.Bool
	for _, p := range pipelines {
		p.route.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			// A request is unharmed if the server has answered it directly, and nothing has dropped the connection since.
			direct, returned := false, false
			defer func() { harmed.CompareAndSwap(false, !direct || !returned) }()
			harm(w, r, http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
				direct = to == w
				pass.ServeHTTP(to, r)
			}))
			returned = true
		})
	}
	begun()
	time.Sleep(lasting)
	for _, p := range pipelines {
		p.route.Set(nil)
		// The proxy would keep every request of the soak.
		p.route.Take()
	}
	return harmed.Load()
}

// excuse lets the pipelines' jobs fail, if they run at any time between now and the call of over.
func excuse(pipelines ...*pipeline) (over func()) {
	mark := func() {
		for _, p := range pipelines {
			p.faultEdges.Add(1)
		}
	}
	mark()
	return mark
}

func (s *site) sharingRoute(route *rig.Proxy) []*pipeline {
	return slices.DeleteFunc(slices.Clone(s.pipelines), func(p *pipeline) bool { return p.route != route })
}
