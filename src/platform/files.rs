//! File access. On WebAssembly every call returns an error.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use shakmaty::Chess;
use shakmaty_syzygy::Tablebase;

/// An open file, or any other source of bytes with random access.
pub trait SeekableReader: Read + Seek + Send {}

impl<T: Read + Seek + Send> SeekableReader for T {}

/// Returns whether `path` is a directory, following symbolic links.
pub fn is_directory(path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.is_dir())
}

/// Returns the paths of the entries of `directory`.
pub fn list_directory(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

/// Opens a file and returns it with its size. A FIFO or a device, which could block, is an error.
pub fn open_regular_file(path: &Path) -> io::Result<(impl SeekableReader + use<>, u64)> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok((File::open(path)?, metadata.len()))
}

/// Opens `path` for appending, and creates it if it does not exist.
pub fn open_for_appending(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    Ok(Box::new(File::options().create(true).append(true).open(path)?))
}

/// Returns an empty set of Syzygy tables, or `None` on a target without a file system.
pub fn create_tablebase() -> Option<Tablebase<Chess>> {
    cfg_select! {
        all(any(unix, windows), target_pointer_width = "64") => {
            // SAFETY: the tables are read-only files that nothing modifies while the engine runs.
            #[expect(unsafe_code, reason = "a mapped file needs no open file descriptor")]
            Some(unsafe { Tablebase::with_mmap_filesystem() })
        }
        any(unix, windows) => Some(Tablebase::new()),
        _ => None,
    }
}
