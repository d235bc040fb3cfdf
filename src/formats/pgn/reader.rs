//! Assembling tokens into games.

use std::mem::take;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use shakmaty::san::San;
use shakmaty::{CastlingSide, Position as _};

use super::notes::NoteCollector;
use super::tokens::{Token, is_separator, split_comment, take_token};
use crate::formats::{Castling, MAX_LINE_BYTES, NumberedLine, parse_fen, truncate_for_message};
use crate::game::{Game, Position};

/// Above the longest game that the 75-move rule allows.
const MAX_PLIES: usize = 20_000;
/// The limit on a game's tags, and on one comment.
const MAX_TEXT_BYTES: usize = MAX_LINE_BYTES;

/// A game that could not be read.
#[derive(Debug)]
pub struct PgnError {
    /// The line of the error.
    pub line: usize,
    /// The cause.
    pub cause: anyhow::Error,
    /// The game up to the error, if the error is in its moves.
    pub prefix: Option<Box<Game>>,
}

impl PgnError {
    /// Returns the cause, with the file and the line as its context.
    pub fn with_file_name(self, path: &Path) -> anyhow::Error {
        self.cause.context(format!("{}:{}", path.display(), self.line))
    }
}

/// The game that is being read.
#[derive(Default)]
struct PartialGame {
    first_line: usize,
    tags: Vec<(String, String)>,
    notes: NoteCollector,
    /// `None` until the movetext starts.
    game: Option<Game>,
    text_bytes: usize,
    /// The written move number minus the position's.
    number_offset: Option<i64>,
    variation_depth: usize,
    /// Whether the last token was a `0-0` that is the result unless the game continues.
    has_pending_zero_zero: bool,
    /// After an error, tokens are ignored until the game ends.
    error: Option<PgnError>,
}

/// Iterates over the games of a PGN file, each with its first line. After an error it continues
/// with the next game.
pub struct PgnReader<L> {
    lines: L,
    line_number: usize,
    line: String,
    /// The offset of the unread part of `line`.
    offset: usize,
    /// The line on which the open comment started, and its text so far.
    open_comment: Option<(usize, String)>,
    current: PartialGame,
    has_content: bool,
    has_game: bool,
}

type GameResult = Result<(usize, Game), PgnError>;

impl<L: Iterator<Item = NumberedLine>> PgnReader<L> {
    /// Creates a reader of the output of
    /// [`read_numbered_lines`](crate::formats::read_numbered_lines).
    pub fn new(lines: L) -> Self {
        let (line, current) = Default::default();
        Self {
            lines,
            line_number: 0,
            line,
            offset: 0,
            open_comment: None,
            current,
            has_content: false,
            has_game: false,
        }
    }

    /// Reads the next line, and returns `None` at the end of the input.
    fn advance_line(&mut self) -> Option<()> {
        let line;
        (self.line_number, line) = self.lines.next()?;
        self.offset = 0;
        self.line = line.unwrap_or_else(|cause| {
            (self.open_comment, self.current.game) = (None, Some(Game::default()));
            self.current.error = Some(PgnError { line: self.line_number, cause, prefix: None });
            String::new()
        });
        self.has_content |= !self.line.is_empty();
        if self.line.starts_with("[Event \"") {
            self.reject_open_comment();
        } else if self.line.starts_with('%') && self.open_comment.is_none() {
            self.line.clear();
        }
        Some(())
    }

    fn reject_open_comment(&mut self) {
        if let Some((line, _)) = self.open_comment.take() {
            self.current.record_error(line, anyhow!("a comment is never closed"));
            // The next tag then ends this game.
            self.current.game.get_or_insert_default();
        }
    }

