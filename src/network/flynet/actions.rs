//! The policy's vocabulary: UCI strings in byte order, indexed by arithmetic.

use shakmaty::uci::UciMove;
use shakmaty::{CastlingMode, Move, Rank, Role, Square};

/// All pairs of distinct squares, and four promotions for each pair on the last two ranks.
pub const ACTION_COUNT: usize = 64 * 63 + 2 * 64 * 4;

const PROMOTIONS: [Role; 4] = [Role::Bishop, Role::Knight, Role::Queen, Role::Rook];

/// The vocabulary in order, and for each pair of squares the index of its plain move.
struct Vocabulary {
    moves: [(Square, Square, Option<Role>); ACTION_COUNT],
    index: [[u16; 64]; 64],
}

static VOCABULARY: Vocabulary = {
    let mut moves = [(Square::A1, Square::A1, None); ACTION_COUNT];
    let mut index = [[0; 64]; 64];
    let (mut pair, mut count) = (0, 0);
    while pair < 64 * 64 {
        // Names sort by file first, which is the order of squares flipped along the diagonal.
        let from = Square::new(pair / 64).flip_diagonal();
        let to = Square::new(pair % 64).flip_diagonal();
        if pair / 64 != pair % 64 {
            index[from as usize][to as usize] = count as u16;
            let promotes = matches!(
                (from.rank(), to.rank()),
                (Rank::Seventh, Rank::Eighth) | (Rank::Second, Rank::First)
            );
            let mut variant = 0;
            while variant <= if promotes { PROMOTIONS.len() } else { 0 } {
                moves[count] =
                    (from, to, if variant == 0 { None } else { Some(PROMOTIONS[variant - 1]) });
                (variant, count) = (variant + 1, count + 1);
            }
        }
        pair += 1;
    }
    Vocabulary { moves, index }
};

/// The index of a move. A greater index is a greater UCI string.
#[inline(always)]
pub fn encode_action(mv: Move, mode: CastlingMode) -> usize {
    let UciMove::Normal { from, to, promotion } = mv.to_uci(mode) else {
        unreachable!("chess has no drops or passes")
    };
    let variant =
        PROMOTIONS.iter().position(|&role| Some(role) == promotion).map_or(0, |at| at + 1);
    usize::from(VOCABULARY.index[from as usize][to as usize]) + variant
}

/// The move that an index stands for.
pub fn decode_action(action: usize) -> Option<UciMove> {
    VOCABULARY.moves.get(action).map(|&(from, to, promotion)| UciMove::Normal {
        from,
        to,
        promotion,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::testing::generate_random_positions;
    use crate::network::manifest::Checksum;

    #[test]
    fn action_vocabulary_matches_upstream() {
        let names: Vec<_> = (0..).map_while(decode_action).map(|mv| mv.to_string()).collect();
        assert_eq!(
            Checksum::from_reader(names.join("\n").as_bytes()).unwrap().sha256.unwrap(),
            "155d8b76cf250f027eab209d04c1c7757ef985d79147ba115d6b9e4b56c6d98a"
        );
    }

    #[test]
    fn legal_moves_round_trip_through_actions() {
        for position in generate_random_positions(7, 3000) {
            let mode = position.get_castling_mode();
            for mv in position.list_legal_moves() {
                assert_eq!(decode_action(encode_action(mv, mode)), Some(mv.to_uci(mode)));
            }
        }
    }
}
