# A pull request gets the preview as a comment.
# A merge saves a plan, waits for the environment's reviewers, and applies that plan.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  DB_PASSWORD: ${{ secrets.DB_PASSWORD }}
  LONGSHORE_KEY: ${{ secrets.LONGSHORE_KEY }}
  KUBECONFIG: kubeconfig

jobs:
  preview:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    strategy:
      matrix:
        env: [staging, production]
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: printenv CONTENT > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.READ_ONLY_KUBECONFIG }}
      - run: npx longshore preview --env ${{ matrix.env }} --format markdown --out plan.json > comment.md
      - if: always()
        run: cat comment.md >> "$GITHUB_STEP_SUMMARY"
      - if: always() && github.event_name == 'pull_request'
        run: gh pr comment ${{ github.event.number }} --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ matrix.env }}
          path: plan.json

  up:
    if: github.event_name == 'push'
    needs: preview
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      matrix:
        env: [staging, production]
    environment: ${{ matrix.env }}
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: printenv CONTENT > "$KUBECONFIG"
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
      - uses: actions/download-artifact@v4
        with:
          name: plan-${{ matrix.env }}
      - run: npx longshore up --env ${{ matrix.env }} --plan plan.json
