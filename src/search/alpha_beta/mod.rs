//! Alpha-beta search for every network except FlyNet, with Lazy SMP.
//!
//! `iterative_deepening` drives the root, `negamax` lists the steps at each node, and the other
//! modules implement those steps.

mod correction_history;
mod depth;
mod evaluator;
mod extensions;
mod history;
mod history_updates;
mod iterative_deepening;
mod mate_solving;
mod move_loop;
mod move_picker;
mod move_pruning;
mod negamax;
mod node;
pub mod parameters;
mod pruning;
mod quiescence;
mod reductions;
mod root;
mod search_stack;
mod search_thread;
pub mod shallow_search;
mod stack_frame;
mod static_eval;
mod time_scaling;
mod transposition_table;

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use evaluator::{Evaluator, NnueEvaluator, PlanesEvaluator, StockBearEvaluator};
use search_thread::{SearchThread, SharedSearchState, ThreadHistories};
use transposition_table::TranspositionTable;

use super::mate_solver::ProvenMoves;
use super::{MoveChoice, Report, SearchContext};
use crate::backend::dispatch;
use crate::network::Network;
use crate::platform::HugePageBuffer;

/// The state that persists between searches, apart from the transposition table.
pub struct AlphaBeta {
    /// One for each thread, the main thread's first.
    histories: HugePageBuffer<ThreadHistories>,
    generation: u8,
    proven_moves: ProvenMoves,
}

impl AlphaBeta {
    pub fn new(thread_count: usize) -> Result<Self> {
        Ok(Self {
            histories: HugePageBuffer::new(thread_count)?,
            generation: 0,
            proven_moves: ProvenMoves::default(),
        })
    }

    pub fn clear_state(&mut self) {
        bytemuck::fill_zeroes(&mut self.histories);
        (self.generation, self.proven_moves) = Default::default();
    }

    /// Searches with the evaluator for `network`, which is not a FlyNet.
    pub fn search_root(
        &mut self,
        network: &Network,
        hash: &mut [u8],
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        self.generation = self.generation.wrapping_add(1);
        let shared = &SharedSearchState::new(
            TranspositionTable::new(hash, self.generation),
            network.get_calibration(),
        );
        let SearchContext { kernels, game, .. } = context;
        match network {
            Network::Nnue(network) => dispatch!(kernels, backend => {
                self.run_threads(&|| NnueEvaluator::new(backend, network), shared, context, report)
            }),
            Network::Planes(network) => dispatch!(kernels, backend => {
                let evaluator = || PlanesEvaluator::new(backend, network, game.get_position());
                self.run_threads(&evaluator, shared, context, report)
            }),
            Network::StockBear(network) => {
                let evaluator = || StockBearEvaluator::new(kernels, network);
                self.run_threads(&evaluator, shared, context, report)
            }
            Network::FlyNet(_) => unreachable!("FlyNet is searched by PUCT"),
        }
    }

    /// Lazy SMP: all threads search the same root, and share results through the transposition
    /// table.
    fn run_threads<E: Evaluator>(
        &mut self,
        evaluator: &(dyn Fn() -> E + Sync),
        shared: &SharedSearchState,
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        let (main_histories, helper_histories) = self.histories.split_at_mut(1);
        let helper_histories = helper_histories.iter_mut().map(|histories| {
            move || {
                SearchThread::new(evaluator(), histories, shared, context, None)
                    .run_iterative_deepening(None);
            }
        });
        let main = || {
            SearchThread::new(
                evaluator(),
                &mut main_histories[0],
                shared,
                context,
                Some(&mut *report),
            )
            .run_iterative_deepening(Some(&mut self.proven_moves))
        };
        let choice = shared.stop_flag.run_threads(helper_histories, main);
        MoveChoice { nodes: shared.nodes.load(Relaxed), ..choice }
    }
}
