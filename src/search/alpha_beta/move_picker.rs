//! Move ordering: a staged move picker that generates each kind of move on demand.

use arrayvec::ArrayVec;
use shakmaty::{Move, Role};

use super::history::{HistoryContext, MoveHistory, QuietScores};
use super::parameters::*;
use crate::game::{CheckSquares, MoveKind, PackedMove, Position, Threats, get_material_gain};

/// Exceeds the number of legal moves in any position. A move's index is the low 9 bits of its sort
/// key.
const MAX_MOVES: usize = 512;
const TAKEN: i32 = i32::MIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    TtMove,
    GenerateNoisy,
    GoodNoisy,
    GenerateQuiet,
    Quiet,
    BadNoisy,
}

/// The moves that a picker returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveSet {
    /// Captures and queen promotions, in one stage and without static exchange evaluation.
    Noisy,
    All,
}

/// The quiet moves that a picker still returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum QuietFilter {
    None,
    Checks,
    All,
}

/// The inputs of quiet move ordering.
#[derive(Clone, Copy)]
pub struct QuietOrdering {
    pub context: HistoryContext,
    pub threats: Threats,
    pub checks: CheckSquares,
    /// The killer move: the last quiet move that caused a beta cutoff at this ply.
    pub killer: PackedMove,
}

pub struct MovePicker {
    stage: Stage,
    tt_move: Option<Move>,
    move_set: MoveSet,
    quiet_filter: QuietFilter,
    moves: ArrayVec<Move, MAX_MOVES>,
    /// Each move's score above its complemented index, so that one maximum selects the best move,
    /// and among equals the first generated: that of the least valuable piece.
    sort_keys: ArrayVec<i32, MAX_MOVES>,
    noisy_count: usize,
    /// The indices of the deferred bad noisy moves, and the number already returned.
    bad_noisy_indices: ArrayVec<u16, MAX_MOVES>,
    bad_noisy_cursor: usize,
}

impl MovePicker {
    #[inline(always)]
    pub fn new(tt_move: Option<Move>, move_set: MoveSet) -> Self {
        let tt_move = tt_move
            .filter(|&mv| move_set == MoveSet::All || MoveKind::from_move(mv) == MoveKind::Noisy);
        Self {
            stage: Stage::TtMove,
            tt_move,
            move_set,
            quiet_filter: if move_set == MoveSet::All {
                QuietFilter::All
            } else {
                QuietFilter::None
            },
            moves: ArrayVec::new(),
            sort_keys: ArrayVec::new(),
            noisy_count: 0,
            bad_noisy_indices: ArrayVec::new(),
            bad_noisy_cursor: 0,
        }
    }

    #[inline(always)]
    pub fn skip_quiets(&mut self) {
        self.quiet_filter = QuietFilter::None;
    }

    #[inline(always)]
    pub fn skip_quiets_except_checks(&mut self) {
        self.quiet_filter = self.quiet_filter.min(QuietFilter::Checks);
    }

    /// Returns whether the last move was a noisy move that passed static exchange evaluation.
    #[inline(always)]
    pub fn was_last_move_good_noisy(&self) -> bool {
        self.stage == Stage::GoodNoisy
    }

