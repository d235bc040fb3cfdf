//! Writing output files: atomic replacement, and locks against concurrent runs.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempPath;

const PARTIAL_SUFFIX: &str = ".partial";

/// A complete temporary file that has not yet replaced its destination.
pub struct StagedFile {
    temporary_path: TempPath,
    destination: PathBuf,
}

impl StagedFile {
    /// Lets `write` fill a new file beside `destination`, with the permissions of any existing one.
    pub fn create(destination: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let stage = || -> Result<_> {
            let directory = destination.parent().unwrap_or(destination);
            fs::create_dir_all(directory)?;
            let file = tempfile::Builder::new()
                .prefix(&get_partial_prefix(destination))
                .suffix(PARTIAL_SUFFIX)
                .make_in(directory, |path| File::create_new(path))?;
            let permissions =
                fs::metadata(destination).or_else(|_| fs::metadata(&file))?.permissions();
            write(file.path())?;
            File::options().write(true).open(&file)?.sync_all()?;
            fs::set_permissions(&file, permissions)?;
            Ok(Self { temporary_path: file.into_temp_path(), destination: destination.into() })
        };
        stage().with_context(|| format!("cannot write {}", destination.display()))
    }

    /// Renames the file to its destination.
    pub fn commit(self) -> Result<()> {
        self.temporary_path
            .persist(&self.destination)
            .with_context(|| format!("cannot write {}", self.destination.display()))
    }
}

fn get_partial_prefix(destination: &Path) -> String {
    format!(".{}.", destination.file_name().unwrap_or_default().display())
}

/// Replaces a regular file atomically. A symbolic link, a FIFO or a device is written through.
pub fn write_file_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents)
            .with_context(|| format!("cannot write {}", path.display()));
    }
    StagedFile::create(path, |path| Ok(fs::write(path, contents)?))?.commit()
}

/// The exclusive right to write one file, held through `.NAME.lock` beside it.
pub struct OutputLock {
    path: PathBuf,
    _file: File,
    /// Whether the lock created the directory, which it then removes if nothing was written.
    owns_directory: bool,
}

impl OutputLock {
    /// Locks `destination`, and removes the temporary files that a killed run left for it.
    pub fn acquire(destination: &Path) -> Result<Self> {
        let (directory, prefix) =
            (destination.parent().unwrap_or(destination), get_partial_prefix(destination));
        let path = directory.join(format!("{prefix}lock"));
        let owns_directory = !directory.exists();
        let open = || fs::create_dir_all(directory).and_then(|()| File::create(&path));
        let file = open().with_context(|| format!("cannot write to {}", directory.display()))?;
        match file.try_lock() {
            // The previous holder may have removed the file after this process opened it.
            Ok(()) if !path.exists() => return Self::acquire(destination),
            Err(TryLockError::WouldBlock) => {
                bail!("{} is locked by another run", destination.display())
            }
            result => result
                .map_err(io::Error::from)
                .with_context(|| format!("cannot lock {}", path.display()))?,
        }
        for entry in fs::read_dir(directory)?.flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with(&prefix) && name.ends_with(PARTIAL_SUFFIX))
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self { path, _file: file, owns_directory })
    }

    /// Returns the path of the lock file.
    pub fn get_path(&self) -> &Path {
        &self.path
    }
}

impl Drop for OutputLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().filter(|_| self.owns_directory).map(fs::remove_dir);
    }
}
