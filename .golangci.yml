version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
  settings:
    errcheck:
      # It returns its receiver, for chaining.
      exclude-functions: ["(*github.com/plunge-iac/plunge/internal/refusal.Error).About"]
    # Imports point inward: see docs/how-it-works.md.
    depguard:
      rules:
        stores:
          files: ["${base-path}/stores/**", "**/internal/remote/**"]
          deny:
            - { pkg: github.com/pulumi, desc: a store knows nothing of Pulumi }
        decisions:
          files: ["**/markers/**", "**/autoname/**", "**/deletevet/**", "**/internal/journal/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/stores, desc: decisions do no I/O }
            - { pkg: google.golang.org/grpc, desc: decisions do no I/O }
        any-one-store:
          files: ["**/records/**", "**/proxy/**", "**/internal/run/**", "**/internal/claims/**", "**/internal/backend/**", "**/internal/agent/**",
                  "**/internal/host/**", "**/internal/daemon/**", "**/internal/cli/**", "**/internal/link/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/stores/file, desc: only internal/storeurl knows the stores }
            - { pkg: github.com/plunge-iac/plunge/stores/s3, desc: only internal/storeurl knows the stores }
            - { pkg: github.com/plunge-iac/plunge/stores/gcs, desc: only internal/storeurl knows the stores }
            - { pkg: github.com/plunge-iac/plunge/stores/azblob, desc: only internal/storeurl knows the stores }
            - { pkg: github.com/plunge-iac/plunge/stores/kubernetes, desc: only internal/storeurl knows the stores }
            - { pkg: github.com/plunge-iac/plunge/internal/remote, desc: only internal/storeurl knows the stores }
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
