//! Endgame rules for both searches: positions that cannot be won, and the way to win those in which
//! the networks' outputs saturate.

mod draws;
mod mop_up;

pub use draws::get_draw_divisor;
pub use mop_up::{MAX_STATIC_EVAL, evaluate_mop_up, get_mop_up_progress};
