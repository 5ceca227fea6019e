# A server: one node, strict image pulls, Ingresses on ports 80 and 443, and an API that other machines
# reach and other hosts can join. docs/hosts.md has the details.
#
#   COMPOSE_FILE=compose.yaml:compose.prod.yaml WHERRY_PUBLIC_HOST=wherry.example.com make up

x-server: &server
  WHERRY_NODES: node-1
  WHERRY_PUBLIC_HOST: &public-host ${WHERRY_PUBLIC_HOST:?must be the name or IP address at which other machines reach this one}
  WHERRY_API_PORT: ${WHERRY_API_PORT:-6443}
  WHERRY_HOST_RANGE:

services:
  init:
    environment: *server

  gateway:
    environment:
      <<: *server
      WHERRY_GRPC_PORT: ${WHERRY_GRPC_PORT:-7443}
    # The console speaks plain HTTP, and so stays on loopback.
    ports: !override
      - ${WHERRY_API_LISTEN:-0.0.0.0}:${WHERRY_API_PORT:-6443}:6443
      - ${WHERRY_API_LISTEN:-0.0.0.0}:${WHERRY_GRPC_PORT:-7443}:7443
      - 127.0.0.1:${WHERRY_CONSOLE_PORT:-${WHERRY_API_PORT:+5081-}6080}:6080

  node-1-agent:
    environment:
      WHERRY_PUBLIC_HOST: *public-host
      WHERRY_IMAGES: ${WHERRY_IMAGES:-strict}
      WHERRY_HOST_ADDRESS: ${WHERRY_HOST_ADDRESS:-0.0.0.0}
      WHERRY_INGRESS_HTTP_PORT: ${WHERRY_INGRESS_HTTP_PORT:-80}
      WHERRY_INGRESS_HTTPS_PORT: ${WHERRY_INGRESS_HTTPS_PORT:-443}

  node-2: !reset null
  node-2-agent: !reset null
  node-2-proxy: !reset null
