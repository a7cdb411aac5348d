# Checks each language's package, and installs it in a folder of its own under DEST. See CONFORMANCE.md.

SDKS ?= $(patsubst %/Makefile,%,$(wildcard */Makefile))

.PHONY: all $(SDKS)
all: $(SDKS)

$(SDKS):
	$(if $(DEST),,$(error Set DEST to a folder outside the checkout))
	$(MAKE) -C $@ check
	mkdir -p '$(abspath $(DEST))/$@'
	$(MAKE) -C $@ install DEST='$(abspath $(DEST))/$@'
