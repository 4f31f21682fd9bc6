# docker build -f deploy/Dockerfile -t mini-ork .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin mini-ork

FROM debian:bookworm-slim
# Tests run with the toolchains of this image. Add your repositories' in an image built on it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates curl git libssl3 python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home mini-ork \
    && install -d -m 700 -o mini-ork -g mini-ork /var/lib/mini-ork /var/lib/evidence
COPY --from=build /source/target/release/mini-ork /usr/local/bin/

USER 10001:10001
ENV MINI_ORK_HOME=/var/lib/mini-ork MINI_ORK_LOG_FORMAT=json
EXPOSE 8080
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
# tini reaps what a stopped sandbox leaves.
ENTRYPOINT ["tini", "--", "mini-ork"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
