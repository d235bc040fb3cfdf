#!/usr/bin/env bash
# A match between two engines under fastchess or cutechess-cli: one thread each, no books of their
# own, and each opening played with both colours. It ends with the first engine's Elo.
set -euo pipefail

if (($# < 2)); then
  cat >&2 <<'USAGE'
usage: match.sh FIRST SECOND [RUNNER_ARGUMENT...]

An engine is a program, then any options, with commas between:
  bearfly                               this checkout's release build
  bearfly,Network=flynet,Search=false
  stockfish,Elo=1800                    Elo stands for UCI_LimitStrength and UCI_Elo
  toga2, glaurung, ethereal-chess, or the path of any UCI engine
From the environment:
  GAMES=200  TC=4+0.04  CONCURRENCY=1
  NODES=N                               a node limit instead of the clock
  BOOK=openings/unbalanced.epd          EPD or PGN, of chess or Chess960
  SPRT=ELO0,ELO1                        stop when a test between these bounds ends
  PGN=match.pgn                         games are added to it
  RUNNER                                fastchess if it is on PATH, or else cutechess-cli
USAGE
  exit 2
fi

fail() {
  echo "$1" >&2
  exit 1
}

repository=$(cd "$(dirname "$0")/.." && pwd)
PATH=$PATH:/usr/games
runner=$(command -v "${RUNNER:-fastchess}" || { [ -z "${RUNNER:-}" ] && command -v cutechess-cli; }) ||
  fail "No match runner is on PATH. Install fastchess (https://github.com/Disservin/fastchess)
or cutechess-cli (https://github.com/cutechess/cutechess)."

find_engine() {
  if [ "$1" = bearfly ]; then
    cargo build --release --quiet --manifest-path "$repository/Cargo.toml" >&2 ||
      fail "Bearfly could not be built: it needs Rust, from https://rustup.rs"
    echo "${CARGO_TARGET_DIR:-$repository/target}/release/bearfly"
  elif [[ $1 == */* ]]; then
    [ -x "$1" ] || fail "$1 is not a program"
    # cutechess-cli starts engines in another directory.
    echo "$(cd "$(dirname "$1")" && pwd)/${1##*/}"
  else
    command -v "$1" || fail "$1 was not found. On Debian or Ubuntu: sudo apt install $1"
  fi
}

# Prints a list of paths, separated by colons, as absolute paths.
make_absolute() {
  local paths index IFS=:
  read -ra paths <<<"$1"
  for index in "${!paths[@]}"; do
    [[ ${paths[index]} == /* ]] || paths[index]=$PWD/${paths[index]}
  done
  echo "${paths[*]}"
}

# Prints the format of a book, and `chess960` if a Variant tag or a castling right needs it.
inspect_book() {
  LC_ALL=C awk '
    # Whether the castling right on the side of `corner` is possible in Chess960 alone.
    function is_displaced(rank, king, rook, corner,   count, file) {
      for (count = 8; count > 0; count--) gsub(count, substr("--------", 1, count), rank)
      file = index(rank, king)
      return file && index(corner == 8 ? substr(rank, file) : substr(rank, 1, file), rook) &&
        (file != 5 || substr(rank, corner, 1) != rook)
    }
    { sub(/^\357\273\277/, "") }
    !format && /[^ \t\r]/ { format = $1 ~ /^[1-8A-Za-z]+\// ? "epd" : "pgn" }
    tolower($0) ~ /^\[variant ".*(960|fischer)/ { variant = "chess960" }
    { sub(/^\[FEN "/, "") }
    split($1, ranks, "/") == 8 && ($3 ~ /[A-Ha-h]/ ||
      $3 ~ /K/ && is_displaced(ranks[8], "K", "R", 8) || $3 ~ /Q/ && is_displaced(ranks[8], "K", "R", 1) ||
      $3 ~ /k/ && is_displaced(ranks[1], "k", "r", 8) || $3 ~ /q/ && is_displaced(ranks[1], "k", "r", 1)) {
      variant = "chess960"
    }
    variant || NR > 100000 { exit }
    END { print format, variant }' <"$1"
}

games=${GAMES:-200}
[[ $games =~ ^[1-9][0-9]{0,8}$ ]] || fail "GAMES must be a positive whole number, not $games"

engines=()
add_engine() {
  local parts program option
  IFS=, read -ra parts <<<"$1"
  program=$(find_engine "${parts[0]}")
  local options=(Hash=16)
  case ${program##*/} in
    toga2) options+=(OwnBook=false) ;;
    glaurung) options+=(OwnBook=false Threads=1 Ponder=false) ;;
  esac
  for option in "${parts[@]:1}"; do
    case $option in
      Elo=*) options+=(UCI_LimitStrength=true "UCI_$option") ;;
      ModelPath=* | BookFile=* | SyzygyPath=* | 'Debug Log File='*)
        options+=("${option%%=*}=$(make_absolute "${option#*=}")") ;;
      *) options+=("$option") ;;
    esac
  done
  engines+=(-engine "cmd=$program" "name=$2" "${options[@]/#/option.}")
}
add_engine "$1" "$1"
add_engine "$2" "$2$([ "$1" != "$2" ] || echo ' again')"
shift 2

book=${BOOK:-$repository/openings/unbalanced.epd}
pgn=${PGN:-match.pgn}
[ -f "$book" ] || fail "There is no book $book"
read -r format variant < <(inspect_book "$book")
[ -n "$format" ] || fail "The book $book is empty"
limit=("tc=${TC:-4+0.04}")
[ -z "${NODES:-}" ] || limit=(tc=inf "nodes=$NODES")
arguments=("${engines[@]}" -each proto=uci "${limit[@]}"
  -games 2 -rounds $(((games + 1) / 2)) -repeat -concurrency "${CONCURRENCY:-1}"
  -openings "file=$book" "format=$format" order=random
  -resign movecount=3 score=600 twosided=true -draw movenumber=34 movecount=8 score=10)
[ -z "$variant" ] || arguments+=(-variant fischerandom)
[ -z "${SPRT:-}" ] || arguments+=(-sprt "elo0=${SPRT%,*}" "elo1=${SPRT#*,}" alpha=0.05 beta=0.10)

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
case ${runner##*/} in
  fastchess*)
    # cutechess-cli has only this model, and refuses the parameter.
    [ -z "${SPRT:-}" ] || arguments+=(model=logistic)
    arguments+=(-pgnout "file=$pgn" -config "outname=$scratch/state.json") ;;
  *) arguments+=(-pgnout "$pgn") ;;
esac
"$runner" "${arguments[@]}" "$@" | tee "$scratch/log"

# Each runner has its own words for the totals and for the Elo with its 95% interval.
last() { sed -nE "$1" "$scratch/log" | tail -n 1; }
totals=$(last 's/^Games: .* Wins: ([0-9]+), Losses: ([0-9]+), Draws: ([0-9]+).*/+\1 =\3 -\2/p
  s/^Score of .*: ([0-9]+) - ([0-9]+) - ([0-9]+) .*/+\1 =\3 -\2/p')
elo=$(last 's/^Elo( difference)?: ([^,]+),.*/\2/p')
[ -n "$totals" ] || fail "No game was finished."
case $elo in *inf* | *nan* | *'+/- 0.00' | '') elo="unknown, as the results were too alike" ;; esac
printf '\nResult: %s; Elo %s; games in %s\n' "$totals" "$elo" "$pgn"
