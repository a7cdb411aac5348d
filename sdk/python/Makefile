# The two targets that ../CONFORMANCE.md asks for.

PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip --quiet --disable-pip-version-check

.PHONY: check install

check: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --quiet

# Installing the package generates its code, here in src/.
.venv/installed: pyproject.toml requirements-dev.txt generate.py ../../proto/inventory/v1/inventory.proto
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) install --no-compile -r requirements-dev.txt --editable .
	touch $@

install:
	$(if $(DEST),,$(error Set DEST to a folder outside the checkout))
	$(PYTHON) $(PIP) wheel --no-deps --wheel-dir '$(DEST)' .
	$(PYTHON) -m venv --clear --without-pip '$(DEST)/venv'
	$(PYTHON) $(PIP) --python '$(DEST)/venv/bin/python' install --no-compile '$(DEST)'/inventoryd-*.whl
	cp driver/*.py '$(DEST)'
	printf '#!/bin/sh\nexec "%s/venv/bin/python" "%s/%s"\n' '$(DEST)' '$(DEST)' with_threads.py >'$(DEST)/driver'
	printf '#!/bin/sh\nexec "%s/venv/bin/python" "%s/%s"\n' '$(DEST)' '$(DEST)' with_asyncio.py >'$(DEST)/driver-asyncio'
	chmod +x '$(DEST)'/driver*
