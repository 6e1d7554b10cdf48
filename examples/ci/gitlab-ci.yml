# GitLab CI with plunged as a service. gitlab-runner.toml declares the service, and gives the job its token.
deploy:
  image: registry.example.com/plunge-job:v0.1.0 # the target `tools` of job.Dockerfile
  tags: [plunge]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  # The project's CI/CD variables add PULUMI_CONFIG_PASSPHRASE and the providers' credentials.
  variables:
    PULUMI_PROVIDER_PROXY: plunged:7420
    PLUNGE_PRIVATE_NETWORK: "true"
  script:
    - plunge run --wait 10m -- pulumi up --yes --stack prod
