//! A release directory: the model, its card, its training record, its metrics and its manifest.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::checkpoint::Progress;
use super::config::TrainingConfig;
use super::model_card::render_model_card;
use super::teacher::TeacherConfig;
use crate::formats::to_json;
use crate::network::manifest::{Checksum, MANIFEST_FILE, Manifest, TRAINING_FILE};
use crate::network::{
    CHECKPOINT_FILE, FLYNET_WEIGHTS_FILE, ModelFile, Network, NetworkKind, WEIGHTS_FILE, flynet,
};
use crate::platform::output::StagedFile;

const TRAINED_PREFIX: &str = "Trained by Bearfly";
pub const EXPORTED_PREFIX: &str = "Exported by Bearfly";
const CARD_FILE: &str = "README.md";
const METRICS_FILE: &str = "results/metrics.json";

/// The contents of a release.
pub struct Release<'a> {
    pub network: &'a Network,
    /// The sizes of the network, or FlyNet's whole configuration.
    pub config: Value,
    /// The training record, if there is one.
    pub training: Option<Value>,
    /// Whether the metrics in `training` were measured with these weights.
    pub has_metrics: bool,
    pub provenance: String,
}

/// FlyNet's files keep upstream's schema names, so that upstream reads them.
fn get_schema_family(network: &Network) -> &'static str {
    if network.get_kind() == NetworkKind::Flynet { "flynet" } else { "bearfly" }
}

/// Returns a name for the model at `path` that does not reveal the directories above it.
pub fn get_model_name(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or(path.into());
    let is_standard = |name: &&OsStr| {
        [WEIGHTS_FILE, FLYNET_WEIGHTS_FILE, CHECKPOINT_FILE].iter().any(|file| name == file)
    };
    absolute.iter().rfind(|name| !is_standard(name)).unwrap_or_default().to_string_lossy().into()
}

/// Writes the release of a finished run.
pub fn write_release(
    directory: &Path,
    network: &Network,
    config: &TrainingConfig,
    samples: u64,
    Progress { history, best_epoch, .. }: &Progress,
) -> Result<()> {
    let family = get_schema_family(network);
    let shape = match network {
        Network::FlyNet(network) => build_flynet_config(network, config),
        _ => json!(config.shape),
    };
    let final_validation = best_epoch
        .as_ref()
        .map(|best| &best.validation)
        .or(history.last().map(|epoch| &epoch.validation));
    // Through text, so that a rate of 0.006 is not widened to 0.006000000052.
    let mut training: Value = serde_json::from_str(&serde_json::to_string(config)?)?;
    let data = training.as_object_mut().and_then(|training| training.remove("data"));
    training["schema_version"] = json!(format!("{family}.training/v1"));
    training["dataset"] = json!({ "samples": samples, "files": data });
    training["device"] = json!("cpu");
    training["threads"] = json!(rayon::current_num_threads());
    training["released_epoch"] =
        json!(best_epoch.as_ref().map_or(history.len(), |best| best.epoch));
    training["history"] = json!(history);
    training["final_validation"] = json!(final_validation);

    let start = match config.parent.as_ref().zip(config.initial_weights.as_ref()) {
        Some((parent, digest)) => format!("the model {parent} (SHA-256 {digest})"),
        None => "random weights".into(),
    };
    let version = env!("CARGO_PKG_VERSION");
    let data = match &config.teacher {
        Some(TeacherConfig { samples, model, .. }) => {
            format!("{samples} samples of self-play positions, model-labelled by {}", model.file)
        }
        None => format!("{samples} positions for {} epochs", config.epochs),
    };
    let labels = config
        .labelled_by
        .as_ref()
        .map_or_default(|teacher| format!(", model-labelled by {teacher}"));
    let provenance = format!("{TRAINED_PREFIX} {version} from {start} on {data}{labels}");
    Release { network, config: shape, training: Some(training), has_metrics: true, provenance }
        .write_files(directory)
}

impl Release<'_> {
    /// Returns the files that the manifest lists: the model's and the training record.
    fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        let mut files = self.network.serialize_files()?;
        if let Some((_, bytes)) = files.iter_mut().find(|(name, _)| *name == flynet::CONFIG_FILE) {
            *bytes = to_json(&self.config)?;
        }
        files.extend(
            self.training.as_ref().map(to_json).transpose()?.map(|bytes| (TRAINING_FILE, bytes)),
        );
        Ok(files)
    }

    /// Writes the release, and removes the files of an earlier one. A card or metrics that Bearfly
    /// did not write, or that were edited, are kept.
    pub fn write_files(&self, directory: &Path) -> Result<()> {
        let (training, own_files) =
            (self.training.clone().unwrap_or_default(), list_own_files(directory));
        let metrics = match &training["final_validation"] {
            _ if !self.has_metrics => &Value::Null,
            Value::Null => training["history"]
                .as_array()
                .and_then(|history| history.last())
                .map_or(&Value::Null, |epoch| &epoch["validation"]),
            metrics => metrics,
        };
        let mut files = self.serialize_files()?;
        let mut documents = vec![
            (CARD_FILE, render_model_card(self.network, &self.provenance, metrics).into_bytes()),
            (
                METRICS_FILE,
                to_json(&json!({ "schema_version": "bearfly.metrics/v1", "validation": metrics }))?,
            ),
        ];
        documents.retain(|(name, _)| own_files.contains(name) || !directory.join(name).exists());
        let manifest = json!({
            "schema_version": format!("{}.release/v1", get_schema_family(self.network)),
            "artifact": match self.network.get_kind() {
                NetworkKind::Flynet => "FlyNet",
                other => other.into(),
            },
            "config": self.config,
            "files": compute_checksums(&files)?,
            "documents": compute_checksums(&documents)?,
            "provenance": self.provenance,
            "training": {
                "dataset_samples": training["dataset"]["samples"],
                "final_validation": metrics,
                "seed": training["seed"],
            },
        });
        files.extend(documents.into_iter().chain([(MANIFEST_FILE, to_json(&manifest)?)]));
        replace_files(directory, &files)
    }
}

