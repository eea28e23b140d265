# Each target makes the virtual environment that it needs. Pass PYTHON=... to choose the interpreter.

PYTHON ?=
ARGS ?=

.PHONY: demo test lint wheel clean

# No Pioreactor software: Python 3.11 or later will do.
demo: .venv-demo/ready
	.venv-demo/bin/pio-shrinkage demo $(or $(ARGS),--device od --yes)

# Against the real Pioreactor software, which needs Python 3.13.
test: .venv/ready
	.venv/bin/pytest $(ARGS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

wheel: .venv-demo/ready
	rm -rf build
	.venv-demo/bin/python -m pip wheel --quiet --no-deps --wheel-dir dist .

clean:
	rm -rf .venv .venv-demo build dist *.egg-info

.venv-demo/ready: setup.py
	python="$$(PYTHON='$(PYTHON)' tools/find-python 3.11)" && "$$python" -m venv --clear .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable '.[standalone]'
	touch $@

.venv/ready: setup.py
	python="$$(PYTHON='$(PYTHON)' tools/find-python 3.13)" && "$$python" -m venv --clear .venv
	.venv/bin/python -m pip install --quiet --editable '.[standalone,host,test]'
	touch $@
