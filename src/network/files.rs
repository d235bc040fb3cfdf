//! Finding and reading a model's files, with size limits and checksums.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::embedded;
use super::manifest::{Checksum, MANIFEST_FILE, Manifest};
use super::tensors::TensorFile;
use crate::platform::files::{is_directory, list_directory, open_regular_file};

/// The name of the weights file of every network except FlyNet.
pub const WEIGHTS_FILE: &str = "model.safetensors";
/// The name of FlyNet's weights file.
pub const FLYNET_WEIGHTS_FILE: &str = "flynet.safetensors";
/// The name of an `nnue` model's weights as a NumPy archive.
const ARCHIVE_FILE: &str = "student.npz";

/// The name of an unfinished run's checkpoint.
pub const CHECKPOINT_FILE: &str = "training.checkpoint";
/// In a checkpoint, each file of the model is a byte tensor whose name has this prefix.
pub const CHECKPOINT_MODEL_PREFIX: &str = "model/";

const MAX_BINARY_BYTES: u64 = 1 << 30;
const MAX_JSON_BYTES: u64 = 16 << 20;

/// A file to be written: its path inside a model's directory, and its contents.
pub type ModelFile = (&'static str, Vec<u8>);

type Bytes = Cow<'static, [u8]>;

enum FileSource {
    Embedded(embedded::EmbeddedFiles),
    Disk { weights: PathBuf },
    Checkpoint { path: PathBuf, files: BTreeMap<PathBuf, Vec<u8>> },
}

/// The files of one model.
pub struct ModelFiles {
    source: FileSource,
    manifest: Manifest,
    verified: Vec<String>,
    /// If set, the files that differ from the manifest are listed here, and are not errors.
    edited: Option<Vec<String>>,
}

impl ModelFiles {
    pub fn from_embedded(directory: embedded::EmbeddedFiles) -> Result<Self> {
        Self::new(FileSource::Embedded(directory))
    }

    /// Symbolic links are not resolved: a Hugging Face cache links each file to a blob in another
    /// directory.
    pub fn open_path(path: &Path) -> Result<Self> {
        let displayed = path.display();
        let weights = match is_directory(path) {
            Ok(true) => find_weights(path)?,
            Ok(false) => path.to_owned(),
            Err(_) if displayed.to_string().contains(char::REPLACEMENT_CHARACTER) => {
                bail!("{displayed}: the path did not arrive as UTF-8; use one without accents")
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("{displayed}: no such file or directory")
            }
            Err(error) => bail!("{displayed}: {error}"),
        };
        if weights.extension().is_some_and(|extension| extension == "checkpoint") {
            return Self::new(read_checkpoint(weights)?);
        }
        Self::new(FileSource::Disk { weights })
    }

    /// Accepts files whose checksums differ from the manifest's.
    pub fn allow_edits(&mut self) {
        self.edited = Some(Vec::new());
    }

    /// Returns the names of the files read so far whose checksums differ from the manifest's.
    pub fn list_edited_files(&self) -> Vec<String> {
        self.edited.clone().unwrap_or_default()
    }

    fn new(source: FileSource) -> Result<Self> {
        let mut files =
            Self { source, manifest: Manifest::default(), verified: Vec::new(), edited: None };
        files.manifest =
            files.read_optional(MANIFEST_FILE, Manifest::parse_bytes)?.unwrap_or_default();
        Ok(files)
    }

    /// The weights file's name for messages, and its bytes.
    pub fn read_weights(&mut self) -> Result<(String, Bytes)> {
        let name = match &self.source {
            FileSource::Embedded(directory) => directory[0].0.into(),
            FileSource::Disk { weights } => PathBuf::from(weights.file_name().unwrap_or_default()),
            FileSource::Checkpoint { files, .. } if files.contains_key(Path::new(WEIGHTS_FILE)) => {
                WEIGHTS_FILE.into()
            }
            FileSource::Checkpoint { .. } => FLYNET_WEIGHTS_FILE.into(),
        };
        let label = self.format_label(&name);
        let bytes = self.read_file(&name).with_context(|| label.clone())?;
        let bytes = bytes.with_context(|| format!("{label}: the file is missing"))?;
        Ok((label, bytes))
    }

    /// Parses a file that may be absent. Errors name the file.
    pub fn read_optional<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let parsed = self
            .read_file(name.as_ref())
            .and_then(|read| read.map(|bytes| parse(&bytes)).transpose());
        parsed.with_context(|| self.format_label(name.as_ref()))
    }

    /// Parses a file that must be there. Errors name the file.
    pub fn read_required<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let parsed = self.read_optional(name, parse)?;
        parsed.with_context(|| format!("{}: the file is missing", self.format_label(name.as_ref())))
    }

    /// Returns the manifest's provenance, and the names of the files whose checksums matched.
    pub fn get_verification(&self) -> (Option<String>, Vec<String>) {
        (self.manifest.get_provenance(), self.verified.clone())
    }

    fn format_label(&self, name: &Path) -> String {
        match &self.source {
            FileSource::Embedded(_) => format!("embedded {}", name.display()),
            FileSource::Disk { weights } => weights.with_file_name(name).display().to_string(),
            FileSource::Checkpoint { path, .. } => {
                format!("{} in {}", name.display(), path.display())
            }
        }
    }

    fn read_file(&mut self, name: &Path) -> Result<Option<Bytes>> {
        let bytes = match &self.source {
            FileSource::Embedded(directory) => {
                directory.iter().find(|(file, _)| name == *file).map(|&(_, bytes)| Cow::from(bytes))
            }
            FileSource::Disk { weights } => {
                read_limited(&weights.with_file_name(name))?.map(Cow::from)
            }
            FileSource::Checkpoint { files, .. } => files.get(name).cloned().map(Cow::from),
        };
        if let Some(bytes) = &bytes {
            ensure!(
                !bytes.starts_with(b"version https://git-lfs"),
                "a Git LFS pointer, not the file itself; fetch it with `git lfs pull`"
            );
            let name = name.to_string_lossy();
            if let Some(listed) = self.manifest.get_checksum(&name) {
                match (listed.verify_match(&Checksum::from_reader(&bytes[..])?), &mut self.edited) {
                    (Ok(()), _) => self.verified.push(name.into_owned()),
                    (Err(_), Some(edited)) => edited.push(name.into_owned()),
                    (Err(error), None) => {
                        return Err(error.context(format!(
                            "does not match {MANIFEST_FILE} (after an edit, run `bearfly export`)"
                        )));
                    }
                }
            }
        }
        Ok(bytes)
    }
}

