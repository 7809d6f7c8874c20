#!/usr/bin/env bash
# Has vmalert replay rules over each span that a parent has settled. docs/rules.md explains it.
set -euo pipefail

usage() {
  cat <<'END'
Usage: gapless-rules --rules FILE --state FILE [OPTION]... [-- FLAGS OF VMALERT]
Evaluates Prometheus rules with vmalert over each span that has become complete.

  --rules FILE        The rules, as for vmalert's -rule
  --state FILE        Where it keeps how far it has come
  --parent URL        The parent to ask (http://localhost:7421)
  --results URL       The child that takes the results (http://localhost:7411)
  --alertmanager URL  Is told of the alerts that the live vmalert missed
  --token-file FILE   A token for the parent and that child
  --fleet             For rules over several children: waits for all of them
  --from TIME         Where a new state file starts (now)
  --span DURATION     How much is evaluated at a time: a multiple of each group's interval (5m)
  --overlap DURATION  How much earlier each evaluation begins: at least the longest `for` (1h)
  --delay DURATION    How long late writes are waited for (5m)
  --once              Ends when nothing is left to do
END
}

fail() {
  echo "gapless-rules: $*" >&2
  exit 2
}

seconds() {
  [[ $2 =~ ^(0|[1-9][0-9]{0,5})([smhd])$ ]] || fail "$1 is '$2': expected a duration such as 90s or 5m"
  local -A unit=([s]=1 [m]=60 [h]=3600 [d]=86400)
  echo $((BASH_REMATCH[1] * ${unit[${BASH_REMATCH[2]}]}))
}

rules='' state='' parent=http://localhost:7421 results=http://localhost:7411 alertmanager=''
token_file='' fleet=false once=false from=now span=300 overlap=3600 delay=300
while (($#)); do
  option=$1
  shift
  case $option in
    --help) usage && exit ;;
    --) break ;;
    --fleet) fleet=true && continue ;;
    --once) once=true && continue ;;
    --rules) rules=${1-} ;;
    --state) state=${1-} ;;
    --parent) parent=${1-} ;;
    --results) results=${1-} ;;
    --alertmanager) alertmanager=${1-} ;;
    --token-file) token_file=${1-} ;;
    --from) from=${1-} ;;
    --span) span=$(seconds "$option" "${1-}") ;;
    --overlap) overlap=$(seconds "$option" "${1-}") ;;
    --delay) delay=$(seconds "$option" "${1-}") ;;
    *) fail "unknown option '$option'; see --help" ;;
  esac
  shift || fail "$option needs a value"
done
vmalert_flags=("$@")
parent=${parent%/} results=${results%/} alertmanager=${alertmanager%/}
[[ $rules && $state ]] || fail "--rules and --state are needed; see --help"
((span > 0)) || fail "--span must be over 0"
from=$(date -d "$from" +%s) || fail "--from is no time, such as 2026-01-31T12:00:00Z"
for program in vmalert curl jq; do
  command -v "$program" >/dev/null || fail "$program is not installed"
done
if [[ $token_file ]]; then
  [[ -r $token_file ]] || fail "cannot read $token_file"
  vmalert_flags+=("-datasource.bearerTokenFile=$token_file" "-remoteWrite.bearerTokenFile=$token_file")
fi
# Each run must evaluate at the same times as the one that it overlaps.
overlap=$(((overlap + span - 1) / span * span))

# The header goes through a pipe, since every user can read a command line.
ask() {
  { [[ -z $token_file ]] || echo "Authorization: Bearer $(<"$token_file")"; } |
    curl -fsS --max-time 300 -H @- "$@"
}

# Applies a jq filter to the state. A crash leaves the old state or the new.
edit_state() { jq "$@" "$state" >"$state.new" && sync "$state.new" && mv "$state.new" "$state"; }

