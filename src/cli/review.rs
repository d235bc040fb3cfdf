//! `bearfly review`

use std::fs::File;
use std::io::{Read, Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bearfly::analysis::review::{GameReview, PAGE_PREFIX, Reviewer, annotate_game, render_page};
use bearfly::data::inputs::{InputReader, STANDARD_INPUT, open_pgn_file};
use bearfly::formats::pgn::{PgnError, format_game};
use bearfly::game::Game;
use bearfly::platform::output::write_file_atomically;
use bearfly::platform::threads::build_search_pool;
use bearfly::search::{HumanModel, Limits};
use indicatif::ProgressBar;
use rayon::prelude::*;
use shakmaty::Color;

use super::arguments::{LimitArguments, ModelArgument, parse_rating};

const DEFAULT_NODES: u64 = 20_000;

#[derive(Debug, clap::Args)]
#[command(after_help = "Without a limit, each position gets 20,000 nodes.")]
pub struct Arguments {
    /// PGN files, or - for standard input
    #[arg(value_name = "FILE", default_value = STANDARD_INPUT)]
    files: Vec<PathBuf>,
    /// Also write a page with the board, a graph and the turning points
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Judge only this player's moves. Other games are printed as they are
    #[arg(long, value_name = "NAME")]
    player: Option<String>,
    /// Compare with players of this rating [default: each player's own, or 1500]
    #[arg(long, value_name = "RATING", value_parser = parse_rating)]
    elo: Option<usize>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    model: ModelArgument,
    /// Threads [default: all cores]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    if let Some(path) = &arguments.html {
        check_page_path(path).with_context(|| path.display().to_string())?;
    }
    let reviewer = Reviewer {
        network: arguments.model.load_scoring_network()?,
        human_model: HumanModel::load_release(None)?,
        limits: arguments
            .limits
            .get_limits()
            .unwrap_or(Limits::default().with_node_limit(DEFAULT_NODES)),
        player: arguments.player,
        rating: arguments.elo,
    };
    let (pool, bar) =
        (build_search_pool(arguments.threads.unwrap_or(0))?, ProgressBar::new_spinner());
    bar.enable_steady_tick(Duration::from_millis(100));
    let (mut inputs, mut page_games, mut reviewed_count) = (InputReader::default(), Vec::new(), 0);
    for path in &arguments.files {
        let mut reader = match open_pgn_file(path) {
            Ok(reader) => reader,
            Err(error) => {
                inputs.record_error(error.context(path.display().to_string()));
                continue;
            }
        };
        loop {
            let batch = Vec::from_iter(reader.by_ref().take(pool.current_num_threads()));
            if batch.is_empty() {
                break;
            }
            bar.set_message(format!("{reviewed_count} games reviewed"));
            let review_entry = |entry: Result<_, PgnError>| {
                let (line, game) = entry.map_err(|error| error.with_file_name(path))?;
                let review = review_selected_game(&reviewer, &game)
                    .with_context(|| format!("{}:{line}", path.display()))?;
                anyhow::Ok((game, review))
            };
            for result in
                pool.install(|| batch.into_par_iter().map(review_entry).collect::<Vec<_>>())
            {
                let Ok((game, review)) =
                    result.map_err(|error| bar.suspend(|| inputs.record_error(error)))
                else {
                    continue;
                };
                let annotated = review.as_ref().map(|review| annotate_game(&game, review));
                bar.suspend(|| {
                    stdout().write_all(format_game(annotated.as_ref().unwrap_or(&game)).as_bytes())
                })?;
                reviewed_count += usize::from(review.is_some());
                page_games.extend(
                    review.filter(|_| arguments.html.is_some()).map(|review| (game, review)),
                );
            }
        }
    }
    bar.finish_and_clear();
    if let Some(path) = arguments.html.filter(|_| reviewed_count > 0) {
        write_file_atomically(&path, render_page(&page_games).as_bytes())?;
    }
    inputs.check_error_count()?;
    let condition =
        reviewer.player.map_or_default(|name| format!(" whose White or Black tag is `{name}`"));
    ensure!(reviewed_count > 0, "there is no game{condition}");
    Ok(())
}

/// Returns `None` if the reviewer's player is not in `game`.
fn review_selected_game(reviewer: &Reviewer, game: &Game) -> Result<Option<GameReview>> {
    let is_selected = Color::ALL.into_iter().any(|color| reviewer.is_player_selected(game, color));
    is_selected.then(|| reviewer.review_game(game)).transpose()
}

/// Checks before the review starts that the page would replace nothing but an earlier page.
fn check_page_path(path: &Path) -> Result<()> {
    if path.exists() {
        let mut start = Vec::new();
        File::open(path)?.take(PAGE_PREFIX.len() as u64).read_to_end(&mut start)?;
        ensure!(
            PAGE_PREFIX.as_bytes().starts_with(&start),
            "the file exists, and is not an earlier review"
        );
    }
    Ok(())
}
