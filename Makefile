PYTHON ?= python3
RELEASE = 26.7.2
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Without bytecode, each pass of a test would compile the library anew.
unexport PYTHONDONTWRITEBYTECODE
# Tests spend much of their time waiting, so there are more workers than a small machine has cores.
PYTEST = .venv/bin/pytest --numprocesses=3 --dist=worksteal -ra --release=$(RELEASE)

.PHONY: venv demo dist test test-versions image-test alerts-test quick histories faults lint bench bench-status bench-against bench-traffic soak docs

venv: .venv/installed

.venv/installed: pyproject.toml galaxy.yml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Enough to run the command. It has no development tools, and one collection in place of all of `ansible`.
.venv/runnable: pyproject.toml galaxy.yml
	$(PYTHON) -m venv .venv
	.venv/bin/python deploy/install.py --editable .venv
	touch $@

demo: $(or $(wildcard .venv/installed),.venv/runnable)
	.venv/bin/opnsense-lb demo

# The wheel, the source distribution, the collection and the chart, in dist/.
dist: venv
	.venv/bin/python deploy/package.py dist

test: venv
	$(PYTEST) -m 'not exhaustive'

# Installs two Pythons from conda-forge, and the package with its dependencies in each.
test-versions: venv
	.venv/bin/python tests/versions/run.py

# Builds deploy/Containerfile and runs the chart's pods from it. Needs root, buildah, runc and debootstrap.
image-test: venv
	.venv/bin/pytest --verbose --capture=tee-sys --release=$(RELEASE) tests/image/as_a_container.py

# Needs prometheus and promtool.
alerts-test: venv
	.venv/bin/pytest tests/alerts/with_promtool.py tests/alerts/with_prometheus.py

# What needs no server and no playbook, but for the random histories and other sweeps.
quick: venv
	.venv/bin/pytest --numprocesses=2 --dist=worksteal --ignore-glob='*/test*_histories.py' -m 'not sweep' tests/core

HISTORIES ?= 60
histories: venv
	HISTORIES=$(HISTORIES) .venv/bin/pytest --numprocesses=2 --dist=worksteal -k histories tests/core

faults: venv
	$(PYTEST) tests/faults

lint: venv
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy benchmarks deploy docs
	.venv/bin/lint-imports
	.venv/bin/ansible-lint

bench: venv
	.venv/bin/python -m benchmarks.bench

bench-status: venv
	.venv/bin/python -m benchmarks.status

# OTHER is another checkout, with its own .venv.
bench-against: venv
	.venv/bin/python -m benchmarks.against $(if $(SIZES),--sizes $(SIZES)) $(if $(ROUNDS),--rounds $(ROUNDS)) -- $(OTHER)

# Needs root. ONLY chooses rows, as in ONLY="dead-node leader".
bench-traffic: venv
	.venv/bin/python -m benchmarks.traffic $(if $(ONLY),--only $(ONLY)) $(ARGS)

soak: venv
	.venv/bin/python -m benchmarks.soak

docs: venv
	.venv/bin/python docs/generate.py
