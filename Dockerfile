# The classic builder runs every stage above its target, so the e2e suite's stages come last.
ARG WHERRY_GO_IMAGE=golang:1.26.8
ARG WHERRY_KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.37.2

FROM ${WHERRY_GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN scripts/compile /out anchor hello services

FROM scratch AS anchor
COPY --from=build /out/anchor/ /
ENTRYPOINT ["/anchor"]

FROM scratch AS hello
COPY --from=build /out/hello/ /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/hello"]

FROM scratch AS services
COPY --from=build /out/services/ /usr/local/bin/

FROM build AS build-e2e
RUN scripts/compile /out e2e

FROM ${WHERRY_KUBECTL_IMAGE} AS e2e
COPY --from=build-e2e /out/e2e/ /usr/local/bin/
ENTRYPOINT ["e2e", "-test.v", "-test.parallel=4", "-test.timeout=20m"]
CMD ["-test.run=."]
