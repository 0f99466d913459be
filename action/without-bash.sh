#!/bin/sh
# Stands in for send.sh where there is no bash. Like it, this keeps the test step's own result.

problem="This action needs bash, which isn't installed, so nothing is sent."
if [ "${FLAKEBOARD_MODE:-upload}" != upload ] || [ -n "$FLAKEBOARD_RUN_OUTCOME" ]; then
  if [ "${FLAKEBOARD_RUN_OUTCOME:-$FLAKEBOARD_OUTCOME}" != success ]; then
    echo "::error title=Flakeboard::$problem The test step's failure stands."
    exit 1
  fi
fi
echo "::warning title=Flakeboard::$problem"
