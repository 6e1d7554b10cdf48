package e2e

import (
	"bufio"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
)

// mappingOf asks the real bridge for the mapping of a real Terraform provider, which is never configured.
func mappingOf(t *testing.T, terraform string) []byte {
	w := bareWorld(t)
	bridge := w.command(rig.Part(t, "bridge") + "/pulumi-resource-terraform-provider")
	bridge.Args, bridge.SysProcAttr = append(bridge.Args, standInEngine(t)), &syscall.SysProcAttr{Setsid: true}
	stdout, err := bridge.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, bridge.Start())
	defer func() {
		_ = syscall.Kill(-bridge.Process.Pid, syscall.SIGKILL)
		_ = bridge.Wait()
	}()
	port, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	conn, err := grpc.NewClient("127.0.0.1:"+strings.TrimSpace(port),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	require.NoError(t, err)
	defer conn.Close()
	client := rpc.NewResourceProviderClient(conn)
	_, err = client.Parameterize(t.Context(), &rpc.ParameterizeRequest{Parameters: &rpc.ParameterizeRequest_Args{
		Args: &rpc.ParameterizeRequest_ParametersArgs{Args: []string{sandbox.TerraformProvider(t, w.dir, terraform)}},
	}})
	require.NoError(t, err)
	mapping, err := client.GetMapping(t.Context(), &rpc.GetMappingRequest{Key: markers.MappingKey})
	require.NoError(t, err)
	return mapping.Data
}

func standInEngine(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// coverageRow is the end of a family's row in the docs.
func coverageRow(family *markers.Family, types map[tokens.Type]markers.Type) string {
	var marked, named, findable int
	for _, described := range types {
		if described.WhyNot != "" {
			continue
		}
		marked++
		kind := listers.Type{Package: family.Package, Native: described.Native}
		found := kind.IsListable() || kind.IsReadableByName() || described.Name.IsID
		if found {
			findable++
		}
		if _, whyNot := autoname.RuleFor(family, described, found); whyNot == "" {
			named++
		}
	}
	return fmt.Sprintf("| %d | %d | %d | %d |", len(types), marked, named, findable)
}

// The figures in the docs are those that the real providers' own descriptions give.
func TestCoverage(t *testing.T) {
	t.Parallel()
	docs, err := os.ReadFile("../docs/markers.md")
	require.NoError(t, err)
	check := func(t *testing.T, pkg string, types map[tokens.Type]markers.Type) {
		row := coverageRow(markers.FamilyOf(tokens.Type(pkg)), types)
		require.Regexp(t, "(?m)^\\| `"+pkg+"` \\|[^|]*"+regexp.QuoteMeta(row), string(docs), "docs/markers.md should have %s", row)
	}
	parsed := func(t *testing.T, pkg string, source []byte) map[tokens.Type]markers.Type {
		catalog, err := markers.FamilyOf(tokens.Type(pkg)).Parse(source)
		require.NoError(t, err)
		return maps.Collect(catalog.All())
	}
	for pkg, terraform := range map[string]string{"aws": "aws", "azure": "azurerm", "gcp": "google"} {
		t.Run(pkg, func(t *testing.T) { check(t, pkg, parsed(t, pkg, mappingOf(t, terraform))) })
	}
	t.Run("aws-native", func(t *testing.T) {
		metadata, err := os.ReadFile(rig.Data(t, "PLUNGE_AWS_NATIVE_METADATA"))
		require.NoError(t, err)
		check(t, "aws-native", parsed(t, "aws-native", metadata))
	})
	t.Run("kubernetes", func(t *testing.T) {
		body, err := os.ReadFile(filepath.Join(rig.Part(t, "kubernetes"), "schema.json"))
		require.NoError(t, err)
		schema := parse[struct {
			Resources map[tokens.Type]struct {
				InputProperties struct {
					Metadata struct {
						Ref string `json:"$ref"`
					}
				}
			}
		}](t, string(body))
		catalog, err := markers.FamilyOf("kubernetes").Parse(nil)
		require.NoError(t, err)
		types := map[tokens.Type]markers.Type{}
		for token, resource := range schema.Resources {
			types[token], _ = catalog.Type(token)
			if why := types[token].WhyNot; !strings.Contains(why, "not a stored object") {
				require.Equal(t, strings.HasSuffix(resource.InputProperties.Metadata.Ref, ":ObjectMeta") && !strings.HasSuffix(string(token), "Patch"), why == "", token)
			}
		}
		check(t, "kubernetes", types)
	})
}
