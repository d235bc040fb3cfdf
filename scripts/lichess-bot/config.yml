# lichess-bot takes the token from the environment variable LICHESS_BOT_TOKEN. Never write it here.
token: ""
url: "https://lichess.org/"

engine:
  dir: "./engines/"
  name: "bearfly" # bearfly.exe on Windows
  protocol: "uci"
  ponder: true
  draw_or_resign:
    # Offer or accept a draw after 10 moves within 10 centipawns, with at most 10 pieces.
    offer_draw_enabled: true
    offer_draw_score: 10
    offer_draw_moves: 10
    offer_draw_pieces: 10
  uci_options:
    Move Overhead: 100
    Threads: 1
    Hash: 256
    UCI_ShowWDL: true
    # SyzygyPath: "./syzygy/"
    # To play weaker:
    # UCI_LimitStrength: true
    # UCI_Elo: 1500
    # MatchOpponent: true
    # HumanTiming: true
    # To play FlyNet's own choice, with some variety:
    # Network: "flynet"
    # Search: false
    # Temperature: 30

abort_time: 30
move_overhead: 2000

challenge:
  concurrency: 1
  accept_bot: true
  # One game occupies the only slot, so none is longer than 15 minutes plus 10 seconds a move.
  max_base: 900
  max_increment: 10
  variants: [standard, chess960, fromPosition]
  time_controls: [bullet, blitz, rapid]
  modes: [casual, rated]
