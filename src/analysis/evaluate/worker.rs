//! One thread's evaluation of models on test cases.

use std::collections::HashMap;

use anyhow::Result;
use shakmaty::Move;

use super::evaluated_model::{EvaluatedModel, ModelKind, ModelResponse};
use super::test_case::{TestCase, clamp_centipawns};
use crate::backend::Kernels;
use crate::data::label_comparison::compare_predictions;
use crate::data::teacher::{UciTeacher, is_safe_for_teacher};
use crate::game::{Game, Position};
use crate::search::{Limits, Search};

/// Scores are clamped to this in a centipawn loss, so that one missed mate does not dominate the
/// mean.
const MAX_LOSS_CENTIPAWNS: i16 = 1000;

/// The result of one model on one case.
#[derive(Clone, Copy, Default)]
pub struct CaseOutcome {
    pub response: ModelResponse,
    pub puzzle_solved: Option<bool>,
    pub centipawn_loss: Option<f32>,
}

pub struct EvaluationWorker<'a> {
    pub search: Search,
    pub teacher: Option<UciTeacher>,
    /// `None` for no search.
    pub limits: Option<&'a Limits>,
}

impl EvaluationWorker<'_> {
    /// Returns each model's outcomes. A teacher first labels the cases that have no score.
    pub fn evaluate_cases(
        &mut self,
        models: &[EvaluatedModel],
        cases: &mut [TestCase],
    ) -> Result<Vec<Vec<CaseOutcome>>> {
        let labels: Vec<_> =
            cases.iter_mut().map(|case| self.label_case(case)).collect::<Result<_>>()?;
        let mut outcomes: Vec<_> =
            models.iter().map(|model| self.compute_outcomes(model, cases)).collect();
        for (index, label) in labels.into_iter().enumerate() {
            let Some((best, best_score)) = label else { continue };
            let mut scores = HashMap::from([(best, best_score)]);
            for outcome in outcomes.iter_mut().map(|outcomes| &mut outcomes[index]) {
                let Some(mv) = outcome.response.comparison.best_move else { continue };
                let score = match scores.get(&mv) {
                    Some(&score) => score,
                    None => self.score_move(Game::new(cases[index].position.clone()), mv)?,
                };
                scores.insert(mv, score);
                let [best, actual] = [best_score, score]
                    .map(|score| score.clamp(-MAX_LOSS_CENTIPAWNS, MAX_LOSS_CENTIPAWNS));
                outcome.centipawn_loss = Some((best - actual).max(0).into());
            }
        }
        Ok(outcomes)
    }

    /// The teacher's move and score.
    fn label_case(&mut self, case: &mut TestCase) -> Result<Option<(Move, i16)>> {
        let Some(teacher) = &mut self.teacher else { return Ok(None) };
        let game = Game::new(case.position.clone());
        if game.is_over() || !is_safe_for_teacher(&case.position) {
            return Ok(None);
        }
        teacher.start_new_game()?;
        let (best, Some(score)) = teacher.label_position(&game)? else { return Ok(None) };
        if case.centipawns.is_none() {
            (case.best, case.centipawns) = (None, Some(clamp_centipawns(score.into())));
        }
        case.best = case.best.or(Some(best));
        Ok(Some((best, score)))
    }

    fn score_move(&mut self, mut game: Game, mv: Move) -> Result<i16> {
        game.make_move(mv);
        Ok(match &mut self.teacher {
            Some(teacher) if !game.is_over() => match teacher.label_position(&game)? {
                (_, Some(score)) => -score,
                (forced_move, None) => -self.score_move(game, forced_move)?,
            },
            _ if game.get_position().is_checkmate() => MAX_LOSS_CENTIPAWNS,
            _ => 0,
        })
    }

    fn compute_outcomes(&mut self, model: &EvaluatedModel, cases: &[TestCase]) -> Vec<CaseOutcome> {
        let responses: Vec<ModelResponse> = match (&model.kind, self.limits) {
            (ModelKind::Network(network), None) => {
                let (positions, labels): (Vec<_>, Vec<_>) =
                    cases.iter().map(|case| (case.position.clone(), case.best)).unzip();
                let comparisons =
                    compare_predictions(Kernels::select_fastest(), network, &positions, &labels)
                        .into_iter();
                comparisons
                    .map(|comparison| ModelResponse { comparison, ..ModelResponse::default() })
                    .collect()
            }
            _ => cases.iter().map(|case| self.evaluate_position(model, &case.position)).collect(),
        };
        let outcome = |(case, response): (&TestCase, ModelResponse)| {
            let first = response.comparison.best_move.filter(|_| !case.task.solution.is_empty());
            let puzzle_solved = first.map(|first| self.is_puzzle_solved(model, case, first));
            CaseOutcome { response, puzzle_solved, centipawn_loss: None }
        };
        cases.iter().zip(responses).map(outcome).collect()
    }

    pub fn evaluate_position(
        &mut self,
        model: &EvaluatedModel,
        position: &Position,
    ) -> ModelResponse {
        model.evaluate_position(position, &mut self.search, self.limits)
    }

    /// A puzzle is solved if every move of the solution is found. As on Lichess, any checkmate also
    /// counts.
    fn is_puzzle_solved(&mut self, model: &EvaluatedModel, case: &TestCase, first: Move) -> bool {
        let (mut position, mut first) = (case.position.clone(), Some(first));
        for pair in case.task.solution.chunks(2) {
            let choice = first
                .take()
                .or_else(|| self.evaluate_position(model, &position).comparison.best_move);
            if choice != Some(pair[0]) {
                return choice.is_some_and(|mv| position.with_move(mv).is_checkmate());
            }
            pair.iter().for_each(|&mv| position.make_move(mv));
        }
        true
    }
}
