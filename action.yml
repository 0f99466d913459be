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
    description: Reports, logs or archives. One path or pattern a line. Needed unless `run` or `finished` is given.
    default: ""
  run:
    description: The test command. The action runs it, sends its output with the files, and needs no `outcome`.
    default: ""
  working-directory:
    description: Where to run the test command. `files` stay relative to the workspace.
    default: .
  path-prefix:
    description: In a monorepo, the folder in which the tests ran, such as services/api. It keeps two services' tests apart.
    default: ""
  finished:
    description: "`true` says that every other job of this run has reported."
    default: "false"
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
  github-token:
    description: Reads from GitHub what changed, which is sent with the reports. It goes only to GitHub. Empty sends no diff.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # Values go through the environment, so that none of them is ever read as code.
    # The tests are a step of their own, so that they never see the token.
    - id: tests
      if: inputs.run != ''
      continue-on-error: true # the next step decides
      shell: ${{ runner.os == 'Windows' && 'bash' || 'sh' }}
      working-directory: ${{ inputs.working-directory }}
      run: sh "$GITHUB_ACTION_PATH/action/run-tests.sh"
      env:
        FLAKEBOARD_RUN: ${{ inputs.run }}
        FLAKEBOARD_WORKING_DIRECTORY: ${{ inputs.working-directory }}
    # A Windows runner may have no shell for this step. Even then, an upload must not fail the build.
    - continue-on-error: ${{ inputs.mode == 'upload' && inputs.run == '' }}
      shell: ${{ runner.os == 'Windows' && 'bash' || 'sh' }}
      run: if command -v bash >/dev/null; then bash "$GITHUB_ACTION_PATH/action/send.sh"; else sh "$GITHUB_ACTION_PATH/action/without-bash.sh"; fi
      env:
        FLAKEBOARD_URL: ${{ inputs.url }}
        FLAKEBOARD_TOKEN: ${{ inputs.token }}
        FLAKEBOARD_FILES: ${{ inputs.files }}
        FLAKEBOARD_MODE: ${{ inputs.mode }}
        FLAKEBOARD_OUTCOME: ${{ inputs.outcome }}
        FLAKEBOARD_RUN_OUTCOME: ${{ inputs.run != '' && steps.tests.outcome || '' }}
        FLAKEBOARD_RUN_LOG: ${{ steps.tests.outputs.log }}
        FLAKEBOARD_FINISHED: ${{ inputs.finished }}
        FLAKEBOARD_TRUST: ${{ inputs.trust }}
        FLAKEBOARD_DRY_RUN: ${{ inputs.dry-run }}
        FLAKEBOARD_JOB: ${{ inputs.job }}
        FLAKEBOARD_PATH_PREFIX: ${{ inputs.path-prefix }}
        FLAKEBOARD_REPOSITORY: ${{ inputs.repository }}
        FLAKEBOARD_MATRIX: ${{ join(matrix.*, ', ') }}
        FLAKEBOARD_MATRIX_JSON: ${{ toJSON(matrix) }}
        FLAKEBOARD_PR: ${{ github.event.pull_request.number }}
        FLAKEBOARD_HEAD: ${{ github.event.pull_request.head.sha }}
        FLAKEBOARD_GITHUB_TOKEN: ${{ inputs.github-token }}
        FLAKEBOARD_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        FLAKEBOARD_BEFORE: ${{ github.event.before }}
        FLAKEBOARD_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        FLAKEBOARD_JOB_STATUS: ${{ job.status }}
        FLAKEBOARD_MATRIX_INDEX: ${{ strategy.job-index }}
