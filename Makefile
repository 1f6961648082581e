PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: venv demo test quick lint

venv: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: venv
	.venv/bin/opnsense-lb demo

test: venv
	.venv/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -m 'not exhaustive'

# What needs no server and no playbook: seconds.
quick: venv
	.venv/bin/pytest tests/core

lint: venv
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/ansible-lint
