#!/usr/bin/env bash
# Plays a new build against an old one until it is clear whether the new one is stronger.
set -euo pipefail

if (($# < 2)); then
  echo "usage: [ELO0=0] [ELO1=15] sprt.sh NEW OLD [RUNNER_ARGUMENT...]" >&2
  echo "It takes match.sh's variables too, with TC=1+0.01 and at most GAMES=3000." >&2
  exit 2
fi

SPRT=${ELO0:-0},${ELO1:-15} TC=${TC:-1+0.01} GAMES=${GAMES:-3000} PGN=${PGN:-sprt.pgn} \
  exec "$(dirname "$0")/match.sh" "$@"
