# From the repository's root: docker build -f deploy/Dockerfile -t tracedeck .
FROM debian:12-slim AS build
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY deploy/install-packages.sh deploy/install-toolchain.sh /src/deploy/
RUN /src/deploy/install-packages.sh build && /src/deploy/install-toolchain.sh /opt/toolchain
ENV PATH=/opt/toolchain/path:$PATH
COPY . /src
WORKDIR /src
RUN cmake -B build && cmake --build build --parallel "$(nproc)" --target package

FROM debian:12-slim
COPY --from=build /src/build/tracedeck_*.deb /tmp/
# A fixed number, so that a volume keeps its owner from one image to the next.
RUN groupadd --gid 8480 tracedeck \
    && useradd --uid 8480 --gid 8480 --home-dir /var/lib/tracedeck --shell /usr/sbin/nologin tracedeck \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /tmp/tracedeck_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/tracedeck_*.deb
USER 8480:8480
ENV TRACEDECK_DATA=/var/lib/tracedeck TRACEDECK_LISTEN=0.0.0.0:8480 TRACEDECK_AUTH=1
VOLUME /var/lib/tracedeck
EXPOSE 8480
ENTRYPOINT ["tracedeck"]
CMD ["serve"]
