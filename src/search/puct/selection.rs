//! PUCT selection, and the ranking of the root's moves.

use std::cmp::Reverse;

use super::node::{Edge, TreeNode};
use super::parameters::*;
use crate::search::Score;

/// Returns the child that maximises `Q + cpuct * P * sqrt(N) / (1 + n)`, or `None` if all children
/// are proven wins or losses.
pub fn select_child(parent: &TreeNode, edges: &[Edge], children: &[TreeNode]) -> Option<usize> {
    // The parent's own count would include children that have since been overwritten.
    let (mut visits, mut visited_prior) = (0.0, 0.0);
    for (child, edge) in children.iter().zip(edges) {
        visits += child.visits as f32 + f32::from(child.pending);
        visited_prior += if child.visits > 0 { edge.get_prior() } else { 0.0 };
    }
    // First-play urgency (FPU): unvisited moves get the parent's value, reduced by the visited
    // prior mass.
    let first_play_urgency = parent.get_value().unwrap_or(0.0)
        - from_permille(first_play_reduction()) * f32::sqrt(visited_prior);
    let exploration_scale = get_exploration_scale(visits);

    let (mut best, mut max_score) = (None, f32::MIN);
    let candidates = children.iter().chain([&TreeNode::UNVISITED]).zip(edges);
    for (index, (child, edge)) in candidates.enumerate() {
        if !child.is_selectable() {
            continue;
        }
        // Virtual loss: pending playouts lower the score, so that a batch selects different leaves.
        let pending = f32::from(child.pending);
        let bonus = exploration_scale * edge.get_prior() - from_permille(virtual_loss()) * pending;
        let puct_score = child.get_value().map_or(first_play_urgency, |value| -value)
            + bonus / (1.0 + child.visits as f32 + pending);
        if puct_score > max_score {
            (best, max_score) = (Some(index), puct_score);
        }
    }
    best
}

/// Returns `cpuct * sqrt(N)` for a node whose children have `visits` in total.
#[inline(always)]
pub fn get_exploration_scale(visits: f32) -> f32 {
    let doublings = (1 + visits as u32 / cpuct_base_visits() as u32).ilog2() as f32;
    (from_permille(cpuct()) + from_permille(cpuct_growth()) * doublings)
        * f32::sqrt(visits.max(1.0))
}

/// Sorts the best child first: proofs outrank visits, and ties keep the order of the priors.
pub fn get_rank_key(child: &TreeNode) -> impl Ord + use<> {
    (child.get_proof().unwrap_or(Score::DRAW), Reverse(child.visits))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::PackedMove;

    /// `value` is for the node's own side to move.
    fn create_node(visits: u32, value: f32) -> TreeNode {
        let mut node = TreeNode::UNVISITED;
        (0..visits).for_each(|_| node.add_visit(value));
        node
    }

    fn create_proven_node(proof: Score) -> TreeNode {
        let mut node = create_node(1, 0.0);
        node.set_proof(proof);
        node
    }

    fn select_among(parent_value: f32, priors: &[f32], children: &[TreeNode]) -> Option<usize> {
        let edges: Vec<_> =
            priors.iter().map(|&prior| Edge::new(PackedMove::NONE, prior)).collect();
        select_child(&create_node(1, parent_value), &edges, children)
    }

    #[test]
    fn selection_prefers_a_better_value_a_higher_prior_and_fewer_visits() {
        let node = create_node(10, 0.0);
        assert_eq!(select_among(0.0, &[0.5, 0.5], &[node, create_node(10, -0.1)]), Some(1));
        assert_eq!(select_among(0.0, &[0.4, 0.6], &[node, node]), Some(1));
        assert_eq!(select_among(0.0, &[0.5, 0.5], &[node, create_node(9, 0.0)]), Some(1));
        assert_eq!(select_among(0.0, &[0.5, 0.5], &[node, node]), Some(0));
    }

    #[test]
    fn worse_move_is_revisited_once_the_best_has_enough_visits() {
        let select_after = |visits| {
            select_among(0.0, &[0.5, 0.5], &[create_node(visits, -0.5), create_node(10, 0.0)])
        };
        assert_eq!([select_after(30), select_after(300)], [Some(0), Some(1)]);
    }

    #[test]
    fn first_play_urgency_is_below_the_parent_value() {
        let children = [create_node(100, 0.0)];
        let select_at = |parent_value| select_among(parent_value, &[0.99, 0.01], &children);
        assert_eq!([select_at(0.1), select_at(0.5)], [Some(0), Some(1)]);
    }

    #[test]
    fn virtual_loss_diverts_selection() {
        let (mut pending, visited) = (create_node(10, 0.0), create_node(11, 0.0));
        pending.pending = 1;
        assert_eq!(select_among(0.0, &[0.5, 0.5], &[pending, visited]), Some(1));
    }

    #[test]
    fn proven_wins_and_losses_are_never_selected() {
        let [won, lost, drawn] = [Score::from_mate_ply(1), Score::from_mated_ply(2), Score::DRAW]
            .map(create_proven_node);
        assert_eq!(select_among(0.0, &[0.5, 0.5], &[won, lost]), None);
        assert_eq!(select_among(0.0, &[0.9, 0.1], &[lost, drawn]), Some(1));
    }

    #[test]
    fn ranking_is_by_proof_and_then_by_visits() {
        let mated_in = |plies| create_proven_node(Score::from_mated_ply(plies));
        let children = [
            mated_in(0),
            mated_in(4),
            create_node(9, 0.5),
            create_node(8, -0.5),
            create_proven_node(Score::from_mate_ply(1)),
        ];
        assert!(
            children.array_windows().all(|[left, right]| get_rank_key(left) < get_rank_key(right))
        );
    }
}
