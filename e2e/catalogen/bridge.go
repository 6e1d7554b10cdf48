package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/structpb"
)

// bridge is a running process of Pulumi's dynamic bridge, with a Terraform provider behind it that can reach only the stand-in cloud.
type bridge struct {
	rpc.ResourceProviderClient
	process *exec.Cmd
	conn    *grpc.ClientConn
	// engine stands in for Pulumi's engine, since a provider exits if that fails a health check.
	engine *grpc.Server
}

func startBridge(family bridgedFamily, folders map[string]string, scratch string, cloud *standInCloud) (_ *bridge, err error) {
	found, _ := filepath.Glob(folders["terraform-"+family.terraform] + "/plugins/*/hashicorp/*/*/*/terraform-provider-*")
	if len(found) != 1 {
		return nil, fmt.Errorf("the rig has %d executables of the Terraform provider", len(found))
	}
	// The bridge takes the provider's name from the end of its path.
	terraform, authority := filepath.Join(scratch, "terraform-provider-"+family.terraform), filepath.Join(scratch, "authority.pem")
	_ = os.Remove(terraform)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err, os.Symlink(found[0], terraform), os.WriteFile(authority, cloud.authority, 0o600)); err != nil {
		return nil, err
	}
	b := &bridge{engine: grpc.NewServer(), process: exec.Command(filepath.Join(folders["bridge"], "pulumi-resource-terraform-provider"), listener.Addr().String())}
	grpc_health_v1.RegisterHealthServer(b.engine, health.NewServer())
	go func() { _ = b.engine.Serve(listener) }()
	b.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	b.process.Env = []string{
		"HOME=" + scratch, "TMPDIR=" + scratch, "GOGC=300", "HTTPS_PROXY=" + cloud.proxy.URL, "HTTP_PROXY=" + cloud.proxy.URL, "SSL_CERT_FILE=" + authority,
		"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=" + cloud.proxy.Listener.Addr().String(), "ARM_PROVIDER_ENHANCED_VALIDATION=false", "CHECKPOINT_DISABLE=1",
	}
	stdout, err := b.process.StdoutPipe()
	if err := errors.Join(err, b.process.Start()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.stop()
		}
	}()
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, err
	}
	b.conn, err = grpc.NewClient("127.0.0.1:"+strings.TrimSpace(port),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	b.ResourceProviderClient = rpc.NewResourceProviderClient(b.conn)
	return b, b.configure(terraform, family.config)
}

func (b *bridge) configure(terraform string, config map[string]string) error {
	_, err := b.Parameterize(context.Background(), &rpc.ParameterizeRequest{Parameters: &rpc.ParameterizeRequest_Args{
		Args: &rpc.ParameterizeRequest_ParametersArgs{Args: []string{terraform}},
	}})
	if err != nil {
		return err
	}
	arguments := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for key, value := range config {
		arguments.Fields[key] = structpb.NewStringValue(value)
	}
	_, err = b.Configure(context.Background(), &rpc.ConfigureRequest{Args: arguments, SendsOldInputs: true, SendsOldInputsToDelete: true})
	return err
}

// stop ends the bridge and the Terraform provider, which is in its process group.
func (b *bridge) stop() {
	_ = syscall.Kill(-b.process.Process.Pid, syscall.SIGKILL)
	_ = b.process.Wait()
	b.engine.Stop()
	if b.conn != nil {
		_ = b.conn.Close()
	}
}
