//! Rated games, and the choice of the positions to train on.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use shakmaty::Move;

use crate::data::inputs::open_pgn_file;
use crate::data::random::create_random_stream;
use crate::game::Game;

const RATING_BAND_WIDTH: usize = 200;
/// Common ratings are sampled less often: a band's share is its size to this power.
const BAND_SIZE_EXPONENT: f64 = 0.6;

/// A move of a game, by a player with a rating.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RatedPly {
    pub game_index: u32,
    pub ply: u16,
    pub rating: u16,
}

impl RatedPly {
    /// Returns the game before the move, and the move.
    pub fn replay_game(self, games: &[Game]) -> Option<(Game, Move)> {
        let (game, ply) = (&games[self.game_index as usize], usize::from(self.ply));
        Some((game.truncate_moves(ply), game.get_moves()[ply]?))
    }
}

/// Reads every game of the PGN files at `paths`. An invalid game is an error.
pub fn read_games(paths: &[PathBuf]) -> Result<Vec<Game>> {
    let mut games = Vec::new();
    for path in paths {
        for game in open_pgn_file(path).with_context(|| path.display().to_string())? {
            let (_, mut game) = game.map_err(|error| error.with_file_name(path))?;
            game.notes = Vec::new();
            games.push(game);
        }
    }
    Ok(games)
}

/// Draws up to `count` of the rated plies from `first_ply` on, in the games that `is_included`.
pub fn select_plies(
    games: &[Game],
    is_included: impl Fn(usize) -> bool,
    first_ply: usize,
    (count, seed): (usize, u64),
) -> Result<Vec<RatedPly>> {
    let mut plies = Vec::new();
    for (game_index, game) in games.iter().enumerate().filter(|&(index, _)| is_included(index)) {
        let first_mover = game.get_initial_position().get_side_to_move();
        let ratings = [first_mover, !first_mover].map(|color| game.get_rating(color));
        for (ply, mv) in game.get_moves().iter().enumerate().skip(first_ply) {
            if let Some((rating, _)) = ratings[ply % 2].zip(*mv) {
                plies.push(RatedPly {
                    game_index: game_index as u32,
                    ply: ply as u16,
                    rating: rating as u16,
                });
            }
        }
    }
    ensure!(
        !plies.is_empty(),
        "no game has a move from ply {first_ply} on with a WhiteElo or BlackElo tag"
    );
    let get_band = |ply: &RatedPly| usize::from(ply.rating) / RATING_BAND_WIDTH;
    let mut band_sizes = [0.0f64; u16::MAX as usize / RATING_BAND_WIDTH + 1];
    plies.iter().for_each(|ply| band_sizes[get_band(ply)] += 1.0);
    // Ascending exponential variates, divided by the weights, are a weighted draw without
    // replacement.
    let rng = &mut create_random_stream(seed, "rated plies", [first_ply as u64, 0]);
    plies.sort_by_cached_key(|ply| {
        let inverse_weight = band_sizes[get_band(ply)].powf(1.0 - BAND_SIZE_EXPONENT);
        (rng.sample::<f64, _>(rand_distr::Exp1) * inverse_weight).to_bits()
    });
    plies.truncate(count);
    Ok(plies)
}
