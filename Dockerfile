# plunged, and a plunge for jobs to copy out. See docs/ci.md.
# BUILD_IMAGE can be any image that has Go, a shell and CA roots.
ARG BUILD_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=scratch

# Go cross-compiles, so this stage needs no emulation.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=v0.0.0-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH release/build "$VERSION" /out/root/usr/local/bin
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    mkdir -p /out/root/usr/share/doc/plunge \
 && go run ./release/licenses "$TARGETOS/$TARGETARCH" /out/root/usr/share/doc/plunge/THIRD-PARTY-LICENSES ./cmd/plunge
RUN mkdir -p /out/root/etc/ssl/certs /out/home/plunge \
 && mkdir -m 1777 /out/root/tmp \
 && cp /etc/ssl/certs/ca-certificates.crt /out/root/etc/ssl/certs/ \
 && cp LICENSE /out/root/usr/share/doc/plunge/

FROM $BASE_IMAGE
ARG VERSION=v0.0.0-dev
LABEL org.opencontainers.image.title=plunge \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/root/ /
COPY --from=build --chown=65532:65532 /out/home/plunge /home/plunge
# A number, so that Kubernetes can verify runAsNonRoot. With no /etc/passwd, Go takes the rest from the environment.
USER 65532:65532
ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/home/plunge USER=plunge
WORKDIR /home/plunge
EXPOSE 7420
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/local/bin/plunged", "healthcheck"]
ENTRYPOINT ["/usr/local/bin/plunged"]