/// Reads the model's files from a checkpoint, in one read, because the run may replace it.
fn read_checkpoint(path: PathBuf) -> Result<FileSource> {
    let label = path.display().to_string();
    let bytes = read_limited(&path)
        .with_context(|| label.clone())?
        .with_context(|| format!("{label}: the file is missing"))?;
    let (tensors, mut files) = (TensorFile::parse_bytes(&label, &bytes)?, BTreeMap::new());
    for name in tensors.list_names() {
        if let Some(file) = name.strip_prefix(CHECKPOINT_MODEL_PREFIX) {
            files.insert(
                file.into(),
                tensors.get_bytes::<u8>(name, &tensors.get_shape::<1>(name)?)?.to_vec(),
            );
        }
    }
    ensure!(
        !files.is_empty(),
        "{label}: holds no playable model: it is too large, or from an earlier version"
    );
    Ok(FileSource::Checkpoint { path, files })
}

fn read_limited(path: &Path) -> Result<Option<Vec<u8>>> {
    let (mut file, byte_count) = match open_regular_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened?,
    };
    let is_json = path.extension().is_some_and(|extension| extension == "json");
    let limit = if is_json { MAX_JSON_BYTES } else { MAX_BINARY_BYTES };
    ensure!(byte_count <= limit, "{byte_count} bytes is over the limit of {limit}");
    let mut bytes = Vec::with_capacity(byte_count as usize);
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Returns the weights file in `directory`: the one with a standard name, or else the only one.
fn find_weights(directory: &Path) -> Result<PathBuf> {
    let displayed = directory.display();
    let paths = list_directory(directory).with_context(|| displayed.to_string())?.into_iter();
    let (standard_names, others): (Vec<_>, Vec<_>) = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "safetensors" || extension == "nnue")
                || path.ends_with(ARCHIVE_FILE)
        })
        .partition(|path| path.ends_with(FLYNET_WEIGHTS_FILE) || path.ends_with(WEIGHTS_FILE));
    // Beside another model's weights, the manifest identifies its own.
    let manifest = read_limited(&directory.join(MANIFEST_FILE))
        .ok()
        .flatten()
        .and_then(|bytes| Manifest::parse_bytes(&bytes).ok());
    let is_listed = |path: &&PathBuf| {
        manifest.as_ref().zip(path.file_name()).is_some_and(|(manifest, name)| {
            manifest.get_checksum(&name.to_string_lossy()).is_some()
        })
    };
    if let [only] = Vec::from_iter(standard_names.iter().filter(is_listed))[..] {
        return Ok(only.clone());
    }
    match if standard_names.is_empty() { &others[..] } else { &standard_names[..] } {
        [only] => Ok(only.clone()),
        [] if is_directory(&directory.join(CHECKPOINT_FILE)).is_ok() => {
            Ok(directory.join(CHECKPOINT_FILE))
        }
        [] => {
            bail!("{displayed}: no {} or {} in this directory", FLYNET_WEIGHTS_FILE, WEIGHTS_FILE)
        }
        _ => bail!("{displayed}: several weights files in this directory; give the path of one"),
    }
}
