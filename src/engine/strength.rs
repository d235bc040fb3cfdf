//! Play at a rating.
//!
//! A level draws candidate moves from the human model, and plays the one that a limited search
//! prefers. Below 2200 it mostly draws only one.

use std::ops::RangeInclusive;

use rand::prelude::*;
use shakmaty::{Move, Position as _};

use crate::game::Position;

/// The values of `UCI_Elo`.
pub const ELO_RANGE: RangeInclusive<usize> = 600..=3200;
/// The `Skill Level` of full strength.
pub const MAX_SKILL_LEVEL: usize = 20;

/// Rows of a rating, the mean number of candidates, and the nodes that compare them.
type Schedule = [(usize, f32, f32)];

/// docs/strength.md gives the calibration of both schedules.
const GENERAL_SCHEDULE: &Schedule = &[
    (600, 1.0, 100.0),
    (1400, 1.12, 400.0),
    (2000, 1.35, 1500.0),
    (2400, 2.0, 4000.0),
    (2800, 5.0, 20_000.0),
    (3200, 40.0, 200_000.0),
];
/// Against a bare king, people follow a method, which a model of single moves lacks.
const MATING_SCHEDULE: &Schedule =
    &[(600, 1.0, 60.0), (1200, 3.0, 1000.0), (2000, 10.0, 20_000.0), (3200, 60.0, 200_000.0)];
/// Against a bare king, one more candidate is drawn after each this many plies without progress.
const PLIES_PER_MATING_CANDIDATE: f32 = 24.0;

/// Across these ratings, the probability of looking for a mate in one before the draw rises from 0
/// to 1.
const MATE_CHECK_RATINGS: [f32; 2] = [1200.0, 2200.0];

/// Returns the rating of a `Skill Level`, or `None` for full strength.
pub fn convert_skill_level(skill_level: usize) -> Option<usize> {
    let step = (ELO_RANGE.end() - ELO_RANGE.start()) / MAX_SKILL_LEVEL;
    (skill_level < MAX_SKILL_LEVEL).then(|| ELO_RANGE.start() + step * skill_level)
}

/// How a rating chooses its move in one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    mean_candidate_count: f32,
    mate_check_probability: f32,
    /// The node limit of the search among the candidates.
    pub nodes: u64,
}

impl Level {
    pub fn new(rating: usize, position: &Position) -> Self {
        let is_mating = position.as_chess().them().count() == 1;
        let (candidate_count, nodes) = interpolate_schedule(
            if is_mating { MATING_SCHEDULE } else { GENERAL_SCHEDULE },
            rating,
        );
        let idle_plies = if is_mating { position.get_halfmove_clock() as f32 } else { 0.0 };
        let mean_candidate_count = candidate_count + idle_plies / PLIES_PER_MATING_CANDIDATE;
        let [low, high] = MATE_CHECK_RATINGS;
        Self {
            mean_candidate_count,
            mate_check_probability: (rating as f32 - low) / (high - low),
            nodes: nodes as u64,
        }
    }

    /// Draws distinct moves of `position` by their `probabilities`.
    pub fn draw_candidates(
        &self,
        position: &Position,
        mut probabilities: Vec<(Move, f32)>,
        rng: &mut impl Rng,
    ) -> Vec<Move> {
        if rng.random::<f32>() < self.mate_check_probability
            && let Some(mate) = position
                .find_mate_in_one(&Vec::from_iter(probabilities.iter().map(|entry| entry.0)))
        {
            return vec![mate];
        }
        // The order of exponential variates, each divided by its probability, is a weighted draw.
        for (_, probability) in &mut probabilities {
            *probability = -(1.0 - rng.random::<f32>()).ln() / probability.max(1e-20);
        }
        probabilities.sort_by(|left, right| left.1.total_cmp(&right.1));
        let count = (self.mean_candidate_count + rng.random::<f32>()) as usize;
        probabilities.into_iter().take(count).map(|(mv, _)| mv).collect()
    }
}

/// Interpolates geometrically between the two nearest rows.
fn interpolate_schedule(schedule: &Schedule, rating: usize) -> (f32, f32) {
    let above = schedule.partition_point(|row| row.0 < rating).clamp(1, schedule.len() - 1);
    let (low, high) = (schedule[above - 1], schedule[above]);
    let fraction = (rating as f32 - low.0 as f32) / (high.0 - low.0) as f32;
    let interpolate = |low: f32, high: f32| low * (high / low).powf(fraction);
    (interpolate(low.1, high.1), interpolate(low.2, high.2))
}

#[cfg(test)]
mod tests {
    use rand_pcg::Pcg64;

    use super::*;

    #[test]
    fn schedules_are_monotonic_in_the_rating() {
        for schedule in [GENERAL_SCHEDULE, MATING_SCHEDULE] {
            let rows = ELO_RANGE.map(|rating| interpolate_schedule(schedule, rating));
            assert!(
                rows.is_sorted_by(|low, high| 1.0 <= low.0 && low.0 <= high.0 && low.1 < high.1)
            );
        }
    }

    #[test]
    fn single_candidate_follows_the_probabilities() {
        let (position, rng) = (Position::default(), &mut Pcg64::seed_from_u64(1));
        let probabilities =
            Vec::from_iter(position.list_legal_moves().into_iter().zip([0.7, 0.3, 0.0]));
        let mut counts = [0; 3];
        for _ in 0..2000 {
            let candidates =
                Level::new(600, &position).draw_candidates(&position, probabilities.clone(), rng);
            assert_eq!(candidates.len(), 1);
            counts[probabilities.iter().position(|entry| entry.0 == candidates[0]).unwrap()] += 1;
        }
        std::assert_matches!(counts, [1340..1460, _, 0]);
    }
}
