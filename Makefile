.PHONY: bench build demo dist fuzz simulate soak test test-all lint

build:
	go build -o bin/ ./cmd/...

# BENCH has the benchmark's flags: see docs/performance.md.
BENCH = -chart docs/performance.svg
bench:
	@go run ./e2e/bench $(BENCH)

# Plays HISTORIES random histories from SEED on, on every core unless WORKERS is set: see docs/concurrency.md.
simulate: SEED = 0
simulate: HISTORIES = 10000
simulate:
	@cd e2e/simulation && go test -run '^TestSimulation$$' -timeout 0 -seed $(SEED) -histories $(HISTORIES) \
	    -without '$(WITHOUT)' $(if $(WORKERS),-workers $(WORKERS)) $(if $(VARIANTS),-variants)

demo:
	@examples/demo/run

# VERSION, PLATFORMS and DIST are passed on: see release/dist.
dist:
	@release/dist

# The end-to-end tests build their own binaries, which the test cache cannot see, so every test runs again.
RUN_TESTS = GOGC=400 go run ./e2e/testreport -count=1 -timeout 70m -parallel 4 ./...

# This tier needs only Go: it builds the Pulumi CLI and its YAML language, and runs them on the simulated cloud.
test:
	@e2e/rig/get pulumi yaml >/dev/null
	PLUNGE_TEST_TIER=go $(RUN_TESTS)

# This tier adds the real providers and servers. A part that cannot be had skips its tests, or under CI fails them.
test-all:
	@e2e/rig/get pulumi yaml >/dev/null
	@e2e/rig/get oldest-pulumi node moto terraform-aws terraform-google terraform-azurerm \
	    apiserver seaweedfs gcs azurite postgres buildah actionlint release sdks cfn-lint >/dev/null; \
	  if e2e/rig/get --find apiserver >/dev/null; then e2e/rig/get kubernetes >/dev/null; fi; \
	  if e2e/rig/get --find moto terraform-aws >/dev/null; then e2e/rig/get bridge >/dev/null; fi; true
	PLUNGE_TEST_TIER=all $(RUN_TESTS)

# This soaks S3 (SeaweedFS) and PostgreSQL at the same time. SOAK has further flags: see e2e/soak/soak_test.go.
soak: DURATION = 20m
soak: SEED = 1
soak:
	@e2e/rig/get pulumi yaml seaweedfs postgres >/dev/null
	PLUNGE_TEST_TIER=all CI=true go test ./e2e/soak -count=1 -timeout 0 -parallel 8 -v -run '^TestSoak$$' \
	  -stores seaweedfs,postgres -duration $(DURATION) -seed $(SEED) $(SOAK)

# Go fuzzes one target at a time. TARGETS is a regular expression for their names, and FUZZ has further flags for `go test`.
fuzz: DURATION = 2m
fuzz: TARGETS = .
fuzz:
	@grep -rE --include='*_test.go' -o '^func Fuzz[A-Za-z]+' . | sort | sed 's/:func / /' | while read -r file target; do \
	  echo "$$target" | grep -qE '$(TARGETS)' || continue; \
	  echo "== $$target in $$(dirname "$$file")"; \
	  go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(DURATION) -fuzzminimizetime 100x $(FUZZ) || exit; \
	done

# The linter's cache holds whole paths. One that another checkout had filled would give findings that no exclusion matches.
lint:
	go vet ./...
	@dir=$$(e2e/rig/get lint) && GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $$dir/bin/golangci-lint run ./...
