//! Unlabelled positions for distillation: nodes of self-play searches, and playouts from them.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use rand::prelude::*;
use rand_pcg::Pcg64;
use shakmaty::{Bitboard, Board, CastlingMode, Move, Setup};

use super::Sample;
use super::playout::{choose_playout_move, has_winning_capture};
use crate::backend::{Backend, Kernels, dispatch, vectorized};
use crate::data::inputs::InputReader;
use crate::data::openings::read_book;
use crate::data::random::create_random_stream;
use crate::game::{Game, Position};
use crate::network::nnue::AccumulatorCache;
use crate::network::{Model, Network, NetworkKind};
use crate::search::{Limits, Score, Search, SearchRequest};

/// Positions in one independently seeded chunk.
pub const CHUNK_LENGTH: usize = 1 << 16;

/// Each game draws the node limit of its moves from this list.
const NODE_LIMITS: [u64; 8] = [100, 100, 100, 100, 200, 200, 200, 800];
/// One in this many evaluated positions is recorded, and fewer if the score is large.
const NODE_INTERVAL: u32 = 5;
/// The same when each recorded position also starts a playout.
const PLAYOUT_INTERVAL: u32 = 10;
/// The lengths of a playout, and the distances between its recorded positions, in plies.
const PLAYOUT_LENGTHS: Range<u32> = 3..30;
const PLAYOUT_GAPS: Range<u32> = 2..5;
/// The share of positions with a winning capture that is kept. The teacher was not trained on them.
const TACTICAL_SHARE: f64 = 0.15;
/// The share of playouts that first remove pieces, to cover odds games and rare endgames.
const REMOVAL_SHARE: f64 = 0.04;
const RANDOM_MOVE_SHARE: f64 = 0.025;
const MAX_GAME_PLIES: usize = 260;
/// A game ends after this many plies without a capture or a pawn move.
const MAX_HALFMOVES: u32 = 24;
const MAX_TAKEBACKS: usize = 6;

/// The positions that a chunk holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PositionMix {
    /// Positions that the searches evaluated.
    Nodes,
    /// Those, each followed by positions from a playout that starts at it.
    NodesAndPlayouts,
}

/// Generates positions from games of the embedded `nnue` model against itself.
pub struct SelfPlay {
    network: Network,
    book: Vec<Position>,
    kernels: Kernels,
}

impl SelfPlay {
    /// The embedded model that plays.
    pub const PLAYER: NetworkKind = NetworkKind::Nnue;

    /// Loads the model, and the opening book if there is one.
    pub fn new(book_path: Option<&Path>) -> Result<Self> {
        let mut inputs = InputReader::default();
        let book =
            book_path.map(|path| read_book(path, &mut inputs, check_piece_count)).transpose()?;
        inputs.check_error_count()?;
        let network = Model::load_embedded(Self::PLAYER)?.network;
        Ok(Self { network, book: book.unwrap_or_default(), kernels: Kernels::select_fastest() })
    }

    /// Returns the book's positions.
    pub fn get_book(&self) -> &[Position] {
        &self.book
    }

