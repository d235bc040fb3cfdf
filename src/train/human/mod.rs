//! Training the human model on rated games.

mod examples;
mod games;
mod gradient;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use examples::{Example, observe_plies};
use games::{read_games, select_plies};
use gradient::{Totals, run_examples};
use itertools::izip;
use rand::prelude::*;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::learner::{ParameterGroup, Tensors, fill_uniform};
use super::optimizer::{OptimizerStep, Update, reduce_gradients};
use super::release::{check_replaceable, write_plain_release};
use crate::backend::{Kernels, allocate_zeros, dispatch, vectorized};
use crate::data::DataFile;
use crate::data::progress::{create_progress_bar, print_above_bar};
use crate::data::random::create_random_stream;
use crate::formats::to_json;
use crate::network::human::{HumanNetwork, OpeningCounts, list_tensor_shapes};
use crate::network::{Model, NetworkKind};
use crate::platform::threads::build_search_pool;

const CHECKPOINT_FORMAT: &str = "bearfly.human-checkpoint/v1";
/// Without validation files, one in this many games is held out.
const HELD_OUT_INTERVAL: usize = 25;
const MAX_VALIDATION_POSITIONS: usize = 40_000;
/// Validation skips the opening, as is usual for this measure.
const FIRST_VALIDATION_PLY: usize = 10;
const WARMUP_STEPS: f32 = 200.0;

/// The settings of [`train_human_model`].
#[derive(Clone, Debug, Serialize)]
pub struct HumanSettings {
    /// PGN files with `WhiteElo` and `BlackElo` tags.
    #[serde(skip)]
    pub training_files: Vec<PathBuf>,
    /// The same for validation. If it is empty, some training games are held out.
    #[serde(skip)]
    pub validation_files: Vec<PathBuf>,
    /// The release directory. A checkpoint in it is resumed.
    #[serde(skip)]
    pub output_directory: PathBuf,
    /// Whether to replace a model or a checkpoint in `output_directory`.
    #[serde(skip)]
    pub overwrite: bool,
    /// The number of threads, or 0 for one per core.
    pub thread_count: u16,
    /// The maximum number of distinct positions to train on.
    pub max_positions: usize,
    /// Passes over those positions.
    pub epochs: u32,
    /// Fixes the positions, the initial weights and the shuffling.
    pub seed: u64,
    /// Positions in each step.
    pub batch_size: usize,
    /// The peak learning rate.
    pub learning_rate: f32,
    /// AdamW's weight decay.
    pub weight_decay: f32,
}

/// Trains the model, and writes its release.
pub fn train_human_model(settings: &HumanSettings) -> Result<()> {
    let HumanSettings { output_directory, learning_rate, weight_decay, seed, .. } = settings;
    ensure!(
        *learning_rate > 0.0 && (0.0..1.0).contains(&(learning_rate * weight_decay)),
        "--rate is {learning_rate} and --weight-decay is {weight_decay}; \
         expected a positive rate, and a product from 0 to 1"
    );
    let mut games = read_games(&settings.training_files)?;
    let training_game_count = games.len();
    games.extend(read_games(&settings.validation_files)?);
    let is_held_out = |index: usize| match settings.validation_files.is_empty() {
        true => index.is_multiple_of(HELD_OUT_INTERVAL),
        false => index >= training_game_count,
    };
    let mut plies =
        select_plies(&games, is_held_out, FIRST_VALIDATION_PLY, (MAX_VALIDATION_POSITIONS, *seed))?;
    let validation_count = plies.len();
    plies.extend(select_plies(
        &games,
        |index| !is_held_out(index),
        0,
        (settings.max_positions, *seed),
    )?);
    let training_games = games.iter().enumerate().filter(|&(index, _)| !is_held_out(index));
    let opening_counts = OpeningCounts::from_games(training_games.map(|(_, game)| game));

    let checkpoint = Checkpoint::claim_directory(output_directory, settings.overwrite)?;
    check_replaceable(output_directory, NetworkKind::Nnue)?;
    let inputs = describe_inputs(settings)?;
    let header = to_json(&json!({ "format": CHECKPOINT_FORMAT, "inputs": inputs, "seed": seed }))?;
    if settings.overwrite
        && fs::read(checkpoint.get_path()).is_ok_and(|saved| !saved.starts_with(&header))
    {
        fs::remove_file(checkpoint.get_path())?;
    }
    let (network, history) = build_search_pool(settings.thread_count)?.install(|| {
        let examples = observe_plies(&games, &plies, checkpoint.get_path(), &header)?;
        let (validation, training) = examples.split_at(validation_count);
        fit_network(settings, opening_counts, training, validation)
    })?;

    let position_count = plies.len() - validation_count;
    let mut training: Value = serde_json::from_slice(&to_json(settings)?)?;
    training["schema_version"] = json!("bearfly.training/v1");
    (training["inputs"], training["positions"], training["history"]) =
        (inputs, json!(position_count), json!(history));
    let description = format!(
        "{position_count} moves from {training_game_count} rated games, for {} epochs",
        settings.epochs
    );
    write_plain_release(
        output_directory,
        "human",
        network.serialize_weights()?,
        &training,
        &description,
    )?;
    Ok(fs::remove_file(checkpoint.get_path())?)
}

