package report_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/report"
)

// shapes lists the fields of each kind of object as the manual spells them: a name, "?" if it may be left out, and a type.
type shapes map[string][]string

func (s shapes) spell(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t == reflect.TypeFor[json.RawMessage]():
		return "any"
	case kind == reflect.Pointer:
		return s.spell(t.Elem())
	case kind == reflect.Slice:
		return "list of " + s.spell(t.Elem())
	case kind == reflect.Map:
		return "map of " + s.spell(t.Elem())
	case kind != reflect.Struct:
		return kind.String()
	}
	var fields []string
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if options != "" {
			name += "?"
		}
		if field.Anonymous {
			name = "…"
		}
		fields = append(fields, name+" "+s.spell(field.Type))
	}
	s[t.Name()] = fields
	return t.Name()
}

func TestTheManualHasTheJSONShapes(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/status.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(manual), "\n## JSON\n")
	documented, object := shapes{}, ""
	for _, row := range regexp.MustCompile("(?m)^\\| (?:\\*\\*(\\w+)\\*\\* )?\\| `?([\\w?…]+)`? \\| ([\\w ]+) \\|").FindAllStringSubmatch(section, -1) {
		if row[1] != "" {
			object = row[1]
		}
		documented[object] = append(documented[object], row[2]+" "+row[3])
	}
	actual := shapes{}
	for _, top := range []any{report.Status{}, report.Overview{}, report.Audit{}} {
		actual.spell(reflect.TypeOf(top))
	}
	require.Equal(t, documented, actual)
	require.Contains(t, string(manual), fmt.Sprintf("| `version` | int | `%d` |", report.Version))
	for state := range report.NewAudit("", nil, nil).Counts {
		require.True(t, slices.ContainsFunc(strings.Split(string(manual), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "| `"+string(state)+"` |")
		}), "the manual lacks the state %s", state)
	}
}
