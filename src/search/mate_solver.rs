//! Proof-number search for a mate by the side to move.
//!
//! It expands the lines in which the defender has the fewest moves, whatever the material. So it
//! finds sacrifices and long forced lines that alpha-beta prunes. Its mates are sound, but need not
//! be the shortest.

use std::collections::HashMap;

use itertools::Itertools;
use shakmaty::Move;

use super::Ply;
use crate::game::{Game, PackedMove, Position};

/// The proof number of a disproven node, and the disproof number of a proven one.
const INFINITE: u32 = 1 << 30;
/// The tree stops growing at about 20 MB.
const MAX_NODES: usize = 1_000_000;
const MAX_PROVEN_MOVES: usize = 100_000;
/// The longest mate that is searched for.
const MAX_PLIES: Ply = 199;

/// For positions with a proven mate, the move and the plies of the shortest known one. They only
/// guide later proofs, because a proof depends on the game's history.
#[derive(Default)]
pub struct ProvenMoves(HashMap<u64, (PackedMove, u8)>);

/// The costs are the proof and disproof numbers: the leaves that must be resolved to reach the goal
/// of the side to move, and the opponent's. The defender's goal is to avoid mate.
#[derive(Clone, Copy)]
struct Node {
    own_cost: u32,
    opponent_cost: u32,
    /// The index of the first child, or 0 in a leaf.
    first_child: u32,
    child_count: u16,
    /// The plies to mate, once proven.
    distance: u8,
    mv: PackedMove,
}

/// A resumable search from one root.
pub struct MateSolver<'a> {
    root: &'a Position,
    root_moves: Vec<Move>,
    max_plies: Ply,
    nodes: Vec<Node>,
    /// The keys of the game's positions and then of the current line's.
    keys: Vec<u64>,
    proven_moves: &'a mut ProvenMoves,
    expansions_left: u64,
}

impl<'a> MateSolver<'a> {
    /// Prepares the search for a mate that starts with one of `root_moves`. It clears
    /// `proven_moves` unless they include the root.
    pub fn new(game: &'a Game, root_moves: &[Move], proven_moves: &'a mut ProvenMoves) -> Self {
        if !proven_moves.0.contains_key(&game.get_position().get_keys().zobrist_key) {
            *proven_moves = ProvenMoves::default();
        }
        Self {
            root: game.get_position(),
            root_moves: root_moves.to_vec(),
            max_plies: MAX_PLIES,
            nodes: vec![Node::ROOT],
            keys: game.get_earlier_keys().to_vec(),
            proven_moves,
            expansions_left: 0,
        }
    }

    /// Returns whether this or an earlier search proved a mate at the root.
    pub fn has_known_mate(&self) -> bool {
        self.proven_moves.0.contains_key(&self.root.get_keys().zobrist_key)
    }

    /// Restarts the search if `max_plies` is below its limit on the length of the mate.
    pub fn restrict_length(&mut self, max_plies: Ply) {
        if max_plies < self.max_plies {
            self.max_plies = max_plies;
            self.nodes.clear();
            self.nodes.push(Node::ROOT);
        }
    }

    /// Expands at most `limit` nodes, and returns their number.
    pub fn expand_nodes(&mut self, limit: u64) -> u64 {
        if self.max_plies == 0 {
            return 0;
        }
        self.expansions_left = limit;
        self.search_node(0, self.root, 0, [INFINITE; 2]);
        limit - self.expansions_left
    }

    /// Returns the proven mate with the longest defence.
    pub fn get_mating_line(&self) -> Option<Vec<Move>> {
        let (mut node, mut position, mut line) = (self.nodes[0], self.root.clone(), Vec::new());
        (node.own_cost == 0).then_some(())?;
        while node.distance > 0 {
            node = self.find_principal_child(node, line.len())?;
            line.push(position.unpack_legal_move(node.mv)?);
            position.make_move(line[line.len() - 1]);
        }
        Some(line)
    }

    fn get_children(&self, node: Node) -> &[Node] {
        &self.nodes[node.first_child as usize..][..node.child_count.into()]
    }

    /// Returns the child of a proven `node` with the fastest mate or the longest defence.
    fn find_principal_child(&self, node: Node, ply: Ply) -> Option<Node> {
        let is_proven = |child: &Node| !is_attacker(ply) || child.opponent_cost == 0;
        self.get_children(node)
            .iter()
            .copied()
            .find(|child| is_proven(child) && child.distance + 1 == node.distance)
    }

