//! An exhaustive search for short mates. PUCT's proofs are sound, but not the shortest.

use shakmaty::Move;

use crate::game::Game;
use crate::search::limits::EXHAUSTIVE_MATE_MOVES;
use crate::search::{
    Bound, Clock, MoveChoice, Report, Score, SearchContext, SearchStatistics, Variation,
};

/// For `go mate`, reports and returns the shortest mate by either side within
/// [`EXHAUSTIVE_MATE_MOVES`].
pub fn search_mate(context: SearchContext, report: &mut dyn FnMut(Report)) -> Option<MoveChoice> {
    let mate_moves = context.limits.mate.filter(|_| context.line_count == 1)?;
    let (root_moves, mut nodes) = (context.list_root_moves(), 0);
    let game = context.game.without_record();
    let (depth, moves) =
        (1..=2 * mate_moves.min(EXHAUSTIVE_MATE_MOVES) as usize).find_map(|plies| {
            Some((plies, find_mating_line(&game, &root_moves, plies, context.clock, &mut nodes)?))
        })?;
    let choice =
        MoveChoice { best_move: moves.first().copied(), ponder_move: moves.get(1).copied(), nodes };
    report(Report::Variation(Variation {
        rank: 1,
        depth,
        selective_depth: depth,
        score: if depth % 2 == 1 {
            Score::from_mate_ply(depth)
        } else {
            Score::from_mated_ply(depth)
        },
        bound: Bound::Exact,
        moves,
        statistics: SearchStatistics {
            nodes,
            elapsed: context.clock.get_elapsed(),
            ..SearchStatistics::default()
        },
    }));
    Some(choice)
}

/// Returns a forced mate in `plies` that starts with one of `moves`, given that there is no shorter
/// one. The side to move gives the mate if `plies` is odd, and otherwise takes the longest defence.
fn find_mating_line(
    game: &Game,
    moves: &[Move],
    plies: usize,
    clock: &Clock,
    nodes: &mut u64,
) -> Option<Vec<Move>> {
    *nodes += 1;
    if plies == 1 {
        return game.get_position().find_mate_in_one(moves).map(|mv| vec![mv]);
    }
    if moves.is_empty() || clock.should_stop() {
        return None;
    }
    let mut search_move = |mv: Move, plies: usize| {
        let after = Some(game.with_move(mv)).filter(|after| !after.is_drawn())?;
        let line = find_mating_line(
            &after,
            &after.get_position().list_legal_moves(),
            plies,
            clock,
            nodes,
        )?;
        Some([vec![mv], line].concat())
    };
    if plies % 2 == 1 {
        return moves.iter().find_map(|&mv| search_move(mv, plies - 1));
    }
    let defences =
        moves.iter().map(|&mv| (1..plies).step_by(2).find_map(|plies| search_move(mv, plies)));
    defences.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(Vec::len)
}
