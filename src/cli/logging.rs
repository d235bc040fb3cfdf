//! The `tracing` subscriber.

use std::io;

use bearfly::uci::LogFile;
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, Targets, dynamic_filter_fn};
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

/// Sends warnings, or the events that `RUST_LOG` selects, to standard error. The UCI input and
/// output go to the returned log while it is open.
pub fn initialize_logging() -> LogFile {
    let log = LogFile::default();
    let (writer, state) = (log.clone(), log.clone());
    let file_filter = Targets::new()
        .with_default(LevelFilter::WARN)
        .with_target("bearfly::uci", LevelFilter::DEBUG)
        .and(dynamic_filter_fn(move |_, _| state.is_open()));
    let stderr_filter =
        EnvFilter::builder().with_default_directive(LevelFilter::WARN.into()).from_env_lossy();
    tracing_subscriber::registry()
        .with(
            fmt::layer()
                .with_target(false)
                .with_writer(move || writer.clone())
                .with_filter(file_filter),
        )
        .with(fmt::layer().with_target(false).with_writer(io::stderr).with_filter(stderr_filter))
        .init();
    log
}
