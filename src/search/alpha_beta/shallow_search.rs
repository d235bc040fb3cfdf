//! Shallow searches of single root moves, for training labels and for features of moves.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use shakmaty::Move;

use super::AlphaBeta;
use super::depth::Depth;
use super::evaluator::{Evaluator, NnueEvaluator};
use super::node::{Node, NodeType};
use super::search_thread::{SearchThread, SharedSearchState};
use super::transposition_table::TranspositionTable;
use crate::backend::{Kernels, dispatch};
use crate::game::Game;
use crate::network::Network;
use crate::search::hash::HashMemory;
use crate::search::{Clock, Control, Limits, Score, SearchContext};

const HASH_MEGABYTES: usize = 1;

/// Searches from one root, which has a legal move. Scores are for its side to move, and each
/// method returns `None` once the node limit is spent.
pub trait RootScorer {
    /// Returns the best move and its score, by iterative deepening to `depth`.
    fn find_best_move(&mut self, depth: i32) -> Option<(Move, Score)>;

    /// Returns the root's score in quiescence search.
    fn score_quiescence(&mut self) -> Option<Score>;

    /// Returns the score of `mv` with `reply_depth` plies after it, or a bound outside `window`.
    fn score_move(&mut self, mv: Move, reply_depth: i32, window: Range<Score>) -> Option<Score>;
}

/// The transposition table and the histories of one thread's shallow searches.
pub struct ShallowSearch {
    kernels: Kernels,
    hash: HashMemory,
    state: AlphaBeta,
}

impl ShallowSearch {
    /// Allocates the tables.
    pub fn new() -> Result<Self> {
        let (hash, state) = (HashMemory::new(HASH_MEGABYTES)?, AlphaBeta::new(1)?);
        Ok(Self { kernels: Kernels::select_fastest(), hash, state })
    }

    /// Clears the tables, so that the next results do not depend on earlier searches.
    pub fn clear_state(&mut self) {
        self.hash.as_bytes_mut().fill(0);
        self.state.clear_state();
    }

    /// Calls `work` with a scorer for the current position of `game`, which may search `node_limit`
    /// nodes in total. `network` must be an `nnue`, and the thread must have a search stack.
    pub fn search_root<T>(
        &mut self,
        network: &Network,
        game: &Game,
        node_limit: u64,
        work: impl FnOnce(&mut dyn RootScorer) -> T,
    ) -> Result<T> {
        let Network::Nnue(nnue) = network else {
            bail!("shallow searches need an nnue, not {}", network.get_kind());
        };
        let position = game.get_position();
        ensure!(position.has_legal_move(), "{} has no legal move", position.to_fen());
        let (limits, control) =
            (Limits::default().with_node_limit(node_limit), Control::new(false));
        let context = SearchContext {
            game,
            limits: &limits,
            clock: &Clock::new(&limits, position.get_side_to_move(), Duration::ZERO, &control),
            kernels: self.kernels,
            line_count: 1,
            move_statistics: None,
            tablebases: None,
            on_evaluation: None,
        };
        self.state.generation = self.state.generation.wrapping_add(1);
        let table = TranspositionTable::new(self.hash.as_bytes_mut(), self.state.generation);
        let shared = &SharedSearchState::new(table, network.get_calibration());
        let (histories, report) = (&mut self.state.histories[0], &mut |_| {});
        Ok(dispatch!(self.kernels, backend => {
            let evaluator = NnueEvaluator::new(backend, nnue);
            work(&mut SearchThread::new(evaluator, histories, shared, context, Some(report)))
        }))
    }
}

impl<E: Evaluator> RootScorer for SearchThread<'_, E> {
    fn find_best_move(&mut self, depth: i32) -> Option<(Move, Score)> {
        for depth in 1..=depth {
            self.root.depth = Depth(depth);
            self.run_iteration().ok()?;
        }
        self.root.lines.first().map(|line| (line.moves[0], line.score))
    }

    fn score_quiescence(&mut self) -> Option<Score> {
        self.search_node(Node::new_root(self.context.game.get_position(), Depth::QUIESCENCE)).ok()
    }

    fn score_move(&mut self, mv: Move, reply_depth: i32, window: Range<Score>) -> Option<Score> {
        // Extensions are limited relative to the root's depth.
        self.root.depth = Depth(reply_depth + 1);
        let root = Node::new_root(self.context.game.get_position(), self.root.depth);
        let node_type = if window.start + 1 == window.end { NodeType::All } else { NodeType::Pv };
        let root = Node { alpha: window.start, beta: window.end, node_type, ..root };
        let position = self.make_move(root.position, 0, mv).ok()?;
        let score = self.search_node(root.create_child(&position, Depth(reply_depth))).ok()?;
        self.unmake_move();
        Some(-score)
    }
}
