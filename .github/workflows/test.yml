name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # spares 5 GB of CUDA

jobs:
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The whole course once a week, or when asked for.
        goals: ${{ fromJSON((github.event_name == 'push' || github.event_name == 'pull_request') && '["test", "book"]' || '["test", "course book"]') }}
        python: ["3.11"]
        include:
          - goals: test
            python: "3.13"  # the latest that pyproject.toml allows
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - run: make ${{ matrix.goals }}
      - if: contains(matrix.goals, 'book')
        uses: actions/upload-artifact@v4
        with:
          name: book
          path: build/book

  # The way of a user without make: pip, and then every cell of every lesson.
  smoke:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-latest]  # macos-15 is Apple silicon; PyTorch has no wheel for Intel
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - run: python -m pip install --constraint constraints.txt --editable .
      - run: paragen-lite run --profile smoke --out runs/smoke
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: smoke-${{ matrix.os }}
          path: runs/smoke/notebooks  # the lesson that failed is in failed/
