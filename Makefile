.PHONY: bench build demo dist test lint

build:
	go build -o bin/ ./cmd/...

# BENCH has the benchmark's flags: see docs/performance.md.
BENCH = -chart docs/performance.svg
bench:
	@pulumi=$$(e2e/rig/get pulumi) && yaml=$$(e2e/rig/get yaml) && go run ./e2e/bench -pulumi $$pulumi -yaml $$yaml $(BENCH)

demo:
	@examples/demo/run

# VERSION, PLATFORMS and DIST are passed on: see docs/install.md.
dist:
	@release/dist

# A part of the rig that cannot be had skips its tests, or under CI fails them.
# The end-to-end tests build their own binaries, which the test cache cannot see.
test:
	@e2e/rig/get pulumi oldest-pulumi yaml node moto terraform-aws terraform-google terraform-azurerm \
	    apiserver seaweedfs gcs azurite buildah actionlint release >/dev/null; \
	  if e2e/rig/get --find apiserver >/dev/null; then e2e/rig/get kubernetes >/dev/null; fi; \
	  if e2e/rig/get --find moto terraform-aws >/dev/null; then e2e/rig/get bridge >/dev/null; fi; true
	@skips=$$(mktemp); \
	  PLUNGE_SKIP_LOG=$$skips GOGC=400 go test -count=1 -timeout 70m -parallel 4 ./...; status=$$?; \
	  if [ -s $$skips ]; then echo "Skipped:"; cat $$skips; fi; rm -f $$skips; exit $$status

lint:
	go vet ./...
	@dir=$$(e2e/rig/get lint) && $$dir/bin/golangci-lint run ./...
