package storeurl

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/storetest"
)

// Each key's writes and deletes come within a second or so, which S3's times cannot tell apart.
func TestVersionsComeBackInTheOrderOfTheirWrites(t *testing.T) {
	for name, start := range rig.Versioned {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			proxy := rig.NewProxy(t, server.Server)
			access := server.Via(proxy.URL, "versions")
			access.Setenv(t)
			backend, _, err := tryOpen(t, access.URL, Request{Changes: true})
			require.NoError(t, err)

			// A dash is a delete.
			written := map[string]string{"a": "12-3", "a2": "1-2-", "b": "1-23-45", "c": "123-4-5-", "d": "1"}
			for key, steps := range written {
				var version stores.Version
				for _, step := range steps {
					switch body := []byte(string(step)); {
					case step == '-':
						version, err = "", backend.Records().Delete(t.Context(), "stacks/"+key, version)
					case version == "":
						version, err = backend.Records().Create(t.Context(), "stacks/"+key, body)
					default:
						version, err = backend.Records().Update(t.Context(), "stacks/"+key, body, version)
					}
					require.NoError(t, err)
				}
			}
			read := func() map[string]string {
				versions, err := backend.Archive().Versions(t.Context(), diy.RecordsPrefix+"stacks/")
				require.NoError(t, err)
				found := map[string]string{}
				for _, version := range versions {
					body := []byte("-")
					if !version.Removal {
						body, err = backend.Archive().Read(t.Context(), version)
						require.NoError(t, err)
					}
					found[strings.TrimPrefix(version.Key, diy.RecordsPrefix+"stacks/")] += string(body)
				}
				return found
			}
			require.Equal(t, written, read())

			switch name {
			case "azure":
				// Its pages are short already. Its deletes are a tombstone and then a delete.
				storetest.Run(t, func(t *testing.T) stores.Store { return stores.Within(backend.Records(), t.Name()+"/") })
			case "moto":
				// It checks no signature, so its pages can be made short.
				for size := 2; size <= 3; size++ {
					proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
						if r.URL.Query().Has("versions") {
							r.URL.RawQuery += fmt.Sprint("&max-keys=", size)
						}
						pass.ServeHTTP(w, r)
					})
					require.Equal(t, written, read(), "in pages of %d", size)
				}
			}
		})
	}
}
