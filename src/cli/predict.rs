//! `bearfly predict`

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use bearfly::backend::LANES;
use bearfly::data::DataSource;
use bearfly::data::inputs::{InputReader, STANDARD_INPUT};
use bearfly::formats::{Annotation, Castling, GamePly, TextFormat, parse_fen, read_records};
use bearfly::game::{Game, Position};
use bearfly::network::Network;
use bearfly::search::{HumanModel, HumanPredictor, MoveScore, Prediction, Predictor};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::arguments::{ModelArgument, parse_rating};

const BATCH_SIZE: usize = 3 * LANES;
const BATCHES_PER_THREAD: usize = 16;
/// How many moves a row of the table shows.
const TABLE_MOVE_COUNT: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArgument,
    /// Feed StockBear's turn input 0, as the original game did
    #[arg(long)]
    legacy_turn: bool,
    /// Give the probability that a person of this Lichess rating plays each move
    #[arg(long, value_name = "RATING", value_parser = parse_rating)]
    elo: Option<usize>,
    /// With --elo, a human model's directory [default: the embedded one]
    #[arg(long, value_name = "DIR", requires = "elo")]
    human_model: Option<PathBuf>,
    /// Print one JSON object for each position, with every legal move
    #[arg(long)]
    json: bool,
    /// FEN, EPD, PGN, CSV, binpack or npz files, a FEN, or - for standard input
    #[arg(value_name = "FILE", default_value = STANDARD_INPUT)]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    fen: String,
    #[serde(flatten)]
    origin: &'a Origin,
    best: Option<&'a str>,
    output: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    game_over: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<[i32; 2]>,
    #[serde(serialize_with = "as_map")]
    moves: &'a [(&'a str, f32)],
}

/// The identity of a position in its file.
#[derive(Default, Serialize)]
struct Origin {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(flatten)]
    game: Option<GameOrigin>,
    /// With `--elo`, the game up to the position.
    #[serde(skip)]
    history: Option<Box<Game>>,
}

#[derive(Serialize)]
struct GameOrigin {
    game: usize,
    ply: usize,
    played: Option<String>,
}

impl Origin {
    fn new(position: &Position, annotation: Annotation) -> Self {
        match annotation {
            Annotation::Operations(operations) => {
                Self { id: operations.get_id().map(String::from), ..Self::default() }
            }
            Annotation::Played(GamePly { game_number, ply, played_move, .. }) => {
                let played =
                    played_move.map(|mv| mv.to_uci(position.get_castling_mode()).to_string());
                Self {
                    game: Some(GameOrigin { game: game_number, ply, played }),
                    ..Self::default()
                }
            }
            _ => Self::default(),
        }
    }
}

type Input = (Origin, Position);

fn as_map<S: Serializer>(moves: &[(&str, f32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(moves.iter().copied())
}

struct Printer<'a> {
    arguments: &'a Arguments,
    network: Network,
    human: Option<(HumanModel, usize)>,
    pending: Mutex<Vec<Input>>,
}

/// Standard input, which prints the pending predictions before a read that may block.
struct FlushingInput<'a>(&'a Printer<'a>);

impl Read for FlushingInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // After an output error, the end of input lets the caller report it.
        if self.0.flush_positions().is_err() { Ok(0) } else { io::stdin().read(buffer) }
    }
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let mut network = arguments.model.load_model()?.network;
    network.set_legacy_turn(arguments.legacy_turn);
    if !arguments.json {
        writeln!(
            io::stdout(),
            "{:6}{:>9}  {:48}fen (output: {})",
            "best",
            "output",
            "leading moves",
            network.describe_output()
        )?;
    }
    let load_human = |rating| {
        HumanModel::load_release(arguments.human_model.as_deref()).map(|model| (model, rating))
    };
    let human = arguments.elo.map(load_human).transpose()?;
    let current_game = RefCell::new(Game::default());
    let (printer, mut inputs) =
        (Printer { arguments, network, human, pending: Mutex::default() }, InputReader::default());
    let (prepare, visit) = (
        |position, annotation| {
            let history = arguments
                .elo
                .and_then(|_| advance_game(&mut current_game.borrow_mut(), &position, &annotation));
            Ok((Origin { history, ..Origin::new(&position, annotation) }, position))
        },
        |input| printer.enqueue_position(input),
    );
    // An unquoted FEN arrives as several arguments.
    let joined =
        Vec::from_iter(arguments.files.iter().map(|path| path.to_string_lossy())).join(" ");
    let is_fen = |text: &str| {
        text.matches('/').count() == 7
            && parse_fen(text.split(' ').next().unwrap_or_default(), Castling::Detect).is_ok()
    };
    let paths = if is_fen(&joined) { &[PathBuf::from(joined)][..] } else { &arguments.files };
    for path in paths {
        if path == STANDARD_INPUT {
            let records =
                read_records(BufReader::with_capacity(1 << 16, FlushingInput(&printer)), None);
            inputs.read_stream("standard input", records, prepare, visit)?;
        } else if let Some(fen) = path.to_str().filter(|text| is_fen(text) && !path.exists()) {
            inputs.read_stream(
                "argument",
                read_records(fen.as_bytes(), Some(TextFormat::Epd)),
                prepare,
                visit,
            )?;
        } else if DataSource::is_binary(path) {
            let read = || {
                DataSource::open_paths(std::slice::from_ref(path), 1.0)?.for_each_sample(|sample| {
                    visit((Origin::default(), sample.to_position())).map(drop)
                })
            };
            if let Err(error) = read() {
                printer.flush_positions()?;
                inputs.record_error(error);
            }
        } else {
            inputs.read_positions(path, prepare, visit)?;
        }
    }
    printer.flush_positions()?;
    inputs.check_error_count()
}

