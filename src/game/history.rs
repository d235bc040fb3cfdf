//! A game: its initial position, its moves and its repetition history.

use shakmaty::zobrist::{Zobrist64, ZobristValue};
use shakmaty::{Color, Move, Position as _};

use super::{MoveKind, Note, Position};

/// A game with its tags, moves and annotations.
#[derive(Clone, Debug, Default)]
pub struct Game {
    /// The PGN tags, as names and values.
    pub tags: Vec<(String, String)>,
    /// The mainline's annotations in order, each with the number of moves before it.
    pub notes: Vec<(usize, Note)>,
    initial_position: Position,
    moves: Vec<Option<Move>>,
    position: Position,
    earlier_keys: Vec<u64>,
}

impl Game {
    /// A game that starts at `position`.
    pub fn new(position: Position) -> Self {
        Self {
            tags: Vec::new(),
            notes: Vec::new(),
            initial_position: position.clone(),
            moves: Vec::new(),
            position,
            earlier_keys: Vec::new(),
        }
    }

    /// Whether it started with castling rights that only Chess960 has.
    pub fn is_chess960(&self) -> bool {
        self.initial_position.get_castling_mode().is_chess960()
    }

    /// Returns the position before the first move.
    pub fn get_initial_position(&self) -> &Position {
        &self.initial_position
    }

    /// Returns the moves played so far, with `None` for a null move.
    pub fn get_moves(&self) -> &[Option<Move>] {
        &self.moves
    }

    /// Returns the value of the tag `name`, ignoring the case of the name.
    pub fn get_tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.0.eq_ignore_ascii_case(name)).map(|tag| tag.1.as_str())
    }

    /// Returns the rating in the `WhiteElo` or `BlackElo` tag, if it is a plausible number.
    pub fn get_rating(&self, color: Color) -> Option<usize> {
        let tag = self.get_tag(color.fold_wb("WhiteElo", "BlackElo"))?;
        // Lichess marks a provisional rating with a question mark.
        tag.trim().trim_end_matches('?').parse().ok().filter(|rating| (100..=4000).contains(rating))
    }

    /// Returns the last move and the move before it.
    pub fn get_last_moves(&self) -> [Option<Move>; 2] {
        [0, 1].map(|back| self.moves.iter().nth_back(back).copied().flatten())
    }

    /// Returns the game after its first `ply_count` moves, without tags or annotations.
    pub fn truncate_moves(&self, ply_count: usize) -> Self {
        let mut game = Self::new(self.initial_position.clone());
        self.moves.iter().take(ply_count).for_each(|&mv| game.replay_move(mv));
        game
    }

    /// Plays a move that was legal in a game with the same position. `None` is a null move.
    pub fn replay_move(&mut self, mv: Option<Move>) {
        match mv {
            Some(mv) => self.make_move(mv),
            None => self.make_null_move().unwrap_or_default(),
        }
    }

    /// Iterates over the position before each move, with that move.
    pub fn iter_plies(&self) -> impl Iterator<Item = (Position, Option<Move>)> {
        self.moves.iter().scan(self.initial_position.clone(), |position, &mv| {
            let after = match mv {
                Some(mv) => position.with_move(mv),
                None => position.with_recorded_null_move()?,
            };
            Some((std::mem::replace(position, after), mv))
        })
    }

    /// Plays a null move, as annotated games have them. It returns `None` when in check.
    pub fn make_null_move(&mut self) -> Option<()> {
        self.position = self.position.with_recorded_null_move()?;
        self.moves.push(None);
        self.earlier_keys.clear();
        Some(())
    }

    /// The current position.
    pub fn get_position(&self) -> &Position {
        &self.position
    }

    /// Returns the Zobrist keys of the earlier positions since the last zeroing move, oldest first.
    pub fn get_earlier_keys(&self) -> &[u64] {
        &self.earlier_keys
    }

    /// Plays a legal move.
    pub fn make_move(&mut self, mv: Move) {
        self.earlier_keys.push(self.position.get_keys().zobrist_key);
        self.moves.push(Some(mv));
        self.position.make_move(mv);
        if mv.is_zeroing() {
            self.earlier_keys.clear();
        }
    }

    /// The game after a legal move.
    pub fn with_move(&self, mv: Move) -> Self {
        let mut next = self.clone();
        next.make_move(mv);
        next
    }

    /// Returns the game from the current position on: the same repetition history, but no tags,
    /// annotations or moves.
    pub fn without_record(&self) -> Self {
        Self { earlier_keys: self.earlier_keys.clone(), ..Self::new(self.position.clone()) }
    }

    /// Returns whether `mv` leads to a position that has occurred before.
    pub fn is_repeated_by(&self, mv: Move) -> bool {
        self.earlier_keys.contains(&self.position.with_move(mv).get_keys().zobrist_key)
    }

    /// Returns [`Self::get_earlier_keys`] followed by the key of the current position.
    pub fn list_keys(&self) -> Vec<u64> {
        [&self.earlier_keys[..], &[self.position.get_keys().zobrist_key]].concat()
    }

    /// Returns whether both games have the same position, halfmove clock and repetition history.
    pub fn has_same_state(&self, other: &Self) -> bool {
        let state = |Self { position, .. }: &Self| {
            (
                position.get_keys().zobrist_key,
                position.get_halfmove_clock(),
                position.as_chess().castles().castling_rights(),
            )
        };
        state(self) == state(other) && self.earlier_keys == other.earlier_keys
    }

    /// Whether any position has come twice since the last capture or pawn move.
    pub fn has_repeated(&self) -> bool {
        let keys = self.list_keys();
        (1..=keys.len()).any(|end| iter_repetition_distances(&keys[..end], end).next().is_some())
    }

    /// Whether threefold repetition, fifty moves or insufficient material has drawn the game.
    pub fn is_drawn(&self) -> bool {
        let key = self.position.get_keys().zobrist_key;
        self.earlier_keys.iter().filter(|&&earlier_keys| earlier_keys == key).count() >= 2
            || self.position.is_drawn_without_history()
    }

    /// Returns the result and its cause in words, if the game has ended.
    pub fn describe_ending(&self) -> Option<(&'static str, &'static str)> {
        let position = &self.position;
        Some(match () {
            () if position.is_checkmate() => {
                (position.get_side_to_move().fold_wb("0-1", "1-0"), "checkmate")
            }
            () if !position.has_legal_move() => ("1/2-1/2", "stalemate"),
            () if position.as_chess().is_insufficient_material() => {
                ("1/2-1/2", "insufficient material")
            }
            () if position.get_halfmove_clock() >= 100 => ("1/2-1/2", "the fifty-move rule"),
            () if self.is_drawn() => ("1/2-1/2", "threefold repetition"),
            () => return None,
        })
    }

    /// Whether the game has ended, by mate, stalemate or a draw rule.
    pub fn is_over(&self) -> bool {
        self.is_drawn() || self.position.list_legal_moves().is_empty()
    }
}

