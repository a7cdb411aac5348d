# Only Go and make are needed: tools are pinned under tools/, and scripts/need
# installs the servers that are missing. ARGS goes to the target's program.

ARGS ?=
PKG ?=
SEED ?= $(shell date +%s)
BIN ?= bin
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

BUF := go tool -modfile=tools/buf/go.mod buf
GOLANGCI_LINT := go tool -modfile=tools/lint/go.mod golangci-lint
OPENAPI := internal/api/http/inventory.swagger.json
LDFLAGS = -X github.com/inventoryd/inventoryd/internal/version.version=$(VERSION)
TEST_NEEDS := redis postgres haproxy nginx prometheus nftables jq curl
WITH_ENVOY = INVENTORY_TEST_ENVOY=$$(scripts/envoy)
# A cached result would not notice a change in a program that a test starts, and `make lint` runs go vet.
GO_TEST := go test -count=1 -vet=off
WITH_SERVERS = $(WITH_ENVOY) INVENTORY_TEST_MODERN_REDIS=$${INVENTORY_TEST_MODERN_REDIS:-$$(scripts/modern-redis)}
# internal/store takes longest, so it starts first.
QUICK_PKG := ./internal/store/... ./client/... ./server/... ./internal/api/... ./internal/batch/... ./internal/load/... ./internal/redis/local

# Debian keeps haproxy and nginx off an ordinary user's PATH.
export PATH := $(PATH):/usr/local/sbin:/usr/sbin

.PHONY: help build run cluster test-quick test interop soak lint format generate check-generated bench compare dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build inventoryd and inventoryctl into bin/
	$(if $(RELEASE),CGO_ENABLED=0 )go build $(if $(RELEASE),-trimpath )-ldflags '$(if $(RELEASE),-s -w )$(LDFLAGS)' -o $(BIN)/ ./server/cmd/inventoryd ./client/cmd/inventoryctl

run: build ## Serve gRPC on 127.0.0.1:50051 and the console on 127.0.0.1:50080, with a private durable Redis
	@scripts/need redis
	INVENTORY_HTTP_LISTEN=$${INVENTORY_HTTP_LISTEN:-127.0.0.1:50080} $(BIN)/inventoryd $(ARGS)

cluster: build ## Serve on 127.0.0.1:50051 through Envoy and three replicas; takes BALANCER=haproxy or nginx
	@scripts/need redis
	@scripts/cluster $(BIN)/inventoryd $(ARGS)

test-quick: ## Run the short tests, which need only Redis
	@scripts/need redis
	$(GO_TEST) -short -timeout=5m $(or $(PKG),$(QUICK_PKG)) $(ARGS)

# Without GORACE, the race detector sleeps for a second at the end of each package.
test: ## Run the tests of every package under the race detector
	@scripts/need cc $(TEST_NEEDS)
	$(WITH_SERVERS) GORACE="atexit_sleep_ms=0 $$GORACE" $(GO_TEST) -race -timeout=30m $(or $(PKG),./...) $(ARGS)

interop: ## Check the packages in sdk/, the README's commands and the console; needs pip, npm, Maven and Chromium
	@scripts/need redis pip npm maven chromium
	$(MAKE) -C internal/testing/e2e/console install
	sdks=$$(mktemp -d) && trap 'rm -rf "$$sdks"' EXIT && $(MAKE) -j3 -C sdk DEST="$$sdks" && INVENTORY_TEST_SDKS="$$sdks" \
		$(WITH_ENVOY) $(GO_TEST) -tags interop $(or $(PKG),./internal/testing/e2e/interop ./internal/testing/e2e/console) $(ARGS)

soak: ## Run the long forms of the tests, with a new seed; takes SEED and INVENTORY_TEST_REDIS
	@scripts/need $(TEST_NEEDS)
	INVENTORY_SOAK=$(SEED) $(WITH_SERVERS) $(GO_TEST) -p=1 -timeout=2h $(or $(PKG),./...) $(ARGS)

lint: ## Run go vet, golangci-lint, luacheck and buf lint, and tsc and Biome on the console
	@scripts/need luacheck npm
	go vet ./...
	$(GOLANGCI_LINT) run
	luacheck --quiet internal
	$(BUF) lint
	$(MAKE) -C internal/testing/e2e/console lint

format: ## Format the Go code
	$(GOLANGCI_LINT) fmt

generate: ## Regenerate the Go code of the API, its OpenAPI file, and the lists of methods in deploy/
	$(BUF) generate
	go run ./internal/deploygen

check-generated: ## Fail if the generated code or go.mod is out of date
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(BUF) generate -o "$$fresh" && \
		diff -ru -x '*.proto' -x '*_test.go' proto "$$fresh/proto" && \
		diff -u $(OPENAPI) "$$fresh/$(OPENAPI)" || { echo 'Run make generate.' >&2; exit 1; }
	go run ./internal/deploygen -check
	go mod tidy -diff

bench: ## Time the service against the usual design
	@scripts/need redis haproxy
	$(WITH_ENVOY) go run ./internal/bench/cmd/bench $(ARGS)

compare: ## Run the service and its rivals through the same sales
	@scripts/need redis
	go run ./internal/bench/cmd/compare $(ARGS)

dist: ## Build static archives for Linux and macOS into dist/
	scripts/dist $(or $(VERSION),devel) $(ARGS)

clean: ## Remove bin/ and dist/
	rm -rf bin dist
