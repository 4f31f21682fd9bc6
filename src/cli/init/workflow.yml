name: mini-ork

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, closed] # an edit may change the base
  merge_group:
  issues:
    types: [labeled, unlabeled, closed]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  schedule:
    - cron: "17 */6 * * *" # finishes what a cancelled job or a slow check left undone

permissions: {}

jobs:
  certify: # judges every pull request, with no secret
    # A skipped job counts as passed, so this has the required name only when it runs.
    name: >-
      mini-ork / ${{ (github.event_name == 'merge_group'
      || github.event_name == 'pull_request' && github.event.action != 'closed')
      && 'certify' || 'skipped' }}
    if: >-
      github.event_name == 'merge_group'
      || github.event_name == 'pull_request' && github.event.action != 'closed'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: read # waivers and labels
      checks: write # the verdict and its annotations
    steps:
      - uses: OWNER/mini-ork@VERSION

  bot: # works on labelled issues, and obeys commands
    name: mini-ork / bot
    if: >-
      github.event_name == 'issues' || github.event_name == 'schedule'
      || contains(github.event.comment.body, '/mini-ork')
      || contains(github.event.review.body, '/mini-ork')
      && github.event.pull_request.head.repo.id == github.event.repository.id
      || contains(join(github.event.issue.labels.*.name), 'mini-ork')
      || startsWith(github.event.pull_request.head.ref, 'mini-ork/')
    runs-on: ubuntu-24.04
    concurrency:
      group: mini-ork-${{ github.event.issue.number || github.event.pull_request.number }}
      cancel-in-progress: false
    permissions:
      contents: write # the branch, the merge and the run's state
      issues: write # the status comment
      pull-requests: write # the pull request
      checks: write # the verdict
      statuses: read # other checks, before a merge
      actions: read # the logs of failing jobs, for `revise`
    steps:
      - uses: OWNER/mini-ork@VERSION
        with:
          role: bot
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
