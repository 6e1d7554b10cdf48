package report_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/report"
)

// shapes lists what the manual must name for each kind of object, in order: each field, with "?" if it may be left out, and then the
// kind of object in that field, if it has one, with "[]" for a list.
type shapes map[string][]string

// spell adds the objects that a type has, and returns its name if it is an object or a list of them.
func (s shapes) spell(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return s.spell(t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return s.spell(t.Elem()) + "[]"
	case kind != reflect.Struct, t == reflect.TypeFor[time.Time]():
		return ""
	}
	var words []string
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if options != "" {
			name += "?"
		}
		words = append(words, strings.Fields(name+" "+s.spell(field.Type))...)
	}
	s[t.Name()] = words
	return t.Name()
}

func page(t *testing.T, name string) string {
	text, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestTheManualHasTheJSONShapes(t *testing.T) {
	t.Parallel()
	actual, documented, formats := shapes{}, shapes{}, page(t, "formats.md")
	for _, top := range []any{report.Status{}, report.Overview{}, report.Audit{}} {
		actual.spell(reflect.TypeOf(top))
	}
	// A remark in brackets may begin with a kind of object. The rest of it names values, which are not fields.
	remark := regexp.MustCompile(`\(([A-Z][a-z]+(?:\[\])?)?[^)]*\)`)
	word := regexp.MustCompile("`([\\w?]+)`|([A-Z][a-z]+(?:\\[\\])?)")
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(\w+)\*\* \| (?:Those )?(.*) \|$`).FindAllStringSubmatch(formats, -1) {
		for _, match := range word.FindAllStringSubmatch(remark.ReplaceAllString(row[2], "$1"), -1) {
			documented[row[1]] = append(documented[row[1]], match[1]+match[2])
		}
	}
	require.Equal(t, documented, actual)
	require.Contains(t, formats, fmt.Sprintf("`version` (%d)", report.Version))
	for state := range report.NewAudit("", nil, nil).Counts {
		require.Contains(t, page(t, "operating.md"), "\n| `"+string(state)+"` |")
	}
}
