//! Why a move is a mistake. Each statement comes from playing the search's lines on the board.

use shakmaty::{Move, Role, Square};

use super::evaluation::PositionEvaluation;
use super::material::{Exchange, get_role_name};
use crate::formats::pgn::format_line;
use crate::game::{Game, Position, get_piece_value};
use crate::search::Score;

/// Less than this many centipawns of material does not explain a mistake.
const MIN_MATERIAL: i32 = 100;
/// A pawn does not explain a much larger fall in the score: this many times the material.
const MAX_SCORE_PER_MATERIAL: i32 = 6;

/// Returns one sentence on `played_move`, from the evaluations `before` and `after` it.
pub fn explain_mistake(
    game: &Game,
    played_move: Move,
    before: &PositionEvaluation,
    after: &PositionEvaluation,
) -> String {
    let (position, game_after) = (game.get_position(), game.with_move(played_move));
    let position_after = game_after.get_position();
    let format_moves = |position: &Position, moves: &[Move]| format_line(position, moves).join(" ");
    if let Some((_, cause)) = game_after.describe_ending() {
        return format!("It allows a draw by {cause}.");
    }
    if let Some(moves @ 1..) = after.score.get_mate_moves()
        && !before.score.is_loss()
    {
        return format!(
            "It allows mate in {moves}: {}.",
            format_moves(position_after, &after.line)
        );
    }
    if let Some(moves @ 1..) = before.score.get_mate_moves()
        && !after.score.is_loss()
    {
        return format!("It misses mate in {moves}: {}.", format_moves(position, &before.line));
    }

    let played = Exchange::from_line(position, &[&[played_move], &after.line[..]].concat());
    let better = Exchange::from_line(position, &before.line);
    let material_difference = better.get_gain() - played.get_gain();
    let score_difference = (before.score.get() + after.score.get()).min(1500);
    if material_difference >= MIN_MATERIAL.max(score_difference / MAX_SCORE_PER_MATERIAL) {
        let (material, verb) =
            (played.describe_material(), describe_refutation(position, &played.moves));
        return match verb.filter(|_| -played.get_gain() >= better.get_gain()) {
            Some(verb) => format!(
                "It {verb}: {} wins {material}.",
                format_moves(position_after, &played.moves[1..])
            ),
            None => format!(
                "It misses {}, which wins {}.",
                format_moves(position, &better.moves),
                better.describe_material()
            ),
        };
    }

    let format_score =
        |score: Score| position.get_side_to_move().fold_wb(score, -score).format_pawns();
    let reply = after
        .line
        .first()
        .map_or_default(|&reply| format!(" after {}", format_moves(position_after, &[reply])));
    format!(
        "The evaluation goes from {} to {}{reply}.",
        format_score(before.score),
        format_score(-after.score)
    )
}

/// Returns what the first of `moves` does wrong, if the others are its refutation.
fn describe_refutation(position: &Position, moves: &[Move]) -> Option<String> {
    let &[played_move, reply, ..] = moves else { return None };
    let position_after = position.with_move(played_move);
    let is_hanging = position_after.is_see_at_least(reply, MIN_MATERIAL)
        && reply.capture().map(get_piece_value) > played_move.capture().map(get_piece_value);
    Some(match reply.capture() {
        Some(role) if is_hanging && !reply.is_en_passant() => {
            format!("hangs the {} on {}", get_role_name(role), reply.to())
        }
        _ => match find_forked_roles(&position_after, &moves[1..]) {
            Some([first, second]) => format!("allows a fork of the {first} and the {second}"),
            None => "loses material".into(),
        },
    })
}

