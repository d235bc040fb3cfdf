//! The operations of an EPD record, such as `bm` and `ce`.

use anyhow::{Context, Result, bail};
use shakmaty::Move;

use crate::formats::fen::is_board;
use crate::formats::truncate_for_message;
use crate::game::Position;

/// Opcodes that start an operation even if the previous one lacks its semicolon.
const TASK_OPCODES: [&str; 8] = ["bm", "am", "dm", "ce", "id", "c0", "hmvc", "fmvn"];

/// The opcodes of an EPD record, in lower case, with their operands. Operands are parsed on demand,
/// so an error in one does not affect the others.
#[derive(Clone, Debug)]
pub struct Operations(Vec<(String, String)>);

impl Operations {
    pub(super) fn from_text(mut text: &str) -> Result<Self> {
        let (mut operations, mut expects_opcode) = (Vec::<(String, String)>::new(), true);
        loop {
            text = text.trim_start();
            if let Some(rest) = text.strip_prefix(';') {
                (text, expects_opcode) = (rest, true);
                continue;
            }
            let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            let word;
            (word, text) = quoted.unwrap_or_else(|| {
                text.split_at(
                    text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len()),
                )
            });
            let opcode = word.to_ascii_lowercase();
            let is_in_comment = operations
                .last()
                .is_some_and(|(opcode, _)| opcode.starts_with('c') && opcode != "ce");
            match operations.last_mut() {
                Some((_, operand)) if quoted.is_some() => operand.extend([" ", word]),
                _ if word.is_empty() && quoted.is_none() => return Ok(Self(operations)),
                _ if is_board(word) && (expects_opcode || !is_in_comment) => {
                    bail!("the line has a second FEN")
                }
                Some((_, operand))
                    if !expects_opcode && (is_in_comment || !TASK_OPCODES.contains(&&*opcode)) =>
                {
                    operand.extend([" ", word])
                }
                None if word == "-" => {}
                None if !word.starts_with(char::is_alphabetic) => {
                    bail!("`{}` after the FEN is not an EPD opcode", truncate_for_message(word))
                }
                _ => {
                    operations.push((opcode, String::new()));
                    expects_opcode = false;
                }
            }
            // A quoted operand ends its operation.
            expects_opcode |= quoted.is_some();
        }
    }

    /// Returns the operand of `opcode`, without quotes.
    pub(super) fn get_operand(&self, opcode: &str) -> Option<&str> {
        self.0.iter().find(|operation| operation.0 == opcode).map(|operation| operation.1.trim())
    }

    fn parse_number(text: &str) -> Result<i32> {
        text.parse()
            .with_context(|| format!("`{}` is not a whole number", truncate_for_message(text)))
    }

    /// Returns the record's name.
    pub fn get_id(&self) -> Option<&str> {
        self.get_operand("id").map(|id| id.trim_matches('"'))
    }

    /// The moves after `opcode`, which is `bm` or `am`.
    pub fn parse_moves(&self, opcode: &str, position: &Position) -> Result<Vec<Move>> {
        let operand = self.get_operand(opcode).filter(|operand| !operand.starts_with('#'));
        let words = operand.unwrap_or_default().split([' ', '\t', ',']);
        // Some files put a space before `+`.
        let moves = words.filter(|word| word.contains(char::is_alphanumeric));
        moves.map(|word| position.parse_any_notation(word).context(opcode.to_owned())).collect()
    }

    /// The moves to mate, from `dm N` or `bm #N`. It is negative when the side to move is mated.
    pub fn parse_mate(&self) -> Result<Option<i32>> {
        let operand = self.get_operand("dm").or_else(|| self.get_operand("bm")?.strip_prefix('#'));
        operand.map(Self::parse_number).transpose()
    }

    /// The side to move's centipawns, from `ce`.
    pub fn parse_centipawns(&self) -> Result<Option<i32>> {
        self.get_operand("ce").map(Self::parse_number).transpose()
    }

    /// Points for several moves, as the Strategic Test Suite gives them: `c0 "f5=10, Bf2=3"`.
    /// Any other `c0` is a comment.
    pub fn parse_points(&self, position: &Position) -> Option<Vec<(Move, u32)>> {
        let pair = |text: &str| {
            let (word, points) = text.trim().rsplit_once('=')?;
            Some((position.parse_any_notation(word).ok()?, points.parse().ok()?))
        };
        self.get_operand("c0")?.split(',').map(pair).collect()
    }
}
