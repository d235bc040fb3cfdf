//! Running statistics with 95% confidence intervals, which allow for clusters of correlated
//! observations.

use serde::Serialize;

const Z: f64 = 1.96;

/// A point estimate with its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// What was measured.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The observations behind it.
    pub count: u64,
}

impl Estimate {
    /// Applies an increasing `function` to the estimate and its interval.
    pub fn map_bounds(self, function: impl Fn(f64) -> f64) -> Self {
        let [value, low, high] = [self.value, self.low, self.high].map(function);
        Self { value, low, high, count: self.count }
    }
}

/// A running mean.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    sum: f64,
    squares: f64,
    count: u64,
    /// The sum and the count before the current cluster.
    cluster_start: [f64; 2],
    /// The sums of `sum²`, `sum · count` and `count²` over the completed clusters.
    cluster_products: [f64; 3],
    cluster_count: u64,
}

impl Mean {
    /// Ends the current cluster. Without any call, observations are taken to be independent.
    pub fn start_cluster(&mut self) {
        let totals = [self.sum, self.count as f64];
        let [sum, count] = [0, 1].map(|index| totals[index] - self.cluster_start[index]);
        for (total, product) in
            self.cluster_products.iter_mut().zip([sum * sum, sum * count, count * count])
        {
            *total += product;
        }
        (self.cluster_start, self.cluster_count) =
            (totals, self.cluster_count + u64::from(count > 0.0));
    }

    /// Returns the number of independent observations that would give as wide an interval as the
    /// cluster-robust variance does with Student's t.
    fn get_effective_count(mut self, mean: f64, variance: f64) -> f64 {
        self.start_cluster();
        let ([squared_sums, products, squared_counts], count) =
            (self.cluster_products, self.count as f64);
        if self.cluster_count < 2 || self.cluster_count == self.count {
            return count;
        }
        let degrees_of_freedom = (self.cluster_count - 1) as f64;
        let residual_squares = squared_sums - 2.0 * mean * products + mean * mean * squared_counts;
        let t_ratio = 1.0 + 1.21 / degrees_of_freedom + 1.9 / degrees_of_freedom.powi(2);
        let design_effect = residual_squares * (1.0 + degrees_of_freedom.recip()) * t_ratio.powi(2)
            / (count * variance);
        count / design_effect.max(1.0).min(count)
    }

    /// Adds an observation.
    pub fn add_observation(&mut self, value: impl Into<f64>) {
        let value = value.into();
        (self.sum, self.squares) = (self.sum + value, self.squares + value * value);
        self.count += 1;
    }

    /// The number of observations.
    pub fn get_count(self) -> u64 {
        self.count
    }

    /// The mean, unless there is no observation.
    pub fn get_mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// Returns the mean with the normal confidence interval, for numbers that are never negative.
    pub fn get_interval(self) -> Option<Estimate> {
        Some(self.get_signed_interval()?.map_bounds(|bound| bound.max(0.0)))
    }

    /// Returns the mean with the normal confidence interval.
    pub fn get_signed_interval(self) -> Option<Estimate> {
        let (value, count) = (self.get_mean()?, self.count);
        let variance = (self.squares / count as f64 - value * value).max(0.0);
        let margin =
            Z * (variance / (self.get_effective_count(value, variance) - 1.0).max(1.0)).sqrt();
        Some(Estimate { value, low: value - margin, high: value + margin, count })
    }

    /// Returns the mean with the Wilson score interval, for observations that are 0 or 1.
    pub fn get_wilson_interval(self) -> Option<Estimate> {
        let (value, count) = (self.get_mean()?, self.count);
        let weight = Z * Z / self.get_effective_count(value, value * (1.0 - value));
        let center = (value + weight / 2.0) / (1.0 + weight);
        let margin = (weight * (value * (1.0 - value) + weight / 4.0)).sqrt() / (1.0 + weight);
        Some(Estimate {
            value,
            low: (center - margin).max(0.0),
            high: (center + margin).min(1.0),
            count,
        })
    }
}

/// Pearson's correlation, by Welford's updates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Correlation {
    means: [f64; 2],
    squares: [f64; 2],
    product: f64,
    count: u64,
}

impl Correlation {
    /// Adds a pair of observations.
    pub fn add_observation(&mut self, pair: [f64; 2]) {
        self.count += 1;
        let before = [0, 1].map(|side| pair[side] - self.means[side]);
        for side in [0, 1] {
            self.means[side] += before[side] / self.count as f64;
            self.squares[side] += before[side] * (pair[side] - self.means[side]);
        }
        self.product += before[0] * (pair[1] - self.means[1]);
    }

