//! The `stop` and `ponderhit` signals of a running search.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use crate::platform::Instant;

/// The signals of one search. Each `go` has its own, so that a late signal never affects the next
/// search.
#[derive(Debug)]
pub struct Control {
    start_time: Instant,
    /// When the engine's clock started: at creation, or at `ponderhit`.
    clock_start_time: OnceLock<Instant>,
    stopped: AtomicBool,
    lock: Mutex<()>,
    signalled: Condvar,
}

impl Control {
    /// Creates the control of a search that starts now.
    pub fn new(ponder: bool) -> Self {
        let start_time = Instant::now();
        let clock_start_time = if ponder { OnceLock::new() } else { start_time.into() };
        Self {
            start_time,
            clock_start_time,
            stopped: false.into(),
            lock: Mutex::new(()),
            signalled: Condvar::new(),
        }
    }

    /// Makes the search return as soon as possible.
    pub fn request_stop(&self) {
        self.stopped.store(true, Relaxed);
        self.notify_waiters();
    }

    /// Ends pondering, and starts the engine's clock.
    pub fn signal_ponder_hit(&self) {
        self.clock_start_time.get_or_init(Instant::now);
        self.notify_waiters();
    }

    fn notify_waiters(&self) {
        // Taking the lock prevents a lost wake-up between a waiter's check and its wait.
        drop(self.lock.lock());
        self.signalled.notify_all();
    }

    /// Returns whether [`Self::request_stop`] was called.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Returns whether the search is pondering.
    pub fn is_pondering(&self) -> bool {
        self.clock_start_time.get().is_none()
    }

    pub(super) fn get_start_time(&self) -> Instant {
        self.start_time
    }

    pub(super) fn get_clock_start_time(&self) -> Option<Instant> {
        self.clock_start_time.get().copied()
    }

    /// Blocks until `duration` has passed on the engine's clock, which starts after pondering, or
    /// until `stop`.
    pub fn wait_on_clock(&self, duration: Duration) {
        self.wait_until_bestmove_is_allowed(false);
        let elapsed = self.get_clock_start_time().map_or(duration, |start| start.elapsed());
        let lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        drop(
            self.signalled.wait_timeout_while(lock, duration.saturating_sub(elapsed), |()| {
                !self.is_stopped()
            }),
        );
    }

    /// Blocks until `bestmove` may be sent: after `ponderhit`, or if `infinite` after `stop`.
    pub fn wait_until_bestmove_is_allowed(&self, infinite: bool) {
        let lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        drop(
            self.signalled
                .wait_while(lock, |()| !self.is_stopped() && (infinite || self.is_pondering())),
        );
    }
}