    /// Processes the next token of the line, and returns the game that it ends.
    fn read_token(&mut self) -> Option<GameResult> {
        let (mut rest, line) = (&self.line[self.offset..], self.line_number);
        let is_line_start = self.offset == 0;
        let token = if self.open_comment.is_some() {
            let (token, after_comment) = split_comment(rest);
            rest = after_comment;
            Some(token)
        } else {
            take_token(&mut rest)
        };
        let text = self.line[self.offset..self.line.len() - rest.len()].trim_matches(is_separator);
        self.offset = self.line.len() - token.as_ref().map_or(0, |_| rest.len());
        match token? {
            Token::Comment(text, continues) => {
                let (first_line, mut comment) =
                    self.open_comment.take().unwrap_or((line, String::new()));
                if comment.len() < MAX_TEXT_BYTES {
                    comment.extend([if comment.is_empty() { "" } else { " " }, text.trim()]);
                }
                if continues {
                    self.open_comment = Some((first_line, comment))
                } else {
                    self.current.add_comment(comment)
                }
                None
            }
            Token::Result(result) if self.current.variation_depth == 0 => {
                self.current.end_movetext(line, result);
                self.current.finish_game(line)
            }
            token => {
                let finished = self
                    .current
                    .is_ended_by(&token, is_line_start)
                    .then(|| self.current.finish_game(line));
                self.current.add_token(line, &token);
                self.current.collect_note(&token, text);
                finished?
            }
        }
    }
}

impl<L: Iterator<Item = NumberedLine>> Iterator for PgnReader<L> {
    type Item = GameResult;

    fn next(&mut self) -> Option<GameResult> {
        let result = loop {
            if self.offset < self.line.len() {
                if let Some(result) = self.read_token() {
                    break Some(result);
                }
            } else if self.advance_line().is_none() {
                self.reject_open_comment();
                break self.current.finish_game(self.line_number);
            }
        };
        let is_missing_games = self.has_content && !std::mem::replace(&mut self.has_game, true);
        result.or_else(|| {
            is_missing_games.then(|| {
                Err(PgnError {
                    line: 1,
                    cause: anyhow!("the text contains no PGN game"),
                    prefix: None,
                })
            })
        })
    }
}

impl PartialGame {
    /// Returns whether `token` starts the next game, although this one has no result.
    fn is_ended_by(&self, token: &Token, is_line_start: bool) -> bool {
        match (token, &self.game) {
            (Token::Tag(..), Some(_)) => true,
            (Token::Tag(name, _), None) => self.tags.first().is_some_and(|tag| tag.0 == *name),
            (Token::MoveNumber(1, false), Some(game)) => {
                is_line_start
                    && self.variation_depth == 0
                    && !game.get_moves().is_empty()
                    && self.error.is_none()
            }
            _ => false,
        }
    }

    fn record_error(&mut self, line: usize, cause: anyhow::Error) {
        if self.error.is_none() {
            let mut prefix =
                self.game.clone().filter(|game| !game.get_moves().is_empty()).map(Box::new);
            prefix.iter_mut().for_each(|game| game.notes = take(&mut self.notes.notes));
            self.error = Some(PgnError { line, cause, prefix });
        }
    }

    /// A comment before the movetext belongs to the game only if that has tags.
    fn add_comment(&mut self, comment: String) {
        if self.game.is_some() || !self.tags.is_empty() {
            let ply = self.game.as_ref().map_or(0, |game| game.get_moves().len());
            self.notes.add_comment(ply, self.variation_depth, comment);
        }
    }

    fn collect_note(&mut self, token: &Token, text: &str) {
        if let Some(game) = self.game.as_ref().filter(|_| self.error.is_none()) {
            self.notes.add_token(game.get_moves().len(), self.variation_depth, token, text);
        }
    }

    fn add_token(&mut self, line: usize, token: &Token) {
        if self.first_line == 0 {
            self.first_line = line;
        }
        let result = match token {
            Token::Tag(name, value) => self.add_tag(name, value.clone()),
            // An unreadable line among the tags must not start the movetext.
            Token::Invalid(text) if text.starts_with('[') => {
                Err(anyhow!("`{}` is not a tag", truncate_for_message(text)))
            }
            token => {
                self.start_movetext();
                if self.error.is_none() { self.add_movetext_token(token) } else { Ok(()) }
            }
        };
        if let Err(cause) = result {
            self.record_error(line, cause);
        }
    }

    fn add_tag(&mut self, name: &str, value: String) -> Result<()> {
        self.text_bytes += name.len() + value.len();
        ensure!(
            self.text_bytes < MAX_TEXT_BYTES,
            "the tags are longer than {MAX_TEXT_BYTES} bytes"
        );
        self.tags.push((name.into(), value));
        Ok(())
    }

