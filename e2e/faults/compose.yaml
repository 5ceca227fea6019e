# What the cluster of `make faults` has besides: Postgres on a disk that is small enough to fill.

services:
  postgres:
    command: [-c, max_wal_size=64MB, -c, min_wal_size=32MB]

  gateway:
    environment: {WHERRY_HISTORY_SIZE: 128Mi}

  # A tmpfs is emptied when the last container that has it stops.
  disk:
    image: wherry-e2e:${WHERRY_IMAGE_TAG:-latest}
    pull_policy: never
    entrypoint: [specimen, serve]
    user: "0"
    network_mode: none
    labels:
      wherry.dev/cluster: ${COMPOSE_PROJECT_NAME}
    volumes: ["postgres-data:/disk"]

volumes:
  postgres-data:
    driver_opts: {type: tmpfs, device: tmpfs, o: size=384m}
