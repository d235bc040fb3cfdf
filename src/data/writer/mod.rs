//! Writing rows to a data file of any format, in constant memory.

mod binpack;
mod npz;
mod row_writer;
mod text;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use row_writer::RowWriter;

use super::Row;
use super::directory::DataFormat;
use super::receipt::read_receipt;
use crate::formats::TextFormat;
use crate::platform::output::StagedFile;

/// Appends a row to the output.
pub type RowSink<'a> = dyn FnMut(&Row) -> Result<()> + 'a;

/// Writes the rows that `produce` passes to its sink, in the format that the extension of `path`
/// names, and returns their number. After an error any earlier file at `path` is unchanged.
pub fn write_rows(
    path: &Path,
    overwrite: bool,
    produce: impl FnOnce(&mut RowSink) -> Result<()>,
) -> Result<u64> {
    let name = path.display();
    ensure!(
        overwrite || !path.exists(),
        "{name} already exists; choose another name or pass --overwrite"
    );
    ensure!(
        read_receipt(path, None)?.is_null(),
        "{} holds a checksum that would not match {name}; choose another name",
        path.with_extension("json").display()
    );
    let mut row_count = 0;
    let write_file = |temporary_path: &Path| {
        let file = File::create(temporary_path)?;
        let mut writer: Box<dyn RowWriter> = match DataFormat::from_path(path) {
            Some(DataFormat::Binpack) => Box::new(binpack::BinpackRowWriter::new(file)?),
            Some(DataFormat::Npz) => Box::new(npz::NpzRowWriter::new(file, path)?),
            Some(DataFormat::Text(Some(format @ (TextFormat::Csv | TextFormat::JsonLines)))) => {
                text::create_writer(file, path, format)?
            }
            _ => bail!("the name must end in .binpack, .npz, .csv, .tsv or .jsonl"),
        };
        produce(&mut |row| {
            row_count += 1;
            writer
                .write_row(row)
                .with_context(|| format!("row {row_count}, {}", row.position.to_fen()))
        })?;
        ensure!(row_count > 0, "the input has no positions");
        writer.finish_file()
    };
    StagedFile::create(path, write_file)?.commit()?;
    Ok(row_count)
}
