//! The running metrics of one model on one dataset, in constant memory.

use std::collections::BTreeMap;
use std::time::Duration;

use super::evaluated_model::{EvaluatedModel, ModelResponse};
use super::metric::{Metric, MetricType};
use super::report::{ModelReport, RatingBand};
use super::test_case::TestCase;
use super::worker::CaseOutcome;
use crate::data::random::Reservoir;
use crate::data::statistics::{Correlation, Estimate, Mean, estimate_percentile};
use crate::network::centipawns_to_value;

/// Centipawn errors are measured only where the label's magnitude is at most this.
const MAX_LABEL_CENTIPAWNS: f32 = 800.0;
const RATING_BAND: u32 = 200;
const MAX_RATING: u32 = 4000;

#[derive(Default)]
pub struct MetricAccumulator {
    means: BTreeMap<Metric, Mean>,
    /// The observations of the latest case, and their differences from a reference model's.
    latest: Vec<(Metric, f64)>,
    differences: BTreeMap<Metric, Mean>,
    correlation: Correlation,
    cluster_count: u64,
    /// Labels and predictions, from White's side.
    scores: Reservoir<[f32; 2]>,
    microseconds: Reservoir<f64>,
    puzzles_by_rating: BTreeMap<u32, Mean>,
}

impl MetricAccumulator {
    fn add_observation(&mut self, metric: Metric, observation: Option<impl Into<f64>>) {
        if let Some(observation) = observation.map(Into::into) {
            self.means.entry(metric).or_default().add_observation(observation);
            self.latest.push((metric, observation));
        }
    }

    /// Records the differences from `reference` on the case that both have just added.
    pub fn add_differences(&mut self, reference: &Self) {
        for &(metric, observation) in &self.latest {
            let is_mean = !matches!(metric.get_label_and_type().1, MetricType::RootMeanSquare(_));
            if let Some((_, other)) =
                reference.latest.iter().find(|other| is_mean && other.0 == metric)
            {
                self.differences.entry(metric).or_default().add_observation(observation - other);
            }
        }
    }

    /// Returns the mean paired differences from the reference model.
    pub fn compute_differences(&self) -> BTreeMap<Metric, Estimate> {
        self.differences
            .iter()
            .filter_map(|(&metric, mean)| Some((metric, mean.get_signed_interval()?)))
            .collect()
    }

    pub fn add_time(&mut self, time: Option<Duration>) {
        time.into_iter().for_each(|time| self.microseconds.add_item(1e6 * time.as_secs_f64()));
    }

    /// Starts a new cluster of correlated observations, such as a game.
    pub fn start_cluster(&mut self) {
        self.means.values_mut().chain(self.differences.values_mut()).for_each(Mean::start_cluster);
        self.cluster_count += 1;
    }

    pub fn add_outcome(&mut self, model: &EvaluatedModel, case: &TestCase, outcome: &CaseOutcome) {
        self.latest.clear();
        let comparison = outcome.response.comparison;
        self.add_observation(
            Metric::Top1,
            comparison.best_move.zip(case.best).map(|(actual, best)| actual == best),
        );
        self.add_observation(Metric::Top5, comparison.rank.map(|rank| rank < 5));
        self.add_observation(Metric::UnmaskedTop1, comparison.unmasked_rank.map(|rank| rank < 1));
        self.add_observation(Metric::UnmaskedTop5, comparison.unmasked_rank.map(|rank| rank < 5));
        self.add_observation(Metric::UnmaskedLegal, comparison.unmasked_is_legal);
        self.add_observation(Metric::CentipawnLoss, outcome.centipawn_loss);
        self.add_time(outcome.response.time);
        if let Some((label, prediction)) = case.centipawns.zip(comparison.centipawns) {
            self.add_score(case, label, prediction, model.has_units());
        }
        self.add_task(case, outcome.response);
        if let Some(solved) = outcome.puzzle_solved {
            let mate = case.get_puzzle_mate_length();
            self.add_observation(Metric::Puzzles, Some(solved));
            self.add_observation(Metric::PuzzlesMateInOne, (mate == Some(1)).then_some(solved));
            self.add_observation(Metric::PuzzlesMateInTwo, (mate == Some(2)).then_some(solved));
            if let Some(rating) = case.task.rating {
                let band = rating.min(MAX_RATING) / RATING_BAND * RATING_BAND;
                self.puzzles_by_rating.entry(band).or_default().add_observation(solved);
            }
        }
    }

