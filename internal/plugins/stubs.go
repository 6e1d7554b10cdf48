package plugins

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/providerstub"
)

// runningStub is a provider's stub that has reported, and has not ended.
type runningStub struct {
	// ctx ends when the stub does.
	ctx           context.Context
	engineAddress string
	messages      chan providerstub.Message
}

// send drops the message if the stub has ended.
func (s *runningStub) send(message providerstub.Message) {
	select {
	case s.messages <- message:
	case <-s.ctx.Done():
	}
}

// ServeStub handles the request in which a stub reports its provider's port. It answers with a port for the engine, and
// keeps the reply open. When the session ends, it tells the stub to stop its provider.
func (p *Providers) ServeStub(w http.ResponseWriter, r *http.Request) {
	if !p.addRunning() {
		http.Error(w, errSessionOver.Error(), http.StatusGone)
		return
	}
	defer p.running.Done()
	var report providerstub.Report
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &report)
	}
	var port int
	plugin := link.Plugin{Path: report.Launch.Path}
	if err == nil {
		plugin.ID, plugin.Like = p.addLaunch(report.Launch)
		plugin.Process = p.addProcess(report.Port)
		port, err = p.listen(r.Context(), plugin)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.log.Debug("the engine has started a provider through its stub", "path", report.Launch.Path)
	stub := &runningStub{ctx: r.Context(), messages: make(chan providerstub.Message)}
	if args := report.Launch.Args; len(args) > 0 {
		stub.engineAddress = args[len(args)-1]
	}
	p.stubs.Set(plugin.Process, stub)
	defer p.stubs.Delete(plugin.Process)

	write := func(message providerstub.Message) {
		// If this fails, the stub has ended, which ends the request too.
		_ = json.NewEncoder(w).Encode(message)
		_ = http.NewResponseController(w).Flush()
	}
	write(providerstub.Message{Port: port})
	var giveUp <-chan time.Time
	for sessionEnded := p.ctx.Done(); ; {
		select {
		case message := <-stub.messages:
			write(message)
		case <-sessionEnded:
			write(providerstub.Message{Stop: true})
			sessionEnded, giveUp = nil, time.After(2*child.StopGrace)
		case <-giveUp:
			return
		case <-r.Context().Done():
			return
		}
	}
}
