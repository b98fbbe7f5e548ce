# Packages, the image, and the checks against upstream. The Makefile includes this file.
.PHONY: stock

# Stock keeps one patch, without which its controller would listen on every interface.
STOCK_LDFLAGS := $(subst extraBuildInfo=argocd-keyless,extraBuildInfo=,$(subst +keyless.$(KEYLESS_VERSION),,$(LDFLAGS)))
stock:
	@$(PATCH) copy stock '*-controller-listen-address.patch'
	@GOWORK='$(CURDIR)/.build/stock/go.work' $(BUILD) dist/stock/argocd ./hack/stock -ldflags '$(STOCK_LDFLAGS)'