    fn add_score(&mut self, case: &TestCase, label: f32, prediction: f32, has_units: bool) {
        let prediction = if has_units { prediction } else { prediction / 100.0 };
        let pair = [label, prediction]
            .map(|score| case.position.get_side_to_move().fold_wb(score, -score));
        self.correlation.add_observation(pair.map(f64::from));
        self.scores.add_item(pair);
        // A raw output correlates with the label, but has no unit for an error.
        let value_error =
            has_units.then(|| (centipawns_to_value(prediction) - centipawns_to_value(label)).abs());
        let error =
            (has_units && label.abs() <= MAX_LABEL_CENTIPAWNS).then(|| (prediction - label).abs());
        for ([all, quiet, root], error) in [
            ([Metric::ValueMae, Metric::QuietValueMae, Metric::ValueRmse], value_error),
            ([Metric::CentipawnMae, Metric::QuietCentipawnMae, Metric::CentipawnRmse], error),
        ] {
            self.add_observation(all, error);
            self.add_observation(quiet, error.filter(|_| case.is_quiet()));
            self.add_observation(root, error.map(|error| error * error));
        }
    }

    fn add_task(&mut self, TestCase { position, task, .. }: &TestCase, response: ModelResponse) {
        let Some(mv) = response.comparison.best_move else { return };
        let has_expected_moves = !task.best_moves.is_empty() || !task.avoid_moves.is_empty();
        let is_best = task.best_moves.is_empty() || task.best_moves.contains(&mv);
        self.add_observation(
            Metric::Solved,
            has_expected_moves.then(|| is_best && !task.avoid_moves.contains(&mv)),
        );

        let points = task.points.iter().find(|pair| pair.0 == mv).map_or(0, |pair| pair.1);
        let max = task.points.iter().map(|pair| pair.1).max().filter(|&max| max > 0);
        self.add_observation(Metric::Points, max.map(|max| f64::from(points) / f64::from(max)));

        if let Some(expected_moves) = task.mate {
            let reported_mate = response.score.and_then(|score| score.get_mate_moves());
            let mate = if position.with_move(mv).is_checkmate() { Some(1) } else { reported_mate };
            let mate = mate.filter(|moves| moves.signum() == expected_moves.signum());
            self.add_observation(Metric::MatesFound, Some(mate.is_some()));
            self.add_observation(
                Metric::MatesAsFast,
                Some(
                    mate.is_some_and(|moves| moves.unsigned_abs() <= expected_moves.unsigned_abs()),
                ),
            );
        }
    }

    pub fn compute_metrics(mut self, model: &EvaluatedModel) -> ModelReport {
        let means = self.means.into_iter().map(|(metric, mean)| {
            let estimate = match metric.get_label_and_type().1 {
                MetricType::Proportion => mean.get_wilson_interval(),
                MetricType::RootMeanSquare(_) => {
                    mean.get_interval().map(|squares| squares.map_bounds(f64::sqrt))
                }
                MetricType::Fraction | MetricType::Number(_) => mean.get_interval(),
            };
            (metric, estimate)
        });
        let times = &mut self.microseconds.items;
        times.sort_by(f64::total_cmp);
        let others = [
            (Metric::Pearson, self.correlation.get_interval(self.cluster_count)),
            (
                Metric::Spearman,
                Correlation::from_ranks(&self.scores.items).get_interval(self.cluster_count),
            ),
            (Metric::LatencyP50, estimate_percentile(times, 0.5)),
            (Metric::LatencyP90, estimate_percentile(times, 0.9)),
            (Metric::LatencyP99, estimate_percentile(times, 0.99)),
        ];
        let band = |(from, mean): (u32, Mean)| {
            Some(RatingBand {
                from,
                below: from + RATING_BAND,
                solved: mean.get_wilson_interval()?,
            })
        };
        ModelReport {
            name: model.name.clone(),
            figures: means
                .chain(others)
                .filter_map(|(metric, estimate)| Some((metric, estimate?)))
                .collect(),
            puzzles_by_rating: self.puzzles_by_rating.into_iter().filter_map(band).collect(),
            has_units: model.has_units(),
            scores: self.scores.items,
        }
    }
}
