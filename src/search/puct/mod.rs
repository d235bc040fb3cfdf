//! Monte Carlo tree search (MCTS) with the PUCT formula, on FlyNet's policy and value.
//!
//! Each thread collects a batch of leaves under the tree's lock, and runs the network without it.
//! `tree` has selection and backpropagation, `selection` the formula, and `leaves` the values and
//! priors.

mod cache;
mod leaves;
mod lines;
mod mate_search;
mod node;
pub mod parameters;
mod ring_buffer;
mod root;
mod selection;
mod stop_conditions;
mod tree;
mod worker;

use std::sync::Mutex;

use leaves::LeafBatch;
use root::PreviousRoot;
use tree::{Cursors, Tree};
use worker::{PuctWorker, SharedTree};

use super::endgame::get_mop_up_progress;
use super::stop_flag::StopFlag;
use super::{MoveChoice, Report, SearchContext};
use crate::network::flynet::FlyNet;

/// With less memory per thread, the ring buffers could overwrite nodes with pending playouts.
const MIN_BYTES_PER_THREAD: usize = 1 << 18;

/// The state that persists between searches, apart from the tree.
#[derive(Default)]
pub struct Puct {
    cursors: Cursors,
    /// The last two roots, newest first. The older one is reused after a ponder miss.
    previous_roots: Vec<PreviousRoot>,
    is_mop_up: bool,
}

impl Puct {
    pub fn search_root(
        &mut self,
        network: &FlyNet,
        hash: &mut [u8],
        threads: usize,
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        if let Some(choice) = mate_search::search_mate(context, report) {
            return choice;
        }
        let position = context.game.get_position();
        let threads = threads.min(hash.len() / MIN_BYTES_PER_THREAD);
        // Mop-up values have their own scale, so the tree is not reused across that boundary.
        let is_mop_up = get_mop_up_progress(position).is_some();
        if std::mem::replace(&mut self.is_mop_up, is_mop_up) != is_mop_up {
            self.previous_roots.clear();
        }
        let new_batch = || LeafBatch::new(network, context.kernels, is_mop_up);

        let mut tree = Tree::new(hash, &mut self.cursors, context.game, is_mop_up.into());
        let previous_root = self
            .previous_roots
            .iter()
            .find_map(|previous_root| tree.find_reusable_node(previous_root));
        let mut batch = new_batch();
        batch.push_position(position.clone(), &context.list_root_moves());
        for (_, evaluation) in batch.evaluate_leaves() {
            tree.initialize_root(evaluation, previous_root, context.line_count);
        }

        let (shared, stop_flag) = (&Mutex::new(SharedTree::new(tree)), &StopFlag::default());
        let worker = |batch| PuctWorker { shared, stop_flag, context, batch };
        let helpers = (1..threads).map(|_| || worker(new_batch()).run_playouts(None));
        stop_flag.run_threads(helpers, || worker(batch).run_playouts(Some(report)));

        let shared = worker::lock_state(shared);
        let is_restricted = !context.limits.search_moves.is_empty();
        self.previous_roots.insert(
            0,
            PreviousRoot { game: context.game.clone(), node: shared.tree.root, is_restricted },
        );
        self.previous_roots.truncate(2);
        shared.report_lines(context, report)
    }
}
