//! The human model's release: `bearfly.human/v1`.

use std::path::Path;

use anyhow::Result;

use super::{
    FIRST_WIDTH, HumanNetwork, OpeningCounts, SECOND_WIDTH, count_features, list_tensor_shapes,
};
use crate::network::embedded::HUMAN_FILES;
use crate::network::files::ModelFiles;
use crate::network::tensors::{TensorFile, create_tensor, serialize_tensors};

const FORMAT: (&str, &str) = ("format", "bearfly.human/v1");
const TENSOR_NAMES: [&str; 4] = ["feature_rows", "second_weights", "second_bias", "output_weights"];
const OPENING_KEYS: &str = "opening_keys";
const OPENING_COUNTS: &str = "opening_counts";

/// A human network, and where it came from.
#[derive(Debug)]
pub struct HumanRelease {
    /// The network.
    pub network: HumanNetwork,
    /// The manifest's description of how it was trained.
    pub provenance: Option<String>,
    /// The files whose checksums matched the manifest.
    pub verified: Vec<String>,
}

impl HumanRelease {
    /// Reads the release at `path`, or without one the embedded release.
    pub fn load_files(path: Option<&Path>) -> Result<Self> {
        let mut files =
            path.map_or_else(|| ModelFiles::from_embedded(HUMAN_FILES), ModelFiles::open_path)?;
        let (label, bytes) = files.read_weights()?;
        let tensors = TensorFile::parse_bytes(&label, &bytes)?;
        tensors.check_format(FORMAT)?;
        let shapes = list_tensor_shapes();
        let [rows, second, biases, output] =
            std::array::from_fn(|index| tensors.read_values(TENSOR_NAMES[index], &shapes[index]));
        let opening_shape = tensors.get_shape::<1>(OPENING_KEYS)?;
        let keys = tensors.read_values::<i32>(OPENING_KEYS, &opening_shape)?;
        let counts = tensors.read_values::<i32>(OPENING_COUNTS, &opening_shape)?;
        let openings = OpeningCounts(keys.iter().copied().zip(counts.iter().copied()).collect());
        let (provenance, verified) = files.get_verification();
        Ok(Self {
            network: HumanNetwork::new([rows?, second?, biases?, output?], openings),
            provenance,
            verified,
        })
    }
}

impl HumanNetwork {
    /// Returns labelled facts about the network's size.
    pub fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        let parameter_count: usize = self.weights.iter().map(|tensor| tensor.len()).sum();
        vec![
            (
                "architecture",
                format!(
                    "{} features of a move, {FIRST_WIDTH}, {SECOND_WIDTH}, 1",
                    count_features()
                ),
            ),
            ("parameters", parameter_count.to_string()),
            ("opening moves", self.opening_counts.0.len().to_string()),
        ]
    }

    /// Returns the contents of the weights file.
    pub fn serialize_weights(&self) -> Result<Vec<u8>> {
        let (keys, counts): (Vec<i32>, Vec<i32>) = self.opening_counts.0.iter().unzip();
        let mut tensors = vec![
            create_tensor(OPENING_KEYS, &[keys.len()], &keys)?,
            create_tensor(OPENING_COUNTS, &[keys.len()], &counts)?,
        ];
        for (name, shape, values) in
            itertools::izip!(TENSOR_NAMES, list_tensor_shapes(), &self.weights)
        {
            tensors.push(create_tensor(name, &shape, values)?);
        }
        serialize_tensors(tensors, Some(FORMAT))
    }
}
