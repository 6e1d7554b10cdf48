package provider

import (
	"context"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

const (
	// ParallelReads bounds the reads of its own that plunge has under way for one purpose, such as vetting.
	ParallelReads = 16
	// SuspiciouslyManyGone is the number of objects from which, if a provider finds none of them, a wrong account or region
	// is more likely than that they have all been deleted.
	SuspiciouslyManyGone = 3
	// freshFor is how long something that was read still counts as known.
	freshFor = 3 * time.Second
)

// IsFresh reports whether something that was read at that time is recent enough to act on without reading it again. It
// goes by the wall clock too, since the monotonic one stands still while a laptop sleeps.
func IsFresh(readAt time.Time) bool {
	return time.Since(readAt) < freshFor && time.Since(readAt.Round(0)) < freshFor
}

// Observation is what a provider's Read has shown of whether an object exists, and whose it is.
type Observation struct {
	Gone    bool
	Markers markers.Tags
	// ReadAt is set for the reads of a refresh, which vetting uses in place of its own while they are fresh.
	ReadAt time.Time
	// ByEngine is set if the read was the engine's, and not one of plunge's own.
	ByEngine bool
}

// Observe returns what the answer to a Read shows.
func Observe(urn resource.URN, response *rpc.ReadResponse) Observation {
	seen := Observation{Gone: IsGone(response)}
	if family := markers.FamilyOf(urn.Type()); family != nil {
		_, seen.Markers = family.Find(response.Properties)
	}
	return seen
}

// IsGone reports whether the answer to a Read says that there is no such object.
func IsGone(response *rpc.ReadResponse) bool { return response.Id == "" || response.Properties == nil }

// IsTerminating reports whether a Kubernetes object has been deleted, and is only waiting for its finalizers.
func IsTerminating(response *rpc.ReadResponse) bool {
	return props.Text(response.Properties, "metadata.deletionTimestamp") != ""
}

// ReadRequest returns the request that reads an object.
func ReadRequest(urn resource.URN, id string, outputs, inputs *structpb.Struct) *rpc.ReadRequest {
	return &rpc.ReadRequest{Id: id, Urn: string(urn), Name: urn.Name(), Type: string(urn.Type()), Properties: outputs, Inputs: inputs}
}

// Read is a Read of plunge's own. With no outputs, the provider goes by the ID alone, as for an import.
func Read(ctx context.Context, connect Connect, urn resource.URN, id string, outputs, inputs *structpb.Struct) (*rpc.ReadResponse, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	response, err := client.Read(ctx, ReadRequest(urn, id, outputs, inputs))
	if live, partial := PartialState(response, err); partial {
		return live, nil
	}
	return response, err
}

// ReadByID reads an object of a marked family that may not exist. Where the provider answers that with an error, it returns an
// answer for which [IsGone] is true.
func ReadByID(ctx context.Context, connect Connect, urn resource.URN, id string) (*rpc.ReadResponse, error) {
	live, err := Read(ctx, connect, urn, id, nil, nil)
	if err != nil && meansAbsent(markers.FamilyOf(urn.Type()), id, err) {
		return &rpc.ReadResponse{}, nil
	}
	return live, err
}
