version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
  settings:
    misspell:
      # This is the name of a service of Azure's.
      ignore-rules: [hdinsight]
    forbidigo:
      forbid:
        - pattern: ^(os|syscall)\.(Getenv|LookupEnv|Environ|ExpandEnv|Setenv|Unsetenv|Clearenv)$
          msg: the environment is read once, into settings.Settings, and a child process is given its Env
    errcheck:
      # It returns its receiver, for chaining.
      exclude-functions: ["(*github.com/plunge-iac/plunge/internal/refusal.Error).About"]
    # ARCHITECTURE.md gives the reasons for these rules. A new package in internal counts as the host's until it is listed here.
    depguard:
      rules:
        job-does-not-import-host:
          files: ["!$test", "**/internal/{agent,canary,child,cmdline,console,environ,hostconn,origin,plugins,projects,providerstub,settings,stackstores,startup,storechoice,stubs,unstored}/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plunge-iac/plunge/internal, desc: the job reaches the host only through package link }
          allow:
            - github.com/plunge-iac/plunge/internal/agent
            - github.com/plunge-iac/plunge/internal/cache
            - github.com/plunge-iac/plunge/internal/catalog
            - github.com/plunge-iac/plunge/internal/canary
            - github.com/plunge-iac/plunge/internal/child
            - github.com/plunge-iac/plunge/internal/cmdline
            - github.com/plunge-iac/plunge/internal/console
            - github.com/plunge-iac/plunge/internal/diy
            - github.com/plunge-iac/plunge/internal/environ
            - github.com/plunge-iac/plunge/internal/hostconn
            - github.com/plunge-iac/plunge/internal/journal
            - github.com/plunge-iac/plunge/internal/kubeclient
            - github.com/plunge-iac/plunge/internal/limits
            - github.com/plunge-iac/plunge/internal/link
            - github.com/plunge-iac/plunge/internal/listers
            - github.com/plunge-iac/plunge/internal/lists
            - github.com/plunge-iac/plunge/internal/mask
            - github.com/plunge-iac/plunge/internal/origin
            - github.com/plunge-iac/plunge/internal/parallel
            - github.com/plunge-iac/plunge/internal/past
            - github.com/plunge-iac/plunge/internal/plugins
            - github.com/plunge-iac/plunge/internal/projects
            - github.com/plunge-iac/plunge/internal/props
            - github.com/plunge-iac/plunge/internal/protocol
            - github.com/plunge-iac/plunge/internal/refusal
            - github.com/plunge-iac/plunge/internal/remote
            - github.com/plunge-iac/plunge/internal/report
            - github.com/plunge-iac/plunge/internal/secrecy
            - github.com/plunge-iac/plunge/internal/settings
            - github.com/plunge-iac/plunge/internal/stackstores
            - github.com/plunge-iac/plunge/internal/startup
            - github.com/plunge-iac/plunge/internal/storechoice
            - github.com/plunge-iac/plunge/internal/storeurl
            - github.com/plunge-iac/plunge/internal/providerstub
            - github.com/plunge-iac/plunge/internal/stubs
            - github.com/plunge-iac/plunge/internal/textfile
            - github.com/plunge-iac/plunge/internal/unstored
        shared-imports-neither:
          files: ["!$test", "**/internal/{cache,catalog,diy,journal,kubeclient,limits,link,listers,lists,mask,parallel,past,props,protocol,refusal,remote,report,secrecy,storeurl,textfile}/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plunge-iac/plunge/internal, desc: both the job and the host import this package }
          allow:
            - github.com/plunge-iac/plunge/internal/cache
            - github.com/plunge-iac/plunge/internal/catalog
            - github.com/plunge-iac/plunge/internal/diy
            - github.com/plunge-iac/plunge/internal/journal
            - github.com/plunge-iac/plunge/internal/kubeclient
            - github.com/plunge-iac/plunge/internal/limits
            - github.com/plunge-iac/plunge/internal/link
            - github.com/plunge-iac/plunge/internal/listers
            - github.com/plunge-iac/plunge/internal/lists
            - github.com/plunge-iac/plunge/internal/mask
            - github.com/plunge-iac/plunge/internal/parallel
            - github.com/plunge-iac/plunge/internal/past
            - github.com/plunge-iac/plunge/internal/props
            - github.com/plunge-iac/plunge/internal/protocol
            - github.com/plunge-iac/plunge/internal/refusal
            - github.com/plunge-iac/plunge/internal/remote
            - github.com/plunge-iac/plunge/internal/report
            - github.com/plunge-iac/plunge/internal/secrecy
            - github.com/plunge-iac/plunge/internal/storeurl
            - github.com/plunge-iac/plunge/internal/textfile
        host-does-not-import-job:
          files: ["!$test", "**/internal/**", "!**/internal/cli/**", "!**/internal/{agent,canary,child,cmdline,console,environ,hostconn,origin,plugins,projects,providerstub,settings,stackstores,startup,storechoice,stubs,unstored}/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/internal/agent, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/canary, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/child, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/cmdline, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/console, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/environ, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/hostconn, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/origin, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/plugins, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/projects, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/settings, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/providerstub, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/stackstores, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/startup, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/storechoice, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/stubs, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/unstored, desc: the host reaches the job only through package link }
            - { pkg: github.com/plunge-iac/plunge/internal/cli, desc: the host reaches the job only through package link }
        decisions-do-no-io:
          files: ["!$test", "${base-path}/{autoname,deletevet,markers}/**", "**/internal/{access,catalog,deletes,diffs,drift,events,guards,journal,marking,owners,readers,recorded,renames,sameobject,transfer}/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/stores, desc: a decision is a function on values }
            - { pkg: github.com/plunge-iac/plunge/internal/claims, desc: a decision is a function on values }
            - { pkg: github.com/plunge-iac/plunge/internal/keyring, desc: a decision is a function on values }
            - { pkg: github.com/plunge-iac/plunge/internal/provider, desc: a decision is a function on values }
            - { pkg: github.com/plunge-iac/plunge/internal/stacks, desc: a decision is a function on values }
            - { pkg: github.com/plunge-iac/plunge/internal/steps, desc: a decision is a function on values }
            - { pkg: google.golang.org/grpc, desc: a decision is a function on values }
            - { pkg: net/http, desc: a decision is a function on values }
            - { pkg: os, desc: a decision is a function on values }
        store-commands-call-no-provider:
          files: ["!$test", "**/internal/{claims,inspect,lease,released,runlog,stackops,stacks}/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/internal/provider, desc: this package needs only the store }
            - { pkg: github.com/plunge-iac/plunge/internal/steps, desc: this package needs only the store }
        stores-know-no-pulumi:
          files: ["${base-path}/stores/**", "**/internal/remote/**"]
          deny:
            - { pkg: github.com/pulumi, desc: a store holds bytes under keys }
        any-one-store:
          files: ["!$test", "${base-path}/{records,proxy,internal}/**", "!**/internal/{storeurl,remote}/**"]
          deny:
            - { pkg: github.com/plunge-iac/plunge/stores/file, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/stores/s3, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/stores/gcs, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/stores/azblob, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/stores/kubernetes, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/stores/postgres, desc: only internal/storeurl knows which stores exist }
            - { pkg: github.com/plunge-iac/plunge/internal/remote, desc: only internal/storeurl knows which stores exist }
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests and their tools.
      - { linters: [forbidigo], path: '_test\.go$|^e2e/' }
      # The clouds' own variables, which their SDKs read from the process too.
      - { linters: [forbidigo], path: '^stores/|^internal/listers/' }
      # The one reading of the environment, and the two changes to it that libraries force.
      - { linters: [forbidigo], path: '^cmd/\w+/main\.go$|^internal/environ/process\.go$|^internal/startup/(terminal|earlystub)/' }

formatters:
  enable:
    - gofmt
