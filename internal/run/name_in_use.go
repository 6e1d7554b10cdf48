package run

import (
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// This file refuses a create that the cloud is sure to reject, because an object that nobody owns has its name.
// The cloud's own error would come in the middle of the update, and would not say what to do.

// namesake is such an object. cause says why it is not the stack's.
type namesake struct{ id, cause string }

// noteNameInUse keeps an object that has the create's name, if the create cannot succeed beside it.
func (s *search) noteNameInUse(live *rpc.ReadResponse, cause string) {
	// A read by name can look in the provider's region, where the resource names another.
	region := props.Text(s.inputs, "region")
	samePlace := region == "" || region == props.Text(live.Properties, "region")
	if samePlace && autoname.HasUniqueNames(s.checked.described) && !s.checked.kind().Upserts() {
		s.inUse = &namesake{id: live.Id, cause: cause}
	}
}

func (s *search) refuseNameInUse() {
	if s.inUse == nil {
		return
	}
	s.id, s.importable = s.inUse.id, true
	s.refused = refusal.New(refusal.NameInUse, "a create would fail, since an object that this stack does not own has its name").
		About(string(s.urn), "id", s.id, "cause", s.inUse.cause).
		WithFix("plunge gives a resource the same name each time that it is created, and so a name that is built from that one is the same too. " +
			"Some services make an object such as a log group again by themselves, after it has been deleted.\n" +
			"If the object is meant for this resource, import it. If not, delete it, or give the resource another name.")
}
