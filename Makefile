# The tags keep containers/image and containers/storage free of C libraries.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath -tags=containers_image_openpgp,exclude_graphdriver_btrfs

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-devel)
LDFLAGS := -s -w -X github.com/netlayer/netlayer/internal/cli.version=$(VERSION)
QUICK = $(filter-out %/test/vm,$(shell GOFLAGS='$(GOFLAGS)' go list ./...))
UNIT = $(shell GOFLAGS='$(GOFLAGS)' go list ./pkg/... ./internal/...)
# Many tests run a built binary, whose changes Go's test cache does not see. lint runs all of vet.
GO_TEST := nice go test -count 1 -vet off -timeout 80m

.PHONY: build install test test-quick test-race test-integration test-netns test-vm bench lint fmt generate release help

build: ## Build bin/netlayer
	go build -ldflags '$(LDFLAGS)' -o bin/netlayer ./cmd/netlayer

install: ## Install netlayer in GOBIN
	go install -ldflags '$(LDFLAGS)' ./cmd/netlayer

# The emulated device leaves part of a core idle, which the other tests get.
test: ## Run every test; one whose tool is missing skips
	$(MAKE) --no-print-directory --keep-going --jobs 2 test-vm test-race test-integration

test-quick: ## Run every test but the VM's, without the race detector
	@$(GO_TEST) $(QUICK)

# Only the test binaries get cgo, not what they build. GORACE spares each process a second's sleep at its exit.
test-race: ## Run the unit tests under the race detector (needs a C compiler)
	@if CGO_ENABLED=1 go build -race runtime/race; then \
		CGO_ENABLED=1 $(GO_TEST) -race -exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0' $(UNIT); \
	elif [ -n "$$CI" ]; then \
		echo 'FAIL: the race detector needs a C compiler' >&2; exit 1; \
	else \
		echo 'SKIP: the race detector needs a C compiler; running the unit tests without it'; $(GO_TEST) $(UNIT); \
	fi

test-integration: ## Run every test but the unit tests and the VM's
	@$(GO_TEST) $(filter-out $(UNIT),$(QUICK))

test-netns: ## Run real plugins in network namespaces (needs root)
	go test -count 1 -timeout 30m ./test/netns/...

test-vm: ## Boot, rebase and roll back an ostree device in qemu (needs root)
	go test -count 1 -vet off -timeout 80m -v ./test/vm

bench: ## Print speed and memory as ratios to peers
	@go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 30m $(QUICK)

lint: ## Run go vet with and without the tags, golangci-lint and shellcheck
	go vet ./...
	GOFLAGS=-trimpath go vet ./...
	golangci-lint run
	shellcheck .ci/run $(shell find .ci hack internal layers test -name '*.sh')

fmt: ## Format the Go source
	golangci-lint fmt

generate: ## Rewrite the generated docs and the golden files
	@NETLAYER_UPDATE=1 go test -count 1 -run 'Generated|Golden' $(QUICK)

release: ## Write archives, RPMs, the image, the asset bundle and checksums into dist/
	go run ./hack/release -version '$(VERSION)' -ldflags '$(LDFLAGS)' -o dist $(RELEASE_FLAGS)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-17s %s\n", $$1, $$2}' Makefile