/// Returns the two most valuable targets, if the first of `moves` attacks several pieces and its
/// piece then captures one of them.
fn find_forked_roles(position: &Position, moves: &[Move]) -> Option<[&'static str; 2]> {
    let &[fork, _, capture, ..] = moves else { return None };
    let (after, attacker) = (position.with_move(fork), position.get_side_to_move());
    let board = after.get_board();
    let get_target = |square: Square| {
        let (role, is_defended) =
            (board.role_at(square)?, board.attacks_to(square, !attacker, board.occupied()).any());
        let is_target = role == Role::King
            || !is_defended
            || get_piece_value(role) > get_piece_value(fork.role());
        is_target.then_some((role, square))
    };
    let mut targets = Vec::from_iter(
        (board.attacks_from(fork.to()) & board.by_color(!attacker))
            .into_iter()
            .filter_map(get_target),
    );
    targets.sort();
    let is_target_captured = capture.is_capture()
        && capture.from() == Some(fork.to())
        && targets.iter().any(|target| target.1 == capture.to());
    let &[.., (second, _), (first, _)] = &targets[..] else { return None };
    is_target_captured.then(|| [first, second].map(get_role_name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Castling, parse_fen};

    /// `played` is the mistake with its refutation, and `scores` are the mover's.
    fn explain_lines(fen: &str, better: &str, played: &str, scores: [Score; 2]) -> String {
        let game = Game::new(parse_fen(fen, Castling::Detect).unwrap());
        let parse_line = |text: &str| {
            let mut position = game.get_position().clone();
            let parse_move = |word| {
                position.parse_any_notation(word).inspect(|&mv| position.make_move(mv)).unwrap()
            };
            Vec::from_iter(text.split(' ').map(parse_move))
        };
        let played = parse_line(played);
        let before = PositionEvaluation { score: scores[0], line: parse_line(better) };
        explain_mistake(
            &game,
            played[0],
            &before,
            &PositionEvaluation { score: -scores[1], line: played[1..].to_vec() },
        )
    }

    #[test]
    fn reasons_name_what_the_lines_show() {
        let [ahead, level, behind] = [400, 0, -400].map(Score::from_centipawns);
        for (fen, better, played, scores, expected) in [
            (
                "4k3/8/4p3/8/8/2N5/8/4K3 w",
                "Kd2 Kd7",
                "Nd5 exd5 Kd2",
                [level, behind],
                "It hangs the knight on d5: 1... exd5 wins a knight.",
            ),
            (
                "r3k3/7p/8/3N4/8/8/8/4K3 b",
                "Kd7 Kd2",
                "h6 Nc7+ Kd7 Nxa8 Kc6",
                [level, behind],
                "It allows a fork of the king and the rook: 2. Nc7+ Kd7 3. Nxa8 wins a rook.",
            ),
            (
                "4k3/4p3/3r4/8/4N3/8/8/4K3 w",
                "Nxd6+ exd6 Kd2",
                "Ke2 Kd7",
                [ahead, level],
                "It misses 1. Nxd6+ exd6, which wins a rook for a knight.",
            ),
            (
                "6k1/5ppp/8/8/8/8/8/R3K3 w",
                "Ra8#",
                "Kd2 h6",
                [Score::from_mate_ply(1), ahead],
                "It misses mate in 1: 1. Ra8#.",
            ),
            (
                "6k1/5ppp/8/8/8/8/8/R3K3 b",
                "h6",
                "Kh8 Ra8#",
                [behind, Score::from_mated_ply(1)],
                "It allows mate in 1: 2. Ra8#.",
            ),
            (
                "7k/8/8/5Q2/8/8/8/K7 w",
                "Qd7",
                "Qf7",
                [ahead, level],
                "It allows a draw by stalemate.",
            ),
            // An even trade is not a loss, even where the line ends before the recapture.
            (
                "3rk3/8/8/8/8/8/8/R3K3 w",
                "Ke2",
                "Rd1 Rxd1+",
                [level, behind],
                "The evaluation goes from +0.00 to -4.00 after 1... Rxd1+.",
            ),
        ] {
            assert_eq!(explain_lines(fen, better, played, scores), expected);
        }
    }
}
