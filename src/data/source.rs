//! Data files as one stream of rows or of samples: binpacks, FlyNet's npz datasets and text.

use std::fs;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::directory::{self, DataFormat};
use super::inputs::InputReader;
use super::part::Part;
use super::receipt::{compute_checksum, describe_teacher, read_receipt};
use super::{Row, Sample};
use crate::network::manifest::Checksum;

/// A data file, as a training record names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFile {
    /// The name, without its directory.
    pub file: String,
    /// The size and digest.
    #[serde(flatten)]
    pub checksum: Checksum,
}

impl DataFile {
    /// Reads the file at `path` for its checksum.
    pub fn from_path(path: &Path) -> Result<Self> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { file, checksum: compute_checksum(path)? })
    }
}

/// A list of data files.
#[derive(Debug)]
pub struct DataSource {
    files: Vec<DataFile>,
    pub(super) parts: Vec<Part>,
    score_scale: f32,
    result_weight: f32,
    /// The teacher that the shards' manifests name.
    teacher: Option<String>,
}

impl DataSource {
    /// Opens files and directories, and checks their checksums and that they have one teacher.
    /// Scores are multiplied by `score_scale` as they are read.
    pub fn open_paths(paths: &[PathBuf], score_scale: f32) -> Result<Self> {
        Self::open_with(paths, score_scale, Self::add_verified_file)
    }

    /// [`Self::open_paths`] for files that may repeat or have different teachers.
    pub fn open_mixed(paths: &[PathBuf], score_scale: f32) -> Result<Self> {
        Self::open_with(paths, score_scale, |source, path| {
            source.add_parts(path, &read_receipt(path, Some(&compute_checksum(path)?))?)
        })
    }

    /// [`Self::open_mixed`] without the checksums, which need the whole of each file.
    pub fn open_unverified(paths: &[PathBuf], score_scale: f32) -> Result<Self> {
        Self::open_with(paths, score_scale, |source, path| {
            source.add_parts(path, &read_receipt(path, None)?)
        })
    }

    /// Makes each sample's value a blend with this weight on its game's result, where that is
    /// known. A positive weight is an error if no row has a result.
    pub fn with_result_weight(self, result_weight: f32) -> Result<Self> {
        let mut is_usable = result_weight == 0.0 || self.parts.is_empty();
        if !is_usable {
            self.for_each_row(&mut InputReader::default(), |row| {
                is_usable = row.result.is_some();
                Ok(if is_usable { Break(()) } else { Continue(()) })
            })?;
        }
        ensure!(is_usable, "--result-weight is {result_weight}, but no position has a game result");
        Ok(Self { result_weight, ..self })
    }

    fn open_with(
        paths: &[PathBuf],
        score_scale: f32,
        add_file: fn(&mut Self, &Path) -> Result<()>,
    ) -> Result<Self> {
        check_score_scale(score_scale)?;
        let mut source = Self {
            files: Vec::new(),
            parts: Vec::new(),
            score_scale,
            result_weight: 0.0,
            teacher: None,
        };
        for path in paths {
            let files = if path.is_dir() {
                directory::list_data_files(path)
            } else {
                Ok(vec![path.clone()])
            };
            for file in files.with_context(|| path.display().to_string())? {
                check_regular_file(&file)
                    .and_then(|()| add_file(&mut source, &file))
                    .with_context(|| file.display().to_string())?;
            }
        }
        Ok(source)
    }

    fn add_verified_file(&mut self, path: &Path) -> Result<()> {
        let file = DataFile::from_path(path)?;
        let manifest = read_receipt(path, Some(&file.checksum))?;
        if self.files.iter().any(|earlier| earlier.checksum == file.checksum) {
            tracing::warn!("{path:?} is skipped: it duplicates an earlier file");
            return Ok(());
        }
        let teacher = describe_teacher(&manifest);
        if let Some((first, teacher)) = self.teacher.as_ref().zip(teacher.as_ref()) {
            ensure!(
                first == teacher,
                "its teacher is {teacher}, but earlier shards are from {first}, whose centipawns have another scale"
            );
        }
        self.teacher = self.teacher.take().or(teacher);
        self.files.push(file);
        self.add_parts(path, &manifest)
    }

    fn add_parts(&mut self, path: &Path, receipt: &serde_json::Value) -> Result<()> {
        self.parts.extend(Part::list_parts(path, receipt, self.score_scale)?);
        Ok(())
    }

    /// Whether `path` is for this reader alone: a directory, or a file that is not text.
    pub fn is_binary(path: &Path) -> bool {
        path.is_dir()
            || matches!(DataFormat::from_path(path), Some(DataFormat::Binpack | DataFormat::Npz))
    }

    /// The files.
    pub fn get_files(&self) -> &[DataFile] {
        &self.files
    }

    /// Returns the teacher that the shards' manifests name.
    pub fn get_teacher(&self) -> Option<&str> {
        self.teacher.as_deref()
    }

    /// Visits every sample in file order.
    pub fn for_each_sample(&self, mut visit: impl FnMut(Sample) -> Result<()>) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.read_part(part, &mut visit))
    }

    /// Visits every row in file order, until `visit` breaks. An invalid record of a text file is
    /// counted in `inputs` and skipped.
    pub fn for_each_row(
        &self,
        inputs: &mut InputReader,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut flow = Continue(());
        let result = self.parts.iter().try_for_each(|part| {
            let mut report_error = |error: anyhow::Error| {
                inputs.record_error(error.context(part.get_path().display().to_string()));
                Ok(())
            };
            part.read_rows(false, &mut report_error, &mut |row| {
                flow = visit(row)?;
                flow.continue_value().context("stopped")
            })
        });
        if flow.is_break() { Ok(()) } else { result }
    }

    /// Visits the samples of `part`.
    pub(super) fn read_part(
        &self,
        part: &Part,
        visit: &mut dyn FnMut(Sample) -> Result<()>,
    ) -> Result<()> {
        part.read_samples(self.result_weight, visit)
    }
}

fn check_regular_file(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "not a regular file");
    ensure!(metadata.len() > 0, "the file is empty");
    Ok(())
}

/// Returns an error unless `score_scale` is finite and positive.
pub fn check_score_scale(score_scale: f32) -> Result<()> {
    ensure!(score_scale.is_finite() && score_scale > 0.0, "the score scale must be above 0");
    Ok(())
}
