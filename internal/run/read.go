package run

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/markers"
)

// Read keeps the markers that the engine's own reads show, so that vetting after a refresh needs no call of its own.
func (p *Provider) Read(ctx context.Context, request *rpc.ReadRequest,
	next next[rpc.ReadRequest, rpc.ReadResponse],
) (*rpc.ReadResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	response, err := next(ctx, request)
	live, partial := partialRead(response, err)
	if u == nil || !urn.IsValid() || err != nil && !partial {
		return response, err
	}
	seen := readResultOf(urn, live)
	seen.readAt, seen.byEngine = time.Now(), true
	for _, id := range []string{request.Id, live.Id} {
		u.table.changeObject(objectKey{providerID: p.identity().id, urn: urn, id: resource.ID(id)}, func(r *objectRow) { r.lastRead = &seen })
	}
	if len(request.Properties.GetFields()) > 0 {
		p.session.keepStoreOutOfInputs(urn, request.Inputs, live.Inputs)
	} else if refused := p.vetImport(ctx, u, urn, live); refused != nil {
		return nil, refused
	}
	return response, err
}

// partialRead takes the state out of the error by which a provider says that an object exists and is not ready.
func partialRead(response *rpc.ReadResponse, err error) (_ *rpc.ReadResponse, partial bool) {
	for _, detail := range status.Convert(err).Details() {
		if state, ok := detail.(*rpc.ErrorResourceInitFailed); ok && state.Id != "" && state.Properties != nil {
			return &rpc.ReadResponse{Id: state.Id, Properties: state.Properties, Inputs: state.Inputs, RefreshBeforeUpdate: state.RefreshBeforeUpdate}, true
		}
	}
	return response, false
}

func readRequest(urn resource.URN, id string, outputs, inputs *structpb.Struct) *rpc.ReadRequest {
	return &rpc.ReadRequest{Id: id, Urn: string(urn), Name: urn.Name(), Type: string(urn.Type()), Properties: outputs, Inputs: inputs}
}

// readObject is a Read of plunge's own. With no outputs, the provider goes by the ID alone, as for an import.
func readObject(ctx context.Context, connect connector, urn resource.URN, id string, outputs, inputs *structpb.Struct) (*rpc.ReadResponse, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	response, err := client.Read(ctx, readRequest(urn, id, outputs, inputs))
	if live, partial := partialRead(response, err); partial {
		return live, nil
	}
	return response, err
}

func readResultOf(urn resource.URN, response *rpc.ReadResponse) readResult {
	seen := readResult{gone: isGone(response)}
	if family := markers.FamilyOf(urn.Type()); family != nil {
		_, seen.markers = family.Find(response.Properties)
	}
	return seen
}

func isGone(response *rpc.ReadResponse) bool { return response.Id == "" || response.Properties == nil }

var (
	// saysAbsent is how the importers of many Terraform types answer for an object that does not exist.
	saysAbsent = regexp.MustCompile(`(?i)couldn't find|not ?found|does not exist|non-?existent|no ?such\w|\b404\b`)
	// saysDenied is how a cloud answers a caller that may not look, often in the same sentence.
	saysDenied = regexp.MustCompile(`(?i)denied|forbidden|unauthori[sz]ed|unauthenticated|not (authori[sz]ed|allowed|permitted)|authori[sz]ation ?(error|fail)|` +
		`(n[o']t have|has no|have no|lacks?|lacking|missing|insufficient|without|no) (the |sufficient |enough )?(required |necessary )?(access|permissions?|privileges?|rights)\b|` +
		`(no|valid|default|retrieve|load|find) credentials?|credentials (were |was |are )?not|expired ?token|token (has |is )?expired|\b40[13]\b`)
)

// meansAbsent reports whether the error of a Read by an ID alone says that there is no such object. Only bridged
// providers answer so. An error that may be a denial is no absence: the object may exist, and be someone else's.
func meansAbsent(family *markers.Family, id string, err error) bool {
	text := strings.ReplaceAll(describe(err), id, "")
	return family.Source == markers.Mapping && saysAbsent.MatchString(text) && !saysDenied.MatchString(text)
}
