# Any Debian 12 or 13 will do.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY .ci/install .ci/packages .ci/
RUN .ci/install build package
COPY . .
RUN ./run package

FROM ${BASE}
COPY --from=build /src/build/gapless_*.deb /tmp/
# The package has both services and gaplessctl, and names the libraries that they need. curl is for
# `helm test` and health checks, and with jq for gapless-rules.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      /tmp/gapless_*.deb ca-certificates curl jq \
 && apt-get clean \
 && rm -rf /tmp/gapless_*.deb /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 -m 0700 /data
LABEL org.opencontainers.image.title="Gapless" \
      org.opencontainers.image.description="Replicates per-second metrics without holes" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
# The default of --data-dir lies in here.
WORKDIR /data
EXPOSE 7410 7411 7420 7421
CMD ["gapless-child"]
