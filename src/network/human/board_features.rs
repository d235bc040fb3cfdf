//! What a person notices about a move: what it captures, attacks, rescues and leaves hanging.

use shakmaty::{Bitboard, Board, Color, Move, Role, Square, attacks};

use super::Observation;
use super::feature_list::{Category, FeatureList};
use crate::game::{Position, get_piece_value};

/// `hanging` holds the side to move's pieces that can be won before the move.
#[inline(always)]
pub fn add_board_features(
    list: &mut FeatureList,
    observation: &Observation,
    mv: Move,
    hanging: Bitboard,
) {
    let (position, from) = (observation.position, mv.from().unwrap_or(mv.to()));
    let after = position.with_move(mv);
    let role = Category::new(mv.role() as usize - 1, 6);
    add_geometry(list, position, mv, role);
    add_sequence(list, observation, mv);

    let capture = Category::from_role(mv.capture());
    let exchange_thresholds = [-400, -150, 0, 50, 150, 400].into_iter();
    let exchange = exchange_thresholds.take_while(|&gain| position.is_see_at_least(mv, gain));
    list.add_categories([role, capture]);
    list.add_categories([Category::new(exchange.count(), 7), capture]);
    list.add_categories([Category::from_role(mv.promotion()), Category::from_flag(mv.is_castle())]);
    let check_kind =
        [after.is_in_check(), after.is_checkmate()].into_iter().filter(|&is| is).count();
    list.add_categories([role, Category::new(check_kind, 3)]);

    let (mover, board, board_after) =
        (position.get_side_to_move(), position.get_board(), after.get_board());
    list.add_categories([role, classify_safety(board, from, mover)]);
    list.add_categories([role, classify_safety(board_after, mv.to(), mover)]);
    let still_hanging = find_hanging_pieces(board_after, mover).without(mv.to());
    list.add_categories([
        Category::from_role(get_highest_role(board, hanging)),
        Category::from_role(get_highest_role(board_after, still_hanging)),
        Category::from_flag(hanging.contains(from)),
    ]);

    let (attacks_before, attacks_after) =
        (board.attacks_from(from), board_after.attacks_from(mv.to()));
    let targets = attacks_after & !attacks_before & board_after.by_color(!mover) & !board.kings();
    let threatened = find_hanging_pieces(board_after, !mover);
    let new_threats = threatened & !find_hanging_pieces(board, !mover);
    list.add_categories([role, Category::from_role(get_highest_role(board, targets))]);
    list.add_categories([
        Category::from_role(get_highest_role(board, new_threats)),
        Category::new(threatened.count(), 3),
        Category::from_flag(after.is_in_check()),
    ]);
    let mobility_gain = attacks_after.count() as i32 - attacks_before.count() as i32;
    list.add_categories([role, Category::from_limits(mobility_gain, &[-4, -1, 2, 5])]);
    let king_zone = attacks::king_attacks(after.get_king_square());
    list.add_categories([
        role,
        Category::new((attacks_after & king_zone).count(), 4),
        Category::from_flag(after.get_pinned().any()),
    ]);
}

/// Squares are seen from the mover's side of the board.
#[inline(always)]
fn add_geometry(list: &mut FeatureList, position: &Position, mv: Move, role: Category) {
    let (mover, board) = (position.get_side_to_move(), position.get_board());
    let orient_square = |square: Square| mover.fold_wb(square, square.flip_vertical());
    let [from, to] = [mv.from().unwrap_or(mv.to()), mv.to()].map(orient_square);
    let is_endgame = Category::from_flag((board.occupied() & !board.pawns()).count() <= 7);
    list.add_categories([role, Category::new(from.into(), 64), is_endgame]);
    list.add_categories([role, Category::new(to.into(), 64), is_endgame]);
    list.add_categories([
        role,
        Category::from_limits(to.rank() - from.rank(), &[-3, -1, 0, 1, 2, 3, 5]),
        Category::new(to.file().distance(from.file()) as usize, 5),
    ]);
    for king in [mover, !mover].map(|color| board.king_of(color).map(orient_square)) {
        let approach = king.map_or(0, |king| from.distance(king) as i32 - to.distance(king) as i32);
        list.add_categories([
            role,
            Category::from_distance(to, king),
            Category::from_limits(approach, &[0, 1]),
        ]);
    }
    let own_pawns = board.by_piece(mover.pawn());
    let [has_own_pawn, has_opposing_pawn] = [own_pawns, board.pawns() & !own_pawns].map(|pawns| {
        Category::from_flag(pawns.without(mv.from().unwrap_or(mv.to())).intersects(mv.to().file()))
    });
    list.add_categories([role, has_own_pawn, has_opposing_pawn, is_endgame]);
}