    /// Depth-first proof-number search: stays in the subtree until a cost reaches its limit.
    fn search_node(
        &mut self,
        index: usize,
        position: &Position,
        ply: Ply,
        [own_limit, opponent_limit]: [u32; 2],
    ) {
        self.keys.push(position.get_keys().zobrist_key);
        if self.nodes[index].first_child == 0 {
            self.expand_node(index, position, ply);
        }
        loop {
            let (best_index, second_cost) = self.update_costs(index, ply);
            let (node, is_full) = (self.nodes[index], self.nodes.len() >= MAX_NODES);
            if node.own_cost >= own_limit
                || node.opponent_cost >= opponent_limit
                || self.expansions_left == 0
                || is_full
            {
                break;
            }
            let child = self.nodes[best_index];
            let mv = position.unpack_legal_move(child.mv).expect("the tree has only legal moves");
            // The margin over the second child avoids switching after every expansion.
            let limits = [
                opponent_limit - node.opponent_cost + child.own_cost,
                own_limit.min(second_cost + second_cost / 4 + 1),
            ];
            self.search_node(best_index, &position.with_move(mv), ply + 1, limits);
        }
        self.keys.pop();
        if is_attacker(ply) && self.nodes[index].own_cost == 0 {
            self.record_proof(index, position);
        }
    }

    /// Recomputes a node's costs from its children. Returns the index of the cheapest child, and
    /// the cost of the second cheapest.
    fn update_costs(&mut self, index: usize, ply: Ply) -> (usize, u32) {
        let node = self.nodes[index];
        let (mut best, mut second_cost, mut total) = ((0, INFINITE), INFINITE, 0u64);
        for (offset, child) in self.get_children(node).iter().enumerate() {
            second_cost = second_cost.min(child.opponent_cost.max(best.1));
            if child.opponent_cost < best.1 {
                best = (offset, child.opponent_cost);
            }
            total += u64::from(child.own_cost);
        }
        let opponent_cost =
            if best.1 == 0 { INFINITE } else { total.min(u64::from(INFINITE) - 1) as u32 };
        let children = self.get_children(node).iter();
        let distance = match (is_attacker(ply), best.1, opponent_cost) {
            (true, 0, _) => children
                .filter(|child| child.opponent_cost == 0)
                .map(|child| child.distance + 1)
                .min(),
            (false, _, 0) => children.map(|child| child.distance + 1).max(),
            _ => None,
        };
        self.nodes[index] =
            Node { own_cost: best.1, opponent_cost, distance: distance.unwrap_or(0), ..node };
        (node.first_child as usize + best.0, second_cost)
    }

    fn record_proof(&mut self, index: usize, position: &Position) {
        let node = self.nodes[index];
        if let Some(Node { mv, .. }) = self.find_principal_child(node, 0)
            && self.proven_moves.0.len() < MAX_PROVEN_MOVES
        {
            let known = self
                .proven_moves
                .0
                .entry(position.get_keys().zobrist_key)
                .or_insert((mv, node.distance));
            if node.distance < known.1 {
                *known = (mv, node.distance);
            }
        }
    }

    fn expand_node(&mut self, index: usize, position: &Position, ply: Ply) {
        self.expansions_left = self.expansions_left.saturating_sub(1);
        let mut moves = position.list_legal_moves();
        if ply == 0 {
            moves.retain(|mv| self.root_moves.contains(mv));
        }
        let mating_move =
            is_attacker(ply).then(|| self.find_mating_move(position, &moves, ply)).flatten();
        let moves = mating_move.as_ref().map_or(&moves[..], std::slice::from_ref);

        (self.nodes[index].first_child, self.nodes[index].child_count) =
            (self.nodes.len() as u32, moves.len() as u16);
        for &mv in moves {
            let mut leaf = self.create_leaf(&position.with_move(mv), mv.into(), ply + 1);
            if mating_move.is_some() && leaf.own_cost != 0 {
                leaf.opponent_cost = leaf.opponent_cost.min(1);
            }
            self.nodes.push(leaf);
        }
    }

