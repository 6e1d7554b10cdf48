package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

const (
	// ParallelReads is how many reads plunge makes at once for one purpose, such as to check who owns the objects that an update deletes.
	ParallelReads = 16
	// SuspiciouslyManyGone is a threshold. If a provider has at least this many objects on record and finds none of them, it is more
	// likely to be looking in the wrong account or region than that they have all been deleted.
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
	// Drifted is the provider's answer to the default refresh, if the object exists and has changed values or additions. Otherwise it is nil.
	Drifted *rpc.ReadResponse
	// ReadAt is when the object was read. While [IsFresh] holds for it, the check of its owner before an update or a delete needs no
	// other read. [Observe] leaves it and ByEngine for the caller to set.
	ReadAt time.Time
	// ByEngine is set if the read was the engine's, and not one of plunge's own, so that the engine too knows what it showed.
	ByEngine bool
}

// Observe returns what the answer to a Read shows. It finds markers only on a resource whose type belongs to a family.
func Observe(urn resource.URN, response *rpc.ReadResponse) Observation {
	seen := Observation{Gone: IsGone(response)}
	if family := markers.FamilyOf(urn.Type()); family != nil {
		_, seen.Markers = family.Find(response.Properties)
	}
	return seen
}

// IsGone reports whether the answer to a Read says that there is no such object, by having no ID or no properties.
func IsGone(response *rpc.ReadResponse) bool { return response.Id == "" || response.Properties == nil }

// IsTerminating reports whether a Kubernetes object has been deleted, and is only waiting for its finalizers.
func IsTerminating(response *rpc.ReadResponse) bool {
	return props.Text(response.Properties, "metadata.deletionTimestamp") != ""
}

// ReadRequest returns the request that reads an object.
func ReadRequest(urn resource.URN, id string, outputs, inputs *structpb.Struct) *rpc.ReadRequest {
	return &rpc.ReadRequest{Id: id, Urn: string(urn), Name: urn.Name(), Type: string(urn.Type()), Properties: outputs, Inputs: inputs}
}

// Read calls a provider's Read on plunge's own behalf. With no outputs, the provider goes by the ID alone, as for an import. An object that
// exists but failed to initialize is returned like any other, although the provider reports it with an error.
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

// ReadByID reads an object that may not exist, as for an import. Its type must belong to a family. Some providers answer with an error if
// there is no such object. ReadByID turns that into an answer for which [IsGone] is true, so an error means that it could not find out.
func ReadByID(ctx context.Context, connect Connect, urn resource.URN, id string) (*rpc.ReadResponse, error) {
	live, err := Read(ctx, connect, urn, id, nil, nil)
	if err != nil && meansAbsent(markers.FamilyOf(urn.Type()), id, err) {
		return &rpc.ReadResponse{}, nil
	}
	if err != nil && rejectsID(id, err) {
		return nil, fmt.Errorf("%w: %s", ErrWrongID, Message(err))
	}
	return live, err
}
