name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Node ${{ matrix.node }}
    # This image has PostgreSQL, Chrome and Docker Compose. The tests fetch Temporal.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade check builds the first release.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: .ci/run
      - run: npm run check:install
      - run: npm run check:upgrade

  compose:
    name: Docker Compose
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Make up the secrets
        run: grep '=$' .env.example | while read -r name; do echo "$name$(openssl rand -hex 32)"; done > .env
      - name: Start, and start again on the same data
        run: |
          docker compose up --build --wait postrider
          docker compose down
          docker compose up --wait postrider
          docker compose exec -T postrider postrider deliveries list
      - if: failure()
        run: docker compose logs
