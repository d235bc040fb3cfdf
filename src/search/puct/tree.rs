//! The PUCT tree: selection of a leaf, expansion and backpropagation.

use arrayvec::ArrayVec;

use super::cache::{CachedEvaluation, EvaluationCache};
use super::node::{Edge, TreeNode, derive_proof, proof_to_value};
use super::ring_buffer::{RingBuffer, Span};
use super::selection::select_child;
use crate::game::{Game, Position, iter_repetition_distances};
use crate::search::{Ply, Score};

const MAX_PLY: Ply = 126;

/// The child index at each step from the root. It stays valid when nodes move in memory.
pub type Path = ArrayVec<u16, MAX_PLY>;

/// The result at the end of a playout.
#[derive(Clone, Copy)]
pub enum PlayoutResult {
    Proof(Score),
    /// A value that depends on the root, such as a twofold repetition.
    Estimate(f32),
    Expansion(CachedEvaluation),
}

/// Where a playout ended.
pub enum Leaf {
    Evaluated(PlayoutResult),
    /// At a position that needs a network evaluation.
    Unevaluated(Position),
    /// At a position that another playout is evaluating.
    Collision,
}

/// The write positions of the ring buffers.
#[derive(Default)]
pub struct Cursors {
    nodes: u64,
    edges: u64,
}

pub struct Tree<'a> {
    pub nodes: RingBuffer<'a, TreeNode>,
    pub edges: RingBuffer<'a, Edge>,
    pub cache: EvaluationCache<'a>,
    pub game: &'a Game,
    /// One node.
    pub root: Span,
    /// The keys of the game's positions and then of the current playout's.
    keys: Vec<u64>,
    pub playouts: u64,
    pub max_depth: Ply,
}

impl<'a> Tree<'a> {
    /// Creates a tree in `hash`, which may hold the nodes of an earlier search. The root is unset.
    pub fn new(hash: &'a mut [u8], cursors: &'a mut Cursors, game: &'a Game, salt: u64) -> Self {
        let sixteenth = hash.len() / 16;
        let (cache, rest) = hash.split_at_mut(2 * sixteenth);
        let (nodes, edges) = rest.split_at_mut(5 * sixteenth);
        Self {
            nodes: RingBuffer::new(nodes, &mut cursors.nodes),
            edges: RingBuffer::new(edges, &mut cursors.edges),
            cache: EvaluationCache::new(cache, salt),
            game,
            root: Span::EMPTY,
            keys: game.list_keys(),
            playouts: 0,
            max_depth: 0,
        }
    }

    pub fn get_root(&self) -> &TreeNode {
        &self.nodes.get_items(self.root)[0]
    }

    /// Descends by PUCT to a leaf, and leaves a virtual loss on each node until
    /// [`Self::backpropagate`].
    pub fn select_leaf(&mut self) -> (Path, Leaf) {
        let (mut path, mut position) = (Path::new(), self.game.get_position().clone());
        self.keys.truncate(self.game.get_earlier_keys().len() + 1);
        self.root = self.nodes.retain_span(self.root, 1);
        let mut slot = self.nodes.get_slots(self.root).start;
        let end = loop {
            let node = self.visit_node(slot);
            // Below a proven root, a faster mate may still be found.
            if let Some(proof) = node.get_proof().filter(|_| !path.is_empty()) {
                break Leaf::Evaluated(PlayoutResult::Proof(proof));
            }
            if node.edges.is_empty() {
                break self.classify_leaf(&node, position, path.len());
            }
            let (edges, children) =
                (self.edges.get_items(node.edges), self.nodes.get_items(node.children));
            let Some(index) = select_child(&node, edges, children) else {
                let proof = derive_proof(children, edges.len());
                break Leaf::Evaluated(
                    proof.map_or(PlayoutResult::Estimate(0.0), PlayoutResult::Proof),
                );
            };
            let Some(mv) =
                position.unpack_legal_move(edges[index].get_move()).filter(|_| !path.is_full())
            else {
                break Leaf::Evaluated(PlayoutResult::Estimate(node.get_value().unwrap_or(0.0)));
            };
            if index == children.len() {
                self.nodes.items[slot].children =
                    self.nodes.append_item(node.children, TreeNode::UNVISITED);
            }
            slot = self.nodes.get_slots(self.nodes.items[slot].children).start + index;
            position.make_move(mv);
            self.keys.push(position.get_keys().zobrist_key);
            path.push(index as u16);
        };
        (path, end)
    }

