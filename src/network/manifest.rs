//! The release manifest, `results/release.json`, which lists a model's files with their checksums.

use std::collections::BTreeMap;
use std::io::BufRead;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::formats::{parse_json, truncate_for_message};

/// The path of the manifest in a release.
pub const MANIFEST_FILE: &str = "results/release.json";

/// The path of the training settings and metrics in a release.
pub const TRAINING_FILE: &str = "results/training.json";

/// A file's size and SHA-256. Either may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    /// The size.
    pub bytes: Option<u64>,
    /// The digest in hexadecimal.
    pub sha256: Option<String>,
}

impl Checksum {
    /// Computes the checksum of `contents`.
    pub fn from_reader(mut contents: impl BufRead) -> Result<Self> {
        let (mut hasher, mut bytes) = (Sha256::new(), 0);
        while let block @ [_, ..] = contents.fill_buf()? {
            let length = block.len();
            hasher.update(block);
            contents.consume(length);
            bytes += length as u64;
        }
        Ok(Self { bytes: Some(bytes), sha256: Some(hex::encode(hasher.finalize())) })
    }

    /// Returns an error if the size or the digest of `actual` differs from this one's.
    pub fn verify_match(&self, actual: &Self) -> Result<()> {
        if let Some((listed, actual)) = self.bytes.zip(actual.bytes) {
            let cause = if actual < listed { "truncated" } else { "too long" };
            ensure!(
                listed == actual,
                "wrong checksum, {cause}: {actual} bytes instead of {listed}"
            );
        }
        if let Some((listed, actual)) = self.sha256.as_ref().zip(actual.sha256.as_ref()) {
            let same = listed.eq_ignore_ascii_case(actual);
            ensure!(
                same,
                "wrong checksum: SHA-256 {actual} instead of {}",
                truncate_for_message(listed)
            );
        }
        Ok(())
    }
}

/// The fields of a manifest that loading needs.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    schema_version: Option<String>,
    pub files: BTreeMap<String, Checksum>,
    /// The name of `files` in releases published on Hugging Face.
    artifacts: BTreeMap<String, Checksum>,
    /// The model card and the metrics as Bearfly wrote them. They may be edited.
    pub documents: BTreeMap<String, Checksum>,
    provenance: Value,
}

impl Manifest {
    pub fn parse_bytes(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = parse_json(bytes)?;
        if let Some(version) = &manifest.schema_version {
            ensure!(
                version.ends_with("release/v1"),
                "unknown schema_version `{}`",
                truncate_for_message(version)
            );
        }
        Ok(manifest)
    }

    pub fn get_checksum(&self, file: &str) -> Option<&Checksum> {
        self.files.get(file).or_else(|| self.artifacts.get(file))
    }

    pub fn get_provenance(&self) -> Option<String> {
        match &self.provenance {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}
