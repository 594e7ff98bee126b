FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package stowage-cli

# glibc, CA certificates and an unprivileged user; no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/stowage /usr/local/bin/stowage
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/stowage"]
