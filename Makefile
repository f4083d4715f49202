# `make help` lists the targets. KUBE_VERSION (1.34 or 1.37) and KUBE_BIN_DIR choose the control plane.

NODES ?= 4
SEED ?= 1
FUZZ_TIME ?= 30s
# For example: make test TEST_FLAGS=-race
TEST_FLAGS ?=
ARGS ?=
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
TOOLS := hack/tools/release hack/tools/cert-manager

.DEFAULT_GOAL := build
.PHONY: help build demo cluster test e2e release-test e2e-operators e2e-frameworks chaos fuzz bench lint vet generate verify image dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/muster, and bin/kubectl-muster as a link to it
	go build -o bin/muster ./cmd/muster
	ln -sf muster bin/kubectl-muster

demo: ## Two gangs compete for a local cluster, and one recovers from a crash
	@go build -o bin/demo ./test/cluster/cmd/demo
	@bin/demo

cluster: ## A local cluster of NODES simulated nodes with Muster; writes bin/kubeconfig; ARGS=-h lists the options
	@go build -o bin/cluster ./test/cluster/cmd/cluster
	@exec bin/cluster -nodes $(NODES) $(ARGS)

test: ## Unit tests, and integration tests on a real control plane
	go test -timeout 40m -count 1 $(TEST_FLAGS) ./...
	go -C hack/tools/release test ./...

e2e: ## The chart and real PyTorch on two real kubelets, and JobSet and LeaderWorkerSet on simulated nodes (root)
	test/e2e/install-deps.sh
	go test -timeout 40m -count 1 -p 1 -tags e2e -skip Frameworks $(ARGS) ./test/e2e/...

release-test: ## The binary renders what Helm does, and go install and make dist each give one that runs a gang
	go test -timeout 30m -count 1 -tags e2e -run 'Helm|ReleaseFrom' ./test/integration/install

e2e-operators: ## All six operators on simulated nodes, and real PyTorch through two of them (root)
	test/e2e/install-deps.sh
	OPERATORS=all go test -timeout 60m -count 1 -tags e2e $(ARGS) ./test/e2e/operators
	OPERATORS=all go test -timeout 60m -count 1 -tags e2e -run Operators $(ARGS) ./test/e2e

e2e-frameworks: ## Every other framework on those kubelets (root)
	test/e2e/install-deps.sh frameworks
	go test -timeout 60m -count 1 -tags e2e -run Frameworks -v $(ARGS) ./test/e2e

chaos: ## Random gangs and faults from SEED; ARGS='-gangs 2000 -faults 200' is the long run
	go test -timeout 4h -count 1 -v ./test/chaos -seed $(SEED) $(ARGS)

fuzz: ## Every fuzzer in turn, for FUZZ_TIME each
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZ_TIME) "./$${file%/*}" || exit 1; done

bench: ## Muster beside Kubernetes' own gang scheduling, or with ARGS='-baseline REVISION' beside another build; writes bin/bench.json
	go run ./test/bench $(ARGS)

lint: ## golangci-lint on all code, tests included
	$(GOLANGCI_LINT) run ./...
	for tool in $(TOOLS); do (cd $$tool && $(GOLANGCI_LINT) run ./...) || exit 1; done

vet: ## go vet on all code
	go vet -tags e2e,bench ./...
	for tool in $(TOOLS); do go -C $$tool vet ./... || exit 1; done

generate: ## Regenerate the kustomize base from the chart
	go generate ./...

verify: lint vet test ## All that a change must pass, but for e2e

image: ## The image for amd64 and arm64, with no Docker daemon; ARGS=-h lists the options
	go -C hack/tools/release run . image $(ARGS)

dist: ## Release archives with checksums, in dist/
	go -C hack/tools/release run . dist $(ARGS)

clean: ## Remove what was built in the checkout
	rm -rf bin dist
