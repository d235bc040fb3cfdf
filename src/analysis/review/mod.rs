//! A review of a person's games: an evaluation of every move, and the reason for each mistake.

mod annotation;
mod evaluation;
mod material;
mod page;
mod reason;
mod winning_chances;

pub use annotation::annotate_game;
use anyhow::{Result, ensure};
use evaluation::{PositionEvaluation, evaluate_positions};
pub use page::{PAGE_PREFIX, render_page};
use rayon::prelude::*;
use shakmaty::{ByColor, Color, Move};
pub use winning_chances::Judgement;
use winning_chances::{compute_accuracy, compute_loss};

use crate::formats::pgn::MAX_NOTE_BYTES;
use crate::game::{Game, Note};
use crate::network::Network;
use crate::search::{HumanModel, HumanPredictor, Limits, Score};

/// The rating of a player whose game names none.
const DEFAULT_RATING: usize = 1500;
/// The plies of a better line that are shown.
const MAX_LINE_PLIES: usize = 8;

/// The models and the settings of a review.
#[derive(Debug)]
pub struct Reviewer {
    /// The network that evaluates. Its output is in centipawns.
    pub network: Network,
    /// The model of how many players find a move.
    pub human_model: HumanModel,
    /// The limits for each position. A suspected mistake is searched again for longer.
    pub limits: Limits,
    /// If set, only this player's moves are judged.
    pub player: Option<String>,
    /// The rating to compare with, in place of each player's own.
    pub rating: Option<usize>,
}

/// The results for one game.
#[derive(Debug)]
pub struct GameReview {
    /// White's score in each position, the last included.
    pub scores: Vec<Score>,
    /// The mistakes, in the order of the game.
    pub mistakes: Vec<Mistake>,
    /// Each side's accuracy in percent, if it moved.
    pub accuracy: ByColor<Option<f32>>,
    /// Whether each side's moves were judged.
    pub is_judged: ByColor<bool>,
}

/// A move that lost winning chances.
#[derive(Debug)]
pub struct Mistake {
    /// The number of moves before it.
    pub ply: usize,
    /// The side that played it.
    pub mover: Color,
    /// How bad it is.
    pub judgement: Judgement,
    /// The winning chances that it lost, in percentage points.
    pub loss: f32,
    /// Its judgement, its reason, and how many players find the better move.
    pub explanation: String,
    /// The better move, and the line that follows it.
    pub better_line: Vec<Move>,
}

impl Reviewer {
    /// Returns whether the moves of `color` in `game` are judged.
    pub fn is_player_selected(&self, game: &Game, color: Color) -> bool {
        let name = game.get_tag(color.fold_wb("White", "Black")).unwrap_or_default();
        self.player
            .as_ref()
            .is_none_or(|player| player.trim().to_lowercase() == name.trim().to_lowercase())
    }

    /// Reviews `game` on the current thread pool. With a node or depth limit, the result does not
    /// depend on the number of threads.
    pub fn review_game(&self, game: &Game) -> Result<GameReview> {
        ensure!(
            game.notes.iter().all(|(_, note)| *note != Note::Overflow),
            "the game's annotations exceed the limit of {MAX_NOTE_BYTES} bytes"
        );
        let first_mover = game.get_initial_position().get_side_to_move();
        let get_mover = |ply: usize| first_mover ^ (ply % 2 == 1);
        let is_selected = ByColor::new_with(|color| self.is_player_selected(game, color));
        let is_judged = |ply: usize| game.get_moves()[ply].is_some() && is_selected[get_mover(ply)];
        let evaluations = evaluate_positions(&self.network, game, &self.limits, is_judged)?;
        let judged_plies =
            (0..game.get_moves().len()).into_par_iter().filter(|&ply| is_judged(ply));
        let mistakes = judged_plies.filter_map(|ply| {
            self.judge_move(game, ply, &evaluations[ply], &evaluations[ply + 1]).transpose()
        });
        let to_white_score = |(ply, evaluation): (usize, &PositionEvaluation)| {
            get_mover(ply).fold_wb(evaluation.score, -evaluation.score)
        };
        let scores = Vec::from_iter(evaluations.iter().enumerate().map(to_white_score));
        let accuracy = ByColor::new_with(|color| compute_accuracy(&scores, first_mover, color));
        Ok(GameReview {
            scores,
            mistakes: mistakes.collect::<Result<_>>()?,
            accuracy,
            is_judged: is_selected,
        })
    }

    fn judge_move(
        &self,
        game: &Game,
        ply: usize,
        before: &PositionEvaluation,
        after: &PositionEvaluation,
    ) -> Result<Option<Mistake>> {
        let (Some(played_move), Some(&better_move), Some(judgement)) = (
            game.get_moves()[ply],
            before.line.first(),
            Judgement::from_scores(before.score, -after.score),
        ) else {
            return Ok(None);
        };
        if played_move == better_move {
            return Ok(None);
        }
        let game_before = game.truncate_moves(ply);
        let (position, mover) =
            (game_before.get_position(), game_before.get_position().get_side_to_move());
        let rating = self.rating.or(game.get_rating(mover)).unwrap_or(DEFAULT_RATING);
        let probabilities =
            HumanPredictor::new()?.predict_moves(&self.human_model, &game_before, rating)?;
        let share =
            probabilities.iter().find(|entry| entry.0 == better_move).map_or(0.0, |entry| entry.1);
        let explanation = format!(
            "{judgement}. {} {} of players rated {rating} would find {}.",
            reason::explain_mistake(&game_before, played_move, before, after),
            if share < 0.01 { "Under 1%".into() } else { format!("About {:.0}%", 100.0 * share) },
            position.format_san(better_move),
        );
        let line_length = if before.score.is_win() { usize::MAX } else { MAX_LINE_PLIES };
        let better_line = before.line.iter().copied().take(line_length).collect();
        Ok(Some(Mistake {
            ply,
            mover,
            judgement,
            loss: compute_loss(before.score, -after.score),
            explanation,
            better_line,
        }))
    }
}
