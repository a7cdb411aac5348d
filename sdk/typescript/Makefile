# See ../CONFORMANCE.md for what the targets must do.

NPM_FLAGS := --no-audit --no-fund --ignore-scripts

.PHONY: build check install
build: node_modules/.package-lock.json
	npm run --silent build

check: build
	npm run --silent lint
	npm test --silent

# Packing builds the package, and the driver is compiled against that.
install: node_modules/.package-lock.json
	$(if $(DEST),,$(error Set DEST to a folder outside the checkout))
	npm pack --silent --pack-destination '$(DEST)'
	npx tsc -p driver --outDir '$(DEST)/lib'
	cd '$(DEST)' && echo '{"private": true, "type": "module"}' > package.json && npm install $(NPM_FLAGS) ./inventoryd-*.tgz
	printf '#!/bin/sh\nexec node "$$(dirname "$$0")/lib/main.js"\n' > '$(DEST)/driver'
	chmod +x '$(DEST)/driver'

node_modules/.package-lock.json: package.json package-lock.json
	npm ci $(NPM_FLAGS)
