# The classic builder runs every stage above its target, and shares none between images that it builds at
# the same time. So each image has a build stage of its own, and the quick ones come first.
ARG WHERRY_GO_IMAGE=golang:1.26.8
ARG WHERRY_KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.37.2

# A new anchor image restarts every pod, so nothing else in the checkout goes into it, and compose.yaml
# holds its Go at one version.
FROM ${WHERRY_GO_IMAGE} AS build-anchor
WORKDIR /src
COPY services/anchor .
RUN go mod init anchor && CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -buildid=' -o /out/anchor/anchor .

FROM scratch AS anchor
COPY --from=build-anchor /out/anchor/ /
ENTRYPOINT ["/anchor"]

FROM ${WHERRY_GO_IMAGE} AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-hello
RUN scripts/compile /out hello

FROM scratch AS hello
COPY --from=build-hello /out/hello/ /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/hello"]

FROM build-hello AS build-services
RUN scripts/compile /out services

FROM scratch AS services
COPY --from=build-services /out/services/ /usr/local/bin/

FROM build-services AS build-e2e
RUN scripts/compile /out e2e

FROM ${WHERRY_KUBECTL_IMAGE} AS e2e
COPY --from=build-e2e /out/e2e/ /usr/local/bin/
ENTRYPOINT ["e2e", "-test.v", "-test.parallel=4", "-test.timeout=20m"]
CMD ["-test.run=."]
