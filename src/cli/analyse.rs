//! `bearfly analyse`

use std::io;

use anyhow::Result;
use bearfly::formats::pgn::format_line;
use bearfly::game::Position;
use bearfly::platform::threads::get_core_count;
use bearfly::search::{Bound, Limits, Report, Search, SearchRequest, Variation};
use console::Term;

use super::arguments::{GameArgument, LimitArguments, ModelArgument};

const DEFAULT_MILLISECONDS: i64 = 5000;
const HASH_MEGABYTES: usize = 128;

#[derive(Debug, clap::Args)]
#[command(after_help = "Without a limit, it searches for 5 seconds. Scores are White's, in pawns.")]
pub struct Arguments {
    #[command(flatten)]
    game: GameArgument,
    /// How many of the best moves to show
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    lines: u8,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    model: ModelArgument,
    /// Threads [default: all cores]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let (game, terminal) = (arguments.game.parse_game()?, Term::stdout());
    let position = game.get_position();
    terminal.write_line(&position.to_fen())?;
    if let Some((result, cause)) = game.describe_ending() {
        return Ok(terminal.write_line(&format!("The game is over: {result} by {cause}."))?);
    }
    let (network, mut search) =
        (arguments.model.load_scoring_network()?, Search::new(HASH_MEGABYTES)?);
    search.set_thread_count(arguments.threads.map_or_else(get_core_count, usize::from))?;
    let default_limits = Limits { move_time: Some(DEFAULT_MILLISECONDS), ..Limits::default() };
    let limits = arguments.limits.get_limits().unwrap_or(default_limits);
    let line_count = usize::from(arguments.lines).min(position.list_legal_moves().len());
    let (mut lines, mut printed_count, mut outcome) = (Vec::new(), 0, Ok(()));
    let request = SearchRequest { line_count, ..SearchRequest::new(&game, &limits) };
    search.choose_move(&network, request, &mut |report| {
        report.update_lines(&mut lines);
        if let Report::Variation(Variation { rank, .. }) = report
            && rank == line_count
            && outcome.is_ok()
        {
            outcome = print_lines(&terminal, position, &lines, printed_count);
            printed_count = lines.len() + 1;
        }
    });
    Ok(outcome?)
}

/// On a terminal, the lines replace the `printed_count` rows of the previous depth.
fn print_lines(
    terminal: &Term,
    position: &Position,
    lines: &[Variation],
    printed_count: usize,
) -> io::Result<()> {
    let Variation { depth, statistics, .. } = &lines[0];
    let mut rows = vec![format!(
        "depth {depth}, {} nodes, {:.1} s",
        statistics.nodes,
        statistics.elapsed.as_secs_f32()
    )];
    for Variation { score, bound, moves, .. } in lines {
        let score = position.get_side_to_move().fold_wb(*score, -*score).format_pawns();
        let prefix = if *bound == Bound::Exact { "" } else { "~" };
        rows.push(format!(
            "{:>8}  {}",
            format!("{prefix}{score}"),
            format_line(position, moves).join(" ")
        ));
    }
    let mut width = usize::MAX;
    if terminal.is_term() {
        terminal.clear_last_lines(printed_count)?;
        width = terminal.size().1.into();
    }
    rows.iter().try_for_each(|row| terminal.write_line(&console::truncate_str(row, width, "…")))
}