    #[inline(always)]
    pub fn next_move(
        &mut self,
        position: &Position,
        history: &MoveHistory,
        ordering: &QuietOrdering,
    ) -> Option<Move> {
        loop {
            match self.stage {
                Stage::TtMove => {
                    self.stage = Stage::GenerateNoisy;
                    if self.tt_move.is_some() {
                        return self.tt_move;
                    }
                }
                Stage::GenerateNoisy => {
                    position.generate_moves(
                        MoveKind::Noisy,
                        #[inline(always)]
                        |mv| self.add_move(mv, score_noisy_move(history, position, mv)),
                    );
                    (self.noisy_count, self.stage) = (self.moves.len(), Stage::GoodNoisy);
                }
                Stage::GoodNoisy => match self.take_best_index(0) {
                    Some(index) if self.is_good_noisy(position, history, self.moves[index]) => {
                        return Some(self.moves[index]);
                    }
                    Some(index) if self.move_set == MoveSet::All => {
                        self.bad_noisy_indices.push(index as u16)
                    }
                    Some(_) => {}
                    None => self.stage = Stage::GenerateQuiet,
                },
                Stage::GenerateQuiet | Stage::Quiet if self.quiet_filter == QuietFilter::None => {
                    self.stage = Stage::BadNoisy
                }
                Stage::GenerateQuiet => {
                    let (ordering, scores) =
                        (*ordering, history.get_quiet_scores(&ordering.context));
                    position.generate_moves(
                        MoveKind::Quiet,
                        #[inline(always)]
                        |mv| self.add_move(mv, score_quiet_move(&scores, &ordering, mv)),
                    );
                    self.stage = Stage::Quiet;
                }
                Stage::Quiet if self.quiet_filter == QuietFilter::Checks => {
                    for index in self.noisy_count..self.moves.len() {
                        if !ordering.checks.gives_check(self.moves[index]) {
                            self.sort_keys[index] = TAKEN;
                        }
                    }
                    self.quiet_filter = QuietFilter::All;
                }
                Stage::Quiet => match self.take_best_index(self.noisy_count) {
                    Some(index) => return Some(self.moves[index]),
                    None => self.stage = Stage::BadNoisy,
                },
                Stage::BadNoisy => {
                    self.bad_noisy_cursor += 1;
                    return self
                        .bad_noisy_indices
                        .get(self.bad_noisy_cursor - 1)
                        .map(|&index| self.moves[usize::from(index)]);
                }
            }
        }
    }

    #[inline(always)]
    fn add_move(&mut self, mv: Move, score: i32) {
        self.sort_keys.push(score * MAX_MOVES as i32 + (MAX_MOVES - 1 - self.moves.len()) as i32);
        self.moves.push(mv);
    }

    #[inline(always)]
    fn take_best_index(&mut self, first: usize) -> Option<usize> {
        loop {
            let max_key =
                self.sort_keys[first..].iter().fold(TAKEN, |max_key, &rank| max_key.max(rank));
            let index = (max_key != TAKEN).then_some(!max_key as usize % MAX_MOVES)?;
            self.sort_keys[index] = TAKEN;
            if Some(self.moves[index]) != self.tt_move {
                return Some(index);
            }
        }
    }

    /// The SEE threshold falls as the move's capture history rises. Underpromotions are never good.
    #[inline(always)]
    fn is_good_noisy(&self, position: &Position, history: &MoveHistory, mv: Move) -> bool {
        let see_threshold = -history.get_capture_score(position.get_side_to_move(), mv)
            / good_capture_history_divisor()
            - good_capture_margin();
        mv.promotion().is_none_or(|role| role == Role::Queen)
            && (self.move_set == MoveSet::Noisy || position.is_see_at_least(mv, see_threshold))
    }
}

/// Most valuable victim (MVV), plus capture history.
#[inline(always)]
fn score_noisy_move(history: &MoveHistory, position: &Position, mv: Move) -> i32 {
    victim_weight() * get_material_gain(mv)
        + history.get_capture_score(position.get_side_to_move(), mv)
}

/// History, plus bonuses for the killer move, checks and escapes from a less valuable attacker.
#[inline(always)]
fn score_quiet_move(history: &QuietScores, ordering: &QuietOrdering, mv: Move) -> i32 {
    let threatened_squares = ordering.threats.get_attacks_by_lesser_pieces(mv.role());
    let escapes = i32::from(mv.from().is_some_and(|from| threatened_squares.contains(from)))
        - i32::from(threatened_squares.contains(mv.to()));
    history.get_score(mv)
        + threat_bonus() * escapes
        + check_bonus() * i32::from(ordering.checks.gives_check(mv) && escapes >= 0)
        + killer_bonus() * i32::from(ordering.killer == mv.into())
}

#[cfg(test)]
mod tests {
    use bytemuck::zeroed_box;
    use itertools::assert_equal;

    use super::super::history::PieceTo;
    use super::*;
    use crate::formats::{Castling, parse_fen};
    use crate::game::testing::generate_random_positions;

    /// White can win the queen or a pawn, lose the rook for a pawn, or promote.
    const FEN: &str = "7k/1P6/4p3/3p2pq/5N1P/8/8/K2R4 w";

