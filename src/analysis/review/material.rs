//! The material that changes sides along a line.

use shakmaty::{Color, Move, Role};

use crate::game::{Position, get_material_gain, get_piece_value};

/// Later moves of a line are too uncertain to be given as a reason.
const MAX_PLIES: usize = 9;

/// A line up to its last capture or promotion, which no recapture follows.
pub struct Exchange {
    pub moves: Vec<Move>,
    /// For each role, the change in the first mover's pieces minus the change in the opponent's.
    balance: [i32; 6],
}

impl Exchange {
    /// Plays `line` from `position`, and keeps the shortest part that shows a lasting share of its
    /// result.
    pub fn from_line(position: &Position, line: &[Move]) -> Self {
        let mut exchanges = list_quiet_lengths(position, line)
            .into_iter()
            .rev()
            .map(|length| Self::from_moves(position, &line[..length]));
        let whole = exchanges.next().unwrap_or_else(|| Self::from_moves(position, &[]));
        let final_gain = whole.get_gain();
        exchanges
            .take_while(|part| final_gain != 0 && 2 * part.get_gain() / final_gain >= 1)
            .last()
            .unwrap_or(whole)
    }

    fn from_moves(position: &Position, moves: &[Move]) -> Self {
        let moves = moves.to_vec();
        let end = moves.iter().fold(position.clone(), |position, &mv| position.with_move(mv));
        let count_lead = |position: &Position, color: Color, role: Role| {
            let [own, opposing] = [color, !color]
                .map(|color| position.get_board().by_piece(role.of(color)).count() as i32);
            own - opposing
        };
        let mover = position.get_side_to_move();
        Self {
            moves,
            balance: Role::ALL
                .map(|role| count_lead(&end, mover, role) - count_lead(position, mover, role)),
        }
    }

    /// Returns the first mover's gain in centipawns.
    pub fn get_gain(&self) -> i32 {
        Role::ALL
            .into_iter()
            .zip(self.balance)
            .map(|(role, count)| count * get_piece_value(role))
            .sum()
    }

    /// Returns what the side that gains gets, such as `a rook for a knight and a pawn`.
    pub fn describe_material(&self) -> String {
        let list_pieces = |sign: i32| {
            let counts = Role::ALL.into_iter().zip(self.balance).rev();
            let names = counts.filter_map(|(role, count)| match sign * count {
                ..=0 => None,
                1 => Some(format!("a {}", get_role_name(role))),
                count => Some(format!("{count} {}s", get_role_name(role))),
            });
            Vec::from_iter(names).join(" and ")
        };
        let sign = self.get_gain().signum();
        match (list_pieces(sign), list_pieces(-sign)) {
            (won, given) if given.is_empty() => won,
            (won, given) => format!("{won} for {given}"),
        }
    }
}

/// Returns the lengths of `line` that end with a capture or a promotion after which play is quiet.
fn list_quiet_lengths(position: &Position, line: &[Move]) -> Vec<usize> {
    let (mut current, mut last_gain_length, mut lengths) = (position.clone(), 0, Vec::new());
    for (index, &mv) in line.iter().enumerate().take(MAX_PLIES) {
        current.make_move(mv);
        if get_material_gain(mv) > 0 {
            last_gain_length = index + 1;
        }
        let is_quiet = match line.get(index + 1) {
            Some(&reply) => {
                get_material_gain(reply) == 0
                    && !current.is_in_check()
                    && !current.with_move(reply).is_in_check()
            }
            None => !current
                .list_legal_moves()
                .into_iter()
                .any(|reply| current.is_see_at_least(reply, 1)),
        };
        lengths.extend(is_quiet.then_some(last_gain_length));
    }
    lengths
}

pub fn get_role_name(role: Role) -> &'static str {
    ["pawn", "knight", "bishop", "rook", "queen", "king"][role as usize - 1]
}
