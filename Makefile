PYTHON ?= python3
PIP = -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs outputs bench stress schemas

demo: .venv-demo/installed
	@.venv-demo/bin/asknown demo

test: .venv/installed
	.venv/bin/python -m pytest -q -n auto

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/installed
	mkdir -p build
	for page in README.md CHANGELOG.md; do sed 's|](docs/|](|g' $$page > build/$$page; done
	.venv/bin/typer asknown.cli utils docs --name asknown --output build/commands.md
	.venv/bin/zensical build --strict --clean

outputs: .venv/installed
	ASKNOWN_REFRESH=1 .venv/bin/python -m pytest -q tests/manual

bench: .venv/installed
	.venv/bin/python -m benchmarks $(ROWS)

stress: .venv/installed
	.venv/bin/python -m stress

schemas: .venv/installed
	.venv/bin/python -m tests.schemas

.venv-demo/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --editable .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable '.[dev]'
	touch $@
