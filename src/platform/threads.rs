//! Threads, with stacks that are large enough for a search at the maximum depth.

use std::cell::Cell;
use std::thread::{self, Builder};
pub use std::thread::{JoinHandle, sleep, yield_now};
use std::{io, panic};

use super::memory::HugePageBuffer;

const SEARCH_STACK_BYTES: usize = 32 << 20;

/// The address space that the allocator reserves for each thread.
const THREAD_HEAP_BYTES: usize = 64 << 20;

thread_local! {
    /// On WebAssembly the linker sets the size of the only stack.
    static HAS_SEARCH_STACK: Cell<bool> = const { Cell::new(cfg!(target_family = "wasm")) };
}

fn configure_search_thread<T>(work: impl FnOnce() -> T) -> (Builder, impl FnOnce() -> T) {
    (Builder::new().stack_size(SEARCH_STACK_BYTES), || {
        HAS_SEARCH_STACK.set(true);
        work()
    })
}

/// Returns the number of cores that the process may use.
pub fn get_core_count() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Returns an error unless the stacks and tables of `thread_count` further search threads can be
/// allocated.
pub fn check_thread_memory(thread_count: usize) -> io::Result<()> {
    let reserve = |_| HugePageBuffer::<u8>::new(SEARCH_STACK_BYTES + THREAD_HEAP_BYTES);
    (0..thread_count).map(reserve).collect::<io::Result<Vec<_>>>().map(drop)
}

/// Starts a thread called `name`.
pub fn spawn_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (builder, work) = configure_search_thread(work);
    builder.name(name.into()).spawn(work)
}

/// Runs `work` on the current thread if this module started it, and otherwise on a temporary one.
pub fn run_with_search_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if HAS_SEARCH_STACK.get() {
        return work();
    }
    let (builder, work) = configure_search_thread(work);
    let join = thread::scope(|scope| builder.spawn_scoped(scope, work).map(|handle| handle.join()));
    join.expect("cannot start a search thread").unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Runs `main` on the current thread and each of `helpers` on its own, and joins them all.
pub fn run_with_helpers<T>(
    helpers: impl Iterator<Item = impl FnOnce() + Send>,
    main: impl FnOnce() -> T,
) -> T {
    thread::scope(|scope| {
        for (builder, helper) in helpers.map(configure_search_thread) {
            if let Err(error) = builder.spawn_scoped(scope, helper) {
                tracing::warn!("a helper thread could not start: {error}");
            }
        }
        main()
    })
}

/// Builds a pool of `thread_count` threads that can search, or of one for each core if it is 0.
#[cfg(feature = "tools")]
pub fn build_search_pool(thread_count: u16) -> anyhow::Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count.into())
        .stack_size(SEARCH_STACK_BYTES)
        .start_handler(|_| HAS_SEARCH_STACK.set(true))
        .build()?)
}
