#!/usr/bin/env bash
# The script of action.yml. It keeps to bash 3.2, which is what macOS has.

mode=${FLAKEBOARD_MODE:-upload}
outcome=${FLAKEBOARD_RUN_OUTCOME:-$FLAKEBOARD_OUTCOME} # the first is set if the action ran the tests
scratch=${RUNNER_TEMP//\\//}/flakeboard-$$
most_parts=499 # that the server takes in one request, beside the diff
longest_job_name=300 # that the server takes
files=()
query=""
diff_query="" # set once there is a diff to send

is_red() {
  [[ ($mode == gate || -n $FLAKEBOARD_RUN_OUTCOME) && $outcome != success ]]
}

# Ends with the test step's own result: nothing that goes wrong here makes a build redder, or greener.
give_up() {
  if is_red; then
    echo "::error title=Flakeboard::$1 The test step's failure stands."
    exit 1
  fi
  echo "::warning title=Flakeboard::$1"
  exit 0
}

# For text that quotes the tests, which the runner must not take for its own commands.
show() {
  local pause="flakeboard-$RANDOM$RANDOM$RANDOM$RANDOM"
  printf '::stop-commands::%s\n%s\n::%s::\n' "$pause" "$1" "$pause"
}

# Sets `encoded`, for a URL.
encode() {
  local LC_ALL=C character index
  encoded=""
  for ((index = 0; index < ${#1}; index++)); do
    character=${1:index:1}
    if [[ $character != [a-zA-Z0-9._-] ]]; then
      printf -v character %d "'$character"
      printf -v character %%%02X $((character & 255))
    fi
    encoded+=$character
  done
}

add_parameter() {
  encode "$2"
  query+="${query:+&}$1=$encoded"
}

# Prints the matrix's values in order, with those inside objects and lists, as GitHub names a job.
# toJSON writes one value a line, such as:   "os": "ubuntu",
nested_matrix_values() {
  local line joined=""
  local key='^"([^"\\]|\\.)*": (.*)$'
  while read -r line; do
    line=${line%$'\r'}
    line=${line%,}
    if [[ $line =~ $key ]]; then line=${BASH_REMATCH[2]}; fi
    case $line in
      '{' | '}' | '[' | ']' | '{}' | '[]' | '""' | null) continue ;;
    esac
    line=${line#\"}
    joined+="${joined:+, }${line%\"}"
  done <<<"$FLAKEBOARD_MATRIX_JSON"
  printf %s "$joined"
}

default_job_name() {
  local values=$FLAKEBOARD_MATRIX checksum
  # join() writes every object as "Object" and every list as "Array", which would give legs one name.
  if [[ ", $values, " == *", Object, "* || ", $values, " == *", Array, "* ]]; then
    values=$(nested_matrix_values)
  fi
  if ((${#GITHUB_JOB} + ${#values} + 3 > longest_job_name)); then
    checksum=$(printf %s "$values" | cksum)
    values="${values:0:150}... ${checksum%% *}"
  fi
  printf %s "$GITHUB_JOB${values:+ ($values)}"
}

describe_job() {
  local workflow=${GITHUB_WORKFLOW_REF%%@refs/*} branch=${GITHUB_HEAD_REF:-$GITHUB_REF_NAME}
  case $GITHUB_EVENT_NAME in
    push | schedule | workflow_dispatch | merge_group | pull_request*) ;;
    *) branch="$GITHUB_EVENT_NAME:$branch" ;; # these borrow the default branch's name, whatever they test
  esac
  add_parameter run "$GITHUB_RUN_ID"
  add_parameter attempt "$GITHUB_RUN_ATTEMPT"
  add_parameter job "${FLAKEBOARD_JOB:-$(default_job_name)}"
  add_parameter workflow "${workflow##*/}"
  add_parameter commit "${FLAKEBOARD_HEAD:-$GITHUB_SHA}"
  add_parameter branch "$branch"
  add_parameter pr "$FLAKEBOARD_PR"
  add_parameter runner "$RUNNER_NAME"
  if [[ -n $FLAKEBOARD_PATH_PREFIX ]]; then add_parameter path_prefix "$FLAKEBOARD_PATH_PREFIX"; fi
  if [[ $FLAKEBOARD_FINISHED == true ]]; then add_parameter finished true; fi
}

add_matches() {
  local IFS="" path
  for path in $1; do # unquoted, to expand the pattern
    if [[ -f $path ]]; then files+=("$path"); fi
  done
}

find_files() {
  local pattern before levels
  while read -r pattern; do
    pattern=${pattern%$'\r'} before=${#files[@]}
    if [[ $RUNNER_OS == Windows ]]; then pattern=${pattern//\\//}; fi
    if [[ -z $pattern ]]; then
      continue
    elif [[ -f $pattern ]]; then
      files+=("$pattern")
    elif shopt -s globstar 2>/dev/null || [[ $pattern != *'**/'* ]]; then
      add_matches "$pattern"
    else
      for levels in '' '*/' '*/*/' '*/*/*/' '*/*/*/*/' '*/*/*/*/*/' '*/*/*/*/*/*/' '*/*/*/*/*/*/*/'; do
        add_matches "${pattern%%\*\*/*}$levels${pattern#*\*\*/}"
      done
    fi
    if ((${#files[@]} == before)); then
      show "No file matches $pattern"
      if [[ $mode == gate ]] && is_red; then give_up "A report is missing."; fi
    fi
  done <<<"$FLAKEBOARD_FILES"
  if [[ -f $FLAKEBOARD_RUN_LOG ]]; then files+=("${FLAKEBOARD_RUN_LOG//\\//}"); fi
  ((${#files[@]})) || give_up "There are no reports to send: check the paths, and that the tests wrote them."
  if ((${#files[@]} > most_parts)); then
    printf '%s\0' "${files[@]}" | tar -czPf - --null -T - >"$scratch.tar.gz" || give_up "The reports can't be packed."
    files=("$scratch.tar.gz")
  fi
}

# Sets `quoted`, as both curl's options file and its --form read strings.
quote() {
  local index character
  quoted=\"
  for ((index = 0; index < ${#1}; index++)); do
    character=${1:index:1}
    if [[ $character == [\\\"] ]]; then quoted+=\\; fi
    quoted+=$character
  done
  quoted+=\"
}

# Sets `base` to what this job's commit is compared with, if anything, and `diff_of` to what that covers.
choose_base() {
  base="" diff_of=change
  if [[ -n $FLAKEBOARD_BASE ]]; then
    base=$FLAKEBOARD_BASE
  elif [[ $GITHUB_REF_TYPE == tag ]]; then
    return
  elif [[ $GITHUB_REF_NAME == "$FLAKEBOARD_DEFAULT_BRANCH" || $GITHUB_REF_PROTECTED == true ]]; then
    # Before a branch's first push there is only a SHA of zeros.
    if [[ $GITHUB_EVENT_NAME == push && $FLAKEBOARD_BEFORE == *[1-9a-f]* ]]; then
      base=$FLAKEBOARD_BEFORE diff_of=push
    fi
  elif [[ $GITHUB_EVENT_NAME == push || $GITHUB_EVENT_NAME == workflow_dispatch ]]; then
    base=$FLAKEBOARD_DEFAULT_BRANCH
  fi
}

# Asks GitHub, since a checkout is usually too shallow to tell, and fetching more would change it.
fetch_diff() {
  local base diff_of status
  choose_base
  if [[ -z $base || -z $FLAKEBOARD_GITHUB_TOKEN ]]; then return; fi
  # A repository's workflows share 1,000 requests an hour, so of a matrix's green jobs only the first asks.
  if [[ $outcome != failure && $FLAKEBOARD_JOB_STATUS != failure && ${FLAKEBOARD_MATRIX_INDEX:-0} != 0 ]]; then return; fi
  encode "$base"
  quote "Authorization: Bearer $FLAKEBOARD_GITHUB_TOKEN"
  status=$(echo "header = $quoted" | curl --disable --config - --silent --globoff --connect-timeout 10 --max-time 20 \
    --max-filesize 20000000 --header "Accept: application/vnd.github+json" --output "$scratch.diff" --write-out '%{http_code}' \
    --url "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/compare/$encoded...${FLAKEBOARD_HEAD:-$GITHUB_SHA}?per_page=1") || status=nothing
  if [[ $status != 200 ]]; then
    echo "Flakeboard won't know what changed: GitHub answered $status. The job needs the permission contents: read."
  elif [[ $diff_of == push ]]; then
    diff_query="&diff_of=push&base=$base"
  else
    diff_query="&diff_of=change"
  fi
}

# Given on standard input, which keeps the token out of the process list and has no limit of length.
curl_options() {
  local file
  quote "Authorization: Bearer ${FLAKEBOARD_TOKEN//[[:space:]]/}"
  echo "header = $quoted"
  for file in "${files[@]}"; do
    quote "$file"
    quote "file=@$quoted"
    echo "form = $quoted"
  done
  if [[ -n $diff_query ]]; then
    quote "$scratch.diff"
    quote "diff=@$quoted"
    echo "form = $quoted"
  fi
}

# Sets `answer`, or gives up.
send() {
  local status
  status=$(curl_options | curl --disable --config - --request POST --silent --show-error --globoff \
    --connect-timeout 10 --max-time 180 --retry 2 --retry-max-time 20 \
    --header "Accept: text/plain" --output "$scratch.answer" --write-out '%{http_code}' \
    --url "${FLAKEBOARD_URL%/}/api/v1/repos/$FLAKEBOARD_REPOSITORY/$1?$query$diff_query") || give_up "The server can't be reached: check the url, and that it is running."
  answer=$(<"$scratch.answer")
  if [[ -n $diff_query && ($status == 400 || $status == 413) ]]; then
    diff_query="" # an older server knows no diff, and a proxy may find it too large
    send "$@"
  elif [[ $status != "$2" ]]; then
    show "${answer:0:500}"
    give_up "The server answered $status."
  fi
}

gate() {
  add_parameter outcome "$(is_red && echo failure || echo success)"
  add_parameter trust "$FLAKEBOARD_TRUST"
  add_parameter dry_run "${FLAKEBOARD_DRY_RUN:-false}"
  send gate 200
  show "${answer#*$'\n'}"
  case ${answer%%$'\n'*} in
    pass) ;;
    block) give_up "The gate lets nothing through: see the reasons above." ;;
    *) give_up "That is not the gate's answer: check the url." ;;
  esac
}

if [[ $mode != upload && $mode != gate ]]; then
  echo "::error title=Flakeboard::The mode must be upload or gate."
  exit 1
elif [[ $mode == gate && $outcome != success && $outcome != failure ]]; then
  echo "::error title=Flakeboard::The gate needs the outcome of a test step that ran: steps.ID.outcome."
  exit 1
elif [[ -z $FLAKEBOARD_TOKEN ]]; then
  echo "There is no token, as in a pull request from a fork, so nothing is sent."
  if is_red; then give_up "The gate wasn't asked."; fi
  exit 0
elif ! command -v curl >/dev/null; then
  give_up "This action needs curl, which isn't installed, so nothing is sent."
fi

describe_job
if [[ $mode == gate ]]; then
  find_files
  fetch_diff
  gate
elif [[ $FLAKEBOARD_FINISHED == true && -z $FLAKEBOARD_FILES$FLAKEBOARD_RUN_OUTCOME ]]; then
  send finish 202
  echo "Flakeboard knows that the run is finished."
else
  find_files
  fetch_diff
  send uploads 202
  echo "The reports are with Flakeboard."
  if is_red; then give_up "The test command failed."; fi
fi
