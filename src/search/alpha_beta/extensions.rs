//! Singular extensions and multi-cut.

use std::ops::ControlFlow::{self, Break, Continue};

use shakmaty::Move;

use super::depth::Depth;
use super::evaluator::Evaluator;
use super::node::{Node, NodeEvaluation, NodeType};
use super::parameters::*;
use super::search_thread::{SearchThread, Selectivity, Stopped};
use super::transposition_table::TtEntry;
use crate::game::MoveKind;
use crate::search::{Bound, Ply, Score};

/// Returns the depth of the child after the TT move. The principal variation of an earlier search
/// stays out of quiescence search, so that a mate keeps its whole line.
#[inline(always)]
pub fn get_tt_move_depth(node: &Node, node_eval: &NodeEvaluation, extension: i32) -> Depth {
    let is_known_line = node.is_pv()
        && node_eval.entry.is_some_and(|entry| entry.score.is_mate() || entry.depth > Depth::ONE);
    (node.depth - 1 + extension).max(Depth(is_known_line.into()))
}

impl<E: Evaluator> SearchThread<'_, E> {
    /// Extensions stop at twice the root depth, which bounds the length of a line.
    #[inline(always)]
    pub(super) fn can_extend(&self, node: &Node) -> bool {
        node.ply > 0 && node.ply < 2 * self.root.depth.get_plies() as Ply
    }

    /// Singular extension: extends `tt_move` if a reduced search of all other moves fails low
    /// against `singular_beta`. Multi-cut: returns `Break` if that search reaches `beta` too.
    #[inline(always)]
    pub(super) fn try_singular_extension(
        &mut self,
        node: &Node,
        node_eval: &NodeEvaluation,
        tt_move: Option<Move>,
    ) -> Result<ControlFlow<Score, i32>, Stopped> {
        let eligible = node.depth.get_plies() >= singular_depth() + i32::from(node_eval.tt_pv)
            && self.can_extend(node)
            && node.excluded.is_none()
            && tt_move.is_some()
            && self.selectivity == Selectivity::Full;
        let is_reliable = |entry: &TtEntry| {
            eligible
                && entry.bound != Bound::Upper
                && !entry.score.is_decisive()
                && entry.depth + singular_tt_depth_margin() >= node.depth
        };
        let Some(entry) = node_eval.entry.filter(is_reliable) else { return Ok(Continue(0)) };
        let sixty_fourths = singular_margin()
            + sum_terms([(node_eval.tt_pv && !node.is_pv(), singular_tt_pv_margin())]);
        let singular_beta = entry.score - sixty_fourths * node.depth.get_plies() / 64;
        let node_type = if node.node_type == NodeType::Cut { NodeType::Cut } else { NodeType::All };
        let exclusion_node = Node {
            depth: Depth((node.depth.get_plies() - 1) / 2),
            excluded: tt_move,
            ..node.with_null_window(singular_beta, node_type)
        };
        let score = self.search_node(exclusion_node)?;
        self.frames[node.ply].tt_pv = node_eval.tt_pv;
        Ok(if score < singular_beta {
            let is_noisy = tt_move.map(MoveKind::from_move) == Some(MoveKind::Noisy);
            let margin = singular_beta
                - score
                - sum_terms([
                    (node.is_pv(), extension_pv_margin()),
                    (is_noisy, extension_noisy_margin()),
                ]);
            Continue(
                1 + i32::from(margin > double_extension_margin())
                    + i32::from(margin > triple_extension_margin()),
            )
        } else if score >= node.beta && !score.is_decisive() && !node.is_pv() {
            Break(score.move_towards(node.beta, multi_cut_damping()))
        } else if entry.score >= node.beta || node.node_type == NodeType::Cut {
            Continue(-2)
        } else {
            Continue(0)
        })
    }
}