/// Iterates over the distances, in plies, to earlier occurrences of the last of `keys`, nearest
/// first. It looks back at most `reversible_plies`.
#[inline(always)]
pub fn iter_repetition_distances(
    keys: &[u64],
    reversible_plies: usize,
) -> impl Iterator<Item = usize> {
    let last = keys.len() - 1;
    // Beyond 100 plies the game is drawn by the fifty-move rule.
    (4..reversible_plies.min(last).min(100) + 1)
        .step_by(2)
        .filter(move |back| keys[last - back] == keys[last])
}

impl Position {
    /// Returns whether one move leads back to one of `keys`, which end with this position's and
    /// are separated only by reversible moves.
    #[inline(always)]
    pub fn can_reach_earlier_key(&self, keys: &[u64]) -> bool {
        let (last, turn_key) = (keys.len() - 1, Zobrist64::zobrist_for_white_turn().0);
        let mut opponent_changes = keys[last] ^ keys[last - 1] ^ turn_key;
        (3..=last).step_by(2).any(|back| {
            opponent_changes ^= keys[last - back + 1] ^ keys[last - back] ^ turn_key;
            opponent_changes == 0 && self.has_quiet_move_to_key(keys[last - back])
        })
    }

    fn has_quiet_move_to_key(&self, key: u64) -> bool {
        let mut is_found = false;
        self.generate_moves(MoveKind::Quiet, |mv| is_found |= self.estimate_key_after(mv) == key);
        is_found
    }

    /// Returns whether the position is drawn by insufficient material or by the fifty-move rule.
    /// Checkmate takes precedence.
    #[inline(always)]
    pub fn is_drawn_without_history(&self) -> bool {
        let board = self.get_board();
        if self.get_halfmove_clock() >= 100 {
            return !self.is_checkmate();
        }
        (board.pawns() | board.rooks_and_queens()).is_empty()
            && self.as_chess().is_insufficient_material()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};

    fn play_moves(fen: &str, moves: &str) -> Game {
        let mut game = Game::new(parse_fen(fen, Castling::Detect).unwrap());
        for text in moves.split_whitespace() {
            game.make_move(game.get_position().parse_uci_move(text).unwrap());
        }
        game
    }

    #[test]
    fn repetition_ignores_an_illegal_en_passant_target() {
        let start = Position::default().to_fen();
        assert!(!play_moves(&start, "e2e4 g8f6 g1f3 f6g8 f3g1").is_drawn());
        assert!(play_moves(&start, "e2e4 g8f6 g1f3 f6g8 f3g1 g8f6 g1f3 f6g8 f3g1").is_drawn());
    }

    #[test]
    fn earlier_key_is_reachable_only_by_one_legal_move() {
        for (moves, expected) in [
            ("e8e7 a1a4 e7e8", true),
            ("e8e7 a1a4 e7d8", false),
            ("e8e7 a1a4 e7d7 a4a5 d7e8", true),
            ("e8e7 a1a4 e7d7 a4b4 d7e8", false),
        ] {
            let game = play_moves("4k3/8/8/8/8/8/8/R3K3 b", moves);
            assert_eq!(
                game.get_position().can_reach_earlier_key(&game.list_keys()),
                expected,
                "{moves}"
            );
        }
    }

    #[test]
    fn checkmate_overrides_the_fifty_move_rule() {
        let fen = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80";
        assert!(play_moves(fen, "a1a7").is_drawn());
        assert!(!play_moves(fen, "a1a8").is_drawn());
        assert!(play_moves(fen, "a1a8").is_over());
    }
}
