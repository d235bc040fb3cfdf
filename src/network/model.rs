//! Loading a network from embedded files or from a directory, with its manifest.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::files::ModelFiles;
use super::flynet::{self, FlyNet};
use super::nnue::{self, Nnue};
use super::planes::{self, Planes};
use super::stockbear::{self, StockBear};
use super::tensors::TensorFile;
use super::{Network, NetworkKind, embedded, manifest};
use crate::formats::{parse_json, truncate_for_message};
use crate::platform::files::is_directory;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// A network and where it came from.
#[derive(Debug)]
pub struct Model {
    /// The network.
    pub network: Network,
    /// `embedded`, or the path that it was read from.
    pub origin: String,
    /// The manifest's description of how the model was trained.
    pub provenance: Option<String>,
    /// The files whose checksums matched the manifest.
    pub verified: Vec<String>,
}

/// A model whose files may differ from its manifest.
#[derive(Debug)]
pub struct EditedModel {
    /// The model.
    pub model: Model,
    /// The files whose checksums differ.
    pub edited_files: Vec<String>,
    /// Its training record.
    pub training: Option<serde_json::Value>,
    /// FlyNet's configuration, with the keys that loading ignores.
    pub flynet_config: Option<serde_json::Value>,
}

impl EditedModel {
    /// Loads the model that [`Model::load_by_name`] gives, without requiring its checksums.
    pub fn load_by_name(name: &Path) -> Result<Self> {
        let mut files = open_named_files(name)?;
        files.allow_edits();
        let model = Model::load_files(&mut files, name.display().to_string())?;
        let edited_files = files.list_edited_files();
        let training = files.read_optional(manifest::TRAINING_FILE, parse_json)?;
        Ok(Self {
            model,
            edited_files,
            training,
            flynet_config: files.read_optional(flynet::CONFIG_FILE, parse_json)?,
        })
    }
}

impl Model {
    /// Before a network's name, this selects the embedded model even if a path has that name.
    pub const EMBEDDED_PREFIX: &str = "embedded:";

    /// The model that is built into the program.
    pub fn load_embedded(kind: NetworkKind) -> Result<Self> {
        Self::load_files(
            &mut ModelFiles::from_embedded(embedded::get_embedded_files(kind))?,
            "embedded".into(),
        )
    }

    /// Reads a model's directory, weights file or `.nnue` file. Its contents say which network it
    /// is.
    pub fn load_from_path(path: &Path) -> Result<Self> {
        Self::load_files(&mut ModelFiles::open_path(path)?, path.display().to_string())
    }

    /// The embedded model if `name` is a network's name, and otherwise the model at that path.
    pub fn load_by_name(name: &Path) -> Result<Self> {
        parse_embedded_kind(name)?.map_or_else(|| Self::load_from_path(name), Self::load_embedded)
    }

    /// Parses the training record of the model that [`Self::load_by_name`] gives, if it has one.
    pub fn read_training_record<T>(
        name: &Path,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        open_named_files(name)?.read_optional(manifest::TRAINING_FILE, parse)
    }

    /// Returns the checksum of the weights file of the model that [`Self::load_by_name`] gives.
    pub fn compute_weights_checksum(name: &Path) -> Result<manifest::Checksum> {
        manifest::Checksum::from_reader(&open_named_files(name)?.read_weights()?.1[..])
    }

    #[tracing::instrument(name = "load", skip(files))]
    fn load_files(files: &mut ModelFiles, origin: String) -> Result<Self> {
        let (label, mut bytes) = files.read_weights()?;
        if bytes.starts_with(ZIP_MAGIC) {
            bytes = nnue::convert_archive(&bytes).with_context(|| label.clone())?.into();
        }
        let (network, description) = if nnue::is_stockfish_file(&label, &bytes) {
            let (network, description) = Nnue::read_stockfish_file(&bytes).context(label)?;
            (Network::Nnue(Box::new(network)), Some(description))
        } else {
            (read_network(&TensorFile::parse_bytes(&label, &bytes)?, files)?, None)
        };
        let (provenance, verified) = files.get_verification();
        tracing::info!(network = %network.get_kind(), bytes = bytes.len(), ?verified, "model loaded");
        Ok(Self { network, origin, provenance: description.or(provenance), verified })
    }
}

/// Reads the network that the names of `tensors` identify.
fn read_network(tensors: &TensorFile, files: &mut ModelFiles) -> Result<Network> {
    Ok(if tensors.has_tensor(stockbear::SIGNATURE_TENSOR) {
        Network::StockBear(Box::new(StockBear::read_tensors(tensors)?))
    } else if tensors.has_tensor(flynet::SIGNATURE_TENSOR) {
        Network::FlyNet(Box::new(FlyNet::read_tensors(tensors, files)?))
    } else if tensors.has_tensor(planes::SIGNATURE_TENSOR) {
        Network::Planes(Box::new(Planes::read_tensors(tensors)?))
    } else if tensors.has_tensor(nnue::SIGNATURE_TENSOR) {
        Network::Nnue(Box::new(Nnue::read_tensors(tensors)?))
    } else {
        let names = tensors.list_names().join(", ");
        return Err(tensors.create_error(format!(
            "another kind of model, neither StockBear nor FlyNet nor an NNUE (tensors: {})",
            truncate_for_message(&names)
        )));
    })
}

fn open_named_files(name: &Path) -> Result<ModelFiles> {
    parse_embedded_kind(name)?
        .map(embedded::get_embedded_files)
        .map_or_else(|| ModelFiles::open_path(name), ModelFiles::from_embedded)
}

/// Returns the embedded model that `name` selects, or `None` if it is a path.
fn parse_embedded_kind(name: &Path) -> Result<Option<NetworkKind>> {
    let Some(text) = name.to_str() else { return Ok(None) };
    if let Some(kind) = text.strip_prefix(Model::EMBEDDED_PREFIX) {
        return kind.parse().map(Some);
    }
    let kind = text.parse().ok();
    ensure!(
        kind.is_none() || is_directory(name).is_err(),
        "`{text}` is ambiguous: write ./{text} for the path, or {}{text} for the embedded model",
        Model::EMBEDDED_PREFIX
    );
    Ok(kind)
}
