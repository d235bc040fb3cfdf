//! The interface of each format's writer.

use anyhow::Result;

use crate::data::Row;

/// An open output file of one format.
pub trait RowWriter {
    fn write_row(&mut self, row: &Row) -> Result<()>;

    /// Writes everything that is buffered.
    fn finish_file(self: Box<Self>) -> Result<()>;
}
