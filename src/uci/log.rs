//! The destination of `Debug Log File`, which can change while the program runs.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::platform::files::open_for_appending;

/// A handle on the log file, if there is one. Clones share it.
#[derive(Clone, Default)]
pub struct LogFile(Arc<Mutex<Option<Box<dyn Write + Send>>>>);

impl LogFile {
    fn lock_file(&self) -> MutexGuard<'_, Option<Box<dyn Write + Send>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether anything that is written is kept.
    pub fn is_open(&self) -> bool {
        self.lock_file().is_some()
    }

    /// Appends to `path` from now on, or to nothing.
    pub(super) fn redirect_to_path(&self, path: Option<&Path>) -> io::Result<()> {
        *self.lock_file() = path.map(open_for_appending).transpose()?;
        Ok(())
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock_file().as_mut().map_or(Ok(bytes.len()), |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
