//! The stop conditions of a PUCT search.

use super::selection::get_rank_key;
use super::tree::Tree;
use crate::search::clock::FORCED_MOVE_TIME_SCALE;
use crate::search::{Limits, Score, SearchContext};

/// Playouts that end at a known result add no node. This ratio of playouts to the node limit ends a
/// search whose tree has stopped growing.
const MAX_PLAYOUTS_PER_NODE: u64 = 32;
/// If an exhaustive `go mate N` has found no mate, the search stops at this depth plus
/// [`DEPTH_PER_MATE_MOVE`] times N.
const MATE_BASE_DEPTH: u64 = 10;
const DEPTH_PER_MATE_MOVE: u64 = 3;
/// Mates in two are detected at the root, so a mate in this many moves is optimal.
const MAX_OPTIMAL_MATE_MOVES: i32 = 3;
/// Once the root is a proven win, `go depth` stops at this depth.
const MAX_DEPTH_WHEN_WON: u64 = 18;
/// A node's visit count has 32 bits.
const MAX_VISITS: u32 = u32::MAX - (1 << 20);
/// The soft limit's scale is `MAX_TIME_SCALE - TIME_SCALE_SLOPE * share`, where `share` is the best
/// move's share of the visits.
const MAX_TIME_SCALE: f64 = 2.6;
const TIME_SCALE_SLOPE: f64 = 2.0;

/// Returns the nominal depth, `log2(playouts)`, so that `go depth` always terminates.
pub fn get_nominal_depth(playouts: u64) -> u64 {
    playouts.max(2).ilog2().into()
}

fn is_limit_reached(limits: &Limits, playouts: u64, nodes: u64) -> bool {
    get_nominal_depth(playouts)
        >= limits.get_max_depth(|moves| MATE_BASE_DEPTH + DEPTH_PER_MATE_MOVE * moves)
        || limits.nodes.is_some_and(|max| nodes.max(playouts / MAX_PLAYOUTS_PER_NODE) >= max)
}

/// Whether to stop, after `nodes` evaluations.
pub fn should_stop(
    tree: &Tree,
    nodes: u64,
    SearchContext { limits, clock, line_count: lines, .. }: SearchContext,
) -> bool {
    let (root, children) = (tree.get_root(), tree.nodes.get_items(tree.get_root().children));
    let Some(best) = children.iter().min_by_key(|child| get_rank_key(child)) else { return true };
    let proof = best.get_proof().map(Score::to_parent_score);
    let is_won = proof > Some(Score::DRAW);
    let is_solved = children.iter().all(|child| child.get_proof().is_some())
        || lines == 1
            && matches!(proof.and_then(Score::get_mate_moves), Some(1..=MAX_OPTIMAL_MATE_MOVES))
        || is_won
            && limits.depth.is_some()
            && get_nominal_depth(tree.playouts) >= MAX_DEPTH_WHEN_WON;
    let is_forced = is_won || children.iter().filter(|child| child.is_selectable()).count() == 1;
    let visits: f64 = children.iter().map(|child| f64::from(child.visits)).sum();
    let time_scale = match is_forced {
        true => FORCED_MOVE_TIME_SCALE,
        false => MAX_TIME_SCALE - TIME_SCALE_SLOPE * f64::from(best.visits) / visits.max(1.0),
    };
    is_solved
        || proof.is_some_and(|proof| limits.is_mate_limit_reached(proof))
        || root.visits >= MAX_VISITS
        || is_limit_reached(limits, tree.playouts, nodes)
        || clock.should_stop()
        || clock.is_soft_limit_reached(time_scale)
}
