//! Decoding text and splitting it into lines.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The longest line that is read. The longest possible game fills a tenth of it.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// Turns a text file into UTF-8, following its byte order mark if it has one.
pub fn decode_text(file: impl Read) -> impl BufRead {
    let utf8 = Some(encoding_rs::UTF_8);
    BufReader::new(DecodeReaderBytesBuilder::new().encoding(utf8).bom_override(true).build(file))
}

/// Returns the first 120 characters of `text`, for an error message.
pub fn truncate_for_message(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// One line of input, without surrounding white space, except leading tabs, which delimit fields.
#[derive(Debug, PartialEq, Eq)]
pub struct TextLine {
    /// The text, or only its start if the line is too long.
    pub text: String,
    /// Whether the line is longer than [`MAX_LINE_BYTES`].
    pub is_too_long: bool,
}

/// Splits input at LF, CRLF or CR, in bounded memory. It never reads ahead of the line it returns.
pub struct LineReader<R> {
    input: R,
    after_carriage_return: bool,
    /// Whether the remainder of an overlong line is being discarded.
    skipping: bool,
}

impl<R: BufRead> LineReader<R> {
    /// The lines of `input`.
    pub fn new(input: R) -> Self {
        Self { input, after_carriage_return: false, skipping: false }
    }

    fn read_line(&mut self) -> io::Result<Option<TextLine>> {
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_LINE_BYTES {
            let block = self.input.fill_buf()?;
            let Some(&first) = block.first() else {
                return Ok((!bytes.is_empty()).then(|| TextLine::new(&bytes)));
            };
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', block);
            if !self.skipping {
                bytes.extend_from_slice(&block[..end.unwrap_or(block.len())]);
            }
            self.after_carriage_return = end.is_some_and(|end| block[end] == b'\r');
            let used = end.map_or(block.len(), |end| end + 1);
            self.input.consume(used);
            if end.is_some() && !std::mem::take(&mut self.skipping) {
                return Ok(Some(TextLine::new(&bytes)));
            }
        }
        self.skipping = true;
        Ok(Some(TextLine::new(&bytes)))
    }
}

impl TextLine {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\0' | '\u{1a}');
        let text = String::from_utf8_lossy(bytes)
            .trim_end_matches(padding)
            .trim_start_matches(|c| c != '\t' && padding(c))
            .to_owned();
        Self { text, is_too_long: bytes.len() > MAX_LINE_BYTES }
    }
}

impl<R: BufRead> Iterator for LineReader<R> {
    type Item = io::Result<TextLine>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}

/// A line with its 1-based number, or the error that prevented reading it.
pub type NumberedLine = (usize, anyhow::Result<String>);

/// Iterates over the lines of a text file. A binary file or an I/O error ends it with an error.
pub fn read_numbered_lines(mut file: impl BufRead) -> impl Iterator<Item = NumberedLine> {
    let fatal_error = file.fill_buf().map_err(anyhow::Error::new).and_then(check_is_text).err();
    let mut lines = fatal_error.is_none().then(|| LineReader::new(decode_text(file)));
    let lines = std::iter::from_fn(move || {
        Some(match lines.as_mut()?.next()? {
            Ok(line) if line.is_too_long => {
                Err(anyhow::anyhow!("the line is longer than {MAX_LINE_BYTES} bytes"))
            }
            Ok(line) => Ok(line.text),
            Err(error) => {
                lines = None;
                Err(error.into())
            }
        })
    });
    (1..).zip(fatal_error.map(Err).into_iter().chain(lines))
}

fn check_is_text(start: &[u8]) -> anyhow::Result<()> {
    let start = &start[..start.len().min(512)];
    let is_control = |byte: &&u8| matches!(byte, 0..=8 | 14..=25 | 28..=31);
    // A NUL at the end of a line is padding, which some test suites have.
    let lines = start.split(|&byte| byte == b'\n').map(|line| line.trim_ascii_end());
    let control_count: usize =
        lines.map(|line| line.iter().rev().skip(1).filter(is_control).count()).sum();
    let has_utf16_mark = start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]);
    anyhow::ensure!(
        has_utf16_mark || control_count < 3,
        "not a text file: it is binary, UTF-16 without a byte order mark, or compressed without a .gz or .zst name"
    );
    Ok(())
}
