//! Arguments and parsers that several commands share.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use bearfly::engine::ELO_RANGE;
use bearfly::formats::pgn::PgnReader;
use bearfly::formats::{Castling, parse_fen, read_numbered_lines};
use bearfly::game::{Game, Position};
use bearfly::network::{Model, Network, NetworkKind};
use bearfly::search::Limits;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use strum::{EnumMessage, VariantArray};

pub const MODEL_HELP: &str = "nnue, stockbear, flynet or stockbear-planes, a model's directory or weights file, or a Stockfish .nnue file";

#[derive(Debug, clap::Args)]
pub struct ModelArgument {
    #[arg(long, help = MODEL_HELP, default_value = get_default_model())]
    model: PathBuf,
}

impl ModelArgument {
    pub fn load_model(&self) -> Result<Model> {
        let model = Model::load_by_name(&self.model)?;
        model.network.get_unit_warning().inspect(|warning| tracing::warn!("{warning}"));
        Ok(model)
    }

    /// Loads a network whose scores can be shown as pawns.
    pub fn load_scoring_network(&self) -> Result<Network> {
        let network = self.load_model()?.network;
        ensure!(network.has_centipawn_output(), "the model has raw outputs, which are not scores");
        Ok(network)
    }

    /// Returns whether the model is the default one.
    pub fn is_default(&self) -> bool {
        self.model == *get_default_model()
    }
}

#[derive(Debug, clap::Args)]
pub struct PositionArgument {
    /// The position [default: the start]
    fen: Vec<String>,
}

impl PositionArgument {
    pub fn parse_position(&self) -> Result<Position> {
        match self.fen.is_empty() {
            true => Ok(Position::default()),
            false => parse_fen(&self.fen.join(" "), Castling::Detect),
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct GameArgument {
    /// A FEN, moves in SAN or UCI notation, or a FEN, the word `moves` and moves [default: the
    /// start]
    #[arg(value_name = "FEN|MOVES")]
    words: Vec<String>,
}

impl GameArgument {
    pub fn parse_game(&self) -> Result<Game> {
        let text = self.words.join(" ");
        let (fen, moves) = match text.split_once("moves") {
            Some(parts) => parts,
            None if text
                .split_whitespace()
                .next()
                .is_some_and(|word| word.matches('/').count() > 2) =>
            {
                (text.as_str(), "")
            }
            None => ("", text.as_str()),
        };
        let position = match fen.trim() {
            "" | "startpos" => Position::default(),
            fen => parse_fen(fen, Castling::Detect)?,
        };
        let pgn = format!("[FEN \"{}\"]\n{moves}", position.to_fen());
        let mut games = PgnReader::new(read_numbered_lines(pgn.as_bytes()));
        let (_, game) = games.next().context("there is no game")?.map_err(|error| error.cause)?;
        ensure!(games.next().is_none(), "expected the moves of one game");
        Ok(game)
    }
}

#[derive(Debug, clap::Args)]
pub struct LimitArguments {
    /// Search this many nodes
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    nodes: Option<u64>,
    /// Search to this depth
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    depth: Option<u64>,
    /// Search for this long
    #[arg(long, value_name = "MILLISECONDS", value_parser = value_parser!(i64).range(1..))]
    movetime: Option<i64>,
}

impl LimitArguments {
    /// Returns `None` if no limit is given.
    pub fn get_limits(&self) -> Option<Limits> {
        let Self { nodes, depth, movetime: move_time } = *self;
        Some(Limits { nodes, depth, move_time, ..Limits::default() }).filter(Limits::is_bounded)
    }
}

pub fn parse_rating(text: &str) -> Result<usize> {
    let rating = text.parse().ok().filter(|rating| ELO_RANGE.contains(rating));
    rating.with_context(|| {
        format!("expected a rating from {} to {}", ELO_RANGE.start(), ELO_RANGE.end())
    })
}

pub fn get_default_model() -> &'static str {
    static NAME: LazyLock<String> =
        LazyLock::new(|| format!("{}{}", Model::EMBEDDED_PREFIX, NetworkKind::default()));
    &NAME
}

/// Creates a parser for a library enum, with each variant's documentation as its help text.
pub fn create_enum_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: Copy
        + Send
        + Sync
        + EnumMessage
        + VariantArray
        + Into<&'static str>
        + FromStr<Err = strum::ParseError>,
{
    let to_value = |&variant: &T| {
        PossibleValue::new(variant.into()).help(variant.get_documentation().unwrap_or_default())
    };
    PossibleValuesParser::new(T::VARIANTS.iter().map(to_value)).try_map(|name| name.parse::<T>())
}
