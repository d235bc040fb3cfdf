//! One training loop for all four networks, and another for the human model.

mod checkpoint;
mod config;
mod data;
mod dense_trainer;
mod export;
mod factory;
mod flynet;
mod human;
mod learner;
pub mod metrics;
mod model_card;
mod nnue;
mod optimizer;
mod planes;
mod release;
mod stockbear;
mod teacher;
mod trainer;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use checkpoint::{BestEpoch, Checkpoint, EpochRecord, Progress};
use config::TrainingConfig;
pub use config::{Hyperparameters, Schedule};
use data::TrainingData;
pub use export::export_model;
use factory::create_trainer;
pub use flynet::{FlyNetSettings, PolicyLoss, Preset, Topology};
pub use human::{HumanSettings, train_human_model};
use indicatif::{HumanCount, ProgressBar};
use learner::copy_tensors;
use metrics::{MetricTotals, Metrics};
use teacher::TeacherNetwork;
pub use teacher::TeacherSettings;
use trainer::{BatchStatistics, Trainer};

use crate::backend::Kernels;
use crate::data::progress::{create_progress_bar, print_above_bar};
use crate::data::{DataFile, DataSource, Dataset, ReplayBuffer, Sample};
use crate::network::Model;
use crate::platform::threads::build_search_pool;

/// The source of the labelled positions.
#[derive(Clone, Debug)]
pub enum LabelSource {
    /// Data files, or directories of them.
    Files {
        /// The training data.
        training: Vec<PathBuf>,
        /// The validation data. If it is empty, a part of the training data is held out.
        validation: Vec<PathBuf>,
    },
    /// Self-play positions, labelled by a network during training.
    TeacherNetwork(TeacherSettings),
}

/// The settings of a training run.
#[derive(Clone, Debug)]
pub struct TrainingSettings {
    /// The source of the labelled positions.
    pub labels: LabelSource,
    /// The release directory. A checkpoint in it is resumed.
    pub output_directory: PathBuf,
    /// Whether to replace a model or a checkpoint in `output_directory`.
    pub overwrite: bool,
    /// The name or path of the model to start from.
    pub initial_model: Option<PathBuf>,
    /// The number of threads, or 0 for one per core.
    pub thread_count: u16,
    /// The time between checkpoints.
    pub checkpoint_interval: Duration,
    /// The hyperparameters.
    pub hyperparameters: Hyperparameters,
}

/// Trains a model and writes its release directory.
pub fn train_model(settings: &TrainingSettings) -> Result<()> {
    let checkpoint = Checkpoint::claim_directory(&settings.output_directory, settings.overwrite)?;
    let initial_network = settings
        .initial_model
        .as_deref()
        .map(Model::load_by_name)
        .transpose()?
        .map(|model| model.network);
    settings.hyperparameters.validate_settings(initial_network.as_ref())?;
    if !checkpoint.has_saved_state() {
        release::check_replaceable(&settings.output_directory, settings.hyperparameters.network)?;
    }
    let (paths, teacher) = match &settings.labels {
        LabelSource::Files { training, validation } => ([&training[..], validation], None),
        LabelSource::TeacherNetwork(settings) => ([&[][..]; 2], Some(settings.load_teacher()?)),
    };
    build_search_pool(settings.thread_count)?.install(|| {
        let (mut data, [files, validation_files]) =
            open_data(&settings.hyperparameters, paths, teacher.as_ref())?;
        let teacher_config = teacher.as_ref().map(|teacher| teacher.config.clone());
        let mut config = settings.hyperparameters.resolve_defaults(
            files,
            teacher_config,
            data.get_epoch_length(),
            initial_network.as_ref(),
        )?;
        config.validation_data = validation_files;
        config.parent = settings.initial_model.as_deref().map(release::get_model_name);
        if let TrainingData::Files(dataset) = &data {
            config.labelled_by = dataset.get_source().get_teacher().map(String::from);
        }
        let mut run = TrainingRun::new(
            settings,
            &config,
            &data,
            create_trainer(&config, initial_network)?,
            checkpoint,
        )?;
        while run.progress.history.len() < config.epochs as usize {
            run.train_epoch(&mut data)?;
        }
        run.write_results(&settings.output_directory)
    })
}

