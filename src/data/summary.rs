//! The counts, duplicates and distributions of a dataset, in constant memory.

use std::collections::HashSet;
use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;
use shakmaty::Color;

use super::Row;
use crate::game::MoveKind;
use crate::network::nnue::{STACK_COUNT, get_stack_index};

/// Beyond this many distinct positions, duplicates are estimated from a sample of the keys.
const MAX_KEYS: usize = 400_000;
/// The boundaries between the bins of the side to move's centipawns.
const SCORE_BOUNDS: [i32; 10] = [-800, -400, -200, -100, -25, 25, 100, 200, 400, 800];
const BAR_WIDTH: f64 = 50.0;

/// Counts distinct keys by keeping only those whose lowest `sampling_bits` are zero.
#[derive(Default)]
struct DistinctCounter {
    keys: HashSet<u64>,
    sampling_bits: u32,
}

impl DistinctCounter {
    fn add_key(&mut self, key: u64) {
        if key.trailing_zeros() >= self.sampling_bits
            && self.keys.insert(key)
            && self.keys.len() > MAX_KEYS
        {
            self.sampling_bits += 1;
            self.keys.retain(|key| key.trailing_zeros() >= self.sampling_bits);
        }
    }
}

/// The running totals of a dataset.
#[derive(Default)]
pub struct DataSummarizer {
    counts: RowCounts,
    distinct: DistinctCounter,
    score_sum: f64,
    score_counts: [u64; SCORE_BOUNDS.len() + 1],
    mate_counts: [u64; 2],
    phase_counts: [u64; STACK_COUNT],
    result_counts: [u64; 4],
}

#[derive(Clone, Copy, Default, Serialize)]
struct RowCounts {
    positions: u64,
    with_score: u64,
    with_move: u64,
    white_to_move: u64,
    in_check: u64,
    noisy_moves: u64,
}

/// The description of a dataset. It serialises to JSON, and displays as a table.
#[derive(Serialize)]
pub struct DataSummary {
    schema_version: &'static str,
    #[serde(flatten)]
    counts: RowCounts,
    duplicates: u64,
    duplicates_are_estimated: bool,
    mean_centipawns: Option<f64>,
    scores: Vec<Bin>,
    pieces: Vec<Bin>,
    results: Vec<Bin>,
}

#[derive(Serialize)]
struct Bin {
    label: String,
    count: u64,
}

impl DataSummarizer {
    /// Counts `row`.
    pub fn add_row(&mut self, Row { position, best_move, score, result, .. }: &Row) {
        let counts = &mut self.counts;
        counts.positions += 1;
        counts.with_score += u64::from(score.is_some());
        counts.with_move += u64::from(best_move.is_some());
        counts.white_to_move += u64::from(position.get_side_to_move().is_white());
        counts.in_check += u64::from(position.is_in_check());
        counts.noisy_moves +=
            u64::from(best_move.map(MoveKind::from_move) == Some(MoveKind::Noisy));
        self.distinct.add_key(position.get_keys().zobrist_key);
        self.phase_counts[get_stack_index(position.get_board())] += 1;
        self.result_counts[match result.map(|result| result.winner()) {
            Some(Some(Color::White)) => 0,
            Some(None) => 1,
            Some(Some(Color::Black)) => 2,
            None => 3,
        }] += 1;
        let Some(score) = score else { return };
        let centipawns = score.to_centipawns();
        if score.is_mate() {
            self.mate_counts[usize::from(centipawns > 0.0)] += 1;
        } else {
            self.score_sum += f64::from(centipawns);
            self.score_counts
                [SCORE_BOUNDS.iter().filter(|&&bound| centipawns >= bound as f32).count()] += 1;
        }
    }

    /// Returns the summary of the rows so far.
    pub fn compute_summary(&self) -> DataSummary {
        let create_bin = |(label, count): (String, u64)| Bin { label, count };
        let format_score_range =
            |index: usize| match (SCORE_BOUNDS.get(index.wrapping_sub(1)), SCORE_BOUNDS.get(index))
            {
                (Some(low), Some(high)) => format!("{low} to {}", high - 1),
                (Some(low), None) => format!("{low} or more"),
                _ => format!("below {}", SCORE_BOUNDS[0]),
            };
        let scores = [("mated".into(), self.mate_counts[0])]
            .into_iter()
            .chain((0..).map(format_score_range).zip(self.score_counts))
            .chain([("mating".into(), self.mate_counts[1])]);
        let phases = (0..).map(|index| format!("{} to {}", (4 * index + 1).max(2), 4 * index + 4));
        let results = ["1-0", "1/2-1/2", "0-1", "unknown"].map(String::from).into_iter();
        let distinct_count = (self.distinct.keys.len() as u64) << self.distinct.sampling_bits;
        let score_count: u64 = self.score_counts.iter().sum();
        DataSummary {
            schema_version: "bearfly.data-summary/v1",
            counts: self.counts,
            duplicates: self.counts.positions.saturating_sub(distinct_count),
            duplicates_are_estimated: self.distinct.sampling_bits > 0,
            mean_centipawns: (score_count > 0).then(|| self.score_sum / score_count as f64),
            scores: scores.map(create_bin).collect(),
            pieces: phases.zip(self.phase_counts).map(create_bin).collect(),
            results: results.zip(self.result_counts).map(create_bin).collect(),
        }
    }
}

impl fmt::Display for DataSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let get_share = |count: u64| count as f64 / self.counts.positions.max(1) as f64;
        let format_row = |label: &str, count: u64| {
            format!(
                "{label:24}{:>15}{:>7.1}%",
                HumanCount(count).to_string(),
                100.0 * get_share(count)
            )
        };
        for (label, count) in [
            ("positions", self.counts.positions),
            (
                if self.duplicates_are_estimated { "duplicates, estimated" } else { "duplicates" },
                self.duplicates,
            ),
            ("with a score", self.counts.with_score),
            ("with a move", self.counts.with_move),
            ("captures and promotions", self.counts.noisy_moves),
            ("White to move", self.counts.white_to_move),
            ("in check", self.counts.in_check),
        ] {
            writeln!(formatter, "{}", format_row(label, count))?;
        }
        let scores = self.mean_centipawns.map(|mean| {
            (
                format!("Centipawns for the side to move, with mean {mean:.1} apart from mates"),
                &self.scores,
            )
        });
        let others = [("Pieces".into(), &self.pieces), ("Results".into(), &self.results)];
        for (title, bins) in scores.into_iter().chain(others) {
            writeln!(formatter, "\n{title}")?;
            for Bin { label, count } in bins {
                let bar = "#".repeat((BAR_WIDTH * get_share(*count)).round() as usize);
                writeln!(
                    formatter,
                    "{}",
                    format!("{}  {bar}", format_row(&format!("  {label}"), *count)).trim_end()
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::random::create_random_stream;

    #[test]
    fn distinct_count_is_estimated_within_one_percent_in_bounded_memory() {
        let mut counter = DistinctCounter::default();
        for _ in 0..2 {
            let mut rng = create_random_stream(1, "test", [0; 2]);
            (0..1_000_000).for_each(|_| counter.add_key(rng.random()));
        }
        assert!(counter.keys.len() <= MAX_KEYS);
        assert!((counter.keys.len() << counter.sampling_bits).abs_diff(1_000_000) < 10_000);
    }
}
