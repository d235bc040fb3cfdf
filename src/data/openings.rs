//! Opening books, and random balanced openings.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use sha2::{Digest, Sha256};

use super::random::Reservoir;
use crate::data::DataSource;
use crate::data::inputs::InputReader;
use crate::data::random::create_random_stream;
use crate::formats::{Annotation, GamePly};
use crate::game::{Game, Position};
use crate::network::{Model, NetworkKind};
use crate::search::{Limits, Search, SearchRequest};

/// An opening is rejected if its score exceeds this many centipawns.
pub const MAX_OPENING_SCORE: i16 = 400;
/// The number of consecutive rejected openings after which generation fails.
pub const MAX_ATTEMPTS: usize = 1000;
/// A larger book is sampled uniformly, which bounds its memory to about 220 MB.
const MAX_BOOK_POSITIONS: usize = 1 << 20;
const OPENING_NODE_LIMIT: u64 = 3000;

/// A book's positions that `check` accepts. In a PGN they are where the games end.
pub fn read_book(
    path: &Path,
    inputs: &mut InputReader,
    check: fn(&Position) -> Result<()>,
) -> Result<Vec<Position>> {
    let mut starts = Reservoir::new(MAX_BOOK_POSITIONS);
    let opening = |position: Position, note| match note {
        Annotation::Played(GamePly { is_final: false, .. }) => Ok(None),
        _ => check(&position).map(|()| Some(position)),
    };
    if DataSource::is_binary(path) {
        DataSource::open_paths(&[path.into()], 1.0)?.for_each_sample(|sample| {
            let position = sample.to_position();
            check(&position)
                .with_context(|| format!("{}: {}", path.display(), position.to_fen()))?;
            starts.add_item(position);
            Ok(())
        })?;
    } else {
        inputs.read_positions(path, opening, |opening| {
            opening.into_iter().for_each(|position| starts.add_item(position));
            Ok(ControlFlow::Continue(()))
        })?;
    }
    ensure!(!starts.items.is_empty(), "{}: the book holds no positions", path.display());
    Ok(starts.items)
}

/// Returns the SHA-256 of the positions' FENs, which does not depend on how a book was saved.
pub fn hash_positions(positions: &[Position]) -> String {
    let add = |digest: Sha256, position: &Position| digest.chain_update(position.to_fen() + "\n");
    hex::encode(positions.iter().fold(Sha256::new(), add).finalize())
}

/// One of `starts` after some random plies, unless they end the game.
pub(super) fn draw_random_opening(
    starts: &[Position],
    plies: RangeInclusive<u8>,
    rng: &mut impl Rng,
) -> Option<Game> {
    let mut game = Game::new(starts.choose(rng)?.clone());
    for _ in 0..rng.random_range(plies) {
        game.make_move(*game.get_position().list_legal_moves().choose(rng)?);
    }
    (!game.is_over()).then_some(game)
}

/// Visits `count` openings: 8 or 9 random plies from the start, or 2 or 3 from a book's position.
pub fn generate_openings(
    count: u64,
    seed: u64,
    book: Option<&Path>,
    visit: &mut dyn FnMut(&Position) -> Result<()>,
) -> Result<()> {
    let mut inputs = InputReader::default();
    let (starts, plies) = match book {
        Some(path) => (read_book(path, &mut inputs, |_| Ok(()))?, 2..=3),
        None => (vec![Position::default()], 8..=9),
    };
    let (network, mut search) =
        (Model::load_embedded(NetworkKind::StockbearPlanes)?.network, Search::new(1)?);
    let (limits, mut rng) = (
        Limits::default().with_node_limit(OPENING_NODE_LIMIT),
        create_random_stream(seed, "openings", [0; 2]),
    );
    let mut attempt = |_| {
        let position =
            draw_random_opening(&starts, plies.clone(), &mut rng)?.get_position().clone();
        let game = Game::new(position.clone());
        search.clear_state();
        let score = search
            .choose_move(&network, SearchRequest::new(&game, &limits), &mut |_| {})
            .get_score()?;
        (score.get().abs() <= MAX_OPENING_SCORE.into()).then_some(position)
    };
    for _ in 0..count {
        visit(&(0..MAX_ATTEMPTS).find_map(&mut attempt).with_context(describe_opening_failure)?)?;
    }
    inputs.check_error_count()
}

/// Returns the error message for `MAX_ATTEMPTS` rejected openings.
pub fn describe_opening_failure() -> String {
    format!(
        "{MAX_ATTEMPTS} openings in a row were finished games or beyond {MAX_OPENING_SCORE} centipawns"
    )
}