# Prints the runs that are due, one a line. Children that have come equally far share a run. A run
# is short, so that one child's weeks of backlog keep no other waiting.
plan() {
  ask "$parent/api/v1/settled" | jq -c --slurpfile state "$state" --argjson fleet "$fleet" \
    --argjson span "$span" --argjson delay "$delay" '
    def aligned: (. / $span | floor) * $span;
    $state[0] as $state
    | .data | if $fleet then [{child: "", until}] else .children end
    | map({child, to: (.until - $delay | aligned),
           from: ($state.done[.child] // ([$state.start, (.oldest // 0) - 1] | max) | aligned)}
          | .to = ([.to, .from + 288 * $span] | min) | select(.from < .to))
    | group_by([.from, .to])[] | range(0; length; 50) as $first
    | {from: .[0].from, to: .[0].to, children: [.[$first:$first + 50][].child]}'
}

replay() {
  local run=$1 from=$2 to=$3 scope output
  scope=$(jq -r '[.children[] | select(. != "") | "child=\(@uri)"] | join("&")' <<<"$run")
  # Without queryStep=0, an older vmalert evaluates every 5 minutes, and no `for` ever holds.
  output=$(vmalert -rule="$rules" -datasource.url="$parent?$scope" -datasource.queryStep=0 \
    -remoteWrite.url="$results" -external.label=replay=true -loggerLevel=WARN \
    -replay.timeFrom="$(date -ud "@$((from - overlap))" +%FT%TZ)" \
    -replay.timeTo="$(date -ud "@$to" +%FT%TZ)" -replay.rulesDelay=0 -replay.disableProgressBar \
    "${vmalert_flags[@]}" 2>&1 </dev/null) && return
  echo "$output" >&2
  # A 400 has stored all that the child will ever take, such as all but a recorded value that a late
  # write has changed. Trying again would keep these children's rules from ever going on.
  [[ $output == *'failed to push all generated samples'* ]] &&
    (($(grep -c 'response code 400' <<<"$output") == $(grep -c 'failed - dropping' <<<"$output")))
}

# Reports the alerts of a run that the live vmalert did not fire within a span of their time.
notify() {
  local run=$1 from=$2 to=$3 alerts
  alerts=$(ask "$results/api/v1/query_range" -d "start=$((from + span))" -d "end=$to" -d "step=$span" \
    --data-urlencode "query=last_over_time(ALERTS{alertstate='firing', replay='true'}[${span}s])
      unless ignoring (replay)
      last_over_time(ALERTS{alertstate='firing', replay=''}[$((3 * span))s] offset -${span}s)" |
    jq -c --argjson run "$run" --argjson span "$span" '
      [.data.result[] | (.metric.exported_child // "") as $child
       | select($child == "" or $run.children == [""] or any($run.children[]; . == $child))
       | {labels: (.metric | del(.__name__, .alertstate, .replay, .child, .exported_child)
                   | .missed = "true" | if $child == "" then . else .child = $child end),
          annotations: {summary: "\(.metric.alertname) fired unseen between \(
            .values[0][0] - $span | todate) and \(.values[-1][0] | todate)"}}]') || return
  [[ $alerts != '[]' ]] || return 0
  jq -c '.[]' <<<"$alerts"
  [[ -z $alertmanager ]] || curl -fsS --max-time 60 -o /dev/null "$alertmanager/api/v2/alerts" \
    -H 'Content-Type: application/json' --data-binary @- <<<"$alerts"
}

# The state moves last, so a run that fails or is killed is repeated.
evaluate() {
  local run=$1 from to
  read -r from to < <(jq -r '"\(.from) \(.to)"' <<<"$run")
  # shellcheck disable=SC2016 # The variables are jq's.
  replay "$run" "$from" "$to" && notify "$run" "$from" "$to" &&
    edit_state --argjson run "$run" '.done[$run.children[]] = $run.to'
}

exec {lock}>"$state.lock"
flock -n "$lock" || fail "another gapless-rules uses $state"
[[ -s $state ]] || echo "{\"start\": $from, \"done\": {}}" >"$state"
jq -e '(.start | numbers) and (.done | objects)' "$state" >/dev/null || fail "$state is no state file"

while true; do
  has_moved=false has_failed=false
  runs=$(plan) || has_failed=true
  while read -r run; do
    [[ $run ]] || continue
    if evaluate "$run" {lock}>&-; then has_moved=true; else has_failed=true; fi
  done <<<"$runs"
  $has_moved && continue
  ! $has_failed || echo "gapless-rules: some rules were not evaluated; their spans stay due" >&2
  if $once; then
    $has_failed && exit 1
    exit 0
  fi
  sleep $((span < 60 ? span : 60)) {lock}>&-
done