    fn create_ordering(position: &Position) -> QuietOrdering {
        let (threats, checks) = (position.compute_threats(), position.compute_check_squares());
        let context = HistoryContext {
            side_to_move: position.get_side_to_move(),
            attacked: threats.all,
            earlier: [PieceTo::NONE; 3],
        };
        QuietOrdering { context, threats, checks, killer: PackedMove::NONE }
    }

    fn list_moves(
        mut picker: MovePicker,
        position: &Position,
        history: &MoveHistory,
        ordering: &QuietOrdering,
    ) -> Vec<String> {
        let moves = std::iter::from_fn(|| picker.next_move(position, history, ordering));
        moves.map(|mv| mv.to_uci(position.get_castling_mode()).to_string()).collect()
    }

    #[test]
    fn every_legal_move_is_picked_once_with_the_tt_move_first() {
        let history = zeroed_box::<MoveHistory>();
        for (index, position) in generate_random_positions(30, 2000).iter().enumerate() {
            let (legal_moves, ordering) = (position.list_legal_moves(), create_ordering(position));
            let tt_move = legal_moves.get(index % 40).copied();
            let mut picker = MovePicker::new(tt_move, MoveSet::All);
            let picked: Vec<_> =
                std::iter::from_fn(|| picker.next_move(position, &history, &ordering)).collect();
            assert!(tt_move.is_none_or(|mv| picked[0] == mv));
            assert!(
                picked.len() == legal_moves.len()
                    && legal_moves.iter().all(|mv| picked.contains(mv))
            );
        }
    }

    #[test]
    fn order_is_good_noisy_then_quiet_by_score_then_bad_noisy() {
        let (position, mut history) =
            (parse_fen(FEN, Castling::Detect).unwrap(), zeroed_box::<MoveHistory>());
        let parse = |text| position.parse_uci_move(text).unwrap();
        let ordering = QuietOrdering { killer: parse("a1a2").into(), ..create_ordering(&position) };
        history.update_move_history(&ordering.context, parse("a1b1"), 16_000);
        let moves = list_moves(MovePicker::new(None, MoveSet::All), &position, &history, &ordering);
        // Among equal victims the least valuable attacker is first.
        assert_eq!(moves[..4], ["f4h5", "b7b8q", "h4g5", "f4e6"]);
        let get_index = |text| moves.iter().position(|mv| mv == text).unwrap();
        // A check that escapes, history, the killer and an escape each precede a plain move.
        for favoured_move in ["f4g6", "a1b1", "a1a2", "f4d3"] {
            let expected = [favoured_move, "a1b2", "b7b8r", "d1d5"];
            assert!(expected.map(get_index).is_sorted(), "{moves:?}");
        }
        assert!(get_index("f4g6") < get_index("f4d3"));
    }

    #[test]
    fn noisy_set_has_no_quiet_move_or_underpromotion() {
        let (position, history) =
            (parse_fen(FEN, Castling::Detect).unwrap(), zeroed_box::<MoveHistory>());
        let (ordering, quiet_move) =
            (create_ordering(&position), position.parse_uci_move("a1a2").ok());
        let moves =
            list_moves(MovePicker::new(quiet_move, MoveSet::Noisy), &position, &history, &ordering);
        assert_equal(moves, ["f4h5", "b7b8q", "h4g5", "f4d5", "f4e6", "d1d5"]);
    }

    #[test]
    fn skipping_quiet_moves_can_keep_checks() {
        let position = parse_fen(FEN, Castling::Detect).unwrap();
        let mut picker = MovePicker::new(None, MoveSet::All);
        picker.skip_quiets_except_checks();
        let moves = list_moves(picker, &position, &zeroed_box(), &create_ordering(&position));
        let is_quiet = |text: &&String| {
            MoveKind::from_move(position.parse_uci_move(text).unwrap()) == MoveKind::Quiet
        };
        assert_equal(moves.iter().filter(is_quiet), ["f4g6"]);
    }

    #[test]
    fn skipping_quiet_moves_keeps_bad_noisy_moves() {
        let (position, mut picker) =
            (parse_fen(FEN, Castling::Detect).unwrap(), MovePicker::new(None, MoveSet::All));
        picker.skip_quiets();
        let moves = list_moves(picker, &position, &zeroed_box(), &create_ordering(&position));
        assert!(moves.contains(&"d1d5".into()) && !moves.contains(&"a1a2".into()), "{moves:?}");
    }
}
