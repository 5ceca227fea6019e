# A Wherry cluster of two nodes. docs/operating.md describes the variables.
name: wherry

x-labels: &labels
  wherry.dev/cluster: ${COMPOSE_PROJECT_NAME}

# The control plane has its mirror pods on this node.
x-mirrored: &mirrored
  <<: *labels
  wherry.dev/node: node-1

x-daemon: &daemon
  restart: unless-stopped
  labels: *labels
  security_opt: [no-new-privileges=true]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-after-init: &after-init
  init: {condition: service_completed_successfully}

x-build: &build
  context: .
  args: [WHERRY_GO_IMAGE, WHERRY_KUBECTL_IMAGE]

# What every service reads.
x-logs: &logs
  NATS_URL:
  WHERRY_LOG_LEVEL:
  WHERRY_LOG_FORMAT:
  GOGC:
  WHERRY_POD_RANGE:
  WHERRY_SERVICE_RANGE:

# Each service retries its dependencies by itself, so none waits for another's health.
x-service: &service
  <<: *daemon
  image: wherry:${WHERRY_IMAGE_TAG:-latest}
  pull_policy: never
  depends_on: *after-init
  environment: *logs

x-control-plane: &control-plane
  <<: *service
  user: &unprivileged 65532:65532
  cap_drop: [ALL]
  read_only: true

x-docker-socket: &docker-socket
  type: bind
  source: ${WHERRY_DOCKER_SOCKET:-/var/run/docker.sock}
  target: /var/run/docker.sock
  bind: {create_host_path: false}

# The agent reads what containers use from here.
x-cgroups: &cgroups /sys/fs/cgroup:/host/cgroup:ro

# Each agent runs the pods in the folder that has its node's name.
x-static-pods: &static-pods
  type: bind
  source: ${WHERRY_DIR:-.wherry}/static-pods
  target: /etc/wherry/static-pods
  read_only: true
  bind: {create_host_path: true}

# A holder owns its node's network namespace. Recreating it restarts the node's pods, so nothing in its
# definition depends on the version of the services. When it is stopped it takes the pods down.
x-holder: &holder
  <<: *daemon
  image: &anchor-image ${COMPOSE_PROJECT_NAME}-anchor:1
  pull_policy: never
  command: [hold]
  # rp_filter keeps a pod from sending under another's address, which NetworkPolicies go by.
  sysctls: {net.ipv4.ip_forward: 1, net.ipv4.conf.all.rp_filter: 1, net.ipv4.conf.default.rp_filter: 1}
  stop_grace_period: 60s

x-agent: &agent
  <<: *service
  command: [node-agent]
  pid: host
  cgroup: host
  cap_add: [NET_ADMIN, SYS_ADMIN, SYS_PTRACE]
  # The engine's AppArmor profile forbids the mounts that a subPath needs.
  security_opt: [no-new-privileges=true, apparmor=unconfined]

x-agent-environment: &agent-environment
  <<: *logs
  WHERRY_CLUSTER: ${COMPOSE_PROJECT_NAME}
  WHERRY_ANCHOR_IMAGE: *anchor-image
  # Stored volumes name their engine, so this must never change.
  WHERRY_ENGINE: main
  WHERRY_IMAGES:
  WHERRY_NODE_SIZE:
  WHERRY_EVICTION:
  WHERRY_HOST_ADDRESS: ${WHERRY_HOST_ADDRESS:-127.0.0.1}
  WHERRY_INGRESS_HTTP_PORT:
  WHERRY_INGRESS_HTTPS_PORT:

x-proxy: &proxy
  <<: *service
  command: [proxy]
  cap_add: [NET_ADMIN]
  read_only: true

x-proxy-environment: &proxy-environment
  <<: *logs
  WHERRY_EGRESS: ${WHERRY_EGRESS:-on}
  WHERRY_DNS_UPSTREAM:

x-volume: &volume
  labels: *labels

x-memory-volume: &memory-volume
  <<: *volume
  driver_opts: {type: tmpfs, device: tmpfs}

