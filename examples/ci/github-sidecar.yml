# GitHub Actions with plunged as a service. Only the service is given the store's keys.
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
    services:
      plunged:
        image: registry.example.com/plunge:v0.1.0
        ports: ["127.0.0.1:7420:7420"]
        env:
          # Docker forwards the port to the container's own address, not to its loopback.
          PLUNGE_LISTEN: 0.0.0.0:7420
          PLUNGE_PRIVATE_NETWORK: "true"
          PLUNGE_BACKEND_URL: plunge+s3://acme-state?region=eu-west-1
          PLUNGE_TOKEN: ${{ secrets.PLUNGE_TOKEN }}
          AWS_ACCESS_KEY_ID: ${{ secrets.STORE_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.STORE_SECRET_ACCESS_KEY }}
    env:
      PULUMI_PROVIDER_PROXY: 127.0.0.1:7420
      PLUNGE_TOKEN: ${{ secrets.PLUNGE_TOKEN }}
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - uses: actions/checkout@v5
      # The providers' role, which needs no access to the store.
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE }}
          aws-region: eu-west-1
      # With no command, this only installs the CLI.
      - uses: pulumi/actions@v7
        with:
          pulumi-version: 3.277.0
      - name: Take plunge from the service, so that their versions match
        env:
          SERVICE: ${{ job.services.plunged.id }}
        run: |
          mkdir "$RUNNER_TEMP/plunge"
          docker cp "$SERVICE:/usr/local/bin/plunge" "$RUNNER_TEMP/plunge"
          echo "$RUNNER_TEMP/plunge" >>"$GITHUB_PATH"
      - run: plunge shellenv --github
      - uses: pulumi/actions@v7
        with:
          # The same version as above, or the action puts a CLI of its own ahead of plunge.
          pulumi-version: 3.277.0
          command: up
          stack-name: prod
