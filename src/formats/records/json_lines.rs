//! JSON lines, read as the rows of a table.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::columns::Columns;
use super::{Annotation, Record};
use crate::formats::NumberedLine;
use crate::game::Position;

/// Returns `None` for a blank line.
pub fn parse_line((line, text): NumberedLine) -> Option<Record> {
    let is_blank = text.as_ref().is_ok_and(|text| text.is_empty());
    (!is_blank).then(|| Record { line, content: text.and_then(|text| parse_object(&text)) })
}

/// Only strings and numbers are fields.
fn parse_object(text: &str) -> Result<(Position, Annotation)> {
    let object: Map<String, Value> =
        serde_json::from_str(text).context("expected one JSON object on the line")?;
    let to_field = |(key, value): (String, Value)| match value {
        Value::String(text) => Some((key, text)),
        Value::Number(number) => Some((key, number.to_string())),
        _ => None,
    };
    let fields = Vec::from_iter(object.into_iter().filter_map(to_field));
    let (header, row): (Vec<_>, Vec<_>) =
        fields.iter().map(|(key, text)| (key.as_str(), text.trim())).unzip();
    Columns::from_header(&header).context("the object has no `fen`")?.parse_row(&row)
}