services:
  init:
    <<: *service
    build: {<<: *build, target: services}
    command: [init]
    restart: "no"
    depends_on: {}
    network_mode: none
    environment:
      <<: *logs
      WHERRY_CLUSTER: ${COMPOSE_PROJECT_NAME}
      WHERRY_NODES: &nodes node-1,node-2
      WHERRY_DIR: ${WHERRY_DIR:-.wherry}
      WHERRY_API_PORT: ${WHERRY_API_PORT:-6443}
    volumes:
      - .:/checkout:ro
      - {type: bind, source: "${WHERRY_DIR:-.wherry}", target: /admin, bind: {create_host_path: true}}
      - postgres-credentials:/credentials/postgres
      - nats-credentials:/credentials/nats
      - gateway-credentials:/credentials/gateway
      - gateway-audit:/credentials/audit
      - controller-credentials:/credentials/controller
      - scheduler-credentials:/credentials/scheduler
      - node-1-agent-credentials:/credentials/node-1-agent
      - node-1-proxy-credentials:/credentials/node-1-proxy
      - node-2-agent-credentials:/credentials/node-2-agent
      - node-2-proxy-credentials:/credentials/node-2-proxy

  postgres:
    <<: *daemon
    labels: {<<: *mirrored, wherry.dev/role: postgres}
    image: ${WHERRY_POSTGRES_IMAGE:-postgres:17}
    depends_on: *after-init
    environment:
      POSTGRES_USER: wherry
      # Otherwise the first start searches every zone file for the machine's.
      TZ: UTC
      POSTGRES_PASSWORD_FILE: /run/wherry/postgres-password
    # Reads come from the gateway's memory, so Postgres needs few buffers. Every commit flushes its own
    # log, which leaves the background writers little to wake for.
    command: [postgres, -c, shared_buffers=24MB, -c, wal_buffers=2MB, -c, wal_writer_delay=10s, -c, bgwriter_delay=10s]
    networks: [store]
    shm_size: 256m
    stop_grace_period: 60s
    volumes:
      - postgres-credentials:/run/wherry:ro
      - postgres-data:/var/lib/postgresql/data

  nats:
    <<: *daemon
    labels: {<<: *mirrored, wherry.dev/role: nats}
    image: ${WHERRY_NATS_IMAGE:-nats:2.15.3}
    depends_on: *after-init
    command: [--config, /run/wherry/nats.conf]
    user: *unprivileged
    cap_drop: [ALL]
    read_only: true
    volumes: ["nats-credentials:/run/wherry:ro"]

  gateway:
    <<: *control-plane
    labels: {<<: *mirrored, wherry.dev/role: gateway}
    command: [gateway]
    depends_on:
      <<: *after-init
      postgres: {condition: service_started}
      nats: {condition: service_started}
    environment:
      <<: *logs
      WHERRY_NODES: *nodes
      DATABASE_URL:
      WHERRY_HISTORY_AGE:
      WHERRY_HISTORY_SIZE:
      WHERRY_AUDIT_SIZE:
      WHERRY_MAX_WATCHES:
      # A cluster with an API port of its own is a second one, so its console takes any free port of a range.
      WHERRY_CONSOLE_PORT: ${WHERRY_CONSOLE_PORT:-${WHERRY_API_PORT:+5081-}6080}
    networks: [default, store]
    ports:
      - 127.0.0.1:${WHERRY_API_PORT:-6443}:6443
      - 127.0.0.1:${WHERRY_CONSOLE_PORT:-${WHERRY_API_PORT:+5081-}6080}:6080
    # An owner, not a mode: from the second start on, runc gives a tmpfs the mode of its mount point.
    tmpfs: ["/tmp:uid=65532"]
    volumes: ["gateway-credentials:/run/wherry", "gateway-audit:/var/log/wherry"]
    # The stack's one health check. It passes once the whole cluster is usable, and then rests: services/usable says why.
    healthcheck:
      test: [CMD, usable]
      interval: 1s
      timeout: 6m
      start_period: 2m

  controller:
    <<: *control-plane
    labels: {<<: *mirrored, wherry.dev/role: controller}
    command: [controller]
    environment:
      <<: *logs
      WHERRY_EVENT_AGE:
    # The gateway has waited for init, and each such wait takes Compose half a second.
    depends_on: &after-gateway
      gateway: {condition: service_started}
    volumes: ["controller-credentials:/run/wherry"]

  scheduler:
    <<: *control-plane
    labels: {<<: *mirrored, wherry.dev/role: scheduler}
    command: [scheduler]
    depends_on: *after-gateway
    volumes: ["scheduler-credentials:/run/wherry"]

  node-1:
    <<: *holder
    build: {<<: *build, target: anchor, args: {WHERRY_GO_IMAGE: "${WHERRY_GO_IMAGE:-golang:1.26.8}"}}
    hostname: node-1
    labels: {<<: *labels, wherry.dev/role: holder, wherry.dev/node: node-1}
    environment: {WHERRY_CLUSTER: "${COMPOSE_PROJECT_NAME}", WHERRY_NODE: node-1}
    volumes: [*docker-socket, "node-1-memory:/var/lib/wherry-memory"]

  node-1-agent:
    <<: *agent
    network_mode: service:node-1
    depends_on: &on-node-1
      <<: *after-gateway
      node-1: {condition: service_started, restart: true}
    labels: {<<: *labels, wherry.dev/role: agent, wherry.dev/node: node-1}
    environment: {<<: *agent-environment, WHERRY_NODE: node-1, WHERRY_HOST_PORTS: "on", WHERRY_ADDS_NODES: "on"}
    volumes:
      - *docker-socket
      - *cgroups
      - pulls:/var/lib/wherry-pulls
      - *static-pods
      - node-1-agent-credentials:/run/wherry
      - node-1-pods:/var/lib/wherry
      - node-1-memory:/var/lib/wherry-memory

  node-1-proxy:
    <<: *proxy
    network_mode: service:node-1
    depends_on: *on-node-1
    labels: {<<: *labels, wherry.dev/role: proxy, wherry.dev/node: node-1}
    environment: {<<: *proxy-environment, WHERRY_NODE: node-1}
    volumes: ["node-1-proxy-credentials:/run/wherry"]

  node-2:
    <<: *holder
    hostname: node-2
    labels: {<<: *labels, wherry.dev/role: holder, wherry.dev/node: node-2}
    environment: {WHERRY_CLUSTER: "${COMPOSE_PROJECT_NAME}", WHERRY_NODE: node-2}
    volumes: [*docker-socket, "node-2-memory:/var/lib/wherry-memory"]

  node-2-agent:
    <<: *agent
    network_mode: service:node-2
    depends_on: &on-node-2
      <<: *after-gateway
      node-2: {condition: service_started, restart: true}
    labels: {<<: *labels, wherry.dev/role: agent, wherry.dev/node: node-2}
    environment: {<<: *agent-environment, WHERRY_NODE: node-2}
    volumes:
      - *docker-socket
      - *cgroups
      - pulls:/var/lib/wherry-pulls
      - *static-pods
      - node-2-agent-credentials:/run/wherry
      - node-2-pods:/var/lib/wherry
      - node-2-memory:/var/lib/wherry-memory

  node-2-proxy:
    <<: *proxy
    network_mode: service:node-2
    depends_on: *on-node-2
    labels: {<<: *labels, wherry.dev/role: proxy, wherry.dev/node: node-2}
    environment: {<<: *proxy-environment, WHERRY_NODE: node-2}
    volumes: ["node-2-proxy-credentials:/run/wherry"]

  # Runs nothing. It is here so that `up` builds the image of examples/hello.yaml.
  hello:
    image: wherry-hello:latest
    pull_policy: never
    build: {<<: *build, target: hello}
    scale: 0

  # The tests that are safe on a cluster in use. They reach it as a user does, through the host's ports.
  e2e:
    profiles: [e2e]
    image: wherry-e2e:${WHERRY_IMAGE_TAG:-latest}
    pull_policy: never
    build: {<<: *build, target: e2e}
    labels: *labels
    network_mode: host
    environment:
      WHERRY_DIR: /admin
      WHERRY_HOST_ADDRESS: ${WHERRY_HOST_ADDRESS:-127.0.0.1}
      WHERRY_IMAGE_TAG: ${WHERRY_IMAGE_TAG:-latest}
    volumes:
      - {type: bind, source: "${WHERRY_DIR:-.wherry}", target: /admin, read_only: true}

networks:
  default:
    labels: *labels
  store:
    labels: *labels
    internal: true

volumes:
  postgres-data: *volume
  postgres-credentials: *volume
  nats-credentials: *volume
  gateway-credentials: *volume
  gateway-audit: *volume
  controller-credentials: *volume
  scheduler-credentials: *volume
  pulls: *volume
  node-1-agent-credentials: *volume
  node-1-proxy-credentials: *volume
  node-1-pods: *volume
  node-1-memory: *memory-volume
  node-2-agent-credentials: *volume
  node-2-proxy-credentials: *volume
  node-2-pods: *volume
  node-2-memory: *memory-volume
