//! The names of the four architectures.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::formats::truncate_for_message;

/// An architecture. It parses from, and displays as, its name in options and commands.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = anyhow::Error, parse_err_fn = create_unknown_name_error)]
pub enum NetworkKind {
    /// A small dense evaluator on integer piece codes.
    Stockbear,
    /// A sparse recurrent policy and value network.
    Flynet,
    /// A small NNUE on piece-square inputs.
    StockbearPlanes,
    /// An NNUE with threat inputs, distilled from Stockfish's; or one of Stockfish's own.
    #[default]
    Nnue,
}

fn create_unknown_name_error(name: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "`{}` is not one of {}",
        truncate_for_message(name),
        NetworkKind::VARIANTS.join(", ")
    )
}