/// Returns the source of the batches, and the training and validation files for the manifest.
fn open_data<'a>(
    hyperparameters: &Hyperparameters,
    [paths, validation_paths]: [&[PathBuf]; 2],
    teacher: Option<&'a TeacherNetwork>,
) -> Result<(TrainingData<'a>, [Vec<DataFile>; 2])> {
    let Some(TeacherNetwork { network, self_play, config }) = teacher else {
        let open_source = |paths| {
            DataSource::open_paths(paths, hyperparameters.score_scale)?
                .with_result_weight(hyperparameters.result_weight)
        };
        let (source, validation_source) = (open_source(paths)?, open_source(validation_paths)?);
        let files = [&source, &validation_source].map(|source| source.get_files().to_vec());
        let (quiet_only, window) =
            (hyperparameters.uses_quiet_positions_only(), hyperparameters.get_window_size());
        let dataset = match validation_paths {
            [] => Dataset::from_source(source, quiet_only, window)?,
            _ => Dataset::from_separate_sources(source, &validation_source, quiet_only, window)?,
        };
        return Ok((TrainingData::Files(dataset), files));
    };
    let buffer = ReplayBuffer::new(
        self_play,
        network,
        hyperparameters.seed,
        hyperparameters.get_window_size(),
        config.samples,
    );
    let validation = buffer.generate_validation_set()?;
    let epoch_length = config.samples.div_ceil(hyperparameters.epochs.into());
    Ok((TrainingData::TeacherNetwork { buffer, validation, epoch_length }, Default::default()))
}

struct TrainingRun<'a> {
    config: &'a TrainingConfig,
    /// Samples in one epoch.
    epoch_length: u64,
    trainer: Box<dyn Trainer>,
    progress: Progress,
    checkpoint: Checkpoint,
    checkpoint_interval: Duration,
    last_saved: Instant,
    bar: ProgressBar,
}

impl<'a> TrainingRun<'a> {
    fn new(
        settings: &TrainingSettings,
        config: &'a TrainingConfig,
        data: &TrainingData,
        mut trainer: Box<dyn Trainer>,
        checkpoint: Checkpoint,
    ) -> Result<Self> {
        let epoch_length = data.get_epoch_length();
        let mut progress = checkpoint.restore_state(config, trainer.as_mut())?.unwrap_or_default();
        progress.epoch_samples = progress.epoch_samples.min(epoch_length);
        let bar = create_progress_bar(epoch_length * u64::from(config.epochs))?;
        let source = match &config.teacher {
            Some(teacher) => {
                format!("{} samples from {}", HumanCount(teacher.samples), teacher.model.file)
            }
            None => format!("{} positions", HumanCount(epoch_length)),
        };
        let held_out = HumanCount(data.get_validation_set().len() as u64);
        print_above_bar(
            &bar,
            &format!("training {} on {source}, with {held_out} held out", config.network),
        );
        if progress.steps > 0 {
            print_above_bar(&bar, &format!("resuming after step {}", progress.steps));
        }
        let mut run = Self {
            config,
            epoch_length,
            trainer,
            progress,
            checkpoint,
            checkpoint_interval: settings.checkpoint_interval,
            last_saved: Instant::now(),
            bar,
        };
        if config.initial_weights.is_some() && run.progress.steps == 0 {
            let validation = run.validate_epoch(0, data)?;
            print_above_bar(&run.bar, &format!("epoch 0: held out: {validation}"));
        }
        run.bar.set_position(run.count_trained_samples());
        run.bar.reset_eta();
        Ok(run)
    }

    fn count_trained_samples(&self) -> u64 {
        self.progress.history.len() as u64 * self.epoch_length + self.progress.epoch_samples
    }

    /// Trains to the end of the current epoch, skipping the batches that a resumed run has
    /// completed.
    fn train_epoch(&mut self, data: &mut TrainingData) -> Result<()> {
        let (number, resumed_at, started) =
            (self.progress.history.len() + 1, self.progress.epoch_samples, Instant::now());
        let _span = tracing::info_span!("epoch", number, network = %self.config.network).entered();
        data.visit_batches(self.config, number as u64, resumed_at, &mut |window, batch| {
            self.train_step(window, batch)
        })?;
        let speed = HumanCount(
            ((self.epoch_length - resumed_at) as f64 / started.elapsed().as_secs_f64()) as u64,
        );

        let (train_loss, validation) = (
            self.progress.epoch_loss / self.epoch_length as f64,
            self.validate_epoch(number, data)?,
        );
        print_above_bar(
            &self.bar,
            &format!(
                "epoch {number}: loss {train_loss:.5}, {speed} samples/s; held out: {validation}"
            ),
        );
        tracing::info!(
            steps = self.progress.steps,
            train_loss,
            validation.value_mae,
            "epoch ended"
        );
        self.progress.history.push(EpochRecord { epoch: number, train_loss, validation });
        (self.progress.epoch_samples, self.progress.epoch_loss) = (0, 0.0);
        Ok(())
    }