/// Returns `game` at `position` if that is from a PGN file, and then plays the move that follows.
fn advance_game(
    game: &mut Game,
    position: &Position,
    annotation: &Annotation,
) -> Option<Box<Game>> {
    let &Annotation::Played(GamePly { ply, played_move, .. }) = annotation else { return None };
    if ply == 0 {
        *game = Game::new(position.clone());
    }
    let history = Box::new(game.clone());
    game.replay_move(played_move);
    Some(history)
}

impl Printer<'_> {
    fn enqueue_position(&self, input: Input) -> Result<ControlFlow<()>> {
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        pending.push(input);
        if pending.len() >= BATCH_SIZE * BATCHES_PER_THREAD * rayon::current_num_threads() {
            drop(pending);
            self.flush_positions()?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Prints the pending positions. After an error they remain pending.
    fn flush_positions(&self) -> io::Result<()> {
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        self.print_predictions(&pending).map(|()| pending.clear())
    }

    fn print_predictions(&self, inputs: &[Input]) -> io::Result<()> {
        let batches = inputs.par_chunks(BATCH_SIZE);
        let texts: Vec<_> = batches
            .map_init(Predictor::default, |predictor, batch| self.format_batch(predictor, batch))
            .collect();
        texts.into_iter().try_for_each(|text| io::stdout().write_all(&text?))
    }

    fn format_batch(&self, predictor: &mut Predictor, inputs: &[Input]) -> io::Result<Vec<u8>> {
        let mut text = Vec::with_capacity(1 << 16);
        let positions = Vec::from_iter(inputs.iter().map(|(_, position)| position.clone()));
        let predictions = predictor.predict_batch(&self.network, &positions);
        let mut human_predictor = self
            .human
            .as_ref()
            .map(|_| HumanPredictor::new())
            .transpose()
            .map_err(io::Error::other)?;
        for ((origin, position), mut prediction) in inputs.iter().zip(predictions) {
            if let Some(((model, rating), predictor)) =
                self.human.as_ref().zip(human_predictor.as_mut())
            {
                let game =
                    origin.history.clone().unwrap_or_else(|| Game::new(position.clone()).into());
                let moves =
                    predictor.predict_moves(model, &game, *rating).map_err(io::Error::other)?;
                prediction.moves = moves
                    .into_iter()
                    .map(|(mv, share)| (mv, MoveScore::Probability(share)))
                    .collect();
            }
            if self.arguments.json {
                Self::write_json(&mut text, origin, position, prediction)?
            } else {
                Self::write_row(&mut text, position, prediction)?
            }
        }
        Ok(text)
    }

    fn write_json(
        text: &mut Vec<u8>,
        origin: &Origin,
        position: &Position,
        Prediction { evaluation, moves, parts }: Prediction,
    ) -> io::Result<()> {
        // All names go into one string: allocating each would take longer than the network does.
        let (mode, mut names) =
            (position.get_castling_mode(), String::with_capacity(6 * moves.len()));
        for (mv, _) in &moves {
            mv.to_uci(mode).append_to_string(&mut names);
            names.push(' ');
        }
        let moves: Vec<_> = names
            .split_ascii_whitespace()
            .zip(moves.iter().map(|(_, score)| score.get_number()))
            .collect();
        let best = moves.first().map(|&(name, _)| name);
        serde_json::to_writer(
            &mut *text,
            &JsonRow {
                fen: position.to_fen(),
                origin,
                best,
                output: evaluation.get_number(),
                game_over: best.is_none().then(|| describe_game_end(position)),
                parts,
                moves: &moves,
            },
        )?;
        writeln!(text)
    }

    fn write_row(
        text: &mut Vec<u8>,
        position: &Position,
        prediction: Prediction,
    ) -> io::Result<()> {
        let name = |mv: shakmaty::Move| mv.to_uci(position.get_castling_mode()).to_string();
        let (policy, output) = (prediction.compute_policy(), prediction.evaluation.get_number());
        let (is_policy, moves) =
            (policy.is_some(), policy.unwrap_or_else(|| prediction.list_move_numbers()));
        let cell = |&(mv, number): &(_, f32)| match is_policy {
            true => format!("{:5} {:5.1}%    ", name(mv), 100.0 * number),
            false => format!("{:5} {number:<+10.2}", name(mv)),
        };
        let leading: String = moves.iter().take(TABLE_MOVE_COUNT).map(cell).collect();
        let Some(best) = moves.first().map(|&(mv, _)| name(mv)) else {
            return writeln!(
                text,
                "{:6}{:>9}  {:48}{}",
                "-",
                "-",
                describe_game_end(position),
                position.to_fen()
            );
        };
        writeln!(text, "{best:6}{output:+9.3}  {leading:48}{}", position.to_fen())
    }
}

fn describe_game_end(position: &Position) -> &'static str {
    if position.is_in_check() { "checkmate" } else { "stalemate" }
}
