name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --privileged # for the mounts of the Debian 13 root
    timeout-minutes: 90
    steps:
      # Without git, the checkout would be an archive and no repository.
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run
