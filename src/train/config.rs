//! The settings that decide a run's weights, and their defaults.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::flynet::{FlyNetConfig, FlyNetSettings, Preset};
use super::nnue::MAX_BATCH_SIZE;
use super::teacher::TeacherConfig;
use crate::data::{DataFile, Sample};
use crate::network::manifest::Checksum;
use crate::network::nnue::check_width;
use crate::network::{Network, NetworkKind, planes};

/// How the learning rate changes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// A short warm-up, then straight down to 0
    Linear,
    /// No change
    Constant,
}

/// The hyperparameters of a run. `None` selects the network's default.
#[derive(Clone, Debug)]
pub struct Hyperparameters {
    /// The architecture.
    pub network: NetworkKind,
    /// The number of passes over the data, or with a teacher the number of reports.
    pub epochs: u32,
    /// The seed of the initial weights and of the shuffling.
    pub seed: u64,
    /// The number of samples in each step.
    pub batch_size: Option<u32>,
    /// The peak learning rate.
    pub learning_rate: Option<f32>,
    /// AdamW's weight decay.
    pub weight_decay: Option<f32>,
    /// The learning rate schedule.
    pub schedule: Option<Schedule>,
    /// The factor that converts the data's scores to centipawns.
    pub score_scale: f32,
    /// The weight of the game's result in each value, from 0 to 1.
    pub result_weight: f32,
    /// The size of the shuffle buffer.
    pub memory_megabytes: u32,
    /// The accumulator size of an NNUE, or the size of FlyNet's readout layer.
    pub width: Option<usize>,
    /// The settings that apply only to FlyNet.
    pub flynet: FlyNetSettings,
}

/// Everything that decides the weights, apart from the number of threads and the CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainingConfig {
    pub network: NetworkKind,
    pub shape: Shape,
    pub epochs: u32,
    pub seed: u64,
    pub batch_size: usize,
    pub learning_rate: f32,
    pub weight_decay: f32,
    pub schedule: Schedule,
    pub warmup_steps: u64,
    pub flip_colors: bool,
    pub quiet_only: bool,
    pub score_scale: f32,
    pub shuffle_window: usize,
    /// The SHA-256 of the weights that the run started from, unless they were random.
    pub initial_weights: Option<String>,
    /// That model's name or path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(default)]
    pub result_weight: f32,
    pub data: Vec<DataFile>,
    /// The validation files. Without any, a part of `data` is held out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub validation_data: Vec<DataFile>,
    /// The version of the validation split, which is 0 in older checkpoints.
    #[serde(default)]
    pub split_version: u32,
    /// The engine that labelled `data`, if its manifests name one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled_by: Option<String>,
    /// The source of the labels, if `data` is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teacher: Option<TeacherConfig>,
}

/// What is particular to the network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Stockbear,
    Flynet(FlyNetConfig),
    StockbearPlanes { width: usize },
    Nnue { width: usize },
}

const PLANES_WIDTH: usize = 256;
const NNUE_WIDTH: usize = 256;
const FINE_TUNING_RATE_SCALE: f32 = 0.05;
const WARMUP_STEPS: u64 = 200;
/// Batches shrink until an epoch has this many steps.
const MIN_STEPS_PER_EPOCH: u64 = 200;
const MIN_BATCH_SIZE: u64 = 32;

impl Hyperparameters {
    /// Alpha-beta evaluates quiet positions, so the NNUEs train only on those.
    pub(super) fn uses_quiet_positions_only(&self) -> bool {
        self.is_incremental()
    }

    /// Returns whether the network has an accumulator for each side.
    fn is_incremental(&self) -> bool {
        matches!(self.network, NetworkKind::StockbearPlanes | NetworkKind::Nnue)
    }

    /// Returns the number of samples that fit in `memory_megabytes`, each with its shuffle index.
    pub(super) fn get_window_size(&self) -> usize {
        (self.memory_megabytes as usize) * (1 << 20) / (size_of::<Sample>() + size_of::<u32>())
    }

    /// Rejects inconsistent settings before any data is read.
    pub(super) fn validate_settings(&self, initial_network: Option<&Network>) -> Result<()> {
        let network = self.network;
        ensure!(
            self.epochs > 0 && self.memory_megabytes > 0 && self.batch_size != Some(0),
            "the epochs, the memory and the batch size must be positive"
        );
        ensure!((0.0..=1.0).contains(&self.result_weight), "--result-weight must be from 0 to 1");
        let numbers = [
            ("rate", self.learning_rate),
            ("weight-decay", self.weight_decay),
            ("value-weight", self.flynet.value_weight),
        ];
        for (flag, number) in numbers {
            ensure!(
                number.is_none_or(|number| number.is_finite() && number >= 0.0),
                "--{flag} must be 0 or more"
            );
        }
        ensure!(
            network == NetworkKind::Flynet || self.flynet == FlyNetSettings::default(),
            "the FlyNet flags do not apply to {network}"
        );
        ensure!(
            network != NetworkKind::Stockbear || self.width.is_none(),
            "stockbear's sizes are fixed by its card"
        );
        ensure!(
            network != NetworkKind::Nnue || self.batch_size <= Some(MAX_BATCH_SIZE),
            "--batch-size must be at most {MAX_BATCH_SIZE} for nnue"
        );
        if let Some(initial_network) = initial_network {
            ensure!(
                initial_network.get_kind() == network,
                "--init is a {} model, not {network}",
                initial_network.get_kind()
            );
            ensure!(
                initial_network.has_centipawn_output(),
                "--init has raw outputs, which cannot be fitted to scores; train from random weights"
            );
            let is_sized = self.flynet.has_graph_setting() || self.width.is_some();
            ensure!(
                !is_sized,
                "--width and the graph flags conflict with --init, which sets the dimensions and graph"
            );
        }
        self.resolve_shape(initial_network).map(drop)
    }

