//! Time management between iterations: the scale of the soft time limit.

use shakmaty::Move;

use super::parameters::*;
use super::root::Root;
use crate::search::Score;
use crate::search::clock::FORCED_MOVE_TIME_SCALE;

/// The cap on the number of iterations with an unchanged best move.
const MAX_STABLE_ITERATIONS: i32 = 7;

/// The stability of the best move and the score across iterations.
#[derive(Default)]
pub struct TimeScaler {
    best_move: Option<Move>,
    iterations_unchanged: i32,
    average_score: Option<Score>,
}

impl TimeScaler {
    /// Records an iteration, and returns the factor on the soft limit. It rises if the best move
    /// changed, if other moves took many nodes, or if the score dropped.
    pub fn update_time_scale(&mut self, root: &Root, nodes: u64) -> f64 {
        let (best_move, score) = (root.lines[0].moves[0], root.lines[0].score);
        let unchanged = self.best_move.replace(best_move) == Some(best_move);
        self.iterations_unchanged =
            if unchanged { MAX_STABLE_ITERATIONS.min(self.iterations_unchanged + 1) } else { 0 };
        let score_drop = self.average_score.unwrap_or(score) - score;
        self.average_score = Some(score + score_drop * 2 / 3);

        let best_move_nodes = root
            .nodes_per_move
            .iter()
            .find(|&&(mv, _)| mv == best_move)
            .map_or(0, |&(_, best_move_nodes)| best_move_nodes);
        let node_share_factor = f64::from(time_base_percent())
            - f64::from(time_node_share_percent()) * best_move_nodes as f64 / nodes.max(1) as f64;
        let stability_factor =
            time_instability_percent() - time_stability_percent() * self.iterations_unchanged;
        let score_drop_factor =
            (1.0 + f64::from(score_drop * time_score_drop_permille()) / 1000.0).clamp(0.85, 1.5);
        if root.nodes_per_move.len() == 1 {
            FORCED_MOVE_TIME_SCALE
        } else {
            node_share_factor / 100.0 * f64::from(stability_factor) / 100.0 * score_drop_factor
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Position;
    use crate::search::Bound;

    /// Returns the scale after iterations with these best move indices and scores.
    fn compute_scale(move_count: usize, iterations: &[(usize, i32)]) -> f64 {
        let moves = Position::default().list_legal_moves();
        let (mut root, mut scaler) = (Root::new(&moves[..move_count], true), TimeScaler::default());
        let run_iteration = |&(index, centipawns): &(usize, i32)| {
            root.record_move_result(
                moves[index],
                0,
                Score::from_centipawns(centipawns),
                Bound::Exact,
                &[moves[index]],
            );
            scaler.update_time_scale(&root, 1)
        };
        iterations.iter().map(run_iteration).fold(0.0, |_, scale| scale)
    }

    #[test]
    fn scale_rises_with_a_new_best_move_or_a_falling_score() {
        let stable = compute_scale(2, &[(0, 0), (0, 0)]);
        assert!((0.5..5.0).contains(&stable), "{stable}");
        assert!(compute_scale(2, &[(0, 0), (1, 0)]) > stable);
        assert!(compute_scale(2, &[(0, 0), (0, -30)]) > stable);
        assert_eq!(compute_scale(1, &[(0, 0)]), FORCED_MOVE_TIME_SCALE);
    }
}
