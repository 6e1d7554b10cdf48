# An image for jobs: Pulumi's own, with plunge added. Build it in your project's folder.
ARG PLUNGE_IMAGE=registry.example.com/plunge:v0.1.0
ARG PULUMI_IMAGE=docker.io/pulumi/pulumi:3.277.0

FROM $PLUNGE_IMAGE AS plunge

# For a runner that checks the project out itself.
FROM $PULUMI_IMAGE AS tools
COPY --from=plunge /usr/local/bin/plunge /usr/local/bin/plunge
ENTRYPOINT []

# For kubernetes.yaml, which runs as this user.
FROM tools AS project
COPY --chown=65532:65532 . /project
WORKDIR /project
USER 65532:65532
