# Installs the tools that check and test the console. Building and running it need none of them.

CONSOLE := ../../../console
TOOLS := node_modules/.package-lock.json
BIOME := node_modules/.bin/biome check --error-on-warnings --config-path=$(CONSOLE)

.PHONY: install lint format

install: $(TOOLS)

lint: $(TOOLS)
	go run $(CONSOLE)/apitypes >$(CONSOLE)/api.d.ts
	node_modules/.bin/tsc -p $(CONSOLE)
	node_modules/.bin/tsc -p .
	$(BIOME) $(CONSOLE)/static browser

format: $(TOOLS)
	$(BIOME) --write $(CONSOLE)/static browser

$(TOOLS): package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