    /// Returns the chunk at `index` of the stream for `seed`: `CHUNK_LENGTH` samples with value 0,
    /// none in check. Consecutive ones are similar, which makes incremental labelling fast.
    pub fn generate_chunk(&self, mix: PositionMix, seed: u64, index: u64) -> Result<Vec<Sample>> {
        let rng = &mut create_random_stream(seed, "self-play", [index, mix as u64]);
        let (mut search, mut samples) = (Search::new(1)?, Vec::with_capacity(2 * CHUNK_LENGTH));
        let Network::Nnue(network) = &self.network else { unreachable!("`PLAYER` is an nnue") };
        let mut cache = AccumulatorCache::new(network);
        let sampling_interval = match mix {
            PositionMix::Nodes => NODE_INTERVAL,
            PositionMix::NodesAndPlayouts => PLAYOUT_INTERVAL,
        };
        while samples.len() < CHUNK_LENGTH {
            for node in self.play_game(&mut search, sampling_interval, rng)? {
                samples.push(Sample::new(&node, 0.0, None));
                if mix == PositionMix::NodesAndPlayouts {
                    dispatch!(self.kernels, backend => vectorized!(backend, record_playout(backend, &mut cache, node, rng, &mut samples)));
                }
            }
        }
        // Truncating would drop only the end of the last game, and so under-sample endgames.
        let (mut remaining, mut missing) = (samples.len(), CHUNK_LENGTH);
        samples.retain(|_| {
            let is_kept = rng.random_range(0..remaining) < missing;
            (remaining, missing) = (remaining - 1, missing - usize::from(is_kept));
            is_kept
        });
        Ok(samples)
    }

    /// Plays one game, and returns a random subset of the positions that its searches evaluated.
    fn play_game(
        &self,
        search: &mut Search,
        sampling_interval: u32,
        rng: &mut Pcg64,
    ) -> Result<Vec<Position>> {
        let recorder = Mutex::new((Pcg64::from_rng(rng), Vec::new()));
        let record_node = |position: &Position, score: Score| {
            let Ok(mut recorder) = recorder.lock() else { return };
            let (rng, nodes) = &mut *recorder;
            if rng.random_ratio(1, sampling_interval * get_rarity(score.get()))
                && is_accepted(position, rng)
            {
                nodes.push(position.clone());
            }
        };
        let limits = Limits { nodes: NODE_LIMITS.choose(rng).copied(), ..Limits::default() };
        let (mut history, mut takeback_count) = (vec![self.draw_opening(rng)?], 0);
        while let Some(game) = history.last().filter(|_| history.len() < MAX_GAME_PLIES) {
            if game.is_over() || game.get_position().get_halfmove_clock() > MAX_HALFMOVES {
                break;
            }
            let request = SearchRequest {
                on_evaluation: Some(&record_node),
                ..SearchRequest::new(game, &limits)
            };
            let result = search.choose_move(&self.network, request, &mut |_| {});
            let advantage = result.get_score().map_or(0, |score| score.get().abs());
            if advantage > 1500 || advantage > 500 && rng.random_bool(0.12) {
                break;
            }
            // Taking back a mistake keeps shallow games balanced into the endgame.
            let is_takeback = advantage > 300 && takeback_count < MAX_TAKEBACKS && rng.random();
            if is_takeback {
                history.truncate(history.len().saturating_sub(rng.random_range(3..12)).max(1));
                takeback_count += 1;
            }
            let game = &history[history.len() - 1];
            let is_random = is_takeback || rng.random_bool(RANDOM_MOVE_SHARE);
            let next_move =
                if is_random { draw_move(game.get_position(), rng) } else { result.best_move };
            let Some(next_move) = next_move else { break };
            history.push(game.with_move(next_move));
        }
        Ok(recorder.into_inner().map_or_default(|(_, nodes)| nodes))
    }

    /// Draws a book position, a double Chess960 start or the standard start, and plays random
    /// moves.
    fn draw_opening(&self, rng: &mut Pcg64) -> Result<Game> {
        let (position, ply_count) = match (rng.random_range(0..100), self.book.choose(rng)) {
            (0..10, _) => {
                let [mut board, black_start] =
                    [0; 2].map(|_| Board::chess960(rng.random_range(0..960)));
                board.extend(black_start.into_iter().filter(|(_, piece)| piece.color.is_black()));
                let setup = Setup { castling_rights: board.rooks(), board, ..Setup::initial() };
                (Position::from_setup(setup, CastlingMode::Chess960)?, 0..4)
            }
            (25.., Some(position)) => (position.clone(), 0..4),
            _ => (Position::default(), 2..10),
        };
        let mut game = Game::new(position);
        for _ in 0..rng.random_range(ply_count) {
            let Some(mv) = draw_move(game.get_position(), rng) else { break };
            game.make_move(mv);
        }
        Ok(game)
    }
}

