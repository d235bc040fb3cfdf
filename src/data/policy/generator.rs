//! New positions near those of a game: tactics after blunders, and short noisy rollouts.

use anyhow::Result;
use rand::prelude::*;
use rand_pcg::Pcg64;
use shakmaty::Move;

use super::PolicyRecord;
use super::targets::{ScoredMoves, find_blunder, get_tactic_margin, get_target_margin};
use crate::data::Sample;
use crate::data::random::create_random_stream;
use crate::game::Game;
use crate::network::{Network, centipawns_to_value};
use crate::search::{Score, ShallowSearch};

/// The search depths for a rollout or a defender's reply, for an attacker's move, and for the
/// refutation of a candidate blunder.
const GENERAL_DEPTH: i32 = 5;
const TACTIC_DEPTH: i32 = 8;
const BLUNDER_DEPTH: i32 = 5;
/// A position whose searches exceed this is discarded.
const NODE_LIMIT: u64 = 40_000;
/// The random candidate blunders for each position, beside its own move.
const CANDIDATE_COUNT: usize = 4;
/// Random moves allow a mate in one so often that only this share is kept.
const MATE_IN_ONE_SHARE: f64 = 0.25;
const MAX_TACTIC_MOVES: i32 = 4;
const ROLLOUT_SHARE: f64 = 0.03;
const ROLLOUT_PLIES: usize = 5;
const RANDOM_MOVE_SHARE: f64 = 0.2;

/// Labels the positions that it derives from samples, on one thread.
pub struct PolicyGenerator<'a> {
    network: &'a Network,
    search: ShallowSearch,
    rng: Pcg64,
    records: Vec<PolicyRecord>,
}

impl<'a> PolicyGenerator<'a> {
    /// Returns the records of `sample_count` random `samples`, as fixed by `seed` and `index`.
    /// `network` is an `nnue`.
    pub fn generate_chunk(
        network: &'a Network,
        samples: &[Sample],
        sample_count: usize,
        (seed, index): (u64, u64),
    ) -> Result<Vec<PolicyRecord>> {
        let rng = create_random_stream(seed, "policy", [index, 0]);
        let mut generator = Self { network, search: ShallowSearch::new()?, rng, records: vec![] };
        for sample in samples.sample(&mut generator.rng, sample_count) {
            let game = Game::new(sample.to_position());
            generator.find_tactic(&game, game.get_position().unpack_legal_move(sample.best))?;
            if generator.rng.random_bool(ROLLOUT_SHARE) {
                generator.play_rollout(game)?;
            }
        }
        Ok(generator.records)
    }

    /// Labels a line whose moves are drawn from the targets, or sometimes uniformly.
    fn play_rollout(&mut self, mut game: Game) -> Result<()> {
        for _ in 0..ROLLOUT_PLIES {
            let Some(moves) = self.label_general_position(&game)? else { break };
            let weights = moves.compute_weights();
            let mut mv =
                weights.choose_weighted(&mut self.rng, |&(_, weight)| u32::from(weight))?.0;
            if self.rng.random_bool(RANDOM_MOVE_SHARE) {
                mv = *game.get_position().list_legal_moves().choose(&mut self.rng).unwrap_or(&mv);
            }
            game.make_move(mv);
        }
        self.find_tactic(&game, None)
    }

    /// Tests `played_move` and random safe moves for a blunder, and labels its refutation.
    fn find_tactic(&mut self, game: &Game, played_move: Option<Move>) -> Result<()> {
        if game.is_over() {
            return Ok(());
        }
        let position = game.get_position();
        let mut moves = position.list_legal_moves();
        moves.retain(|mv| Some(*mv) != played_move && position.is_see_at_least(*mv, 0));
        let random_moves = moves.sample(&mut self.rng, CANDIDATE_COUNT).copied();
        let candidates = Vec::from_iter(played_move.into_iter().chain(random_moves));
        let depth = BLUNDER_DEPTH + get_endgame_depth_bonus(game);
        let blunder = self.search.search_root(self.network, game, NODE_LIMIT, |scorer| {
            find_blunder(scorer, &candidates, depth)
        })?;
        let Some(game) = blunder.map(|mv| game.with_move(mv)) else { return Ok(()) };
        let position = game.get_position();
        let is_mate_in_one = position.find_mate_in_one(&position.list_legal_moves()).is_some();
        if is_mate_in_one && !self.rng.random_bool(MATE_IN_ONE_SHARE) {
            return Ok(());
        }
        self.label_tactic(game)
    }

    /// Follows the best line while the attacker has a forced mate or only one winning move.
    fn label_tactic(&mut self, mut game: Game) -> Result<()> {
        for move_index in 0..MAX_TACTIC_MOVES {
            let depth = TACTIC_DEPTH + get_endgame_depth_bonus(&game) - move_index.min(2);
            let Some(moves) = self.score_moves(&game, depth, get_tactic_margin)? else { break };
            self.push_record(&game, &moves, moves.is_tactic());
            let (best_move, best_score) = moves.get_best();
            game.make_move(best_move);
            // After the first move, a capture without check ends a tactic that wins material.
            let is_forcing = best_score.is_win() || game.get_position().is_in_check();
            if !moves.is_tactic() || move_index > 0 && best_move.is_capture() && !is_forcing {
                break;
            }
            let Some(replies) = self.label_general_position(&game)? else { break };
            game.make_move(replies.get_best().0);
        }
        Ok(())
    }

    fn label_general_position(&mut self, game: &Game) -> Result<Option<ScoredMoves>> {
        let moves = self.score_moves(game, GENERAL_DEPTH, get_target_margin)?;
        Ok(moves.inspect(|moves| self.push_record(game, moves, false)))
    }

    /// Returns `None` if the game is over, or the searches exceed `NODE_LIMIT`.
    fn score_moves(
        &mut self,
        game: &Game,
        depth: i32,
        get_margin: fn(Score) -> i32,
    ) -> Result<Option<ScoredMoves>> {
        if game.is_over() {
            return Ok(None);
        }
        self.search.search_root(self.network, game, NODE_LIMIT, |scorer| {
            ScoredMoves::search_moves(scorer, game.get_position(), depth, get_margin)
        })
    }

    fn push_record(&mut self, game: &Game, moves: &ScoredMoves, is_tactic: bool) {
        let value = centipawns_to_value(moves.get_best().1.get() as f32);
        let targets = moves.compute_weights();
        self.records.push(PolicyRecord::new(game.get_position(), value, &targets, is_tactic));
    }
}

/// Tactics in endgames are longer, and their search trees are narrower.
fn get_endgame_depth_bonus(game: &Game) -> i32 {
    match game.get_position().get_board().occupied().count() {
        ..=9 => 2,
        10..=15 => 1,
        _ => 0,
    }
}
