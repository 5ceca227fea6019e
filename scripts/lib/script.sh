# shellcheck shell=bash
# What every script starts with: strict mode, the checkout as working directory, and messages.
set -euo pipefail
shopt -s inherit_errexit 2>/dev/null || : # macOS ships bash 3
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
export CGO_ENABLED=0
# Off a terminal, Compose prints two lines for every step of every container.
[[ -t 2 ]] || export COMPOSE_PROGRESS=${COMPOSE_PROGRESS:-quiet}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "$*"
  exit 1
}

has_image() { docker image inspect "$1" >/dev/null 2>&1; }

# setting NAME [DEFAULT] asks Compose, so that the environment and .env mean here what they mean to it.
setting() {
  local value
  value=$(docker compose config --environment | sed -n "s/^$1=//p")
  printf '%s\n' "${value:-${2:-}}"
}

# base_image KIND names the image in use for POSTGRES, NATS, GO or KUBECTL.
base_image() {
  setting "WHERRY_$1_IMAGE" "$(sed -En "s/.*WHERRY_$1_IMAGE(:-|=)([^}]*).*/\2/p" compose.yaml Dockerfile | tail -n 1)"
}

is_standin() { [[ $1 == wherry-standin-* ]]; }

quick() { [[ $(setting QUICK 0) != 0 ]]; }

# `docker compose up` stops the services before init can refuse a setting, so a running cluster asks init first.
check_settings() {
  local refusal
  [[ -z $(docker compose ps --quiet gateway) ]] || refusal=$(docker compose run --rm --no-deps -T init 2>&1 </dev/null) || die "$refusal"
}

# api_host is where users reach the API.
api_host() {
  local host
  host=$(setting WHERRY_PUBLIC_HOST)
  [[ -z $host || $(docker compose config) == *WHERRY_PUBLIC_HOST:* ]] ||
    die "WHERRY_PUBLIC_HOST is for a server: also set COMPOSE_FILE=compose.yaml:compose.prod.yaml, as docs/hosts.md describes."
  printf '%s\n' "${host:-127.0.0.1}"
}

listening() { (exec 3<>"/dev/tcp/$1/$2") 2>/dev/null; }
