//! The entry point for choosing a move.

use anyhow::{Context, Result};

use super::alpha_beta::AlphaBeta;
use super::hash::HashMemory;
use super::puct::Puct;
use super::root_filter::search_filtered_root;
use super::{
    Bound, Clock, Control, Mode, MoveChoice, MoveScore, Predictor, Report, Score, SearchContext,
    SearchRequest, SearchResult, SearchStatistics, Variation,
};
use crate::backend::Kernels;
use crate::network::Network;
use crate::platform::threads::{check_thread_memory, get_core_count, run_with_search_stack};

/// Chooses moves, and keeps its hash table and histories from one move to the next.
pub struct Search {
    kernels: Kernels,
    predictor: Predictor,
    hash: HashMemory,
    thread_count: usize,
    alpha_beta: AlphaBeta,
    puct: Puct,
    /// The address of the network whose results are in the tables, or `None` if they are clear.
    network_address: Option<usize>,
}

impl Search {
    /// Creates a single-threaded search with a hash table of `hash_megabytes`.
    pub fn new(hash_megabytes: usize) -> Result<Self> {
        Ok(Self {
            kernels: Kernels::select_fastest(),
            predictor: Predictor::default(),
            hash: HashMemory::new(hash_megabytes)?,
            thread_count: 1,
            alpha_beta: AlphaBeta::new(1)?,
            puct: Puct::default(),
            network_address: None,
        })
    }

    /// Selects the backend and instruction set. The default is the fastest available.
    pub fn set_kernels(&mut self, kernels: Kernels) {
        (self.kernels, self.predictor) = (kernels, Predictor::new(kernels));
    }

    /// Replaces the hash table if its size differs. After an error the old table remains.
    pub fn resize_hash(&mut self, megabytes: usize) -> Result<()> {
        if megabytes != self.hash.get_megabytes() {
            self.hash = HashMemory::new(megabytes)
                .with_context(|| format!("Hash stays at {} MB", self.hash.get_megabytes()))?;
            self.puct = Puct::default();
        }
        Ok(())
    }

    /// Sets the number of search threads to `requested_count`, or to two for each core if that is
    /// fewer, and returns it. After an error the old number remains.
    pub fn set_thread_count(&mut self, requested_count: usize) -> Result<usize> {
        // With more runnable threads, the one that must send the move waits too long for a core.
        let thread_count = requested_count.clamp(1, 2 * get_core_count());
        if thread_count != self.thread_count {
            check_thread_memory(thread_count.saturating_sub(self.thread_count)).with_context(
                || {
                    format!(
                        "Threads stays at {}: no memory for {requested_count}",
                        self.thread_count
                    )
                },
            )?;
            (self.thread_count, self.alpha_beta) = (thread_count, AlphaBeta::new(thread_count)?);
        }
        Ok(thread_count)
    }

    /// Clears the hash table and the histories. Call it between games, and after replacing or
    /// reconfiguring a network. Alternating between two loaded networks clears them automatically.
    pub fn clear_state(&mut self) {
        if self.network_address.take().is_some() {
            self.hash.as_bytes_mut().fill(0);
            self.alpha_beta.clear_state();
            self.puct = Puct::default();
        }
    }

    /// Chooses a move with `network`, and passes progress reports to `report` meanwhile.
    pub fn choose_move(
        &mut self,
        network: &Network,
        request: SearchRequest,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> SearchResult {
        let SearchRequest { game, limits, mode, .. } = request;
        let span = tracing::info_span!("search", network = %network.get_kind(), ?mode, fen = game.get_position().to_fen());
        let default_control = Control::new(false);
        let control = request.control.unwrap_or(&default_control);
        let clock = &Clock::new(
            limits,
            game.get_position().get_side_to_move(),
            request.move_overhead,
            control,
        );
        let move_statistics = request
            .reports_move_statistics
            .then(|| self.predictor.predict_move_statistics(network, game.get_position()))
            .flatten();
        let context = SearchContext {
            game,
            limits,
            clock,
            kernels: self.kernels,
            line_count: request.line_count.max(1),
            move_statistics: move_statistics.as_deref(),
            tablebases: request.tablebases.filter(|_| limits.mate.is_none()),
            on_evaluation: request.on_evaluation,
        };
        let mut lines = Vec::new();
        let mut record_and_report = |event: Report| {
            event.update_lines(&mut lines);
            report(event);
        };
        let MoveChoice { best_move, ponder_move, nodes } = match mode {
            _ if context.list_root_moves().is_empty() => MoveChoice::default(),
            Mode::NoSearch => self.choose_without_search(network, context, &mut record_and_report),
            Mode::Search => run_with_search_stack(|| {
                let _entered = span.enter();
                let search = &mut |context: SearchContext, report: &mut dyn FnMut(Report)| {
                    self.search_tree(network, context, report)
                };
                search_filtered_root(search, context, &mut record_and_report)
            }),
        };
        let elapsed = clock.get_elapsed();
        tracing::info!(parent: &span, nodes, ?elapsed, "search ended");
        SearchResult { best_move, ponder_move, lines, nodes, elapsed }
    }

    /// Takes the network's highest-ranked move among those that the limits allow.
    fn choose_without_search(
        &mut self,
        network: &Network,
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        let position = context.game.get_position();
        let mut prediction = self.predictor.predict_position(network, position);
        let policy = prediction.compute_policy();
        let nodes = if policy.is_some() { 1 } else { prediction.moves.len() as u64 };
        policy.map(Report::Policy).into_iter().for_each(&mut *report);
        context.move_statistics.inspect(|moves| report(Report::MoveStatistics(moves.to_vec())));
        prediction.moves.retain(|&(mv, _)| context.limits.is_move_allowed(mv));
        let statistics = SearchStatistics {
            nodes,
            elapsed: context.clock.get_elapsed(),
            ..SearchStatistics::default()
        };
        for (&(mv, move_score), rank) in prediction.moves.iter().zip(1..=context.line_count) {
            let evaluation = match move_score {
                MoveScore::Logit(_) | MoveScore::Probability(_) => prediction.evaluation,
                MoveScore::OnePly(evaluation) => evaluation,
            };
            report(match evaluation.to_centipawns(position.get_side_to_move()) {
                Some(centipawns) => Report::Variation(Variation {
                    rank,
                    depth: 1,
                    selective_depth: 1,
                    score: Score::from_centipawns(centipawns.round() as i32),
                    bound: Bound::Exact,
                    moves: vec![mv],
                    statistics,
                }),
                None => Report::RawScore(mv, evaluation.get_number()),
            });
        }
        MoveChoice { best_move: prediction.get_best_move(), ponder_move: None, nodes }
    }

    fn search_tree(
        &mut self,
        network: &Network,
        context: SearchContext,
        report: &mut dyn FnMut(Report),
    ) -> MoveChoice {
        if self.network_address != Some(network.get_address()) {
            self.clear_state();
            self.network_address = Some(network.get_address());
        }
        let hash = self.hash.as_bytes_mut();
        match network {
            Network::FlyNet(network) => {
                self.puct.search_root(network, hash, self.thread_count, context, report)
            }
            _ => self.alpha_beta.search_root(network, hash, context, report),
        }
    }
}
