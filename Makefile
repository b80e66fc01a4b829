# make crawl [URL=...] [ARGS=...]   crawl the bundled demo site, or a real one
# make test                         run every check
# make test ONLY=tests/urls         run some tests and no linter; ONLY takes pytest's arguments
# make lint                         run the linters alone
# make test-lowest [ONLY=...]       run the tests on the lowest versions that pyproject.toml allows
# make test-newest [ONLY=...]       run the tests on the newest Python and the newest libraries
# make test-cluster                 run the features' tests on a Redis Cluster
# make test-long                    run the tests that are too slow for every run
# make test-rabbitmq                run the tests that need a RabbitMQ server
# make benchmarks [ARGS=...]        measure celeriac beside its peers
# make constraints                  pin the newest versions in constraints.txt

PYTHON ?= python3
BIN := .venv/bin
# The benchmarks compare Redis's costs with this commit's.
RELEASE := 6293ac5
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# pip compiles every library, but no editable install. Under PYTHONDONTWRITEBYTECODE, each new process would do it.
COMPILE := $(BIN)/python -m compileall -q crawler tasks settings src
export PATH := $(PATH):$(CURDIR)/.tools/redis-server/bin

# Through the environment, so that neither make nor the shell reads anything into a URL.
unexport URL
export SEED := $(value URL)

PYTEST = pytest -m "not rabbitmq and not long" $(or $(ONLY),--numprocesses 4 --dist loadfile)
# $(call for,WORD,PROGRAM) is PROGRAM if the chosen tests mention WORD, so that a part installs only what it uses.
for = $(shell grep -rqi --include='*.py' $1 $(or $(wildcard $(subst ::, ,$(ONLY))),tests) && echo $2)
# Those that users install. The test tools have no lower bounds, so `test-lowest` adds their newest versions.
EXTRAS = $(shell sed -n 's/.*"celeriac\(\[.*\]\)".*/\1/p' pyproject.toml)
PROGRAMS = redis-server
PROGRAMS += $(call for,browser,chromium)
PROGRAMS += $(call for,postgres,postgres)
PROGRAMS += $(call for,pgbouncer,pgbouncer)
PROGRAMS += $(call for,mongo,mongod)
PROGRAMS += $(call for,valkey,valkey-server newest-redis)
PROGRAMS += $(call for,compose,docker-compose)
PROGRAMS += $(call for,nginx,nginx)
PROGRAMS += $(call for,promtool,promtool)

.PHONY: crawl lint test test-lowest test-newest programs test-cluster test-long test-rabbitmq benchmarks constraints

crawl: .venv/installed
	@scripts/install redis-server
	@if [ -n "$$SEED" ]; then $(BIN)/celeriac crawl $(ARGS) -- "$$SEED"; else $(BIN)/celeriac demo $(ARGS); fi

lint: .venv/installed-dev
	@scripts/install luacheck
	luacheck --quiet crawler/frontier/lua
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(if $(ONLY),,lint) .venv/installed-dev programs
	@$(COMPILE)
	$(BIN)/$(PYTEST)

test-lowest: .tools/uv/bin/uv programs
	$< venv --quiet --clear --python $(BIN)/python .tools/lowest
	$< pip install --quiet --python .tools/lowest --resolution lowest-direct --editable '.$(EXTRAS)'
	$< pip freeze --quiet --exclude-editable --python .tools/lowest > .tools/lowest/versions.txt
	$< pip install --quiet --compile-bytecode --python .tools/lowest --constraint .tools/lowest/versions.txt --editable '.[dev]'
	.tools/lowest/bin/$(PYTEST)

test-newest: .tools/uv/bin/uv programs
	@scripts/install newest-python
	$< venv --quiet --clear --python .tools/python/bin/python .tools/newest
	$< pip install --quiet --compile-bytecode --python .tools/newest --editable '.[dev]'
	.tools/newest/bin/$(PYTEST)

programs:
	@scripts/install $(PROGRAMS)

test-cluster: .venv/installed-dev programs
	ON_A_CLUSTER=1 $(BIN)/pytest tests/features -m "not long" --numprocesses 4 --dist loadfile

test-long: .venv/installed-dev programs
	$(BIN)/pytest -m long --numprocesses 2

test-rabbitmq: .venv/installed-dev
	@scripts/install redis-server newest-rabbitmq
	$(BIN)/pytest -m rabbitmq

benchmarks: .venv/installed .tools/peers/installed .tools/release/bin/celeriac
	@scripts/install redis-server nginx wget manuals
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(ARGS)

# soupsieve comes with type stubs and stays unpinned: its newest version refuses Python 3.11.2, which Debian 12 has.
constraints:
	$(PYTHON) -m venv --clear .tools/newest
	.tools/newest/bin/pip install --quiet --editable '.[dev]'
	{ head -n 1 constraints.txt; .tools/newest/bin/pip freeze --all --exclude pip --exclude soupsieve --exclude-editable; } > .tools/constraints.txt
	mv .tools/constraints.txt constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "celeriac needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	@PYTHON='$(PYTHON)' scripts/install venv
	@echo "Making the virtual environment in .venv" >&2
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing celeriac in .venv" >&2
	@$(INSTALL) --editable . >&2
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing celeriac, its extras and its test tools in .venv" >&2
	@$(INSTALL) --editable '.[dev]' >&2
	@touch $@ .venv/installed

.tools/uv/bin/uv: | $(BIN)/pip
	@$(PYTHON) -m venv .tools/uv
	@.tools/uv/bin/pip install --quiet --disable-pip-version-check uv

.tools/release/bin/celeriac:
	@echo "Installing the release in .tools/release" >&2
	@$(PYTHON) -m venv .tools/release
	@git show $(RELEASE):constraints.txt > .tools/release/constraints.txt
	@.tools/release/bin/pip install --quiet --disable-pip-version-check --constraint .tools/release/constraints.txt \
		'celeriac @ git+file://localhost$(CURDIR)@$(RELEASE)'

.tools/peers/installed: benchmarks/peers/requirements.txt
	@echo "Installing the other crawlers in .tools/peers" >&2
	@$(PYTHON) -m venv .tools/peers
	@.tools/peers/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
