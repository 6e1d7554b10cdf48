package binding

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/released"
)

func TestAGuessCostsOnlyARead(t *testing.T) {
	arn := arnPrefix + unlisted.arn + "w-1"
	runInWorld(t, "a crash on one guess does not stop the next", unlisted, func(t *testing.T, w *world) {
		w.orphan("w-1")
		w.crashesOn = []string{arn}
		require.Equal(t, "bind w-1", verdict(w.look()))
		require.Equal(t, 3, w.processes, "the read is tried once more, alone, and the next guess gets a new process")
	})
	runInWorld(t, "a crash on every guess leaves the create to go ahead", unlisted, func(t *testing.T, w *world) {
		w.orphan("w-1")
		w.crashesOn = []string{arn, "w-1"}
		search := w.look()
		require.Equal(t, "create", verdict(search))
		require.False(t, search.Thorough)
	})
	runInWorld(t, "a guess that is the ID of another object binds nothing", unlisted, func(t *testing.T, w *world) {
		w.list("w-1")
		w.put("w-1", w.markersOf(w.inProd()))
		w.put(arn, nil)
		require.Equal(t, "create", verdict(w.look()))
	})
	runInWorld(t, "another object under one guess does not hide the right one", unlisted, func(t *testing.T, w *world) {
		w.orphan("w-1")
		w.put(arn, nil)
		require.Equal(t, "bind w-1", verdict(w.look()))
	})
	runInWorld(t, "a known ID needs no second process", vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		require.Equal(t, "bind vpc-1", verdict(w.look()))
		require.Zero(t, w.processes)
	})
}

func TestAFormThatProvesWrongGivesWayToGuesses(t *testing.T) {
	malformed := errors.New(`unexpected format for ID (vpc-1), expected an ARN`)
	runInWorld(t, "which find the object", vpc, func(t *testing.T, w *world) {
		w.list("vpc-1")
		w.readErrors["vpc-1"] = malformed
		w.put(arnPrefix+vpc.arn+"vpc-1", w.own())
		require.Equal(t, "bind "+arnPrefix+vpc.arn+"vpc-1", verdict(w.look()))
	})
	runInWorld(t, "and an interrupted create stays pending if they do not", vpc, func(t *testing.T, w *world) {
		w.list("vpc-1")
		w.readErrors["vpc-1"] = malformed
		search := w.look()
		require.Equal(t, "create", verdict(search))
		require.False(t, search.Thorough)
	})
	runInWorld(t, "or if one could not be read", vpc, func(t *testing.T, w *world) {
		w.list("vpc-1")
		w.readErrors[arnPrefix+vpc.arn+"vpc-1"] = errDenied
		require.False(t, w.look().Thorough)
	})
	runInWorld(t, "but an object in an invalid state refuses the create", vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		w.readErrors["vpc-1"] = errors.New("InvalidRequestException: the object is in an invalid state")
		require.Equal(t, "BindRefusedError", verdict(w.look()))
	})
	runInWorld(t, "but invalid credentials say nothing of the form", vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		w.readErrors["vpc-1"] = errors.New("InvalidClientTokenId: the security token included in the request is invalid")
		require.Equal(t, "BindRefusedError", verdict(w.look()))
	})
}

func TestACopyOfTheMarkersOnAnotherTypeIsPassedOver(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.index = []listers.Object{{Ref: arnPrefix + "ec2:eu-west-1:111122223333:volume/vol-1", Markers: w.own()}}
		w.readErrors["vol-1"] = errors.New("InvalidVpcID.Malformed")
		search := w.look()
		require.Equal(t, "create", verdict(search))
		require.True(t, search.Thorough)
	})
}

// A security group's name is unique, and yet gives no ID to read.
func TestAStableNameMovesOnFromARetainedObjectThatOnlyAListingShows(t *testing.T) {
	securityGroup := kind{"aws:ec2/securityGroup:SecurityGroup", "aws_security_group", "name", "ec2:eu-west-1:111122223333:security-group/"}
	inWorld(t, securityGroup, func(t *testing.T, w *world) {
		taken := w.stableName()
		w.orphan("sg-1", values{"name": taken})
		w.release(released.Object{ID: "sg-1"})
		search := w.look()
		require.Equal(t, "create", verdict(search))
		require.NotEmpty(t, search.Names["name"])
		require.NotEqual(t, taken, search.Names["name"])
	})
}
