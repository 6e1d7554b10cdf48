package plugins

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/markers"
)

func TestMetadataIsDownloadedOnceForEachVersion(t *testing.T) {
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked = append(asked, r.URL.Path); r.URL.Path == "/v9.9.9" {
			http.NotFound(w, r)
		}
		fmt.Fprint(w, `{"resources": {"aws-native:a:B": {"cf": "AWS::A::B", "tagsProperty": "tags", "tagsStyle": "stringMap"}}}`)
	}))
	defer server.Close()
	family := markers.FamilyOf("aws-native")
	defer func(real string) { family.MetadataURL = real }(family.MetadataURL)
	family.MetadataURL = server.URL + "/v%s"
	where := settings.Catalogs{"PLUNGE_AWS_NATIVE_CACHE": t.TempDir()}.For("aws-native")

	for _, version := range []string{"1.2.3", "1.2.3", "v1.3.0", "1.2.3"} {
		catalog, err := findCatalog(t.Context(), where, protocol.CatalogKey{Package: "aws-native", Version: version})
		require.NoError(t, err)
		described, _ := catalog.Type("aws-native:a:B")
		require.Equal(t, "tags", described.Placement.Property)
	}
	require.Equal(t, []string{"/v1.2.3", "/v1.3.0"}, asked)

	_, err := findCatalog(t.Context(), where, protocol.CatalogKey{Package: "aws-native", Version: "9.9.9"})
	require.ErrorContains(t, err, "404")
	where.MetadataFile = "missing.json"
	_, err = findCatalog(t.Context(), where, protocol.CatalogKey{Package: "aws-native", Version: "1.2.3"})
	require.ErrorContains(t, err, "PLUNGE_AWS_NATIVE_METADATA: open missing.json")
}
