//! Progress bars on standard error.

use std::io::Write;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

/// A bar on standard error, drawn only on a terminal.
pub fn create_progress_bar(total: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%  {eta} left  {msg}")?;
    Ok(ProgressBar::new(total).with_style(style))
}

/// Prints a line above the bar, on a terminal or not.
pub fn print_above_bar(bar: &ProgressBar, line: &str) {
    // A closed standard error must not abort a long run.
    let _ = bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
}
