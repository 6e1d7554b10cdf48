// Package plugin is the simulated cloud's Pulumi provider. Its Pulumi package is whatever follows
// "pulumi-resource-" in the program's name, or the name that it is parameterized with. It must not know plunge, and
// acts the same under stock Pulumi.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// Main serves the provider until Pulumi ends it. It exits the process if it cannot.
func Main() {
	dir := os.Getenv(simcloud.DirVariable)
	name := strings.TrimPrefix(filepath.Base(os.Args[0]), "pulumi-resource-")
	err := errors.New("set " + simcloud.DirVariable + " to the simulated cloud's directory")
	if dir != "" {
		err = provider.Main(name, func(host *provider.HostClient) (rpc.ResourceProviderServer, error) {
			s := &server{cloud: simcloud.Cloud(dir), host: host, pkg: name, plugin: name}
			if os.Getenv(simcloud.InstantVariable) != "" {
				return instant{s}, nil
			}
			if os.Getenv(simcloud.NoHandshakeVariable) != "" {
				return withoutHandshake{s}, nil
			}
			return s, nil
		})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var acceptsSecrets = os.Getenv(simcloud.PlainVariable) == ""

type server struct {
	rpc.UnimplementedResourceProviderServer
	cloud       simcloud.Cloud
	host        *provider.HostClient
	pkg, plugin string
	parameter   []byte

	region, token string
	defaultTags   map[string]string
}

func (s *server) Handshake(_ context.Context, request *rpc.ProviderHandshakeRequest) (*rpc.ProviderHandshakeResponse, error) {
	// A real provider may look for its files there.
	if dir := request.GetRootDirectory(); dir != "" && dir != filepath.Dir(os.Args[0]) {
		return nil, fmt.Errorf("the handshake names %s, and this plugin is %s", dir, os.Args[0])
	}
	return &rpc.ProviderHandshakeResponse{AcceptSecrets: acceptsSecrets, AcceptResources: true, SupportsAutonamingConfiguration: true}, nil
}

func (s *server) Parameterize(_ context.Context, request *rpc.ParameterizeRequest) (*rpc.ParameterizeResponse, error) {
	value := request.GetValue()
	if value == nil {
		return nil, errors.New("this provider takes its parameters as a value")
	}
	s.pkg, s.parameter = value.Name, value.Value
	return &rpc.ParameterizeResponse{Name: value.Name, Version: value.Version}, nil
}

func (*server) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: ownVersion()}, nil
}

// ownVersion comes from the plugin's folder, so that one build can stand for several versions.
func ownVersion() string {
	folder := filepath.Base(filepath.Dir(os.Args[0]))
	if cut := strings.LastIndex(folder, "-v"); strings.HasPrefix(folder, "resource-") && cut > 0 {
		return folder[cut+len("-v"):]
	}
	return "1.0.0"
}

func (*server) Attach(context.Context, *rpc.PluginAttach) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (*server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (*server) CheckConfig(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return &rpc.CheckResponse{Inputs: request.News}, nil
}

func (*server) DiffConfig(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return diff(request.OldInputs, request.News, []string{"region"}, []string{"token", "version", "defaultTags", "ignoreTags"}), nil
}

func (s *server) Configure(_ context.Context, request *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	s.region, s.token = text(request.Args, "region"), text(request.Args, "token")
	s.defaultTags = defaultTags(request.Args)
	if s.region == "" {
		s.region = os.Getenv("SIMCLOUD_REGION")
	}
	rules, err := s.cloud.Rules()
	if fault := s.fault("Configure", request.GetUrn(), simcloud.Fail); fault != nil {
		err = errors.New(fault.Message)
	}
	if slices.Contains(rules.RevokedAtOnce, s.token) {
		err = errors.New("InvalidClientTokenId: the token has been revoked")
	}
	return &rpc.ConfigureResponse{AcceptSecrets: acceptsSecrets, AcceptResources: true, SupportsPreview: true}, err
}

// enter logs a call, and applies the rules that come before it.
func (s *server) enter(ctx context.Context, method, urn, id string) error {
	call := simcloud.Call{Method: method, URN: urn, ID: id, Plugin: filepath.Dir(os.Args[0]), Pid: os.Getpid()}
	if err := errors.Join(s.cloud.Log(call), s.wait(ctx, method, urn, simcloud.Hold)); err != nil {
		return err
	}
	rules, err := s.cloud.Rules()
	if slices.Contains(rules.Revoked, s.token) && method != "GetMapping" {
		return errors.New("ExpiredToken: the token has been revoked")
	}
	if fault := s.fault(method, urn, simcloud.Crash); fault != nil {
		fmt.Fprintln(os.Stderr, "panic:", fault.Message)
		os.Exit(2)
	}
	if fault := s.fault(method, urn, simcloud.Fail); fault != nil {
		return errors.New(cmp.Or(fault.Message, "InternalFailure: an injected fault in "+method))
	}
	return err
}

// fault returns the first that applies to a call and has that effect, or nil.
func (s *server) fault(method, urn string, effect simcloud.Effect) *simcloud.Fault {
	rules, _ := s.cloud.Rules()
	for _, fault := range rules.Faults {
		if fault.Method == method && fault.Effect == effect && (fault.Name == "" || fault.Name == resource.URN(urn).Name()) {
			return &fault
		}
	}
	return nil
}

func (s *server) faulty(method, urn string, effect simcloud.Effect) bool {
	return s.fault(method, urn, effect) != nil
}

// wait ignores the engine's Cancel, as a call that a cloud has accepted does.
func (s *server) wait(ctx context.Context, method, urn string, effect simcloud.Effect) error {
	for s.faulty(method, urn, effect) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
