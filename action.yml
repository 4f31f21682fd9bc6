name: mini-ork
description: Judges a pull request by running it, and has a coding agent work on labelled issues.
branding:
  icon: check-circle
  color: green

inputs:
  token:
    description: >-
      The token for GitHub. With an App's in place of the job's own, the bot's pull
      requests start your CI without a click.
    default: ${{ github.token }}
  role:
    description: >-
      `certify`, `bot`, `improve`, or `auto`, which certifies on a pull request or a merge group and
      is the bot otherwise.
    default: auto
  test-command:
    description: A shell command that runs the tests, in place of the settings' or the detected one.
  config:
    description: >-
      The directory with agents.yaml and safety.yaml. One in the repository is read from the base
      branch, never from the change.
  kickoff:
    description: A Markdown file in the repository to work on, whatever the event.
  recipe:
    description: >-
      The recipe for `kickoff`, which by default its text chooses, or the only one to `improve`.
  budget-usd:
    description: The most that `improve` may spend, in US dollars. By default 10.
  trials:
    description: How many runs `improve` gives each version. By default 16.
  wait-for-checks:
    description: How long a job stays for the other checks of an approved commit.
    default: 1h
  binary:
    description: A mini-ork binary to use, in place of this release's.

outputs:
  verdict:
    description: PROVEN, REFUTED, UNVERIFIED or VACUOUS. Empty if nothing was judged.
    value: ${{ steps.mini-ork.outputs.verdict }}
  run-id:
    description: The run's id.
    value: ${{ steps.mini-ork.outputs.run-id }}
  pull-request:
    description: The number of the pull request that was judged or opened.
    value: ${{ steps.mini-ork.outputs.pull-request }}
  cost-usd:
    description: What the run has spent on models, in US dollars.
    value: ${{ steps.mini-ork.outputs.cost-usd }}

runs:
  using: composite
  steps:
    - id: mini-ork
      name: Run mini-ork
      shell: bash
      # GitHub gives a composite action no INPUT_* variables, and nothing is spliced into a script.
      env:
        MINI_ORK_INPUT_TOKEN: ${{ inputs.token }}
        MINI_ORK_INPUT_ROLE: ${{ inputs.role }}
        MINI_ORK_INPUT_TEST_COMMAND: ${{ inputs.test-command }}
        MINI_ORK_INPUT_CONFIG: ${{ inputs.config }}
        MINI_ORK_INPUT_KICKOFF: ${{ inputs.kickoff }}
        MINI_ORK_INPUT_RECIPE: ${{ inputs.recipe }}
        MINI_ORK_INPUT_BUDGET_USD: ${{ inputs.budget-usd }}
        MINI_ORK_INPUT_TRIALS: ${{ inputs.trials }}
        MINI_ORK_INPUT_WAIT_FOR_CHECKS: ${{ inputs.wait-for-checks }}
        MINI_ORK_INPUT_BINARY: ${{ inputs.binary }}
        MINI_ORK_HAS_JOB_TOKEN: ${{ inputs.token == github.token }}
      # With `exec`, the signal that cancels the job reaches mini-ork, which saves its state.
      run: |
        binary=$(sh "$GITHUB_ACTION_PATH/src/action/find-binary.sh")
        exec "$binary" action

    - name: Upload the evidence
      if: always() && steps.mini-ork.outputs.evidence != ''
      # GitHub Enterprise Server refuses this version, which is no reason to change the verdict.
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.mini-ork.outputs.evidence-name }}
        path: ${{ steps.mini-ork.outputs.evidence }}
        include-hidden-files: true
