name: Release

# Runs only for a commit of main that has passed CI.
on:
  workflow_run:
    workflows: [CI]
    types: [completed]
    branches: [main]

permissions:
  contents: write
  pull-requests: write

concurrency: release

jobs:
  release:
    if: >-
      github.event.workflow_run.conclusion == 'success' &&
      github.event.workflow_run.event == 'push' &&
      github.event.workflow_run.head_sha == github.sha
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: pnpm/action-setup@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm run build
      # Opens a pull request with the next versions, or publishes once that has been merged.
      - uses: changesets/action@v1
        id: changesets
        with:
          version: pnpm run release:version
          publish: pnpm exec changeset publish
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
      - name: Attach the tarball to the release of longshore
        if: steps.changesets.outputs.published == 'true'
        run: gh release upload "longshore@$(node --print 'require("./package.json").version')" "$(npm run --silent tarball)"
        env:
          GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
