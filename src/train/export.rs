//! A complete release from an embedded model, a checkpoint or edited weights.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::config::Shape;
use super::release::{EXPORTED_PREFIX, Release, check_replaceable, get_model_name};
use crate::network::{CHECKPOINT_FILE, EditedModel, Network};
use crate::platform::output::OutputLock;

/// Writes the model called `name` to `directory`, with fresh checksums. With `overwrite` it
/// replaces a release by Bearfly, or the model itself.
pub fn export_model(name: &Path, directory: &Path, overwrite: bool) -> Result<()> {
    let EditedModel { model, edited_files, training, flynet_config } =
        EditedModel::load_by_name(name)?;
    let network = &model.network;
    let lock = OutputLock::acquire(&directory.join(CHECKPOINT_FILE))?;
    let is_empty = fs::read_dir(directory)?.flatten().all(|entry| entry.path() == lock.get_path());
    ensure!(
        is_empty || overwrite,
        "{} already exists and is not empty; choose another directory or pass --overwrite",
        directory.display()
    );
    let source =
        fs::canonicalize(if name.is_file() { name.with_file_name(".") } else { name.into() });
    if source.ok() != Some(fs::canonicalize(directory)?) {
        check_replaceable(directory, network.get_kind())?;
    }
    let config = match network {
        Network::FlyNet(network) => {
            let mut config = network.build_config();
            for (key, value) in
                flynet_config.iter().filter_map(|config| config.as_object()).flatten()
            {
                config[key] = value.clone();
            }
            config
        }
        Network::Planes(network) => json!(Shape::StockbearPlanes { width: network.get_width() }),
        Network::Nnue(network) => json!(Shape::Nnue { width: network.get_width() }),
        Network::StockBear(_) => json!(Shape::Stockbear),
    };
    let edits = match &edited_files[..] {
        [] => String::new(),
        files => format!(", after edits to {}", files.join(" and ")),
    };
    let original = model.provenance.as_ref().map_or_default(|text| format!(". Originally: {text}"));
    let version = env!("CARGO_PKG_VERSION");
    let provenance =
        format!("{EXPORTED_PREFIX} {version} from {}{edits}{original}", get_model_name(name));
    let has_metrics = edited_files.is_empty();
    Release { network, config, training, has_metrics, provenance }.write_files(directory)
}
