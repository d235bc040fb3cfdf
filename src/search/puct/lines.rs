//! Principal variations and move statistics from the PUCT tree.

use shakmaty::Move;

use super::node::{Edge, TreeNode};
use super::selection::{get_exploration_scale, get_rank_key};
use super::tree::Tree;
use crate::game::Position;
use crate::network::value_to_centipawns;
use crate::search::{MoveStatistics, Score};

impl Tree<'_> {
    /// The root's moves, best first.
    fn rank_root_moves(&self) -> Vec<(Move, Edge, &TreeNode)> {
        let legal = |(edge, child): (Edge, _)| {
            Some((self.game.get_position().unpack_legal_move(edge.get_move())?, edge, child))
        };
        let mut ranking: Vec<_> = self.iter_children(self.get_root()).filter_map(legal).collect();
        ranking.sort_by_key(|(_, _, child)| get_rank_key(child));
        ranking
    }

    /// Returns the value of `child` for the root's side to move, or the root's value if it is
    /// unvisited.
    fn get_move_value(&self, child: &TreeNode) -> f32 {
        child.get_value().map(|value| -value).or(self.get_root().get_value()).unwrap_or(0.0)
    }

    /// The `count` best lines with their scores.
    pub fn extract_lines(&self, count: usize) -> Vec<(Score, Vec<Move>)> {
        let line = |(mv, _, child): (Move, _, &TreeNode)| {
            let (moves, end) = self.extract_line(mv, child);
            let score = match child.get_proof().map(Score::to_parent_score) {
                // A mate is reported only if no node of its line has been overwritten.
                Some(mate) if mate.is_mate() => {
                    let is_complete =
                        mate.get_mate_plies() == Some(moves.len()) && end.is_checkmate();
                    if is_complete { mate } else { Score::from_centipawns(mate.get()) }
                }
                Some(proof) => proof,
                None => Score::from_centipawns(
                    value_to_centipawns(self.get_move_value(child)).round() as i32,
                ),
            };
            (score, moves)
        };
        self.rank_root_moves().into_iter().take(count).map(line).collect()
    }

    fn extract_line<'t>(&'t self, first: Move, mut node: &'t TreeNode) -> (Vec<Move>, Position) {
        let (mut moves, mut position) = (vec![first], self.game.get_position().with_move(first));
        // The last two plies of a mate may have been detected statically, and have no nodes.
        let mate_plies =
            |node: &TreeNode| node.get_proof()?.get_mate_plies().filter(|&plies| plies <= 2);
        while mate_plies(node).is_none()
            && let Some((edge, child)) =
                self.iter_children(node).min_by_key(|(_, child)| get_rank_key(child))
            && let Some(mv) = position.unpack_legal_move(edge.get_move())
        {
            moves.push(mv);
            position.make_move(mv);
            node = child;
        }
        for plies_left in (1..=mate_plies(node).unwrap_or(0)).rev() {
            let legal = position.list_legal_moves();
            let next = if plies_left == 1 {
                position.find_mate_in_one(&legal)
            } else {
                legal.first().copied()
            };
            moves.extend(next.inspect(|&mv| position.make_move(mv)));
        }
        (moves, position)
    }

    /// Adds the search's statistics to those of the `unsearched` root moves, best first.
    pub fn list_move_statistics(&self, unsearched: &[MoveStatistics]) -> Vec<MoveStatistics> {
        let ranking = self.rank_root_moves();
        let scale =
            get_exploration_scale(ranking.iter().map(|(_, _, child)| child.visits as f32).sum());
        let to_statistics = |(mv, edge, child): (Move, Edge, &TreeNode)| {
            Some(MoveStatistics {
                visits: child.visits,
                mean_value: self.get_move_value(child),
                exploration: scale * edge.get_prior() / (1.0 + child.visits as f32),
                ..*unsearched.iter().find(|statistics| statistics.mv == mv)?
            })
        };
        ranking.into_iter().filter_map(to_statistics).collect()
    }
}
