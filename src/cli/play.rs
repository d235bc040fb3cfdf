//! `bearfly play`

use std::fs::File;
use std::io::{ErrorKind, Write, stdin, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bearfly::engine::{Engine, Event, Settings};
use bearfly::formats::LineReader;
use bearfly::formats::pgn::{format_game, format_numbered_move};
use bearfly::game::Game;
use bearfly::platform::output::write_file_atomically;
use bearfly::search::Limits;
use crossbeam_channel::Receiver;
use shakmaty::{Color, Move};

use super::arguments::{GameArgument, parse_rating};
use super::board::format_board;

const HELP: &str = "Type a move, such as Nf3 or g1f3, or one of: undo, hint, resign, quit.";
/// Above the node limit of every rating.
const MOVE_NODES: u64 = 1_000_000;
const HINT_NODES: u64 = 300_000;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The opponent's Lichess rating
    #[arg(long, value_name = "RATING", default_value_t = 1500, value_parser = parse_rating)]
    elo: usize,
    /// Play with the black pieces
    #[arg(long)]
    black: bool,
    /// Save the game to this new file [default: the first unused bearfly-game-N.pgn]
    #[arg(long, value_name = "FILE")]
    pgn: Option<PathBuf>,
    /// Fixes the opponent's choices [default: different in each game]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    seed: Option<u32>,
    #[command(flatten)]
    game: GameArgument,
}

/// A game between a person and the engine.
struct Session {
    game: Game,
    person: Color,
    engine: Engine,
    events: Receiver<Event>,
    settings: Settings,
    /// The number of moves that the game started with, which cannot be undone.
    first_ply: usize,
    has_resigned: bool,
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let (game, (sender, events)) = (arguments.game.parse_game()?, crossbeam_channel::unbounded());
    if let Some((result, cause)) = game.describe_ending() {
        bail!("the game is already over: {result} by {cause}");
    }
    let seed = arguments.seed.unwrap_or(0) as usize;
    let mut session = Session {
        first_ply: game.get_moves().len(),
        game,
        person: Color::from_black(arguments.black),
        engine: Engine::create_inline(Arc::new(move |event| drop(sender.send(event))))?,
        events,
        settings: Settings {
            limit_strength: true,
            elo: arguments.elo,
            seed,
            ..Settings::default()
        },
        has_resigned: false,
    };
    let (path, mut lines) =
        (create_game_file(arguments.pgn.clone())?, LineReader::new(stdin().lock()));
    writeln!(stdout(), "{HELP}")?;
    // The file is rewritten at each prompt, so that an interrupt loses no move.
    let mut shown_moves = None;
    loop {
        if !session.game.is_over()
            && session.game.get_position().get_side_to_move() != session.person
        {
            let mv = session.choose_move(false)?;
            writeln!(
                stdout(),
                "Bearfly plays {}",
                format_numbered_move(session.game.get_position(), Some(mv), true)
            )?;
            session.game.make_move(mv);
        }
        write_file_atomically(&path, session.format_pgn().as_bytes())?;
        if shown_moves.as_deref() != Some(session.game.get_moves()) {
            writeln!(stdout(), "\n{}\n", format_board(&session.game, session.person))?;
            shown_moves = Some(session.game.get_moves().to_vec());
        }
        if let Some((result, cause)) = session.describe_ending() {
            writeln!(stdout(), "{result} by {cause}.")?;
            break;
        }
        write!(
            stdout(),
            "{}Your move: ",
            if session.game.get_position().is_in_check() { "Check. " } else { "" }
        )?;
        stdout().flush()?;
        let Some(line) =
            lines.next().transpose()?.filter(|line| !["quit", "exit"].contains(&line.text.trim()))
        else {
            break;
        };
        if let Some(message) = session
            .execute_input(line.text.trim())
            .unwrap_or_else(|error| Some(format!("{error:#}. {HELP}")))
        {
            writeln!(stdout(), "{}", message.replace(char::is_control, " "))?;
        }
    }
    Ok(writeln!(
        stdout(),
        "\nThe game is in {0}. To see your mistakes: bearfly review {0}",
        path.display()
    )?)
}

/// Creates an empty file, and never replaces one.
fn create_game_file(requested: Option<PathBuf>) -> Result<PathBuf> {
    for number in 1.. {
        let path = requested.clone().unwrap_or_else(|| format!("bearfly-game-{number}.pgn").into());
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && requested.is_none() => {}
            outcome => {
                return outcome
                    .with_context(|| format!("cannot create {}", path.display()))
                    .map(|_| path);
            }
        }
    }
    unreachable!("the range is unbounded")
}

impl Session {
    /// Executes a command or plays a move, and returns the answer if there is one.
    fn execute_input(&mut self, input: &str) -> Result<Option<String>> {
        let position = self.game.get_position().clone();
        match input.to_lowercase().as_str() {
            "" | "help" | "?" => return Ok(Some(HELP.into())),
            "hint" => {
                return Ok(Some(format!("Hint: {}", position.format_san(self.choose_move(true)?))));
            }
            "resign" => self.has_resigned = true,
            "undo" => {
                let ply_count = self.game.get_moves().len();
                ensure!(ply_count >= self.first_ply + 2, "There is no move of yours to undo");
                self.game = self.game.truncate_moves(ply_count - 2);
            }
            _ => {
                // People type `nf3`. A `b` is a pawn's file wherever that gives a legal move.
                let mut capitalized = input.to_owned();
                capitalized.get_mut(..1).map(str::make_ascii_uppercase);
                let parsed = position
                    .parse_any_notation(input)
                    .or_else(|error| position.parse_any_notation(&capitalized).map_err(|_| error));
                self.game.make_move(parsed?);
            }
        }
        Ok(None)
    }

    /// A hint is chosen at full strength.
    fn choose_move(&mut self, is_hint: bool) -> Result<Move> {
        self.engine.apply_settings(Settings { analyse_mode: is_hint, ..self.settings.clone() });
        let limits =
            Limits::default().with_node_limit(if is_hint { HINT_NODES } else { MOVE_NODES });
        self.engine.start_search(Some(self.game.clone()), limits);
        let get_move = |event| if let Event::BestMove(mv, ..) = event { mv } else { None };
        self.events.try_iter().find_map(get_move).context("the engine found no move")
    }

    fn describe_ending(&self) -> Option<(&'static str, &'static str)> {
        let resignation = (self.person.fold_wb("0-1", "1-0"), "resignation");
        self.game.describe_ending().or(self.has_resigned.then_some(resignation))
    }

    fn format_pgn(&self) -> String {
        let get_name = |color| if color == self.person { "Player" } else { "Bearfly" };
        let tags = [
            ("Event", "Casual game"),
            ("Site", "?"),
            ("Date", &chrono::Local::now().format("%Y.%m.%d").to_string()),
            ("Round", "-"),
            ("White", get_name(Color::White)),
            ("Black", get_name(Color::Black)),
            ("Result", self.describe_ending().map_or("*", |(result, _)| result)),
            (self.person.fold_wb("BlackElo", "WhiteElo"), &self.settings.elo.to_string()),
        ];
        let mut game = self.game.clone();
        game.tags = tags.map(|(name, value)| (name.into(), value.into())).into();
        format_game(&game)
    }
}