    /// Adds a virtual loss to the node, and protects its edges and children from eviction.
    fn visit_node(&mut self, slot: usize) -> TreeNode {
        let mut node = self.nodes.items[slot];
        node.pending += 1;
        node.edges = self.edges.retain_span(node.edges, node.edges.len());
        let children = if node.edges.is_empty() { Span::EMPTY } else { node.children };
        node.children = self.nodes.retain_span(children, children.len().next_power_of_two());
        self.nodes.items[slot] = node;
        node
    }

    fn classify_leaf(&self, leaf: &TreeNode, position: Position, ply: Ply) -> Leaf {
        let mut earlier =
            iter_repetition_distances(&self.keys, position.get_halfmove_clock() as usize);
        let (second, third) = (earlier.next(), earlier.next());
        if third.is_some() || position.is_drawn_without_history() {
            return Leaf::Evaluated(PlayoutResult::Proof(Score::DRAW));
        }
        // A twofold repetition after the root scores as a draw. It is no proof, because the root
        // changes.
        if second.is_some_and(|back| back < ply) {
            return Leaf::Evaluated(PlayoutResult::Estimate(0.0));
        }
        match self.cache.get_evaluation(&position) {
            Some(cached) if !self.edges.get_items(cached.edges).is_empty() => {
                Leaf::Evaluated(PlayoutResult::Expansion(cached))
            }
            _ if leaf.pending > 1 => Leaf::Collision,
            _ => Leaf::Unevaluated(position),
        }
    }

    /// Stores a network evaluation in the edge buffer and the cache.
    pub fn store_expansion(
        &mut self,
        position: &Position,
        value: f32,
        edges: &[Edge],
    ) -> PlayoutResult {
        let evaluation =
            CachedEvaluation { edges: self.edges.push_items(edges), value: value.into() };
        self.cache.insert_evaluation(position, evaluation);
        PlayoutResult::Expansion(evaluation)
    }

    /// The slots of the root and the nodes along `path`, as far as they still exist.
    fn list_path_slots(&self, path: &Path) -> ArrayVec<usize, { MAX_PLY + 1 }> {
        let mut steps = path.iter();
        let child = |&slot: &usize| {
            self.nodes.get_slots(self.nodes.items[slot].children).nth((*steps.next()?).into())
        };
        std::iter::successors(self.nodes.get_slots(self.root).next(), child).collect()
    }

    /// Removes the virtual losses of a playout that has no result.
    pub fn cancel_playout(&mut self, path: &Path) {
        for slot in self.list_path_slots(path) {
            let node = &mut self.nodes.items[slot];
            node.pending = node.pending.saturating_sub(1);
        }
    }

    /// Adds the leaf's value to every node of `path`, and propagates its proof.
    pub fn backpropagate(&mut self, path: &Path, result: PlayoutResult) {
        let slots = self.list_path_slots(path);
        let Some(&leaf) = slots.get(path.len()) else { return self.cancel_playout(path) };
        let (mut value, mut proof) = match result {
            PlayoutResult::Proof(proof) => (proof_to_value(proof), Some(proof)),
            PlayoutResult::Estimate(value) => (value, None),
            PlayoutResult::Expansion(CachedEvaluation { edges, value }) => {
                let leaf = &mut self.nodes.items[leaf];
                // Another thread may have expanded the leaf from the cache.
                if leaf.edges.is_empty() {
                    leaf.edges = edges;
                }
                (value as f32, None)
            }
        };
        for &slot in slots.iter().rev() {
            let node = self.nodes.items[slot];
            if slot != leaf {
                proof = proof.and_then(|_| {
                    derive_proof(self.nodes.get_items(node.children), node.edges.len())
                });
            }
            let node = &mut self.nodes.items[slot];
            node.pending = node.pending.saturating_sub(1);
            proof.into_iter().for_each(|proof| node.set_proof(proof));
            node.add_visit(proof.map_or(value, proof_to_value));
            value = -proof.map_or(value, proof_to_value);
        }
        self.playouts += 1;
        self.max_depth = self.max_depth.max(path.len());
    }
}
