#!/usr/bin/env bash
# One engine against several, through match.sh. It ends with the Elo against each.
set -euo pipefail

if (($# < 1)); then
  cat >&2 <<'USAGE'
usage: gauntlet.sh ENGINE [OPPONENT...]

Engines and variables are as in match.sh, with GAMES=100 for each opponent and PGN=gauntlet.pgn.
The usual opponents are Stockfish at Elo 1500, 2000 and 2500, toga2, glaurung and ethereal-chess.
USAGE
  exit 2
fi

engine=$1
shift
(($#)) || set -- stockfish,Elo={1500,2000,2500} toga2 glaurung ethereal-chess
export GAMES=${GAMES:-100} PGN=${PGN:-gauntlet.pgn}

log=$(mktemp)
trap 'rm "$log"' EXIT
table='' status=0
for opponent; do
  # One missing opponent must not cost the results against the others.
  if "$(dirname "$0")/match.sh" "$engine" "$opponent" 2>&1 | tee "$log"; then
    result=$(sed -nE 's/^Result: (.*); games in .*/\1/p' "$log")
  else
    result="not played: $(tail -n 1 "$log")" status=1
  fi
  table+=$(printf '\n  %-28s %s' "$opponent" "$result")
done
printf '\n%s against:%s\nGames in %s\n' "$engine" "$table" "$PGN"
exit $status
