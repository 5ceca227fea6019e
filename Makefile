# Settings such as OFFLINE=1 or WHERRY_API_PORT are described in docs/operating.md.
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory
export CGO_ENABLED := 0
KUBE_PROGRAMS := kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy

.PHONY: up down clean demo rotate-token rotate-storage-key build tools offline-images dist schema-fixture
.PHONY: test test-long faults outages soak bench scale differential lint generate help compose FORCE

up: compose ## Build the images and start the cluster; returns when it is usable
	@scripts/up

down: compose ## Stop the cluster and keep its data
	@docker compose down --remove-orphans

clean: compose ## Remove the cluster's containers, data and credentials
	@scripts/clean

demo: up ## Start the cluster, apply examples/hello.yaml, fetch it and print its trace
	@scripts/demo

rotate-token: compose ## Replace the administrator's token; the old one stops working at once
	@docker compose run --rm --no-deps init init rotate token

rotate-storage-key: compose ## Replace the key that protects the stored Secrets
	@docker compose run --rm --no-deps init init rotate storage-key

build: compose ## Build every image, the anchor included, and start nothing
	@scripts/base-images
	@scripts/build-images

test: compose bin/gotestsum bin/golangci-lint tools ## Run lint, unit, integration and e2e tests and a minute of faults, on clusters of their own
	@scripts/test $(STAGES)

test-long: compose bin/gotestsum bin/helm tools ## Run the e2e tests that take minutes, Helm and an operator among them
	@scripts/test long

.PHONY: test-hosts
test-hosts: compose bin/gotestsum tools ## Test a server, hosts that join it and restarts, on Docker engines of its own; needs root
	@scripts/test-hosts

faults: compose bin/gotestsum tools ## Check what clients see while a cluster of its own is broken; DURATION=1m SEED= REPLICAS=0
	@scripts/faults faults

outages: compose bin/gotestsum tools ## Stop parts of a cluster of its own, fail Postgres over, and time the recovery; DURATION=5m REPLICAS=0
	@scripts/faults outages

soak: compose bin/gotestsum tools ## See whether churn leaves memory and the database flat; DURATION=1h REPLICAS=0
	@scripts/faults soak

bench: compose ## Compare speed and memory with Kubernetes', side by side; ROUNDS=3 ROWS= SIDES= PROFILES=
	@scripts/bench compare

scale: compose ## See whether the cost of a pod and a Service stays level at ten times the size; NODES=1000 SERVICES=5000
	@scripts/bench scale

differential: compose bin/etcd bin/kube-apiserver ## Compare Wherry's answers with kube-apiserver's; KIND=Pod runs one kind
	@scripts/differential '$(KIND)'

.PHONY: conformance
conformance: compose $(addprefix bin/,conformance e2e.test ginkgo agnhost nonewprivs sample-apiserver etcd kubectl) ## Run Kubernetes' conformance suite, or continue a stopped run; FOCUS=REGEX PARALLEL=8
	@scripts/conformance

lint: bin/golangci-lint ## Run golangci-lint, go vet and shellcheck
	@scripts/lint

tools: bin/kubectl bin/wherry bin/kubectl-wherry ## Build bin/kubectl and bin/wherry

offline-images: ## Make busybox:latest and nginx:latest from Debian's packages, unless they exist
	@scripts/offline-images

dist: compose ## Build dist/wherry-VERSION.tar.gz, which needs no source; PLATFORMS=linux/amd64 narrows the CLIs
	@scripts/dist

schema-fixture: ## Record a small database of the newest schema version, which every later one must open
	@scripts/with-postgres go test -count 1 -run TestEverySchemaVersionOpensWhole ./services/gateway/tests -make-schema-fixture

generate: bin/buf bin/protoc-gen-go bin/protoc-gen-go-grpc ## Generate the gRPC code from proto/
	cd proto && PATH="$(CURDIR)/bin:$$PATH" buf generate

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-19s %s\n", $$1, $$2}' Makefile

compose:
	@scripts/check-engine
	@scripts/install-compose

# Go knows better than make whether this is up to date.
bin/wherry: FORCE
	@go build -ldflags '-s -w' -o $@ ./services/cli

bin/conformance: FORCE
	@go build -o $@ ./e2e/conformance

bin/e2e.test: tools/conformance/go.mod
	@echo 'Building bin/e2e.test; the first time, this can take half an hour.' >&2
	@GOWORK=off go -C tools/conformance test -c -vet=off -ldflags "-s -w $(KUBE_FLAGS)" -o ../../$@ k8s.io/kubernetes/test/e2e

bin/kubectl-wherry: | bin/wherry
	@ln -sf wherry $@

# tool PROGRAM,MODULE,PACKAGE[,LDFLAGS]: a program pinned in tools/MODULE.
define tool
bin/$1: tools/$2/go.mod
	@echo 'Building bin/$1; the first time, this can take a few minutes.' >&2
	@GOWORK=off go -C tools/$2 build -ldflags "-s -w $4" -o ../../bin/$1 $3
	@touch bin/$1
endef

pinned = $(shell sed -n 's|.*$2 \(v[0-9.]*\).*|\1|p' tools/$1/go.mod)
KUBE := $(call pinned,kubectl,k8s.io/kubernetes)
KUBE_FLAGS := $(foreach p,k8s.io/component-base/version k8s.io/client-go/pkg/version,\
	-X $p.gitVersion=$(KUBE) -X $p.gitMajor=1 -X $p.gitMinor=$(word 2,$(subst ., ,$(KUBE))))
COMPOSE := github.com/docker/compose/v5
HELM := helm.sh/helm/v4

$(eval $(call tool,kubectl,kubectl,k8s.io/kubernetes/cmd/kubectl,$(KUBE_FLAGS)))
$(foreach p,$(KUBE_PROGRAMS),$(eval $(call tool,$p,peer,k8s.io/kubernetes/cmd/$p,$(KUBE_FLAGS))))
$(eval $(call tool,ginkgo,conformance,github.com/onsi/ginkgo/v2/ginkgo))
$(foreach p,agnhost nonewprivs,$(eval $(call tool,$p,conformance,k8s.io/kubernetes/test/images/$p)))
$(eval $(call tool,sample-apiserver,conformance,k8s.io/sample-apiserver))
$(eval $(call tool,kine,kine,github.com/k3s-io/kine))
$(eval $(call tool,etcd,peer,go.etcd.io/etcd/server/v3))
$(eval $(call tool,helm,helm,$(HELM)/cmd/helm,-X $(HELM)/internal/version.version=$(call pinned,helm,$(HELM))))
$(eval $(call tool,docker-compose,compose,$(COMPOSE)/cmd,-X $(COMPOSE)/internal.Version=$(call pinned,compose,$(COMPOSE))))
$(eval $(call tool,nats-server,nats,github.com/nats-io/nats-server/v2))
$(eval $(call tool,golangci-lint,lint,github.com/golangci/golangci-lint/v2/cmd/golangci-lint))
$(eval $(call tool,gotestsum,gotestsum,gotest.tools/gotestsum))
$(eval $(call tool,buf,buf,github.com/bufbuild/buf/cmd/buf))
$(eval $(call tool,protoc-gen-go,proto,google.golang.org/protobuf/cmd/protoc-gen-go))
$(eval $(call tool,protoc-gen-go-grpc,proto,google.golang.org/grpc/cmd/protoc-gen-go-grpc))