    fn resolve_shape(&self, initial_network: Option<&Network>) -> Result<Shape> {
        Ok(match (initial_network, self.network) {
            (Some(Network::FlyNet(initial_network)), _) => {
                Shape::Flynet(self.flynet.resolve_defaults(None, Some(initial_network))?)
            }
            (Some(Network::Planes(initial_network)), _) => {
                Shape::StockbearPlanes { width: initial_network.get_width() }
            }
            (Some(Network::Nnue(initial_network)), _) => {
                Shape::Nnue { width: initial_network.get_width() }
            }
            (_, NetworkKind::Nnue) => {
                let width = self.width.unwrap_or(NNUE_WIDTH);
                check_width(width).context("invalid --width")?;
                Shape::Nnue { width }
            }
            (_, NetworkKind::Stockbear) => Shape::Stockbear,
            (_, NetworkKind::Flynet) => {
                Shape::Flynet(self.flynet.resolve_defaults(self.width, None)?)
            }
            (_, NetworkKind::StockbearPlanes) => {
                let (width, max) = (self.width.unwrap_or(PLANES_WIDTH), planes::MAX_WIDTH);
                ensure!((1..=max).contains(&width), "--width must be 1 to {max}");
                Shape::StockbearPlanes { width }
            }
        })
    }

    /// Fills in the defaults for `samples` training positions.
    pub(super) fn resolve_defaults(
        &self,
        data: Vec<DataFile>,
        teacher: Option<TeacherConfig>,
        samples: u64,
        initial_network: Option<&Network>,
    ) -> Result<TrainingConfig> {
        let upstream = self.flynet.preset == Some(Preset::Upstream);
        let (default_batch_size, default_rate, weight_decay) = match self.network {
            NetworkKind::Flynet if upstream => (128, 3e-4, 1e-4),
            NetworkKind::Flynet => (4096, 0.006, 0.05),
            // At higher rates most ReLU units of its second layer die during a long run.
            NetworkKind::Stockbear => (1024, 0.006, 0.02),
            NetworkKind::StockbearPlanes => (16_384, 0.006, 0.1),
            // The rate for random weights would undo most of a long run.
            NetworkKind::Nnue if initial_network.is_some() => (8192, 2e-5, 0.15),
            NetworkKind::Nnue => (8192, 0.0015, 0.15),
        };
        let is_dense_fine_tuning =
            initial_network.is_some() && self.network != NetworkKind::Nnue && !upstream;
        let default_rate =
            if is_dense_fine_tuning { default_rate * FINE_TUNING_RATE_SCALE } else { default_rate };
        let fitted_batch = if upstream {
            default_batch_size
        } else {
            (samples / MIN_STEPS_PER_EPOCH).clamp(MIN_BATCH_SIZE, default_batch_size)
        };
        let batch_size = self.batch_size.map_or(fitted_batch, u64::from);
        // The learning rate scales with the square root of the batch size, which keeps Adam's noise
        // constant.
        let rate_factor = if upstream {
            1.0
        } else {
            (batch_size as f32 / default_batch_size as f32).min(1.0).sqrt()
        };
        let schedule =
            self.schedule.unwrap_or(if upstream { Schedule::Constant } else { Schedule::Linear });
        let total_steps = samples.div_ceil(batch_size) * u64::from(self.epochs);
        let digest = |network: &Network| {
            Ok::<_, anyhow::Error>(
                Checksum::from_reader(&network.serialize_files()?[0].1[..])?.sha256,
            )
        };
        Ok(TrainingConfig {
            network: self.network,
            shape: self.resolve_shape(initial_network)?,
            epochs: self.epochs,
            seed: self.seed,
            batch_size: batch_size as usize,
            learning_rate: self.learning_rate.unwrap_or(default_rate * rate_factor),
            weight_decay: self.weight_decay.unwrap_or(weight_decay),
            schedule,
            warmup_steps: if schedule == Schedule::Linear {
                WARMUP_STEPS.min(total_steps / 10)
            } else {
                0
            },
            // Flipping the colours leaves the inputs of a network with two perspectives unchanged.
            flip_colors: !upstream && !self.is_incremental(),
            quiet_only: self.uses_quiet_positions_only(),
            score_scale: self.score_scale,
            shuffle_window: self.get_window_size(),
            initial_weights: initial_network.map(digest).transpose()?.flatten(),
            parent: None,
            result_weight: self.result_weight,
            data,
            validation_data: Vec::new(),
            split_version: 1,
            labelled_by: None,
            teacher,
        })
    }
}

impl TrainingConfig {
    /// Returns whether a checkpoint with this configuration resumes a run with the `current` one.
    pub fn is_same_run(&self, current: &Self) -> bool {
        let mut saved = Self {
            shuffle_window: current.shuffle_window,
            labelled_by: current.labelled_by.clone(),
            parent: current.parent.clone(),
            ..self.clone()
        };
        if saved.split_version < current.split_version {
            // These defaults depend on the size of the training set.
            let Self { batch_size, learning_rate, warmup_steps, split_version, .. } = *current;
            saved = Self { batch_size, learning_rate, warmup_steps, split_version, ..saved };
        }
        saved == *current
    }

    /// Returns the learning rate of the 1-based `step`, when the fraction `progress` of the run is
    /// complete.
    pub fn get_learning_rate(&self, step: u64, progress: f64) -> f32 {
        let factor = match self.schedule {
            Schedule::Linear => {
                (step as f64 / self.warmup_steps.max(1) as f64).min(1.0) * (1.0 - progress)
            }
            Schedule::Constant => 1.0,
        };
        self.learning_rate * factor as f32
    }
}