/// The GPU trainer's feature lists hold at most 32 pieces.
fn check_piece_count(position: &Position) -> Result<()> {
    let piece_count = position.get_board().occupied().count();
    ensure!(piece_count <= 32, "the opening has {piece_count} pieces, expected at most 32");
    Ok(())
}

/// Draws a legal move: usually by the playout policy, and sometimes uniformly.
fn draw_move(position: &Position, rng: &mut Pcg64) -> Option<Move> {
    match rng.random_bool(0.75) {
        true => choose_playout_move(position, rng),
        false => position.list_legal_moves().choose(rng).copied(),
    }
}

/// Returns the factor by which positions with this score are sampled less often than level ones.
#[inline(always)]
fn get_rarity(centipawns: i32) -> u32 {
    1 << [250, 500, 900].into_iter().filter(|&limit| centipawns.abs() >= limit).count()
}

#[inline(always)]
fn is_accepted(position: &Position, rng: &mut Pcg64) -> bool {
    !position.is_in_check() && (rng.random_bool(TACTICAL_SHARE) || !has_winning_capture(position))
}

/// Plays a few moves from `position`, and appends some of the positions to `samples`.
#[inline(always)]
fn record_playout<B: Backend>(
    backend: B,
    cache: &mut AccumulatorCache,
    mut position: Position,
    rng: &mut Pcg64,
    samples: &mut Vec<Sample>,
) {
    if rng.random_bool(REMOVAL_SHARE) {
        position = remove_random_pieces(&position, rng).unwrap_or(position);
    }
    let mut next_sample_ply = rng.random_range(PLAYOUT_GAPS);
    for ply in 1..=rng.random_range(PLAYOUT_LENGTHS) {
        let Some(mv) = choose_playout_move(&position, rng) else { break };
        position.make_move(mv);
        if ply >= next_sample_ply && is_accepted(&position, rng) {
            let centipawns = cache
                .evaluate_board(backend, position.get_board(), position.get_side_to_move())
                .centipawns;
            if rng.random_ratio(1, get_rarity(centipawns)) {
                samples.push(Sample::new(&position, 0.0, None));
            } else if rng.random() {
                // A playout that has become lopsided tends to stay so.
                break;
            }
            next_sample_ply = ply + rng.random_range(PLAYOUT_GAPS);
        }
    }
}

/// Fails if the removal leaves the opponent's king in check.
fn remove_random_pieces(position: &Position, rng: &mut Pcg64) -> Result<Position> {
    let removal_share = 0.03 + 0.8 * rng.random::<f64>() * rng.random::<f64>();
    let mut setup =
        Setup { castling_rights: Bitboard::EMPTY, ep_square: None, ..position.to_setup() };
    for square in setup.board.occupied() & !setup.board.kings() {
        if rng.random_bool(removal_share) {
            setup.board.discard_piece_at(square);
        }
    }
    Position::from_setup(setup, CastlingMode::Chess960)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::nnue::get_stack_index;

    #[test]
    fn chunk_covers_every_phase_with_legal_and_mostly_quiet_positions() {
        let generate = || SelfPlay::new(None)?.generate_chunk(PositionMix::NodesAndPlayouts, 1, 0);
        let positions: Vec<_> = generate().unwrap().iter().map(Sample::to_position).collect();
        assert_eq!(positions.len(), CHUNK_LENGTH);
        assert!(!positions.iter().any(Position::is_in_check));
        assert!(
            positions.iter().filter(|position| has_winning_capture(position)).count()
                < CHUNK_LENGTH / 5
        );
        let stacks = positions.iter().map(|position| get_stack_index(position.get_board()));
        assert_eq!(std::collections::HashSet::<_>::from_iter(stacks).len(), 8);
    }
}
