# Two gateways behind one address, two controllers, two schedulers and three NATS servers.
# docs/replicas.md has the details.
#
#   COMPOSE_FILE=compose.yaml:compose.replicas.yaml make up

x-nats: &nats
  command: [--config, /run/wherry/nats-cluster.conf]

x-another-nats: &another-nats
  <<: *nats
  extends: {file: compose.yaml, service: nats}

services:
  gateway:
    scale: 2
    ports: !reset []

  balancer:
    extends: {file: compose.yaml, service: scheduler}
    command: [balancer]
    volumes: !reset []
    labels: !override
      wherry.dev/cluster: ${COMPOSE_PROJECT_NAME}
    ports:
      - 127.0.0.1:${WHERRY_API_PORT:-6443}:6443
      - 127.0.0.1:${WHERRY_CONSOLE_PORT:-${WHERRY_API_PORT:+5081-}6080}:6080

  controller:
    scale: 2

  scheduler:
    scale: 2

  # Clients find all three by the name nats, and the servers each other by number.
  nats:
    <<: *nats
    networks: {default: {aliases: [nats-1]}}

  nats-2:
    <<: *another-nats
    labels: !override {wherry.dev/cluster: "${COMPOSE_PROJECT_NAME}"}
    networks: {default: {aliases: [nats]}}

  nats-3:
    <<: *another-nats
    labels: !override {wherry.dev/cluster: "${COMPOSE_PROJECT_NAME}"}
    networks: {default: {aliases: [nats]}}
