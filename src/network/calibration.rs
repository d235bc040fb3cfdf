//! Constants that are fitted to one network's scores.

/// How the search and the UCI output interpret a network's centipawns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration {
    /// The mean overestimate for the side to move, in centipawns. Alpha-beta subtracts it.
    pub side_to_move_bias: i32,
    /// Alpha-beta scales the static eval by `1 - halfmove_clock / fifty_move_divisor`.
    pub fifty_move_divisor: i32,
    /// That scaling applies only to this many centipawns of the static eval.
    pub max_scaled_centipawns: i32,
    /// The win, draw and loss model.
    pub wdl: WdlParameters,
}

/// A logistic model of the win probability, fitted by `scripts/fit_wdl.py`. Each pair holds the
/// value with 2 pieces on the board and with 32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WdlParameters {
    /// The centipawns at which half the games are won.
    pub even_odds: [f32; 2],
    /// The centipawns that multiply the odds of a win by e.
    pub spread: [f32; 2],
}

impl Calibration {
    /// For networks trained on the scores of shallow searches, which favour the side to move.
    pub const SEARCH_LABELS: Self = Self {
        side_to_move_bias: 18,
        fifty_move_divisor: 220,
        max_scaled_centipawns: 500,
        wdl: WdlParameters { even_odds: [183.0, 57.0], spread: [36.0, 85.0] },
    };

    /// For Stockfish's networks, and for networks distilled from their static evaluation.
    pub const NNUE: Self = Self {
        side_to_move_bias: 0,
        fifty_move_divisor: 220,
        max_scaled_centipawns: 500,
        wdl: WdlParameters { even_odds: [119.0, 78.0], spread: [17.0, 105.0] },
    };
}