/// Writes the release of a model that is not a [`Network`]. `data_description` completes its
/// provenance.
pub fn write_plain_release(
    directory: &Path,
    artifact: &str,
    weights: Vec<u8>,
    training: &Value,
    data_description: &str,
) -> Result<()> {
    let mut files = vec![(WEIGHTS_FILE, weights), (TRAINING_FILE, to_json(training)?)];
    let version = env!("CARGO_PKG_VERSION");
    let manifest = json!({
        "schema_version": "bearfly.release/v1",
        "artifact": artifact,
        "files": compute_checksums(&files)?,
        "provenance": format!("{TRAINED_PREFIX} {version} from random weights on {data_description}"),
    });
    files.push((MANIFEST_FILE, to_json(&manifest)?));
    replace_files(directory, &files)
}

/// Writes `files`, whose last is the manifest, and removes the other files of an earlier release.
fn replace_files(directory: &Path, files: &[ModelFile]) -> Result<()> {
    // All files are complete before the first is renamed.
    let stage = |(name, bytes): &ModelFile| {
        StagedFile::create(&directory.join(name), |path| Ok(fs::write(path, bytes)?))
    };
    let staged_files = files.iter().map(stage).collect::<Result<Vec<_>>>()?;
    for name in list_own_files(directory)
        .into_iter()
        .filter(|old| files.iter().all(|(name, _)| name != old))
    {
        fs::remove_file(directory.join(name))?;
    }
    staged_files.into_iter().try_for_each(StagedFile::commit)
}

fn compute_checksums(files: &[ModelFile]) -> Result<BTreeMap<&'static str, Checksum>> {
    files.iter().map(|(name, bytes)| Ok((*name, Checksum::from_reader(&bytes[..])?))).collect()
}

/// Returns FlyNet's configuration, with the keys about training that upstream's publisher requires.
fn build_flynet_config(network: &flynet::FlyNet, config: &TrainingConfig) -> Value {
    let (mut flynet_config, is_fine_tuned) =
        (network.build_config(), config.initial_weights.is_some());
    let teacher =
        config.teacher.as_ref().map(|teacher| &teacher.model.file).or(config.labelled_by.as_ref());
    flynet_config["pretrained_weights_used"] = json!(is_fine_tuned);
    flynet_config["initialization"] =
        json!(if is_fine_tuned { "pretrained" } else { "random_seeded" });
    flynet_config["teacher_labels"] =
        json!(teacher.map_or("the labels in the data files", String::as_str));
    flynet_config["training_file"] = json!(TRAINING_FILE);
    flynet_config
}

/// Returns the files that a Bearfly manifest in `directory` lists, and that are unmodified.
fn list_own_files(directory: &Path) -> Vec<&'static str> {
    let manifest = fs::read(directory.join(MANIFEST_FILE))
        .ok()
        .and_then(|bytes| Manifest::parse_bytes(&bytes).ok());
    let is_own = |manifest: &Manifest| {
        manifest.get_provenance().is_some_and(|text| {
            text.starts_with(TRAINED_PREFIX) || text.starts_with(EXPORTED_PREFIX)
        })
    };
    let Some(manifest) = manifest.filter(is_own) else { return Vec::new() };
    let is_unmodified = |name: &&str| {
        let actual = fs::read(directory.join(name))
            .ok()
            .and_then(|bytes| Checksum::from_reader(&bytes[..]).ok());
        manifest
            .files
            .get(*name)
            .or(manifest.documents.get(*name))
            .zip(actual)
            .is_some_and(|(listed, actual)| listed.verify_match(&actual).is_ok())
    };
    let names = [WEIGHTS_FILE, TRAINING_FILE, CARD_FILE, METRICS_FILE]
        .into_iter()
        .chain(flynet::RELEASE_FILES);
    names.filter(is_unmodified).chain([MANIFEST_FILE]).collect()
}

/// Returns an error if a release of `network` would replace a file that Bearfly did not write.
pub fn check_replaceable(directory: &Path, network: NetworkKind) -> Result<()> {
    let model_files =
        if network == NetworkKind::Flynet { &flynet::RELEASE_FILES[..] } else { &[WEIGHTS_FILE] };
    let own_files = list_own_files(directory);
    for name in model_files.iter().chain(&[TRAINING_FILE, MANIFEST_FILE]) {
        let path = directory.join(name);
        ensure!(
            !path.exists() || own_files.contains(name),
            "{} is not part of a release by Bearfly; move it, or choose another directory",
            path.display()
        );
    }
    Ok(())
}
