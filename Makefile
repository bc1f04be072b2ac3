# The folder in which e2e/tools looks first.
CACHE := $(if $(filter Darwin,$(shell uname -s)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
TOOLS := $(CACHE)/timetrack/bin
# Halves the time of a build that is never run.
UNOPTIMIZED := -gcflags='all=-N -l -dwarf=false'

prometheus       := github.com/prometheus/prometheus/cmd/prometheus@v0.316.0
victoria-metrics := github.com/VictoriaMetrics/VictoriaMetrics/app/victoria-metrics@v1.151.0
mailpit          := github.com/axllent/mailpit@v1.33.1
golangci-lint    := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

stamp = $(TOOLS)/.$(1)-$(lastword $(subst @, ,$($(1))))

.PHONY: test tools lint portability bench release

# bench/ holds only benchmarks.
test: tools
	go test $(TESTFLAGS) ./...
	go test -C e2e $(TESTFLAGS) ./...

# Without npm, the tests that need its packages skip.
tools: $(foreach tool,prometheus victoria-metrics mailpit,$(call stamp,$(tool))) $(if $(shell command -v npm),node_modules)

lint: $(call stamp,golangci-lint) node_modules
	set -e; for module in . e2e bench; do (cd $$module && go mod tidy -diff && go vet ./... && $(TOOLS)/golangci-lint run ./...); done
	npm run check
	go generate ./tracker && git diff --exit-code tracker/writer_abilities.go

# The timer has assembly for amd64 and arm64, and a portable twin. The race detector hides its allocations and its lock.
portability:
	go test ./tracker
	go test -tags purego ./tracker ./tracker/timing
	GOARCH=arm64 go test -exec qemu-aarch64 ./tracker ./tracker/timing
	GOARCH=386 go vet ./tracker
	GOOS=darwin GOARCH=arm64 go build $(UNOPTIMIZED) ./...
	GOOS=windows GOARCH=amd64 go build $(UNOPTIMIZED) ./...

# One package at a time, so that each has the machine to itself.
bench: tools
	cd bench && go test -p 1 -run '^$$' -bench . -timeout 0 ./...
	cd bench && go test -run '^$$' -bench 'Span/21' ./timer -monotonic -only 'clock|timetrack|client_golang'

release:
	deploy/release.sh $(VERSION)

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

# Each tool is built in a throwaway module, since `go install` refuses modules that have replace directives.
# The tag leaves out Prometheus's service discovery, which is most of its build.
define tool_rule
$(call stamp,$(1)):
	mkdir -p $(TOOLS)
	dir=$$$$(mktemp -d) && cd $$$$dir && go mod init tool && go get $($(1)) && \
		GOGC=400 go build -mod=mod -tags remove_all_sd -ldflags=-w -o $(TOOLS)/$(1) $(firstword $(subst @, ,$($(1)))) && rm -r $$$$dir
	touch $$@
endef
$(foreach tool,prometheus victoria-metrics mailpit golangci-lint,$(eval $(call tool_rule,$(tool))))
