# See ../CONFORMANCE.md for the targets.

# These runs are too short to gain from the optimizing compiler.
MVN := MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" mvn --batch-mode --quiet

.PHONY: check install

check:
	$(MVN) verify

install:
	$(if $(DEST),,$(error Set DEST to a folder outside the checkout))
	$(MVN) -DskipTests -Dcheckstyle.skip install
	rm -rf '$(DEST)/project'
	cp -R driver '$(DEST)/project'
	cd '$(DEST)/project' && $(MVN) compile dependency:copy-dependencies
	cp driver/run '$(DEST)/driver'
	cp driver/run '$(DEST)/driver-blocking'