    /// Spearman's correlation: that of the ranks, where ties share theirs.
    pub fn from_ranks(pairs: &[[f32; 2]]) -> Self {
        let sorted = [0, 1].map(|side| {
            let mut values: Vec<f32> = pairs.iter().map(|pair| pair[side]).collect();
            values.sort_by(f32::total_cmp);
            values
        });
        let rank = |values: &[f32], value: f32| {
            values.partition_point(|&other| other < value)
                + values.partition_point(|&other| other <= value)
        };
        let mut correlation = Self::default();
        for pair in pairs {
            correlation.add_observation([0, 1].map(|side| rank(&sorted[side], pair[side]) as f64));
        }
        correlation
    }

    /// Returns the correlation with Fisher's interval, if both sides vary. Each of `cluster_count`
    /// clusters counts as one observation.
    pub fn get_interval(self, cluster_count: u64) -> Option<Estimate> {
        let value = (self.product / (self.squares[0] * self.squares[1]).sqrt()).clamp(-1.0, 1.0);
        let end = |sign: f64| {
            (value.atanh() + sign * Z / (self.count.min(cluster_count).max(4) as f64 - 3.0).sqrt())
                .tanh()
        };
        (self.count > 3 && value.is_finite()).then(|| Estimate {
            value,
            low: end(-1.0),
            high: end(1.0),
            count: self.count,
        })
    }
}

/// The value that `share` of the sorted observations do not exceed, with the interval of its rank.
pub fn estimate_percentile(sorted: &[f64], share: f64) -> Option<Estimate> {
    let (last, count) = (sorted.len().checked_sub(1)?, sorted.len() as f64);
    let at = |rank: f64| sorted[((rank.ceil() - 1.0) as usize).min(last)];
    let (rank, margin) = (share * count, Z * (count * share * (1.0 - share)).sqrt());
    Some(Estimate {
        value: at(rank),
        low: at(rank - margin),
        high: at(rank + margin),
        count: count as u64,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_estimate(estimate: Option<Estimate>) -> [f64; 3] {
        let Estimate { value, low, high, .. } = estimate.unwrap();
        [value, low, high].map(|number| (1000.0 * number).round() / 1000.0)
    }

    fn compute_mean(values: impl IntoIterator<Item = f64>) -> Mean {
        let mut mean = Mean::default();
        values.into_iter().for_each(|value| mean.add_observation(value));
        mean
    }

    #[test]
    fn interval_covers_the_true_mean_of_clustered_observations() {
        use rand::RngExt;
        let rng = &mut crate::data::random::create_random_stream(1, "test", [0; 2]);
        let covers_truth = |_: &i32| {
            let mut mean = Mean::default();
            for _ in 0..15 {
                let game_mean = rng.random_range(0.0..2.0);
                mean.start_cluster();
                (0..50).for_each(|_| mean.add_observation(game_mean + rng.random_range(0.0..1.0)));
            }
            mean.get_interval().is_some_and(|interval| (interval.low..interval.high).contains(&1.5))
        };
        let covered_count = (0..1000).filter(covers_truth).count();
        assert!((925..=975).contains(&covered_count), "{covered_count}");
    }

    #[test]
    fn intervals_match_worked_examples() {
        assert_eq!(
            round_estimate(compute_mean([1.0, 2.0, 3.0, 4.0, 5.0]).get_interval()),
            [3.0, 1.614, 4.386]
        );
        assert_eq!(
            round_estimate(compute_mean((0..10).map(|n| f64::from(n < 8))).get_wilson_interval()),
            [0.8, 0.49, 0.943]
        );
        assert_eq!(
            round_estimate(compute_mean([0.0; 10]).get_wilson_interval()),
            [0.0, 0.0, 0.278]
        );
        let hundred: Vec<f64> = (1..=100).map(f64::from).collect();
        assert_eq!(round_estimate(estimate_percentile(&hundred, 0.5)), [50.0, 41.0, 60.0]);
    }

    #[test]
    fn spearman_is_one_for_a_nonlinear_monotonic_relation() {
        let pairs = [[1.0, 1.0], [2.0, 4.0], [2.0, 4.0], [3.0, 9.0], [10.0, 100.0]];
        let mut pearson = Correlation::default();
        pairs.iter().for_each(|pair: &[f32; 2]| pearson.add_observation(pair.map(f64::from)));
        assert_eq!(round_estimate(pearson.get_interval(5))[0], 0.992);
        assert_eq!(round_estimate(Correlation::from_ranks(&pairs).get_interval(5))[0], 1.0);
        assert_eq!(Correlation::from_ranks(&[[1.0, 2.0]; 9]).get_interval(9), None);
    }
}