/// People answer the last move, and continue their own.
#[inline(always)]
fn add_sequence(list: &mut FeatureList, observation: &Observation, mv: Move) {
    let Observation { position, earlier_moves: [last_move, own_move], .. } = *observation;
    let (from, to, last_square) = (mv.from().unwrap_or(mv.to()), mv.to(), last_move.map(Move::to));
    list.add_categories([
        Category::from_distance(to, last_square),
        Category::from_flag(mv.is_capture()),
        Category::from_flag(last_move.is_some_and(Move::is_capture)),
    ]);
    let last_attacks =
        last_square.map_or_default(|square| position.get_board().attacks_from(square));
    let piece = mv.role().of(position.get_side_to_move());
    let attacks_after = attacks::attacks(to, piece, position.get_board().occupied().without(from));
    list.add_categories(
        [
            last_attacks.contains(from),
            last_attacks.contains(to),
            last_square.is_some_and(|square| attacks_after.contains(square)),
            (attacks_after & last_attacks).intersects(position.get_board().by_color(piece.color)),
        ]
        .map(Category::from_flag),
    );
    let (own_origin, own_square) = (own_move.and_then(Move::from), own_move.map(Move::to));
    list.add_categories([
        Category::from_distance(from, own_square),
        Category::from_distance(to, own_origin),
    ]);
    let own_attacks = own_square.map_or_default(|square| position.get_board().attacks_from(square));
    list.add_categories([
        Category::from_role(own_move.map(Move::role)),
        Category::from_role(Some(mv.role())),
        Category::from_flag(own_attacks.contains(to)),
    ]);
}

/// Returns the least valuable role that attacks `square`, and whether `owner` defends it.
#[inline(always)]
fn find_attacker_and_defence(board: &Board, square: Square, owner: Color) -> (Option<Role>, bool) {
    let attackers = board.attacks_to(square, !owner, board.occupied());
    let attacker = Role::ALL.into_iter().find(|&role| attackers.intersects(board.by_role(role)));
    (attacker, board.attacks_to(square, owner, board.occupied()).any())
}

#[inline(always)]
fn classify_safety(board: &Board, square: Square, owner: Color) -> Category {
    let (attacker, is_defended) = find_attacker_and_defence(board, square, owner);
    Category::new(2 * attacker.map_or(0, usize::from) + usize::from(is_defended), 14)
}

/// Returns the attacked pieces of `owner` that are undefended or worth more than an attacker.
#[inline(always)]
pub fn find_hanging_pieces(board: &Board, owner: Color) -> Bitboard {
    let mut attacked = Bitboard::EMPTY;
    board.by_color(!owner).for_each(|square| attacked |= board.attacks_from(square));
    let is_hanging = |&square: &Square| match find_attacker_and_defence(board, square, owner) {
        (_, false) => true,
        (None | Some(Role::King), _) => false,
        (Some(attacker), _) => {
            board.role_at(square).map(get_piece_value) > Some(get_piece_value(attacker))
        }
    };
    (attacked & board.by_color(owner) & !board.kings()).into_iter().filter(is_hanging).collect()
}

#[inline(always)]
pub fn get_highest_role(board: &Board, squares: Bitboard) -> Option<Role> {
    Role::ALL.into_iter().rfind(|&role| squares.intersects(board.by_role(role)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};

    #[test]
    fn hanging_pieces_are_undefended_or_attacked_by_a_lesser_piece() {
        // The rook is defended but attacked by a pawn, and the knight is defended against a rook.
        let position =
            parse_fen("r3k2r/8/8/3p4/N3R2B/1P3P2/8/4K3 b - -", Castling::Detect).unwrap();
        let hanging = find_hanging_pieces(position.get_board(), Color::White);
        assert_eq!(Vec::from_iter(hanging), [Square::E4]);
        let hanging = find_hanging_pieces(position.get_board(), Color::Black);
        assert_eq!(hanging, Bitboard::EMPTY);
        let position = parse_fen("4k2r/8/8/8/7B/8/8/4K3 b - -", Castling::Detect).unwrap();
        assert_eq!(
            Vec::from_iter(find_hanging_pieces(position.get_board(), Color::White)),
            [Square::H4]
        );
    }
}
