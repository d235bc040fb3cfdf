//! The nodes and edges of the PUCT tree, with MCTS-Solver proofs.

use bytemuck::{Pod, Zeroable};

use super::ring_buffer::Span;
use crate::game::PackedMove;
use crate::search::Score;

/// A legal move and its prior.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    mv: u16,
    prior: u16,
}

impl Edge {
    pub fn new(mv: PackedMove, prior: f32) -> Self {
        Self { mv: mv.0, prior: ((prior * f32::from(u16::MAX)) as u16).max(1) }
    }

    pub fn get_move(self) -> PackedMove {
        PackedMove(self.mv)
    }

    /// Returns a key that sorts by descending prior, and breaks ties by the move.
    pub fn get_sort_key(self) -> u32 {
        !(u32::from(self.prior) << 16 | u32::from(self.mv))
    }

    pub fn get_prior(self) -> f32 {
        f32::from(self.prior) * f32::from(u16::MAX).recip()
    }
}

/// A position in the tree. Values and proofs are for its side to move.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TreeNode {
    value_sum: f64,
    /// The legal moves by descending prior. Empty until the node is expanded.
    pub edges: Span,
    /// The children of the first edges. Edges are first visited in order, so the rest need no
    /// storage.
    pub children: Span,
    pub visits: u32,
    /// Playouts through this node that await evaluation (virtual losses).
    pub pending: u16,
    proof: i16,
}

const UNPROVEN: i16 = i16::MIN;

/// The value that a proven score stands for.
pub fn proof_to_value(proof: Score) -> f32 {
    proof.get().signum() as f32
}

impl TreeNode {
    pub const UNVISITED: Self = Self {
        value_sum: 0.0,
        edges: Span::EMPTY,
        children: Span::EMPTY,
        visits: 0,
        pending: 0,
        proof: UNPROVEN,
    };

    /// Returns the proven score, with mate distances from this node.
    pub fn get_proof(&self) -> Option<Score> {
        (self.proof != UNPROVEN).then(|| Score::from_stored(self.proof, 0, usize::MAX))
    }

    /// Returns whether the node is not a proven win or loss, and so can be selected.
    pub fn is_selectable(&self) -> bool {
        self.get_proof().is_none_or(|proof| proof == Score::DRAW)
    }

    /// The value of the proof, or the mean of the visits.
    pub fn get_value(&self) -> Option<f32> {
        let mean = || (self.visits > 0).then(|| self.value_sum as f32 / self.visits as f32);
        self.get_proof().map(proof_to_value).or_else(mean)
    }

    pub fn add_visit(&mut self, value: f32) {
        self.value_sum += f64::from(value);
        self.visits += 1;
    }

    pub fn set_proof(&mut self, proof: Score) {
        // Reset the visits, so that earlier optimistic values do not make a drawn move the most
        // visited.
        if proof == Score::DRAW && self.get_proof().is_none() {
            (self.value_sum, self.visits) = (0.0, self.visits.min(1));
        }
        self.proof = proof.to_stored(0);
    }
}

/// Returns the parent's proof: a win if any child is lost, or the best result if all `move_count`
/// children are proven.
pub fn derive_proof(children: &[TreeNode], move_count: usize) -> Option<Score> {
    let proofs = children.iter().filter_map(TreeNode::get_proof).map(Score::to_parent_score);
    let best = proofs.clone().max()?;
    (best > Score::DRAW || proofs.count() == move_count).then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derive_from_proofs(proofs: &[Option<Score>], move_count: usize) -> Option<Score> {
        let child = |proof: &Option<Score>| {
            let mut node = TreeNode::UNVISITED;
            proof.iter().for_each(|&proof| node.set_proof(proof));
            node
        };
        derive_proof(&proofs.iter().map(child).collect::<Vec<_>>(), move_count)
    }

    #[test]
    fn one_move_proves_a_win_and_only_all_prove_a_draw_or_a_loss() {
        let (mated, mates) =
            (|ply| Some(Score::from_mated_ply(ply)), |ply| Some(Score::from_mate_ply(ply)));
        let draw = Some(Score::DRAW);
        assert_eq!(derive_from_proofs(&[None, mated(4), mated(2)], 30), mates(3));
        assert_eq!(derive_from_proofs(&[mates(1), mates(5)], 2), mated(6));
        assert_eq!(derive_from_proofs(&[mates(1), draw], 2), draw);
        assert_eq!(derive_from_proofs(&[mates(1), draw], 3), None);
        assert_eq!(derive_from_proofs(&[mates(1), None], 2), None);
    }
}
