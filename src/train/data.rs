//! The batches of a run, from files or from a teacher.

use anyhow::Result;
use rand::prelude::*;

use super::config::TrainingConfig;
use crate::data::random::create_random_stream;
use crate::data::{Dataset, ReplayBuffer, Sample};

/// Receives a window of samples, and the indices of one batch in it.
pub type BatchVisitor<'a> = dyn FnMut(&[Sample], &[u32]) -> Result<()> + 'a;

pub enum TrainingData<'a> {
    /// An epoch is one pass over the files.
    Files(Dataset),
    /// An epoch is `epoch_length` samples, drawn with replacement from `buffer`.
    TeacherNetwork { buffer: ReplayBuffer<'a>, validation: Vec<Sample>, epoch_length: u64 },
}

impl TrainingData<'_> {
    /// Returns the number of samples in one epoch.
    pub fn get_epoch_length(&self) -> u64 {
        match self {
            Self::Files(dataset) => dataset.get_training_count(),
            Self::TeacherNetwork { epoch_length, .. } => *epoch_length,
        }
    }

    pub fn get_validation_set(&self) -> &[Sample] {
        match self {
            Self::Files(dataset) => dataset.get_validation_set(),
            Self::TeacherNetwork { validation, .. } => validation,
        }
    }

    /// Visits the batches of `epoch`, counted from 1, that follow its first `skipped_samples`.
    pub fn visit_batches(
        &mut self,
        config: &TrainingConfig,
        epoch: u64,
        skipped_samples: u64,
        visit: &mut BatchVisitor,
    ) -> Result<()> {
        let create_rng =
            |purpose, offset| create_random_stream(config.seed, purpose, [epoch, offset]);
        match self {
            Self::Files(dataset) => {
                let mut offset = 0;
                dataset.for_each_window(&mut create_rng("parts", 0), |window| {
                    let mut order: Vec<u32> = (0..window.len() as u32).collect();
                    order.shuffle(&mut create_rng("order", offset));
                    for batch in order.chunks(config.batch_size) {
                        offset += batch.len() as u64;
                        if offset > skipped_samples {
                            visit(window, batch)?;
                        }
                    }
                    Ok(())
                })
            }
            &mut Self::TeacherNetwork { ref mut buffer, epoch_length, .. } => {
                for offset in (skipped_samples..epoch_length).step_by(config.batch_size) {
                    let window = buffer.advance_to_sample((epoch - 1) * epoch_length + offset)?;
                    let (mut rng, batch_size) = (
                        create_rng("batch", offset),
                        (epoch_length - offset).min(config.batch_size as u64),
                    );
                    let batch: Vec<_> =
                        (0..batch_size).map(|_| rng.random_range(0..window.len() as u32)).collect();
                    visit(window, &batch)?;
                }
                Ok(())
            }
        }
    }
}
