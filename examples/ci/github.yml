# GitHub Actions with no daemon: the job's own role reaches the store and the cloud.
name: deploy

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

jobs:
  deploy:
    runs-on: ubuntu-24.04
    env:
      PLUNGE_BACKEND_URL: plunge+s3://acme-state?region=eu-west-1
      PLUNGE_WAIT: 10m
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE }}
          aws-region: eu-west-1
      # With no command, this only installs the CLI.
      - uses: pulumi/actions@v7
        with:
          pulumi-version: 3.277.0
      - name: Install plunge
        shell: bash
        env:
          # Where you keep the linux-amd64 archive of `make dist`.
          ARCHIVE_URL: ${{ vars.ARCHIVE_URL }}
        run: |
          mkdir "$RUNNER_TEMP/plunge"
          curl -fsSL "$ARCHIVE_URL" | tar -xz --strip-components=1 -C "$RUNNER_TEMP/plunge"
          echo "$RUNNER_TEMP/plunge" >>"$GITHUB_PATH"
      - run: plunge shellenv --github
      - run: pulumi up --yes --stack prod
