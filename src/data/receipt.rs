//! The JSON file beside a data file, which holds its checksum and names its teacher.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::directory::DataFormat;
use crate::formats::parse_json;
use crate::network::manifest::Checksum;

pub fn compute_checksum(path: &Path) -> Result<Checksum> {
    Checksum::from_reader(BufReader::with_capacity(1 << 16, File::open(path)?))
}

/// Returns the JSON file beside `path` after verifying any `checksum`, or null if there is none.
/// A JSON file without a `sha256` key is unrelated, and so is that of another format's file
/// with the same stem.
pub fn read_receipt(path: &Path, checksum: Option<&Checksum>) -> Result<Value> {
    let manifest_path = path.with_extension("json");
    let is_shard = matches!(DataFormat::from_path(path), Some(DataFormat::Binpack));
    let read = || -> Result<Value> {
        let Ok(bytes) = fs::read(&manifest_path) else { return Ok(Value::Null) };
        let manifest = parse_json::<Value>(&bytes)
            .or_else(|error| if is_shard { Err(error) } else { Ok(Value::Null) })?;
        if manifest.get("sha256").is_none() {
            return Ok(Value::Null);
        }
        let listed = Checksum::deserialize(&manifest)?;
        let mut siblings =
            ["binpack", "npz", "csv"].into_iter().map(|extension| path.with_extension(extension));
        let is_listed = |file: &Path| {
            compute_checksum(file).is_ok_and(|actual| listed.verify_match(&actual).is_ok())
        };
        if siblings.any(|sibling| sibling != path && is_listed(&sibling)) {
            return Ok(Value::Null);
        }
        checksum.map_or(Ok(()), |checksum| listed.verify_match(checksum))?;
        Ok(manifest)
    };
    read().with_context(|| format!("checking against {}", manifest_path.display()))
}

/// Returns the teacher's name, with the options that select its network.
pub fn describe_teacher(manifest: &Value) -> Option<String> {
    let options = ["EvalFile", "ModelPath", "Network", "WeightsFile"]
        .map(|name| manifest["teacher_options"][name].as_str());
    Some(
        Vec::from_iter(
            [manifest["teacher"].as_str()?].into_iter().chain(options.into_iter().flatten()),
        )
        .join(" "),
    )
}
