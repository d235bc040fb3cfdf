//! The state of an unfinished run, in one safetensors file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::config::TrainingConfig;
use super::learner::{Tensors, borrow_tensors};
use super::trainer::Trainer;
use crate::network::tensors::{TensorFile, create_tensor};
use crate::network::{CHECKPOINT_FILE, CHECKPOINT_MODEL_PREFIX};
use crate::platform::output::{OutputLock, StagedFile};
use crate::train::metrics::Metrics;

/// The metadata key that holds the configuration and the progress. It names the format's version.
const FORMAT: &str = "bearfly.checkpoint/v1";
/// Serialising a larger model beside the optimiser's state would raise the run's peak memory.
const MAX_PLAYABLE_WEIGHTS: usize = 32_000_000;
const GROUPS: [&str; 3] = ["weights", "means", "variances"];
const BEST_GROUP: &str = "best";

/// A finished epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EpochRecord {
    pub epoch: usize,
    pub train_loss: f64,
    pub validation: Metrics,
}

/// The progress of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub history: Vec<EpochRecord>,
    pub steps: u64,
    /// Samples seen in the current epoch, and their summed loss.
    pub epoch_samples: u64,
    pub epoch_loss: f64,
    /// When fine-tuning, the epoch with the lowest validation error so far.
    #[serde(default)]
    pub best_epoch: Option<BestEpoch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestEpoch {
    /// 0 is the initial model.
    pub epoch: usize,
    pub validation: Metrics,
    #[serde(skip)]
    pub weights: Tensors,
}

/// The checkpoint file of a locked output directory.
pub struct Checkpoint {
    path: PathBuf,
    overwrite: bool,
    _lock: OutputLock,
}

impl Checkpoint {
    /// Locks a `directory` that is new or empty, holds a checkpoint, or may be overwritten.
    pub fn claim_directory(directory: &Path, overwrite: bool) -> Result<Self> {
        let path = directory.join(CHECKPOINT_FILE);
        let lock = OutputLock::acquire(&path)?;
        let is_occupied =
            fs::read_dir(directory)?.flatten().any(|entry| entry.path() != lock.get_path());
        ensure!(
            !is_occupied || overwrite || path.is_file(),
            "{} already exists and is not empty; choose another directory or pass --overwrite",
            directory.display()
        );
        Ok(Self { path, overwrite, _lock: lock })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub fn has_saved_state(&self) -> bool {
        self.path.is_file()
    }

    /// Loads the saved state into `trainer`. It returns `None` if the run starts from the
    /// beginning: there is no checkpoint, or `overwrite` is set and the checkpoint is of
    /// another run.
    pub fn restore_state(
        &self,
        config: &TrainingConfig,
        trainer: &mut dyn Trainer,
    ) -> Result<Option<Progress>> {
        if !self.path.is_file() {
            return Ok(None);
        }
        let label = self.path.display().to_string();
        let bytes = fs::read(&self.path).with_context(|| label.clone())?;
        let (file, mut progress) = match parse_checkpoint(&label, &bytes, config) {
            Err(_) if self.overwrite => return Ok(None),
            result => result?,
        };
        let read_group = |group: &str, current: &[&[f32]]| -> Result<Tensors> {
            let read_tensor = |(index, values): (usize, &&[f32])| {
                file.read_values(&format!("{group}.{index}"), &[values.len()])
            };
            current.iter().enumerate().map(read_tensor).collect()
        };
        let current = trainer.get_state();
        if let Some(best) = &mut progress.best_epoch {
            best.weights = read_group(BEST_GROUP, &current[0])?;
        }
        let [weights, first_moments, second_moments] =
            [0, 1, 2].map(|index| read_group(GROUPS[index], &current[index]));
        trainer
            .set_state([weights?, first_moments?, second_moments?])
            .map_err(|cause| file.create_error(cause))?;
        Ok(Some(progress))
    }

    pub fn save_state(
        &self,
        config: &TrainingConfig,
        progress: &Progress,
        trainer: &dyn Trainer,
    ) -> Result<()> {
        // With the model's own files inside, the checkpoint loads wherever a model does.
        let weight_count: usize = trainer.get_state()[0].iter().map(|tensor| tensor.len()).sum();
        let model_files = match weight_count <= MAX_PLAYABLE_WEIGHTS {
            true => trainer.export_network()?.serialize_files()?,
            false => Vec::new(),
        };
        let mut tensors = Vec::new();
        for (name, bytes) in &model_files {
            tensors.push(create_tensor(
                &format!("{CHECKPOINT_MODEL_PREFIX}{name}"),
                &[bytes.len()],
                bytes,
            )?);
        }
        let best_weights =
            progress.best_epoch.as_ref().map(|best| (BEST_GROUP, borrow_tensors(&best.weights)));
        for (group, group_values) in GROUPS.into_iter().zip(trainer.get_state()).chain(best_weights)
        {
            for (index, values) in group_values.into_iter().enumerate() {
                tensors.push(create_tensor(&format!("{group}.{index}"), &[values.len()], values)?);
            }
        }
        let state = serde_json::to_string(&(config, progress))?;
        let metadata = Some([(FORMAT.into(), state)].into());
        StagedFile::create(&self.path, |path| {
            Ok(safetensors::serialize_to_file(tensors, metadata, path)?)
        })?
        .commit()
    }

    /// Describes the state of the checkpoint, for an error message.
    pub fn describe_state(&self) -> String {
        match self.path.is_file() {
            true => format!("the last good checkpoint is kept in {}", self.path.display()),
            false => "no checkpoint had been written yet".into(),
        }
    }

    pub fn remove_file(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}

fn parse_checkpoint<'a>(
    label: &'a str,
    bytes: &'a [u8],
    config: &TrainingConfig,
) -> Result<(TensorFile<'a>, Progress)> {
    let file = TensorFile::parse_bytes(label, bytes)?;
    let state = file
        .get_metadata(FORMAT)
        .ok_or_else(|| file.create_error(format!("not in the format {FORMAT}")))?;
    let (saved_config, progress): (TrainingConfig, _) =
        serde_json::from_str(state).map_err(|cause| file.create_error(cause))?;
    ensure!(
        saved_config.is_same_run(config),
        file.create_error(
            "made with other settings or data; repeat that command, or pass --overwrite"
        )
    );
    Ok((file, progress))
}
