package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/aws"
	"github.com/plunge-iac/plunge/internal/listers/azure"
	"github.com/plunge-iac/plunge/internal/listers/gcp"
	"github.com/plunge-iac/plunge/internal/listers/kubernetes"
)

// ListerName is plunge's name when it runs as a lister, which asks a cloud's API for the live objects that carry a stack's marker.
const ListerName = "plunge-lister"

var listersByPackage = map[string]listers.List{
	"aws": aws.List, "aws-native": aws.List, "azure": azure.List, "azure-native": azure.List, "gcp": gcp.List, "kubernetes": kubernetes.List,
}

// list runs a lister in a process of its own. The SDKs take their credentials from the environment, and
// a provider's need not be this process's.
func (p *Providers) list(_ context.Context, request link.ListRequest) (listing listers.Listing, err error) {
	l, err := p.launchOf(request.Plugin)
	if err != nil {
		return listing, err
	}
	self, err := os.Executable()
	if err != nil {
		return listing, err
	}
	// The configuration has secrets, so it is no argument.
	question, err := json.Marshal(request.Request)
	if err != nil {
		return listing, err
	}
	cmd, said := exec.CommandContext(p.ctx, self), &tail{}
	cmd.Args, cmd.Env, cmd.Dir, cmd.WaitDelay = []string{ListerName}, l.Env, l.Dir, child.StopGrace
	cmd.Stdin, cmd.Stderr = bytes.NewReader(question), said
	p.log.Debug("starting a lister", "package", request.Request.Package)
	answer, err := cmd.Output()
	p.log.Debug("a lister has ended", "package", request.Request.Package, "failed", err != nil)
	if err != nil {
		return listing, fmt.Errorf("the lister failed: %w: %s", err, said)
	}
	err = json.Unmarshal(answer, &listing)
	return listing, err
}

// RunLister is plunge as a lister: it reads a request from stdin, and writes the listing to stdout.
func RunLister(ctx context.Context) error {
	var request listers.Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	list := listersByPackage[request.Package]
	if list == nil {
		return fmt.Errorf("there is no lister for %s", request.Package)
	}
	return json.NewEncoder(os.Stdout).Encode(list(ctx, request))
}
