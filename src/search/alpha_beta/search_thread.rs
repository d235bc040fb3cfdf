//! One search thread: its state, its stop conditions and its keys in the transposition table.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use shakmaty::Move;

use super::correction_history::CorrectionHistory;
use super::depth::MAX_PLY;
use super::evaluator::Evaluator;
use super::history::MoveHistory;
use super::root::Root;
use super::stack_frame::StackFrame;
use super::transposition_table::{TranspositionTable, TtEntry};
use crate::game::Position;
use crate::network::Calibration;
use crate::search::limits::EXHAUSTIVE_MATE_MOVES;
use crate::search::stop_flag::StopFlag;
use crate::search::{Ply, Report, SearchContext};

/// Nodes between checks of the limits: well under a millisecond.
const POLL_INTERVAL: u64 = 256;
/// Limits are ignored until the first iteration completes or this many nodes are searched.
const MIN_NODES: u64 = 4096;

/// The search was interrupted, and the node's result is invalid.
#[derive(Debug)]
pub struct Stopped;

/// The state that all threads of one search share.
pub struct SharedSearchState<'a> {
    pub table: TranspositionTable<'a>,
    pub nodes: AtomicU64,
    pub stop_flag: StopFlag,
    pub calibration: Calibration,
}

impl<'a> SharedSearchState<'a> {
    pub fn new(table: TranspositionTable<'a>, &calibration: &Calibration) -> Self {
        Self { table, nodes: 0.into(), stop_flag: StopFlag::default(), calibration }
    }
}

/// One thread's history tables, which persist during a game.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct ThreadHistories {
    pub history: MoveHistory,
    pub correction: CorrectionHistory,
}

/// The pruning and reductions that are enabled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selectivity {
    None,
    /// Only those that need no margin in centipawns.
    WithoutMargins,
    Full,
}

pub struct SearchThread<'a, E> {
    pub evaluator: E,
    pub histories: &'a mut ThreadHistories,
    pub shared: &'a SharedSearchState<'a>,
    pub context: SearchContext<'a>,
    pub root: Root,
    pub selectivity: Selectivity,
    /// The receiver of reports. Only the main thread has one.
    pub report: Option<&'a mut dyn FnMut(Report)>,
    pub frames: Vec<StackFrame>,
    /// Null moves are disabled below this ply during a verification search.
    pub min_null_move_ply: Ply,
    pub selective_depth: Ply,
    /// The factor on the soft time limit after the last iteration.
    pub time_scale: f64,
    pub nodes: u64,
    nodes_shared: u64,
    next_poll: u64,
    /// The keys of the game's positions and then of the current line's.
    pub keys: Vec<u64>,
}

impl<'a, E: Evaluator> SearchThread<'a, E> {
    pub fn new(
        evaluator: E,
        histories: &'a mut ThreadHistories,
        shared: &'a SharedSearchState<'a>,
        context: SearchContext<'a>,
        report: Option<&'a mut dyn FnMut(Report)>,
    ) -> Self {
        let root_moves = context.list_root_moves();
        let selectivity = match context.limits.mate {
            Some(..=EXHAUSTIVE_MATE_MOVES) => Selectivity::None,
            _ if evaluator.has_centipawn_output() => Selectivity::Full,
            _ => Selectivity::WithoutMargins,
        };
        Self {
            evaluator,
            histories,
            shared,
            context,
            root: Root::new(
                &root_moves,
                root_moves.len() < context.game.get_position().list_legal_moves().len(),
            ),
            selectivity,
            report,
            frames: vec![StackFrame::new(context.game); MAX_PLY + 3],
            min_null_move_ply: 0,
            selective_depth: 0,
            time_scale: f64::MAX,
            nodes: 0,
            nodes_shared: 0,
            next_poll: 0,
            keys: context.game.list_keys(),
        }
    }

    pub fn is_main_thread(&self) -> bool {
        self.report.is_some()
    }

    pub fn send_report(&mut self, event: Report) {
        if let Some(report) = &mut self.report {
            report(event);
        }
    }

    /// Adds this thread's new nodes to the shared count, and returns the total.
    pub fn publish_node_count(&mut self) -> u64 {
        let new = self.nodes - std::mem::replace(&mut self.nodes_shared, self.nodes);
        self.shared.nodes.fetch_add(new, Relaxed) + new
    }

    #[inline(always)]
    pub fn count_node(&mut self) -> Result<(), Stopped> {
        if self.nodes >= self.next_poll {
            self.check_limits()?;
        }
        self.nodes += 1;
        Ok(())
    }

    /// Returns the nodes that are left, and at least 1, unless the search must stop.
    #[cold]
    pub fn check_limits(&mut self) -> Result<u64, Stopped> {
        let nodes_left =
            self.context.limits.nodes.unwrap_or(u64::MAX).saturating_sub(self.publish_node_count());
        self.next_poll = self.nodes + nodes_left.clamp(1, POLL_INTERVAL);
        // Helpers check the clock too, so that they yield their cores to a descheduled main thread.
        let is_main_thread = self.is_main_thread();
        let may_stop =
            !is_main_thread || self.root.has_completed_iteration() || self.nodes >= MIN_NODES;
        let is_budget_spent =
            nodes_left == 0 || self.context.clock.was_soft_limit_spent_pondering(self.time_scale);
        let must_stop =
            may_stop && (is_main_thread && is_budget_spent || self.context.clock.should_stop());
        if must_stop || self.shared.stop_flag.is_set() {
            Err(Stopped)
        } else {
            Ok(nodes_left.max(1))
        }
    }

    #[inline(always)]
    pub fn get_tt_key(&self, position: &Position) -> u64 {
        self.combine_tt_key(position.get_keys().zobrist_key, position.get_halfmove_clock())
    }

    /// The key changes with every eight plies of a long `halfmove_clock`, since the score does. An
    /// exhaustive mate search has its own keys, so that it ignores results of selective searches.
    #[inline(always)]
    fn combine_tt_key(&self, zobrist_key: u64, halfmove_clock: u32) -> u64 {
        let clock_bucket = u64::from(halfmove_clock.saturating_sub(8) / 8);
        zobrist_key
            ^ clock_bucket.wrapping_mul(0x9e37_79b9_7f4a_7c15)
            ^ u64::from(self.selectivity == Selectivity::None)
    }

    /// Prefetches the entry of the position after `mv`.
    #[inline(always)]
    pub fn prefetch_entry_after(&self, position: &Position, mv: Move) {
        let halfmove_clock =
            if mv.is_zeroing() { 0 } else { position.get_halfmove_clock().saturating_add(1) };
        self.shared
            .table
            .prefetch_entry(self.combine_tt_key(position.estimate_key_after(mv), halfmove_clock));
    }

    #[inline(always)]
    pub fn probe_entry(&self, position: &Position, ply: Ply) -> Option<TtEntry> {
        self.shared.table.probe_entry(
            self.get_tt_key(position),
            ply,
            100u32.saturating_sub(position.get_halfmove_clock()) as Ply,
        )
    }

    #[inline(always)]
    pub fn store_entry(&self, position: &Position, ply: Ply, entry: TtEntry) {
        self.shared.table.store_entry(self.get_tt_key(position), ply, entry);
    }
}
