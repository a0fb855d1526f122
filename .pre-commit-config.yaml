# `pre-commit install` runs these before each commit, with the tools that `make lint` pins.
repos:
  - repo: local
    hooks:
      - id: lint
        name: make lint
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
