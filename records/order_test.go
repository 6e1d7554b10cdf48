package records

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
)

func TestWhatDependsOnAComponentComesAfterAllThatIsInIt(t *testing.T) {
	var states []*State
	// Each state is younger than those that were added before it.
	add := func(name, parent resource.URN, custom bool, dependencies ...resource.URN) {
		states = append(states, &State{ResourceV3: apitype.ResourceV3{
			URN: name, Parent: parent, Custom: custom, Dependencies: dependencies, Created: new(time.Unix(int64(len(states)), 0)),
		}})
	}
	ordered := func(positions map[resource.URN]int) (names []resource.URN) {
		sorted, unmet := order(states, positions)
		require.Empty(t, unmet)
		for _, state := range sorted {
			names = append(names, state.URN)
		}
		return names
	}
	add("site", "", false)
	add("user", "", true, "site")
	add("child", "site", true, "site")
	add("grandchild", "child", true)
	require.Equal(t, []resource.URN{"site", "child", "grandchild", "user"}, ordered(nil))
	require.Equal(t, []resource.URN{"site", "user", "child", "grandchild"}, ordered(map[resource.URN]int{"site": 1, "user": 2, "child": 3, "grandchild": 4}))

	add("late", "site", true, "user")
	require.Equal(t, []resource.URN{"site", "child", "grandchild", "user", "late"}, ordered(nil), "a child that needs the dependent cannot come first")
}
