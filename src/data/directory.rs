//! Recognising data files by name, and listing those of a directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::formats::{TextFormat, parse_json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataFormat {
    Binpack,
    Npz,
    Text(Option<TextFormat>),
}

impl DataFormat {
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "binpack" => Some(Self::Binpack),
            "npz" => Some(Self::Npz),
            _ => Some(Self::Text(Some(TextFormat::from_path(path)?))),
        }
    }
}

/// What FlyNet's `manifest.json` says of a directory of shards.
#[derive(Deserialize)]
struct Manifest {
    complete: bool,
    shards: Vec<Shard>,
}

#[derive(Deserialize)]
struct Shard {
    file: PathBuf,
}

/// The data files in a directory, by name, or the shards that its manifest lists.
pub fn list_data_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let manifest = directory.join("manifest.json");
    if manifest.is_file() {
        let manifest: Manifest = parse_json(&fs::read(manifest)?).context("manifest.json")?;
        ensure!(manifest.complete, "manifest.json says that the shards are not complete");
        return Ok(manifest.shards.iter().map(|shard| directory.join(&shard.file)).collect());
    }
    let mut files =
        fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    // Games and logs often lie beside data, so they are read only if there is nothing else.
    let get_priority = |file: &PathBuf| match DataFormat::from_path(file)
        .filter(|_| !file.is_dir() && !is_auxiliary(file))
    {
        Some(DataFormat::Binpack | DataFormat::Npz | DataFormat::Text(Some(TextFormat::Csv))) => {
            Some(1)
        }
        Some(DataFormat::Text(Some(TextFormat::Pgn | TextFormat::JsonLines))) => Some(0),
        _ => None,
    };
    let priority = files.iter().filter_map(get_priority).max();
    files.retain(|file| {
        let is_data = priority.is_some() && get_priority(file) == priority;
        if !is_auxiliary(file) && !is_data {
            tracing::warn!("{:?} is skipped: it is not a .binpack, .npz, .csv or .tsv file", file);
        }
        is_data
    });
    files.sort();
    ensure!(
        !files.is_empty(),
        "no .binpack, .npz, .csv, .tsv, .jsonl or .pgn files in this directory"
    );
    Ok(files)
}

fn is_auxiliary(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || [".json", ".partial", ".lock", "flynet-graph.npz"]
            .iter()
            .any(|suffix| name.ends_with(suffix))
}
