//! The operating system's services: files, memory maps, threads and time.
//!
//! The layers from `game` to `uci` reach them only through this module, so they also build for
//! WebAssembly. There, playing needs only [`Instant`], which reads the browser's clock.

pub mod files;
mod memory;
#[cfg(feature = "tools")]
pub mod output;
pub mod threads;

pub use memory::HugePageBuffer;
pub use web_time::Instant;
