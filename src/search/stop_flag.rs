//! Running a search on several threads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::platform::threads::run_with_helpers;

/// A flag that stops all threads of a search.
#[derive(Default)]
pub struct StopFlag(AtomicBool);

struct StopOnDrop<'a>(&'a StopFlag);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

impl StopFlag {
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Runs `main` on this thread and each helper on its own. The flag is set when `main` returns
    /// or any thread panics, so that no thread waits for a failed one.
    pub fn run_threads<R>(
        &self,
        helpers: impl Iterator<Item = impl FnOnce() + Send>,
        main: impl FnOnce() -> R,
    ) -> R {
        let helpers = helpers.map(|helper| {
            move || {
                let guard = StopOnDrop(self);
                helper();
                std::mem::forget(guard);
            }
        });
        run_with_helpers(helpers, || {
            let _guard = StopOnDrop(self);
            main()
        })
    }
}