/// Returns the checksums of everything that the observations depend on.
fn describe_inputs(settings: &HumanSettings) -> Result<Value> {
    let describe_files = |paths: &[PathBuf]| {
        paths.iter().map(|path| DataFile::from_path(path)).collect::<Result<Vec<_>>>()
    };
    let describe_network = |kind: NetworkKind| {
        Model::compute_weights_checksum(format!("{}{kind}", Model::EMBEDDED_PREFIX).as_ref())
    };
    Ok(json!({
        "training": describe_files(&settings.training_files)?,
        "validation": describe_files(&settings.validation_files)?,
        "flynet": describe_network(NetworkKind::Flynet)?,
        "nnue": describe_network(NetworkKind::Nnue)?,
    }))
}

/// Returns the network after the last epoch, and each epoch's figures.
fn fit_network(
    settings: &HumanSettings,
    opening_counts: OpeningCounts,
    training: &[Example],
    validation: &[Example],
) -> Result<(HumanNetwork, Vec<Value>)> {
    let (kernels, rng) =
        (Kernels::select_fastest(), &mut create_random_stream(settings.seed, "human", [0, 0]));
    let allocate_tensors =
        || list_tensor_shapes().map(|shape| allocate_zeros::<f32>(shape.iter().product()));
    let mut weights = allocate_tensors();
    weights
        .iter_mut()
        .zip([200, 24, 64, 32])
        .for_each(|(tensor, fan_in)| fill_uniform(tensor, fan_in, rng));
    let mut network = HumanNetwork::new(weights, opening_counts);
    let (mut first_moments, mut second_moments) = (allocate_tensors(), allocate_tensors());
    let mut gradients: Vec<Tensors> = vec![allocate_tensors().into(); rayon::current_num_threads()];

    let (mut training, validation) = (Vec::from_iter(training), Vec::from_iter(validation));
    let step_count =
        u64::from(settings.epochs) * training.len().div_ceil(settings.batch_size) as u64;
    let (bar, mut history) = (create_progress_bar(step_count)?, Vec::new());
    for epoch in 1..=settings.epochs {
        training.shuffle(rng);
        let mut train_loss = 0.0;
        for batch in training.chunks(settings.batch_size) {
            let parts = batch.par_chunks(batch.len().div_ceil(gradients.len())).zip(&mut gradients);
            let totals: Totals = parts
                .map(|(part, gradient)| {
                    dispatch!(kernels, backend => {
                        run_examples(backend, &network, part, Some(gradient))
                    })
                })
                .sum();
            train_loss += totals.cross_entropy / training.len() as f64;
            let (number, norm) = (bar.position() + 1, reduce_gradients(&mut gradients));
            ensure!(norm.is_finite(), "the gradient is not finite at step {number}; lower --rate");
            let schedule =
                (number as f32 / WARMUP_STEPS).min(1.0 - (number - 1) as f32 / step_count as f32);
            let step = OptimizerStep {
                number,
                learning_rate: settings.learning_rate * schedule,
                samples: batch.len(),
                norm,
            };
            let update = Update::new(ParameterGroup::DECAYED, step, settings.weight_decay);
            network.update_weights(|weights| {
                for tensors in izip!(weights, &mut gradients[0], &mut first_moments, &mut second_moments) {
                    let tensors = <[_; 4]>::from(tensors).map(|tensor| &mut tensor[..]);
                    dispatch!(kernels, backend => vectorized!(backend, update.apply_update(tensors)));
                }
            });
            bar.inc(1);
        }
        let totals: Totals = validation
            .par_chunks(1024)
            .map(|part| dispatch!(kernels, backend => run_examples(backend, &network, part, None)))
            .sum();
        let positions = validation.len();
        let (loss, top1) =
            (totals.cross_entropy / positions as f64, totals.top1_count as f64 / positions as f64);
        print_above_bar(
            &bar,
            &format!(
                "epoch {epoch}: loss {train_loss:.4}, held-out loss {loss:.4}, top-1 {:.2}%",
                100.0 * top1
            ),
        );
        let validation =
            json!({ "positions": positions, "cross_entropy": loss, "legal_top1_accuracy": top1 });
        history.push(json!({ "epoch": epoch, "train_loss": train_loss, "validation": validation }));
    }
    bar.finish_and_clear();
    Ok((network, history))
}
