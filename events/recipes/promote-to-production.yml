# From a pull request's plan, through staging, to production behind an approval. Copy this to .github/workflows/,
# put staging's request in deploy/staging.yaml, and add a step before "Plan" that pushes your image with the tag in TAG.
# Give the environment `production` required reviewers, and a wait timer as long as the soak.
# Set these repository variables:
#   AWS_REGION
#   EBBTIDE_PACKAGE        what pip installs Ebbtide from, such as git+URL@COMMIT
#   STAGING_ROLE_ARN       has staging's SendPolicy, and trusts GitHub's OIDC provider for this repository
#   PRODUCTION_ROLE_ARN    has production's SendPolicy, and trusts that provider only for the environment `production`
#   STAGING_READ_ROLE_ARN  has staging's ReadPolicy, and the production role may assume it
# Whoever can push a branch can use the staging role, so give production an installation of its own.
name: Promote to production

on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, closed]

permissions:
  contents: read
  id-token: write

defaults:
  run:
    shell: bash

env:
  EBBTIDE_INSTALLATION: ebbtide
  PACKAGE: ${{ vars.EBBTIDE_PACKAGE }}
  PR: ${{ github.event.pull_request.number }}
  TAG: ${{ github.event.pull_request.head.sha }}
  REQUEST_ID: github-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  plan:
    # A fork's pull request gets no OIDC token.
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    concurrency: plan-${{ github.event.pull_request.number }}
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$PACKAGE"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.STAGING_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        run: ebbtide plan deploy/staging.yaml --pin-images --bake-seconds 600 --json > plan.json
      - run: echo "PLAN=$(jq -r .planId plan.json)" >> "$GITHUB_ENV"
      - name: Write that plan for its reviewers
        run: ebbtide plan deploy/staging.yaml --pin-images --bake-seconds 600 --plan "$PLAN" --markdown > comment.md
      - name: Comment
        run: |
          printf '\n<!-- planId %s -->\n' "$PLAN" >> comment.md
          gh pr comment "$PR" --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}

  staging:
    if: github.event.action == 'closed' && github.event.pull_request.merged
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: read
    outputs:
      release: ${{ steps.release.outputs.run }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$PACKAGE"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.STAGING_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Find the last plan that was shown, and fail if there is none
        run: |
          gh pr view "$PR" --json comments --jq '.comments[] | select(.author.login == "github-actions") | .body' |
            grep -oP '^<!-- planId \K[0-9a-f]{16}' | tail -n 1 | sed 's/^/PLAN=/' >> "$GITHUB_ENV"
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Deploy and bake
        run: ebbtide deploy deploy/staging.yaml --pin-images --bake-seconds 600 --plan "$PLAN" --request-id "$REQUEST_ID" --json > result.json
      - id: release
        run: echo "run=$(jq -r .runId result.json)" >> "$GITHUB_OUTPUT"

  production:
    needs: staging
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "$PACKAGE"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PRODUCTION_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Make a profile that reads staging
        run: |
          aws configure set role_arn "$ROLE" --profile staging
          aws configure set credential_source Environment --profile staging
        env:
          ROLE: ${{ vars.STAGING_READ_ROLE_ARN }}
      # Staging may have moved on while the approval waited. --release then refuses what nobody approved.
      - name: Promote
        run: ebbtide promote shop-staging shop --from-profile staging --release "$RELEASE" --soak 1h --bake-seconds 600 --request-id "$REQUEST_ID" --markdown >> "$GITHUB_STEP_SUMMARY"
        env:
          RELEASE: ${{ needs.staging.outputs.release }}
