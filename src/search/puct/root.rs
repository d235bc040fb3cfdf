//! Root initialisation and tree reuse.

use shakmaty::Move;

use super::leaves::{LeafEvaluation, detect_terminal_or_mate_in_one};
use super::node::{Edge, TreeNode};
use super::parameters::{from_permille, root_temperature, root_uniform_share};
use super::ring_buffer::Span;
use super::tree::Tree;
use crate::game::Game;
use crate::search::Score;

/// The depth below a previous root at which the new root is looked for.
const REUSE_PLIES: u32 = 2;
/// The uniform share of the root priors with MultiPV, so that every line gets visits.
const MULTIPV_UNIFORM_SHARE: f32 = 0.5;

/// The root of an earlier search.
pub struct PreviousRoot {
    pub game: Game,
    pub node: Span,
    /// Whether only some moves were searched, so that the visits do not rank the moves.
    pub is_restricted: bool,
}

impl Tree<'_> {
    /// The node for this tree's game, at or just below an earlier root.
    pub fn find_reusable_node(&self, previous_root: &PreviousRoot) -> Option<TreeNode> {
        if previous_root.is_restricted && previous_root.game.has_same_state(self.game) {
            return None;
        }
        self.find_descendant(
            self.nodes.get_items(previous_root.node).first()?,
            &previous_root.game,
            REUSE_PLIES,
        )
    }

    fn find_descendant(&self, node: &TreeNode, game: &Game, plies: u32) -> Option<TreeNode> {
        if game.has_same_state(self.game) {
            return Some(*node);
        }
        let plies = plies.checked_sub(1)?;
        self.iter_children(node).find_map(|(edge, child)| {
            let mv = game.get_position().unpack_legal_move(edge.get_move())?;
            self.find_descendant(child, &game.with_move(mv), plies)
        })
    }

    /// The moves of a node that have a child.
    pub fn iter_children(
        &self,
        node: &TreeNode,
    ) -> impl Iterator<Item = (Edge, &TreeNode)> + use<'_> {
        self.edges.get_items(node.edges).iter().copied().zip(self.nodes.get_items(node.children))
    }

    /// Creates the root with a child for each edge of `evaluation`, reusing the children of
    /// `previous_root`.
    pub fn initialize_root(
        &mut self,
        evaluation: LeafEvaluation,
        previous_root: Option<TreeNode>,
        lines: usize,
    ) {
        let position = self.game.get_position();
        let child = |edge: &Edge| {
            let mut previous_children =
                self.iter_children(&previous_root.unwrap_or(TreeNode::UNVISITED));
            let matching_child = previous_children
                .find(|(previous_children, _)| previous_children.get_move() == edge.get_move());
            let mut child = matching_child.map_or(TreeNode::UNVISITED, |(_, child)| *child);
            // Draws and mates in two are detected for every root move, whatever its prior.
            let after =
                position.unpack_legal_move(edge.get_move()).map(|mv| self.game.with_move(mv));
            let proof = after
                .and_then(|after| detect_proof(&after).or_else(|| detect_mated_in_two(&after)));
            proof.into_iter().for_each(|proof| child.set_proof(proof));
            child
        };
        let children: Vec<_> = evaluation.edges.iter().map(child).collect();
        let mut root = previous_root
            .filter(|previous_root| previous_root.get_proof().is_none())
            .unwrap_or(TreeNode::UNVISITED);
        root.add_visit(evaluation.value);
        root.edges = self.edges.push_items(&apply_root_temperature(&evaluation.edges, lines));
        root.children = self.nodes.push_items(&children);
        self.root = self.nodes.push_items(&[root]);
    }
}

fn detect_proof(game: &Game) -> Option<Score> {
    match game.is_drawn() {
        true => Some(Score::DRAW),
        false => detect_terminal_or_mate_in_one(
            game.get_position(),
            &game.get_position().list_legal_moves(),
        ),
    }
}

/// Returns a loss if every move allows mate in one. `game` has at least one legal move.
fn detect_mated_in_two(game: &Game) -> Option<Score> {
    let allows_mate =
        |&mv: &Move| detect_proof(&game.with_move(mv)) == Some(Score::from_mate_ply(1));
    game.get_position()
        .list_legal_moves()
        .iter()
        .all(allows_mate)
        .then_some(Score::from_mated_ply(2))
}

/// Flattens the root priors by a temperature and a uniform share, which increases exploration.
fn apply_root_temperature(edges: &[Edge], lines: usize) -> Vec<Edge> {
    let weight = |edge: &Edge| edge.get_prior().powf(from_permille(root_temperature()).recip());
    let uniform_share =
        if lines > 1 { MULTIPV_UNIFORM_SHARE } else { from_permille(root_uniform_share()) };
    let scale = (1.0 - uniform_share) / edges.iter().map(weight).sum::<f32>();
    let prior = |edge| scale * weight(edge) + uniform_share / edges.len() as f32;
    edges.iter().map(|edge| Edge::new(edge.get_move(), prior(edge))).collect()
}
