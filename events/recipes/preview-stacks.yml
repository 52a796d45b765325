# A preview stack for each pull request. Copy this to .github/workflows/, copy events/preview.yaml to deploy/,
# point *.preview.example.com at its load balancer, and add a step that pushes your image with the tag in TAG.
# Set these repository variables:
#   AWS_REGION
#   EBBTIDE_ROLE_ARN  a role that trusts GitHub's OIDC provider for this repository's pull requests
#   EBBTIDE_PACKAGE   what pip installs Ebbtide from, such as git+URL@COMMIT
# Whoever can push a branch can use that role, so give previews an installation of their own.
name: Preview stack

on:
  pull_request:
    types: [opened, synchronize, reopened, closed]

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: preview-${{ github.event.pull_request.number }}

env:
  EBBTIDE_INSTALLATION: ebbtide
  PR: ${{ github.event.pull_request.number }}
  TAG: ${{ github.event.pull_request.head.sha }}
  REQUEST_ID: github-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  preview:
    # A fork's pull request gets no OIDC token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        if: github.event.action != 'closed'
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Ebbtide
        run: pip install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.EBBTIDE_PACKAGE }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.EBBTIDE_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}

      - name: Plan
        if: github.event.action != 'closed'
        run: ebbtide plan deploy/preview.yaml --markdown >> "$GITHUB_STEP_SUMMARY"
      # The expiry removes the stack of a pull request that is abandoned, or whose closing starts no workflow.
      - name: Deploy
        if: github.event.action != 'closed'
        run: ebbtide deploy deploy/preview.yaml --expires-after-seconds 259200 --request-id "$REQUEST_ID" --markdown > comment.md
      - name: Comment with the URL and what changed, or with why it failed
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        run: gh pr comment "$PR" --body-file comment.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}

      - name: Tear down
        if: github.event.action == 'closed'
        run: ebbtide teardown "shop-pr-$PR" --yes --request-id "$REQUEST_ID"
