//! The engine: a worker that owns the model and the search. It executes commands in order, and
//! emits events.

mod event;
mod player;
mod settings;
mod strength;
mod thinking_time;
mod worker;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;
pub use event::{Event, EventSink};
pub use settings::Settings;
pub use strength::{ELO_RANGE, MAX_SKILL_LEVEL};
use worker::{Worker, WorkerCommand};

use crate::game::Game;
use crate::platform::Instant;
use crate::platform::threads::{JoinHandle, sleep, spawn_thread};
use crate::search::{Control, Limits};

/// How long a mate search with no other limit continues after the end of input.
const MATE_SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A handle to the worker. With a worker thread, only [`Engine::shut_down`] blocks.
pub struct Engine {
    executor: Executor,
    events: EventSink,
    /// The searches that have not sent `BestMove`. The worker owns each one's control.
    searches: Vec<PendingSearch>,
}

enum Executor {
    Thread(Sender<WorkerCommand>, JoinHandle<()>),
    Inline(Box<Worker>),
}

struct PendingSearch {
    control: Weak<Control>,
    /// Whether only `stop` can end it.
    is_unbounded: bool,
    /// See [`Limits::is_open_mate_search`].
    is_open_mate_search: bool,
}

impl PendingSearch {
    /// Blocks until the search has ended, or stops it after `timeout`.
    fn stop_after_timeout(&self, timeout: Duration) {
        let start_time = Instant::now();
        while self.control.strong_count() > 0 && start_time.elapsed() < timeout {
            sleep(POLL_INTERVAL);
        }
        self.control.upgrade().inspect(|control| control.request_stop());
    }
}

impl Engine {
    /// Starts the worker on its own thread. If it fails, the last event is [`Event::Failed`].
    pub fn spawn_worker(events: EventSink) -> Result<Self> {
        let (sender, commands) = crossbeam_channel::unbounded();
        let (mut worker, error_sink) = (Worker::new(events.clone())?, events.clone());
        let handle = spawn_thread("search", move || {
            let execute_commands =
                || commands.iter().for_each(|command| worker.execute_command(command));
            if panic::catch_unwind(AssertUnwindSafe(execute_commands)).is_err() {
                error_sink(Event::Failed(anyhow::anyhow!("the search thread panicked")));
            }
        });
        let executor = Executor::Thread(sender, handle.context("cannot start the search thread")?);
        Ok(Self { executor, events, searches: Vec::new() })
    }

    /// Creates an engine without a thread, whose methods return when their command is complete.
    pub fn create_inline(events: EventSink) -> Result<Self> {
        let executor = Executor::Inline(Box::new(Worker::new(events.clone())?));
        Ok(Self { executor, events, searches: Vec::new() })
    }

    /// Returns whether `stop` and `ponderhit` can arrive during a search.
    pub fn is_interruptible(&self) -> bool {
        matches!(self.executor, Executor::Thread(..))
    }

    fn send_command(&mut self, command: WorkerCommand) {
        match &mut self.executor {
            // A terminated worker has already sent `Event::Failed`.
            Executor::Thread(sender, _) => drop(sender.send(command)),
            Executor::Inline(worker) => worker.execute_command(command),
        }
    }

    fn iter_running_searches(&self) -> impl Iterator<Item = (Arc<Control>, bool)> {
        self.searches
            .iter()
            .filter_map(|search| Some((search.control.upgrade()?, search.is_unbounded)))
    }

    /// Returns whether a search is running and has not been stopped.
    fn is_searching(&self) -> bool {
        self.iter_running_searches().any(|(control, _)| !control.is_stopped())
    }

    /// Emits `event` after those of earlier commands, or immediately during a search.
    pub fn emit_event(&mut self, event: Event) {
        if self.is_searching() {
            (self.events)(event);
        } else {
            self.send_command(WorkerCommand::Emit(event));
        }
    }

    /// Answers with [`Event::Ready`] once the model is loaded, or at once during a search.
    pub fn confirm_ready(&mut self) {
        if !self.is_searching() {
            self.send_command(WorkerCommand::LoadModel);
        }
        self.emit_event(Event::Ready);
    }

    /// Applies settings to all later searches. The model is loaded again only if it has changed.
    pub fn apply_settings(&mut self, settings: Settings) {
        self.send_command(WorkerCommand::Configure(settings));
    }

    /// Clears the transposition table and the histories.
    pub fn clear_search_state(&mut self) {
        self.send_command(WorkerCommand::ClearSearchState);
    }

    /// Emits the network's prediction for the current position of `game`.
    pub fn predict_position(&mut self, game: Game) {
        self.send_command(WorkerCommand::Predict(game));
    }

    /// Starts a search, which ends with exactly one [`Event::BestMove`]. If `game` is `None`, that
    /// event has no move.
    pub fn start_search(&mut self, game: Option<Game>, limits: Limits) {
        let control = self.register_search(&limits);
        self.send_command(WorkerCommand::Search { game, limits, control });
    }

    /// Counts move sequences.
    pub fn start_perft(&mut self, game: Game, depth: u8) {
        let control =
            self.register_search(&Limits { depth: Some(depth.into()), ..Limits::default() });
        self.send_command(WorkerCommand::Perft { game, depth, control });
    }

    fn register_search(&mut self, limits: &Limits) -> Arc<Control> {
        self.stop_unbounded_searches();
        let control = Arc::new(Control::new(limits.ponder));
        self.searches.retain(|search| search.control.strong_count() > 0);
        self.searches.push(PendingSearch {
            control: Arc::downgrade(&control),
            is_unbounded: limits.infinite || !limits.is_bounded(),
            is_open_mate_search: limits.is_open_mate_search(),
        });
        control
    }

    /// Stops all queued and running searches.
    pub fn stop_searches(&self) {
        self.iter_running_searches().for_each(|(control, _)| control.request_stop());
    }

    /// Signals `ponderhit` to all queued and running searches.
    pub fn signal_ponder_hit(&self) {
        self.iter_running_searches().for_each(|(control, _)| control.signal_ponder_hit());
    }

    fn stop_unbounded_searches(&self) {
        let is_unbounded = self
            .iter_running_searches()
            .filter(|(control, is_unbounded)| *is_unbounded || control.is_pondering());
        is_unbounded.for_each(|(control, _)| control.request_stop());
    }

    /// Stops unbounded searches, lets the others finish, and joins the worker.
    pub fn shut_down(self) {
        self.stop_unbounded_searches();
        if let Executor::Thread(sender, handle) = self.executor {
            drop(sender);
            for search in self.searches.iter().filter(|search| search.is_open_mate_search) {
                search.stop_after_timeout(MATE_SEARCH_TIMEOUT);
            }
            // The worker converts its own panics to an event.
            let _ = handle.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worker_panic_emits_failed_event() {
        let (sender, events) = crossbeam_channel::unbounded();
        let mut engine = Engine::spawn_worker(Arc::new(move |event| match event {
            Event::Ready => panic!("an injected failure"),
            event => sender.send(event).unwrap(),
        }))
        .unwrap();
        engine.emit_event(Event::Ready);
        std::assert_matches!(events.recv(), Ok(Event::Failed(_)));
        engine.shut_down();
    }
}
