name: Flakeboard
description: Sends test reports to your Flakeboard server, and can let quarantined flakes through.
branding:
  icon: activity
  color: blue

inputs:
  url:
    description: The server's address, such as https://flakeboard.example.com.
    required: true
  token:
    description: The repository's token, from `flakeboard token OWNER/NAME`. Empty on forks, where nothing is sent.
    required: true
  files:
    description: Reports, logs or archives. One path or pattern a line.
    required: true
  mode:
    description: "`upload` never fails the build. `gate` fails it unless the test step's failures may be let through."
    default: upload
  outcome:
    description: For the gate, the test step's outcome, which is steps.ID.outcome.
    default: ""
  trust:
    description: For the gate, `known_flake` also lets known flakes through. A bug that looks like one then passes too.
    default: ""
  dry-run:
    description: For the gate, `true` records the decision, and keeps the test step's own outcome.
    default: "false"
  job:
    description: The job's name. Set it if the job has a `name:` of its own. By default, its id and matrix values.
    default: ""
  repository:
    description: OWNER/NAME on the server.
    default: ${{ github.repository }}

runs:
  using: composite
  steps:
    # Values go through the environment, so that none of them is ever read as code.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/send.sh"
      env:
        FLAKEBOARD_URL: ${{ inputs.url }}
        FLAKEBOARD_TOKEN: ${{ inputs.token }}
        FLAKEBOARD_FILES: ${{ inputs.files }}
        FLAKEBOARD_MODE: ${{ inputs.mode }}
        FLAKEBOARD_OUTCOME: ${{ inputs.outcome }}
        FLAKEBOARD_TRUST: ${{ inputs.trust }}
        FLAKEBOARD_DRY_RUN: ${{ inputs.dry-run }}
        FLAKEBOARD_JOB: ${{ inputs.job }}
        FLAKEBOARD_REPOSITORY: ${{ inputs.repository }}
        FLAKEBOARD_MATRIX: ${{ join(matrix.*, ', ') }}
        FLAKEBOARD_PR: ${{ github.event.pull_request.number }}
        FLAKEBOARD_HEAD: ${{ github.event.pull_request.head.sha }}