    /// Measures the validation set. When fine-tuning, it keeps the weights if they are the best so
    /// far.
    fn validate_epoch(&mut self, epoch: usize, data: &TrainingData) -> Result<Metrics> {
        let mut totals = MetricTotals::default();
        totals.add_samples(
            Kernels::select_fastest(),
            &self.trainer.export_network()?,
            data.get_validation_set(),
        );
        let validation = totals.get_metrics();
        let is_best = |error| match &self.progress.best_epoch {
            Some(best) => Some(error) < best.validation.get_total_error(),
            None => epoch == 0,
        };
        if validation.get_total_error().is_some_and(is_best) {
            let [weights, ..] = self.trainer.get_state();
            self.progress.best_epoch = Some(BestEpoch {
                epoch,
                validation: validation.clone(),
                weights: copy_tensors(&weights),
            });
        }
        Ok(validation)
    }

    fn train_step(&mut self, window: &[Sample], batch: &[u32]) -> Result<()> {
        let config = self.config;
        let BatchStatistics { loss_sum, gradient_norm } =
            self.trainer.compute_gradients(window, batch);
        ensure!(
            loss_sum.is_finite() && gradient_norm.is_finite(),
            "the loss is not finite at step {}; {}. Try a lower --rate",
            self.progress.steps + 1,
            self.checkpoint.describe_state()
        );
        // Weights are saved only after they have produced a finite loss.
        if self.last_saved.elapsed() >= self.checkpoint_interval {
            self.checkpoint.save_state(config, &self.progress, self.trainer.as_ref())?;
            self.last_saved = Instant::now();
        }

        self.progress.steps += 1;
        let progress = self.count_trained_samples() as f64
            / (self.epoch_length as f64 * f64::from(config.epochs));
        self.trainer.apply_gradients(optimizer::OptimizerStep {
            number: self.progress.steps,
            learning_rate: config.get_learning_rate(self.progress.steps, progress),
            samples: batch.len(),
            norm: gradient_norm,
        })?;
        self.progress.epoch_samples += batch.len() as u64;
        self.progress.epoch_loss += loss_sum;
        self.bar.inc(batch.len() as u64);
        self.bar.set_message(format!(
            "loss {:.5}",
            self.progress.epoch_loss / self.progress.epoch_samples as f64
        ));
        Ok(())
    }

    fn write_results(mut self, output_directory: &Path) -> Result<()> {
        self.bar.finish_and_clear();
        let [weights, ..] = self.trainer.get_state();
        let finite = weights.iter().all(|tensor| tensor.iter().all(|weight| weight.is_finite()));
        ensure!(finite, "the weights are not finite; {}", self.checkpoint.describe_state());
        // With a checkpoint in place, a kill while the release is being written can be resumed.
        self.checkpoint.save_state(self.config, &self.progress, self.trainer.as_ref())?;
        if let Some(best) = self
            .progress
            .best_epoch
            .as_mut()
            .filter(|best| best.epoch < self.config.epochs as usize)
        {
            print_above_bar(
                &self.bar,
                &format!("releasing epoch {}, which has the lowest held-out error", best.epoch),
            );
            let [_, first_moments, second_moments] = self.trainer.get_state();
            self.trainer.set_state([
                std::mem::take(&mut best.weights),
                copy_tensors(&first_moments),
                copy_tensors(&second_moments),
            ])?;
        }
        let network = self.trainer.export_network()?;
        // Freeing the optimiser's state leaves memory for serialising the release.
        drop(self.trainer);
        release::write_release(
            output_directory,
            &network,
            self.config,
            self.epoch_length,
            &self.progress,
        )?;
        self.checkpoint.remove_file().context("cannot remove the checkpoint")?;
        print_above_bar(&self.bar, &format!("wrote {}", output_directory.display()));
        Ok(())
    }
}
