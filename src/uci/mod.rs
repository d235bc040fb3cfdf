//! The UCI protocol: lines to commands, and events to lines. Nothing else prints UCI.

mod command;
mod go;
mod log;
mod options;
mod output;
mod position;
mod session;

use std::io::{BufWriter, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
pub use log::LogFile;
pub use options::format_option_lines;
pub use session::Session;

use crate::engine::{Engine, Event};
use crate::platform::threads::spawn_thread;

/// Speaks UCI until `quit` or the end of `input`. `presets` are option names with values, set
/// before the first command. `Debug Log File` redirects `log`.
///
/// Input is read on a thread of its own, which is left behind if `output` fails.
pub fn run_protocol(
    input: impl Read + Send + 'static,
    output: impl Write,
    log: LogFile,
    presets: &[(&str, &str)],
) -> Result<()> {
    let (sender, events) = crossbeam_channel::unbounded();
    // A send fails only after the output has failed, when the program is ending.
    let engine = Engine::spawn_worker(Arc::new(move |event| drop(sender.send(event))))?;
    let mut session = Session::new(engine, log);
    for (name, value) in presets {
        session.set_option(name, value)?;
    }
    let reader = spawn_thread("input", move || session.read_commands(input))?;
    let mut output = BufWriter::new(output);
    for event in &events {
        if let Event::Failed(error) = event {
            return Err(error);
        }
        let mut write = || {
            for line in output::format_event(&event) {
                writeln!(output, "{line}")?;
            }
            if events.is_empty() { output.flush() } else { Ok(()) }
        };
        write().context("cannot write to standard output")?;
    }
    reader.join().ok().context("the input thread failed")?
}
