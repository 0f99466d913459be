#!/bin/sh
# Runs the action's `run` input as a workflow step would, and keeps a copy of its output for send.sh.
# It needs no bash, so that the tests run even where nothing can be sent.

folder=$(mktemp -d "$RUNNER_TEMP/flakeboard-XXXXXX") || exit 1
log=$folder/tests.log
echo "log=$log" >>"$GITHUB_OUTPUT"
printf '%s\n' "$FLAKEBOARD_RUN" >"$folder/command.sh"

run_command() {
  if command -v bash >/dev/null; then
    bash --noprofile --norc -e -o pipefail "$folder/command.sh"
  else
    sh -e "$folder/command.sh"
  fi
  echo $? >"$folder/status" # a pipe passes on only the status of tee
}

# The copy is framed like a step of a job's log, so the server knows the command, its folder and how it ended.
printf '##[group]Run %s\n%s\n' "$(head -n 1 "$folder/command.sh")" "$FLAKEBOARD_RUN" >"$log"
printf 'shell: sh\nworking-directory: %s\n##[endgroup]\n' "$FLAKEBOARD_WORKING_DIRECTORY" >>"$log"
run_command 2>&1 | tee -a "$log"
status=$(cat "$folder/status") || status=1
if [ "$status" != 0 ]; then
  printf '\n##[error]Process completed with exit code %s.\n' "$status" >>"$log"
fi
printf '\nCleaning up orphan processes\n' >>"$log"
exit "$status"
