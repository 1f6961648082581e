PYTHON ?= python3
RELEASE = 26.7.2
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Tests spend much of their time waiting, so there are more workers than a small machine has cores.
PYTEST = .venv/bin/pytest --numprocesses=3 --dist=worksteal -ra --release=$(RELEASE)

.PHONY: venv demo test test-versions quick faults lint bench bench-against soak docs

venv: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: venv
	.venv/bin/opnsense-lb demo

test: venv
	$(PYTEST) -m 'not exhaustive'

# Installs two Pythons from conda-forge, and the package with its dependencies in each.
test-versions: venv
	.venv/bin/python tests/versions/run.py

# What needs no server and no playbook: about a minute.
quick: venv
	.venv/bin/pytest --numprocesses=2 --dist=worksteal tests/core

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

# OTHER is another checkout, with its own .venv.
bench-against: venv
	.venv/bin/python -m benchmarks.against $(if $(SIZES),--sizes $(SIZES)) $(if $(ROUNDS),--rounds $(ROUNDS)) -- $(OTHER)

soak: venv
	.venv/bin/python -m benchmarks.soak

docs: venv
	.venv/bin/python docs/render_reference.py
