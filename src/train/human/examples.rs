//! Positions with their observations. These take most of a run's time, so they are its checkpoint.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use shakmaty::Move;

use super::games::RatedPly;
use crate::data::progress::create_progress_bar;
use crate::game::{Game, Position};
use crate::network::human::{MoveObservation, Observation};
use crate::search::{HumanPredictor, ObserverNetworks};

/// The positions between two writes to the checkpoint.
const CHUNK_LENGTH: usize = 1 << 14;

/// A position, and the move that a person played in it.
pub struct Example {
    position: Position,
    earlier_moves: [Option<Move>; 2],
    moves: Vec<MoveObservation>,
    rating: u16,
    pub played_move: Move,
    /// The index of `played_move` among the legal moves.
    pub played_index: usize,
}

impl Example {
    /// Creates the example with empty observations.
    pub fn new(ply: RatedPly, games: &[Game]) -> Option<Self> {
        let (game, played_move) = ply.replay_game(games)?;
        let legal_moves = game.get_position().list_legal_moves();
        Some(Self {
            position: game.get_position().clone(),
            earlier_moves: game.get_last_moves(),
            moves: vec![MoveObservation::default(); legal_moves.len()],
            rating: ply.rating,
            played_move,
            played_index: legal_moves.iter().position(|&mv| mv == played_move)?,
        })
    }

    pub fn get_observation(&self) -> Observation<'_> {
        let Self { position, earlier_moves, moves, rating, .. } = self;
        Observation { position, earlier_moves: *earlier_moves, moves, rating: (*rating).into() }
    }
}

/// Returns an example for each of `plies`. The file at `path` holds `header` and then the
/// observations in order: those that it has are reused, and the others are appended.
pub fn observe_plies(
    games: &[Game],
    plies: &[RatedPly],
    path: &Path,
    header: &[u8],
) -> Result<Vec<Example>> {
    let examples: Option<Vec<_>> = plies.par_iter().map(|&ply| Example::new(ply, games)).collect();
    let mut examples = examples.context("a selected ply has no legal move")?;
    let mut file = File::options().create(true).append(true).open(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(header)?;
    }
    let saved = fs::read(path)?;
    ensure!(
        saved.starts_with(header),
        "{} is from a run with other data or settings; pass --overwrite",
        path.display()
    );
    let (mut unread, mut restored_count) = (&saved[header.len()..], 0);
    for example in &mut examples {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut example.moves);
        let Some(saved_bytes) = unread.split_off(..bytes.len()) else { break };
        bytes.copy_from_slice(saved_bytes);
        restored_count += 1;
    }
    if restored_count < examples.len() {
        // A killed run may have written part of a position.
        file.set_len((saved.len() - unread.len()) as u64)?;
    }
    drop(saved);

    let (networks, bar) = (
        ObserverNetworks::load_embedded()?,
        create_progress_bar((plies.len() - restored_count) as u64)?,
    );
    let chunks = examples[restored_count..].chunks_mut(CHUNK_LENGTH);
    for (examples, plies) in chunks.zip(plies[restored_count..].chunks(CHUNK_LENGTH)) {
        examples.par_chunks_mut(256).zip(plies.par_chunks(256)).try_for_each(
            |(examples, plies)| {
                let mut predictor = HumanPredictor::new()?;
                for (example, ply) in examples.iter_mut().zip(plies) {
                    let (game, _) = ply.replay_game(games).context("a selected ply has no move")?;
                    example.moves = predictor.observe_moves(&networks, &game)?;
                }
                bar.inc(plies.len() as u64);
                anyhow::Ok(())
            },
        )?;
        let observations =
            Vec::from_iter(examples.iter().flat_map(|example| example.moves.iter().copied()));
        file.write_all(bytemuck::cast_slice(&observations))?;
    }
    bar.finish_and_clear();
    Ok(examples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interrupted_checkpoint_resumes_to_the_same_observations() {
        let (directory, mut games) = (tempfile::tempdir().unwrap(), [Game::default()]);
        (0..4).for_each(|index| {
            games[0].make_move(games[0].get_position().list_legal_moves()[index])
        });
        let plies = [0, 1, 2, 3].map(|ply| RatedPly { game_index: 0, ply, rating: 1500 });
        let path = directory.path().join("checkpoint");
        let observe = |header: &[u8]| {
            observe_plies(&games, &plies, &path, header)
                .map(|examples| Vec::from_iter(examples.into_iter().map(|example| example.moves)))
        };
        let (expected, bytes) = (observe(b"run 1").unwrap(), fs::read(&path).unwrap());
        fs::write(&path, &bytes[..bytes.len() / 2 + 1]).unwrap();
        assert_eq!((observe(b"run 1").unwrap(), fs::read(&path).unwrap()), (expected, bytes));
        assert!(observe(b"run 2").unwrap_err().to_string().contains("--overwrite"));
    }
}
