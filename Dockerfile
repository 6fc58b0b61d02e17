FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY src src
COPY scripts/build-static scripts/static-cargo scripts/
RUN scripts/build-static /berth

FROM scratch
LABEL org.opencontainers.image.title="Berth" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /berth /berth
USER 65532:65532
ENTRYPOINT ["/berth"]