    /// Returns one of `moves` that mates at once, or that began a short enough mate before.
    fn find_mating_move(&self, position: &Position, moves: &[Move], ply: Ply) -> Option<Move> {
        position.find_mate_in_one(moves).or_else(|| {
            let &(known, distance) = self.proven_moves.0.get(&position.get_keys().zobrist_key)?;
            let is_short_enough = ply + Ply::from(distance) <= self.max_plies;
            moves.iter().copied().find(|&mv| is_short_enough && known == mv.into())
        })
    }

    /// Creates the node of `position`. Any repetition counts as a draw, which keeps proofs sound.
    fn create_leaf(&self, position: &Position, mv: PackedMove, ply: Ply) -> Node {
        let mut earlier_keys = self.keys.iter().rev().take(position.get_halfmove_clock() as usize);
        if position.is_drawn_without_history()
            || earlier_keys.contains(&position.get_keys().zobrist_key)
        {
            return Node::new_disproven(mv, ply);
        }
        if is_attacker(ply) {
            return Node::new(mv, 1, 1);
        }
        match position.count_legal_moves() {
            0 if position.is_in_check() => Node::new(mv, INFINITE, 0),
            reply_count if reply_count > 0 && ply + 2 <= self.max_plies => {
                Node::new(mv, 1, reply_count)
            }
            _ => Node::new_disproven(mv, ply),
        }
    }
}

fn is_attacker(ply: Ply) -> bool {
    ply.is_multiple_of(2)
}

impl Node {
    const ROOT: Self = Self::new(PackedMove::NONE, 1, 1);

    const fn new(mv: PackedMove, own_cost: u32, opponent_cost: u32) -> Self {
        Self { own_cost, opponent_cost, first_child: 0, child_count: 0, distance: 0, mv }
    }

    /// Creates a node at `ply` from which there is no mate.
    fn new_disproven(mv: PackedMove, ply: Ply) -> Self {
        if is_attacker(ply) { Self::new(mv, INFINITE, 0) } else { Self::new(mv, 0, INFINITE) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};
    use crate::game::testing::generate_random_positions;

    /// A smothered mate in four.
    const FEN: &str = "r6k/6pp/8/6N1/2Q5/8/6PP/7K w";

    fn solve_game(
        game: &Game,
        max_plies: Ply,
        proven_moves: &mut ProvenMoves,
    ) -> (Option<Vec<Move>>, u64) {
        let mut solver =
            MateSolver::new(game, &game.get_position().list_legal_moves(), proven_moves);
        solver.restrict_length(max_plies);
        let expansion_count = solver.expand_nodes(20_000);
        (solver.get_mating_line(), expansion_count)
    }

    fn has_mate_in_two(position: &Position) -> bool {
        position.list_legal_moves().into_iter().map(|mv| position.with_move(mv)).any(|after| {
            let replies = after.list_legal_moves();
            let allows_mate = |reply: &Move| {
                let next = after.with_move(*reply);
                next.find_mate_in_one(&next.list_legal_moves()).is_some()
            };
            (after.is_in_check() || !replies.is_empty()) && replies.iter().all(allows_mate)
        })
    }

    #[test]
    fn mate_in_two_is_proven_exactly_when_it_exists() {
        let mut mate_count = 0;
        for position in generate_random_positions(40, 3000)
            .into_iter()
            .filter(|position| position.get_halfmove_clock() < 90)
        {
            let (line, _) =
                solve_game(&Game::new(position.clone()), 3, &mut ProvenMoves::default());
            assert_eq!(line.is_some(), has_mate_in_two(&position), "{}", position.to_fen());
            if let Some(line) = line {
                assert!(
                    line.into_iter()
                        .fold(position, |position, mv| position.with_move(mv))
                        .is_checkmate()
                );
                mate_count += 1;
            }
        }
        assert!(mate_count > 20);
    }

    #[test]
    fn earlier_proof_speeds_up_the_next_but_not_past_the_fifty_move_rule() {
        let create_game = |halfmoves| {
            Game::new(parse_fen(&format!("{FEN} - - {halfmoves} 60"), Castling::Detect).unwrap())
        };
        let proven_moves = &mut ProvenMoves::default();
        let (first_line, first_count) = solve_game(&create_game(0), 9, proven_moves);
        let (second_line, second_count) = solve_game(&create_game(0), 9, proven_moves);
        assert!(first_line.is_some() && first_line == second_line && second_count < first_count);
        assert_eq!(solve_game(&create_game(98), 9, proven_moves).0, None);
    }
}
