//! JSON files.

use std::io::Read;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decode_text;

/// Reads a JSON file.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut text = String::new();
    decode_text(bytes).read_to_string(&mut text)?;
    // Python's json module writes non-finite metrics as bare words, which JSON does not allow.
    for word in [": NaN", ": Infinity", ": -Infinity"] {
        text = text.replace(word, ": null");
    }
    Ok(serde_json::from_str(&text)?)
}

/// JSON as FlyNet's releases write it: sorted keys, two spaces and a final newline.
pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(format!("{:#}\n", serde_json::to_value(value)?).into_bytes())
}
