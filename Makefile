# Each goal first installs the Debian packages it lacks (scripts/need).

PREFIX ?= /usr/local
RELEASE := .build/release/ferry
DEBUG := .build/debug/ferry
DESKTOP := .build/release/ferry-desktop
VENV := .build/test-venv
# Extra flags for the debug build, and extra arguments for the goal's own command.
SWIFT_FLAGS ?=
ARGS ?=
# Tests at once. With all of them at once, a slow machine or a sanitizer runs into the handshake's time limit.
TEST_WIDTH ?= 12
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: build demo debug test compat storage internet docs lint format bench soak fuzz install uninstall deb clean
.PHONY: test-radio desktop test-desktop install-desktop deb-desktop

build: $(RELEASE)

# A file rule, so that `sudo make install` after `make build` needs no Swift on root's path.
$(RELEASE): Package.swift $(shell find Sources)
	@scripts/need build
	swift build --configuration release --static-swift-stdlib --product ferry
	@touch $@

demo: $(RELEASE)
	@scripts/demo $(RELEASE)

# The command, the examples and the tests. An import that Package.swift does not declare is an error.
debug:
	@scripts/need build lab
	@scripts/imports
	swift build --build-tests --quiet $(SWIFT_FLAGS)

# Everything is fetched and built first, because the lab has no way out.
test: debug
	@scripts/need test
	@$(MAKE) --no-print-directory $(VENV)/installed
	@SWT_EXPERIMENTAL_MAXIMUM_PARALLELIZATION_WIDTH=$(TEST_WIDTH) scripts/test $(ARGS)

compat: debug
	@scripts/need compat
	scripts/compat --ferry $(DEBUG) $(ARGS)

storage: debug
	@scripts/need storage
	$(AS_ROOT) scripts/storage --ferry $(DEBUG) $(ARGS)

internet: debug
	@scripts/need internet
	@$(MAKE) --no-print-directory $(VENV)/installed
	scripts/internet --ferry $(DEBUG) $(ARGS)

test-radio: debug
	@scripts/need test-radio
	scripts/radio --ferry $(DEBUG) $(ARGS)

docs: debug
	@scripts/need docs
	scripts/docs --ferry $(DEBUG) $(ARGS)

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
	@$(MAKE) --no-print-directory $(VENV)/installed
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

# The window. Package.swift has its targets only under FERRY_DESKTOP, so no other goal needs GTK.
desktop: $(DESKTOP)

$(DESKTOP): $(RELEASE)
	@scripts/need desktop
	FERRY_DESKTOP=1 swift build --configuration release --static-swift-stdlib --product ferry-desktop
	@touch $@

test-desktop: debug
	@scripts/need desktop test-desktop
	@FERRY_DESKTOP=1 scripts/imports
	FERRY_DESKTOP=1 swift build --quiet --product ferry-desktop $(SWIFT_FLAGS)
	scripts/desktop --ferry $(DEBUG) $(ARGS)

install-desktop: install $(DESKTOP)
	@scripts/install $(DESKTOP) "$(PREFIX)" "$(DESTDIR)"

deb-desktop: deb $(DESKTOP)
	@scripts/deb $(DESKTOP) .

clean:
	rm -rf .build ferry_*.deb ferry-desktop_*.deb
