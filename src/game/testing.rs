//! Seeded inputs for the unit tests of every layer.

use proptest::test_runner::{Config, RngSeed};
use rand::prelude::*;
use rand_pcg::Pcg64;
use shakmaty::{Board, CastlingMode, Setup};

use super::Position;

/// Settings that make a property test run the same cases every time.
pub fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Consecutive positions of random games, half of them Chess960.
pub fn generate_random_positions(seed: u64, count: usize) -> Vec<Position> {
    let mut rng = Pcg64::seed_from_u64(seed);
    let mut positions = Vec::new();
    while positions.len() < count {
        let board =
            if rng.random() { Board::chess960(rng.random_range(0..960)) } else { Board::new() };
        let setup = Setup { castling_rights: board.rooks(), board, ..Setup::initial() };
        let mut position = Position::from_setup(setup, CastlingMode::Chess960).unwrap();
        for _ in 0..200 {
            positions.push(position.clone());
            let Some(&mv) = position.list_legal_moves().choose(&mut rng) else { break };
            position.make_move(mv);
        }
    }
    positions.truncate(count);
    positions
}
