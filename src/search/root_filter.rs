//! The choice of the root moves to search, by the tablebases and at the fifty-move limit.

use std::cmp::Reverse;

use shakmaty::Move;

use super::tablebases::{ProbedMove, RootProbe};
use super::{Limits, MoveChoice, Report, SearchContext, Variation};
use crate::game::{Game, Position};

/// The node limit of a preliminary search.
const PRELIMINARY_NODES: u64 = 20_000;

/// Runs alpha-beta or PUCT.
pub type TreeSearch<'a> = dyn FnMut(SearchContext, &mut dyn FnMut(Report)) -> MoveChoice + 'a;

/// Runs `search` on the root moves that are worth playing.
pub fn search_filtered_root(
    search: &mut TreeSearch,
    context: SearchContext,
    report: &mut dyn FnMut(Report),
) -> MoveChoice {
    let search = &mut |context: SearchContext, report: &mut dyn FnMut(Report)| {
        search_with_tablebases(search, context, report)
    };
    match select_moves_at_fifty_move_limit(search, context) {
        Some(moves) => search_moves(search, context, moves, report),
        None => search(context, report),
    }
}

fn search_moves(
    search: &mut TreeSearch,
    context: SearchContext,
    search_moves: Vec<Move>,
    report: &mut dyn FnMut(Report),
) -> MoveChoice {
    let limits = &Limits { search_moves, ..context.limits.clone() };
    search(SearchContext { limits, ..context }, report)
}

/// Returns the best move and the lines of a short search that reports nothing.
fn run_preliminary_search(
    search: &mut TreeSearch,
    context: SearchContext,
) -> (Option<Move>, Vec<Variation>) {
    let (limits, mut lines) = (&context.limits.with_node_limit(PRELIMINARY_NODES), Vec::new());
    let choice =
        search(SearchContext { limits, ..context }, &mut |event| event.update_lines(&mut lines));
    (choice.best_move, lines)
}

/// At the limit every move that does not reset the halfmove clock scores as a draw, but the draw
/// may go unclaimed. This keeps those of them that are best with the clock at 0, and the others.
fn select_moves_at_fifty_move_limit(
    search: &mut TreeSearch,
    context: SearchContext,
) -> Option<Vec<Move>> {
    let position =
        Some(context.game.get_position()).filter(|position| position.get_halfmove_clock() >= 99)?;
    let (mut moves, reversible): (Vec<_>, Vec<_>) =
        context.list_root_moves().into_iter().partition(|mv| mv.is_zeroing());
    let mut setup = position.to_setup();
    setup.halfmoves = 0;
    let game = &Game::new(Position::from_setup(setup, position.get_castling_mode()).ok()?);
    let limits = &Limits { search_moves: reversible, ..context.limits.clone() };
    let (best_move, lines) =
        run_preliminary_search(search, SearchContext { game, limits, ..context });
    moves.extend(best_move.into_iter().chain(lines.iter().map(|line| line.moves[0])));
    Some(moves)
}

/// If the tablebases hold the root, plays a move that keeps its result, and ranks the lines by
/// result.
fn search_with_tablebases(
    search: &mut TreeSearch,
    mut context: SearchContext,
    report: &mut dyn FnMut(Report),
) -> MoveChoice {
    let Some(tablebases) = context.tablebases else { return search(context, report) };
    let probe = tablebases.probe_root(context.game, &context.list_root_moves());
    let report = &mut |mut event| {
        if let Report::Variation(line) = &mut event {
            line.statistics.tablebase_hits = Some(tablebases.get_hit_count());
        }
        tablebases.take_probe_errors().into_iter().map(Report::Notice).for_each(&mut *report);
        report(event);
    };
    let Some(RootProbe { mut moves, has_distances }) = probe else {
        return search(context, report);
    };
    // WDL probes in the tree would score all winning lines alike, and hide the mate.
    context.tablebases = context.tablebases.filter(|_| !has_distances);
    if context.game.has_repeated() {
        // The fastest way to a zeroing move can be a sacrifice, so a mate is a candidate too.
        let (_, lines) = run_preliminary_search(search, SearchContext { line_count: 1, ..context });
        let mating_move = lines
            .first()
            .filter(|line| line.score.get_mate_moves() > Some(0))
            .map(|line| line.moves[0]);
        moves.iter_mut().for_each(|probed| probed.is_candidate |= Some(probed.mv) == mating_move);
    }
    search_probed_moves(search, context, moves, report)
}

/// Searches the candidates, or all `moves` if the candidates are fewer than the lines requested.
fn search_probed_moves(
    search: &mut TreeSearch,
    context: SearchContext,
    mut moves: Vec<ProbedMove>,
    report: &mut dyn FnMut(Report),
) -> MoveChoice {
    let mut line_count = moves.len();
    if moves.iter().filter(|probed| probed.is_candidate).count() >= context.line_count {
        moves.retain(|probed| probed.is_candidate);
        line_count = context.line_count;
    }
    let find_probe = |mv: Move| moves.iter().find(|probed| probed.mv == mv);
    let report_ranked_lines = |lines: &mut [Variation], report: &mut dyn FnMut(Report)| {
        lines.sort_by_key(|line| {
            Reverse(find_probe(line.moves[0]).map(|probed| (probed.is_candidate, probed.outcome)))
        });
        for (line, rank) in lines.iter().zip(1..=context.line_count) {
            let proven_score = find_probe(line.moves[0]).and_then(|probed| probed.proven_score);
            let score = proven_score.filter(|_| !line.score.is_mate()).unwrap_or(line.score);
            report(Report::Variation(Variation { rank, score, ..line.clone() }));
        }
    };
    let mut lines = Vec::new();
    let mut collect_lines = |event: Report| {
        event.update_lines(&mut lines);
        match event {
            Report::Variation(line) if line.rank == line_count => {
                report_ranked_lines(&mut lines, report)
            }
            Report::Variation(_) => {}
            _ => report(event),
        }
    };
    let root_moves = moves.iter().map(|probed| probed.mv).collect();
    let choice = search_moves(
        search,
        SearchContext { line_count, ..context },
        root_moves,
        &mut collect_lines,
    );
    // The search stopped before it had a line for each move.
    if lines.len() < line_count {
        report_ranked_lines(&mut lines, report);
    }
    // A network with raw outputs reports no lines.
    let best_line = lines.first().map_or_default(|line| &line.moves[..]);
    let mut preferences = best_line
        .first()
        .copied()
        .into_iter()
        .chain(choice.best_move)
        .chain(moves.iter().map(|probed| probed.mv));
    let best_move =
        preferences.find(|&mv| find_probe(mv).is_some_and(|probed| probed.is_candidate));
    let ponder_move = best_line.get(1).copied().filter(|_| best_line.first().copied() == best_move);
    MoveChoice { best_move, ponder_move, ..choice }
}
