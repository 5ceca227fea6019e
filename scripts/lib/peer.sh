# shellcheck shell=bash
# What the two Kubernetes sides of the benchmark share. Each runs in namespaces of its own, with no uplink.
state=$BENCH_DIR/$(basename "$0")
address=192.0.2.1
programs=$PWD/bin

# inside COMMAND... runs in the side's namespaces, which its holder keeps. When that ends, so does all the rest.
inside() { nsenter --target "$(<"$state/holder")" --net --mount --pid env --chdir="$state" "$@"; }

# hold COMMAND... makes the namespaces. The command ends in unshare, and says which network to use.
hold() {
  local outer
  mkdir -p "$state"
  chmod 700 "$state"
  setsid "$@" --mount --pid --fork --mount-proc bash -c "while :; do sleep 1d; done # $state" </dev/null >"$state/holder.log" 2>&1 &
  outer=$!
  await pgrep --parent "$outer" --exact bash
  pgrep --parent "$outer" >"$state/holder"
}

# After a reboot the holder's number may be anybody's, but then the command line does not name our folder.
release() {
  local holder
  if [[ -e $state/holder ]] && holder=$(<"$state/holder") && [[ $(ps -ww -o args= -p "$holder") == *"$state"* ]]; then
    kill -KILL "$holder"
    await test ! -e "/proc/$holder/ns/pid"
  fi
  rm -rf "$state"
}

# launch PART PROGRAM ARGUMENT... starts a process, which is counted as that part of the cluster.
launch() {
  setsid nsenter --target "$(<"$state/holder")" --net --mount --pid env --chdir="$state" "${@:2}" </dev/null >"$state/${2##*/}.log" 2>&1 &
  echo "$1 $! ${2##*/}" >>"$state/processes"
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "$(tail -n 10 "$state"/*.log | cut -c 1-400)"$'\n'"Gave up waiting for: $*"
    sleep 0.05
  done
}

make_credentials() {
  openssl ecparam -name prime256v1 -genkey -noout -out "$state/key.pem"
  openssl req -x509 -key "$state/key.pem" -out "$state/ca.crt" -days 2 -subj /CN=peer -addext subjectAltName=IP:127.0.0.1
  openssl rand -hex 16 >"$state/token"
  echo "$(<"$state/token"),admin,admin,system:masters" >"$state/tokens.csv"
  cat >"$state/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: peer
contexts: [{name: peer, context: {cluster: peer, user: admin}}]
clusters: [{name: peer, cluster: {server: "https://127.0.0.1:6443", certificate-authority: ca.crt}}]
users: [{name: admin, user: {token: "$(<"$state/token")"}}]
YAML
}

launch_api() {
  launch control "$programs/kube-apiserver" --etcd-servers=http://127.0.0.1:2379 --advertise-address="$address" \
    --tls-cert-file=ca.crt --tls-private-key-file=key.pem --token-auth-file=tokens.csv --authorization-mode=Node,RBAC \
    --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
}

await_api() { await inside curl --noproxy '*' --fail --cacert ca.crt --oauth2-bearer "$(<"$state/token")" "https://127.0.0.1:6443$1"; }

start_api() {
  launch_api
  await_api /readyz
}

describe() {
  echo "credentials $state"
  echo "api $(<"$state/holder")"
  echo "network $(<"$state/holder")"
  cat "$state/processes"
}
