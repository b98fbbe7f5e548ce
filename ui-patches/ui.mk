# The Cluster access page. Go alone builds it; Node runs its linters and its browser tests.
.PHONY: page page-tools page-test-tools lint-page clean-page

# server/page embeds the bundle, so whatever compiles the patched server needs it.
patched: page
page:
	@GOWORK=off go run ./hack/page

PAGE_TOOLS := ui-patches/node_modules/.package-lock.json
page-tools: $(PAGE_TOOLS)
$(PAGE_TOOLS): ui-patches/package-lock.json
	@command -v npm >/dev/null || { echo 'Checking ui-patches/ needs Node.js 20.19 or later, with npm.' >&2; exit 1; }
	cd ui-patches && npm ci --no-audit --no-fund --loglevel=error

lint: lint-page
lint-page: page-tools
	cd ui-patches && npm run --silent lint

# go test shows a skip only with -v, so say it here. With CI set, stop before the long run.
PAGE_BROWSER := $(firstword $(foreach name,chromium chromium-browser google-chrome,$(shell command -v $(name))))
test-e2e: page-test-tools
ifneq ($(and $(PAGE_BROWSER),$(shell command -v node),$(shell command -v npm)),)
page-test-tools: page-tools
else ifneq ($(CI),)
page-test-tools:
	@echo 'CI is set, and the browser tests need node, npm and chromium on PATH.' >&2; exit 1
else
page-test-tools:
	@echo 'SKIPPING the browser tests of the Cluster access page: they need node, npm and chromium on PATH.'
endif

clean: clean-page
clean-page:
	rm -rf server/page/bundle ui-patches/test-results
