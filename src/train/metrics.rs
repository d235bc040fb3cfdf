//! The validation metrics that a training run records for each epoch.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::backend::Kernels;
use crate::data::Sample;
use crate::data::label_comparison::compare_predictions;
use crate::data::statistics::Mean;
use crate::network::{Network, centipawns_to_value};

/// Metrics over a set of samples. Those that do not apply are `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// The number of samples.
    pub positions: u64,
    /// The mean of |value - tanh(cp/400)|.
    pub value_mae: Option<f64>,
    /// The same over quiet samples.
    pub quiet_value_mae: Option<f64>,
    /// How often the teacher's move is the best legal move.
    pub legal_top1_accuracy: Option<f64>,
    /// How often it is among the best five legal moves.
    pub legal_top5_accuracy: Option<f64>,
    /// How often it has the highest of all logits, which is what upstream means by this name.
    pub top1_accuracy: Option<f64>,
    /// How often it is among the highest five of all logits.
    pub top5_accuracy: Option<f64>,
}

impl Metrics {
    /// Returns the value error plus, for a policy, the top-1 error, or `None` for an empty set.
    pub fn get_total_error(&self) -> Option<f64> {
        let policy_error =
            self.top1_accuracy.and(self.legal_top1_accuracy).map_or(0.0, |accuracy| 1.0 - accuracy);
        Some(self.value_mae? + policy_error)
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} positions", self.positions)?;
        for (name, error) in
            [("value MAE", self.value_mae), ("quiet value MAE", self.quiet_value_mae)]
        {
            error.map_or(Ok(()), |error| write!(formatter, ", {name} {error:.4}"))?;
        }
        for (name, share) in [
            ("top-1", self.legal_top1_accuracy),
            ("top-5", self.legal_top5_accuracy),
            ("unmasked top-1", self.top1_accuracy),
            ("unmasked top-5", self.top5_accuracy),
        ] {
            share.map_or(Ok(()), |share| write!(formatter, ", {name} {:.2}%", 100.0 * share))?;
        }
        Ok(())
    }
}

/// Running totals, so that data of any size can be measured.
#[derive(Default)]
pub struct MetricTotals {
    error: Mean,
    quiet_error: Mean,
    top1: [Mean; 2],
    top5: [Mean; 2],
}

impl MetricTotals {
    /// Runs `network` on more samples.
    pub fn add_samples(&mut self, kernels: Kernels, network: &Network, samples: &[Sample]) {
        let compare = |samples: &[Sample]| {
            let positions: Vec<_> = samples.iter().map(Sample::to_position).collect();
            let labels = samples
                .iter()
                .zip(&positions)
                .map(|(sample, position)| position.unpack_legal_move(sample.best));
            compare_predictions(kernels, network, &positions, &labels.collect::<Vec<_>>())
        };
        let comparisons: Vec<_> = samples.par_chunks(256).flat_map_iter(compare).collect();
        for (sample, comparison) in samples.iter().zip(comparisons) {
            let error =
                (centipawns_to_value(comparison.centipawns.unwrap_or(0.0)) - sample.value).abs();
            let ranks = comparison.rank.zip(comparison.unmasked_rank).map(<[usize; 2]>::from);
            self.error.add_observation(error);
            if sample.quiet {
                self.quiet_error.add_observation(error);
            }
            for (index, rank) in ranks.into_iter().flatten().enumerate() {
                self.top1[index].add_observation(rank < 1);
                self.top5[index].add_observation(rank < 5);
            }
        }
    }

    /// The figures so far.
    pub fn get_metrics(&self) -> Metrics {
        Metrics {
            positions: self.error.get_count(),
            value_mae: self.error.get_mean(),
            quiet_value_mae: self.quiet_error.get_mean(),
            legal_top1_accuracy: self.top1[0].get_mean(),
            legal_top5_accuracy: self.top5[0].get_mean(),
            top1_accuracy: self.top1[1].get_mean(),
            top5_accuracy: self.top5[1].get_mean(),
        }
    }
}