    fn start_movetext(&mut self) {
        if self.game.is_none() {
            let position = parse_initial_position(&self.tags)
                .map_err(|cause| self.record_error(self.first_line, cause));
            self.game.insert(Game::new(position.unwrap_or_default())).tags = take(&mut self.tags);
        }
    }

    fn add_movetext_token(&mut self, token: &Token) -> Result<()> {
        let game = self.game.as_mut().context("the movetext has not started")?;
        let castling = San::Castle(CastlingSide::KingSide);
        if take(&mut self.has_pending_zero_zero) {
            play_san(game, castling)?;
        }
        match *token {
            Token::Invalid(word) => bail!("`{}` is not a move", truncate_for_message(word)),
            Token::VariationStart => self.variation_depth += 1,
            Token::VariationEnd => {
                self.variation_depth =
                    self.variation_depth.checked_sub(1).context("`)` closes no variation")?
            }
            _ if self.variation_depth > 0 => {}
            Token::MoveNumber(number, has_ellipsis) => {
                let position = game.get_position();
                let fullmoves = i64::from(position.as_chess().fullmoves().get());
                let expected =
                    fullmoves + *self.number_offset.get_or_insert(i64::from(number) - fullmoves);
                ensure!(
                    i64::from(number) == expected,
                    "the move number is {number}, expected {expected}"
                );
                ensure!(
                    !has_ellipsis || position.get_side_to_move().is_black(),
                    "`{number}...` is for Black, but White is to move"
                );
            }
            Token::ZeroZero if game.get_tag("Result") == Some("0-0") => {
                self.has_pending_zero_zero = true
            }
            Token::ZeroZero => play_san(game, castling)?,
            Token::Move(san) => play_san(game, san)?,
            Token::Annotation | Token::Tag(..) | Token::Comment(..) | Token::Result(_) => {}
        }
        Ok(())
    }

    fn end_movetext(&mut self, line: usize, result: &str) {
        if self.first_line > 0 {
            self.add_token(line, &Token::Annotation);
        }
        if let Some(game) = self.game.as_mut().filter(|game| game.get_tag("Result").is_none()) {
            game.tags.push(("Result".into(), result.into()));
        }
    }

    /// Returns the game, if one has started, and resets the state.
    fn finish_game(&mut self, line: usize) -> Option<GameResult> {
        if self.first_line > 0 {
            self.start_movetext();
        }
        if self.variation_depth > 0 {
            self.record_error(self.first_line.min(line), anyhow!("a variation is never closed"));
        }
        let Self { first_line, game, error, notes, .. } = take(self);
        error.map(Err).or_else(|| {
            let mut game = game?;
            game.notes = notes.notes;
            Some(Ok((first_line, game)))
        })
    }
}

fn play_san(game: &mut Game, san: San) -> Result<()> {
    ensure!(game.get_moves().len() < MAX_PLIES, "the game is longer than {MAX_PLIES} plies");
    match san {
        San::Null => game.make_null_move().context("a null move is illegal in check"),
        _ => game.get_position().resolve_san(san).map(|mv| game.make_move(mv)),
    }
}

fn parse_initial_position(tags: &[(String, String)]) -> Result<Position> {
    let list_values = |name: &str| -> Vec<&str> {
        let values =
            tags.iter().filter(|tag| tag.0.eq_ignore_ascii_case(name)).map(|tag| tag.1.trim());
        values.filter(|value| !["", "?"].contains(value)).collect()
    };
    let variant = list_values("Variant").pop();
    let name = variant.map(|name| {
        name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "").replace("chess", "")
    });
    let castling = match name.as_deref() {
        None | Some("fromposition") => Castling::Detect,
        Some("" | "standard" | "normal" | "classical" | "classic" | "odds") => Castling::Standard,
        Some("960" | "fischerrandom" | "fischerandom" | "frc" | "freestyle" | "wildfr") => {
            Castling::Detect
        }
        Some(_) => bail!(
            "the variant `{}` is not chess",
            truncate_for_message(variant.unwrap_or_default())
        ),
    };
    match list_values("FEN")[..] {
        [] if list_values("SetUp") == ["1"] => bail!("the SetUp tag is 1, but there is no FEN tag"),
        [] => Ok(Position::default()),
        [fen, ref others @ ..] if others.iter().all(|&other| other == fen) => {
            parse_fen(fen, castling)
        }
        _ => bail!("the game has several FEN tags"),
    }
}
