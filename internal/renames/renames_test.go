package renames_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/renames"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

type obj = map[string]any

const (
	prefix   = "urn:pulumi:dev::shop::"
	queue    = "aws:sqs/queue:Queue::"
	provider = prefix + "pulumi:providers:aws::default_7_0_0"
)

func created(tail string, inputs obj, generated ...string) renames.Created {
	converted, err := structpb.NewStruct(inputs)
	if err != nil {
		panic(err)
	}
	return renames.Created{URN: resource.URN(prefix + tail), Provider: provider, Inputs: converted, Generated: generated}
}

func deleted(tail string, inputs obj) renames.Deleted {
	urn := resource.URN(prefix + tail)
	return renames.Deleted{State: &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Provider: provider + "::p", Inputs: inputs}}}
}

func TestFind(t *testing.T) {
	t.Parallel()
	marked := func(name string) obj { return obj{markers.StackKey: "shop/dev", markers.URNKey: queue + name} }
	secret := func(text string) obj { return obj{sig.Key: sig.Secret, "value": text} }
	namedBy := func(by records.Namer, d renames.Deleted) renames.Deleted {
		d.Autoname = &records.Autoname{By: by}
		return d
	}
	through := func(name string, c renames.Created) renames.Created {
		c.Provider = c.Provider.Rename(name)
		return c
	}
	type news = []renames.Created
	type olds = []renames.Deleted
	size := func(n int) obj { return obj{"size": n} }
	for name, c := range map[string]struct {
		created news
		deleted olds
		want    []string
	}{
		"the same inputs":   {news{created(queue+"b", size(1))}, olds{deleted(queue+"a", size(1))}, []string{"a b"}},
		"other inputs":      {news{created(queue+"b", size(2))}, olds{deleted(queue+"a", size(1))}, nil},
		"another type":      {news{created("aws:sns/topic:Topic::b", size(1))}, olds{deleted(queue+"a", size(1))}, nil},
		"another provider":  {news{through("west", created(queue+"b", size(1)))}, olds{deleted(queue+"a", size(1))}, nil},
		"a newer provider":  {news{through("default_7_1_0", created(queue+"b", size(1)))}, olds{deleted(queue+"a", size(1))}, []string{"a b"}},
		"other markers":     {news{created(queue+"b", obj{"tags": marked("b")})}, olds{deleted(queue+"a", obj{"tags": marked("a")})}, []string{"a b"}},
		"no markers before": {news{created(queue+"b", obj{"tags": marked("b")})}, olds{deleted(queue+"a", nil)}, []string{"a b"}},
		"the same secret":   {news{created(queue+"b", obj{"key": secret("x")})}, olds{deleted(queue+"a", obj{"key": "x"})}, []string{"a b"}},
		"another secret":    {news{created(queue+"b", obj{"key": secret("y")})}, olds{deleted(queue+"a", obj{"key": "x"})}, nil},
		"an unknown input":  {news{created(queue+"b", obj{"key": plugin.UnknownStringValue})}, olds{deleted(queue+"a", obj{"key": "x"})}, nil},
		"stable names": {
			news{created(queue+"b", obj{"name": "b-123", "__defaults": []any{"name"}}, "name")},
			olds{namedBy(records.NamedByPlunge, deleted(queue+"a", obj{"name": "a-456"}))}, []string{"a b"},
		},
		"random names": {news{created(queue+"b", obj{"name": "b-123"}, "name")}, olds{deleted(queue+"a", obj{"name": "a-456"})}, []string{"a b"}},
		"a name that the program had set": {
			news{created(queue+"b", obj{"name": "b-123"}, "name")}, olds{namedBy(records.NamedByProgram, deleted(queue+"a", obj{"name": "a-456"}))}, nil,
		},
		"names that the program sets": {news{created(queue+"b", obj{"name": "b-123"})}, olds{deleted(queue+"a", obj{"name": "a-456"})}, nil},
		"two that could be the new":   {news{created(queue+"b", nil), created(queue+"c", nil)}, olds{deleted(queue+"a", nil)}, nil},
		"two that could be the old":   {news{created(queue+"c", nil)}, olds{deleted(queue+"a", nil), deleted(queue+"b", nil)}, nil},
		"two that inputs tell apart": {
			news{created(queue+"c", size(2)), created(queue+"d", size(1))}, olds{deleted(queue+"a", size(1)), deleted(queue+"b", size(2))}, []string{"b c", "a d"},
		},
		"like ones under a new parent": {
			news{created("my:index:Site$"+queue+"a", nil), created("my:index:Site$"+queue+"b", nil), created(queue+"d", nil)},
			olds{deleted(queue+"b", nil), deleted(queue+"a", nil), deleted(queue+"c", nil)}, []string{"a a", "b b"},
		},
	} {
		var got []string
		for _, found := range renames.Find(c.created, c.deleted, structpb.NewStruct) {
			got = append(got, found.From.Name()+" "+found.To.Name())
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestInputsThatCannotBeReadGiveNoHintForTheirType(t *testing.T) {
	t.Parallel()
	require.Empty(t, renames.Find([]renames.Created{created(queue+"c", nil)}, []renames.Deleted{deleted(queue+"a", nil), deleted(queue+"b", obj{"key": "?"})},
		func(inputs obj) (*structpb.Struct, error) {
			if len(inputs) > 0 {
				return nil, errors.New("no key")
			}
			return &structpb.Struct{}, nil
		}))
}

func TestEachStateIsReadOnceAndOnlyIfItsTypeIsCreated(t *testing.T) {
	t.Parallel()
	const n = 5000
	var news []renames.Created
	var olds []renames.Deleted
	for i := range n {
		news = append(news, created(fmt.Sprint(queue, "new", i), obj{"size": i}))
		olds = append(olds, deleted(fmt.Sprint(queue, "old", i), obj{"size": i}), deleted(fmt.Sprint("aws:sns/topic:Topic::", i), nil))
	}
	reads := 0
	require.Len(t, renames.Find(news, olds, func(inputs obj) (*structpb.Struct, error) {
		reads++
		return structpb.NewStruct(inputs)
	}), n)
	require.Equal(t, n, reads)
}
