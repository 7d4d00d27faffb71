# Each goal first installs the Debian packages it lacks (scripts/need).

PREFIX ?= /usr/local
RELEASE := .build/release/ferry
VENV := .build/test-venv
# Extra flags for the debug build, and extra arguments for the goal's own command.
SWIFT_FLAGS ?=
ARGS ?=
# Tests at once. With all of them at once, a slow machine or a sanitizer runs into the handshake's time limit.
TEST_WIDTH ?= 12

.PHONY: build demo test lint format bench soak fuzz install uninstall deb clean

build: $(RELEASE)

# A file rule, so that `sudo make install` after `make build` needs no Swift on root's path.
$(RELEASE): Package.swift $(shell find Sources)
	@scripts/need build
	swift build --configuration release --static-swift-stdlib --product ferry
	@touch $@

demo: $(RELEASE)
	@scripts/demo $(RELEASE)

# Everything is fetched and built first, because the lab has no way out.
test:
	@scripts/need build test
	@$(MAKE) --no-print-directory $(VENV)/installed
	swift build --build-tests $(SWIFT_FLAGS)
	SWT_EXPERIMENTAL_MAXIMUM_PARALLELIZATION_WIDTH=$(TEST_WIDTH) scripts/lab swift test --skip-build $(ARGS)

$(VENV)/installed: Tests/requirements.txt
	/usr/bin/python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

lint:
	@scripts/need lint
	@scripts/lint

format:
	@scripts/lint --fix

bench: $(RELEASE)
	@scripts/need bench
	swift build --configuration release --static-swift-stdlib --product nearby-round-trip
	scripts/bench --ferry $(RELEASE) $(ARGS)

soak: $(RELEASE)
	@scripts/need lab
	scripts/soak --ferry $(RELEASE) $(ARGS)

fuzz:
	@scripts/need build
	scripts/fuzz $(ARGS)

install: $(RELEASE)
	@scripts/need install
	@scripts/install $(RELEASE) "$(PREFIX)" "$(DESTDIR)"

uninstall:
	@scripts/install --remove "$(PREFIX)" "$(DESTDIR)"

deb: $(RELEASE)
	@scripts/need deb
	@scripts/deb $(RELEASE) .

clean:
	rm -rf .build ferry_*.deb
