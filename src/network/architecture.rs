//! A network of any of the four architectures.

use anyhow::Result;

use super::flynet::FlyNet;
use super::nnue::Nnue;
use super::planes::Planes;
use super::stockbear::StockBear;
use super::{Calibration, ModelFile, NetworkKind};

/// An architecture with its weights.
#[derive(Debug)]
pub enum Network {
    /// See [`StockBear`].
    StockBear(Box<StockBear>),
    /// See [`FlyNet`].
    FlyNet(Box<FlyNet>),
    /// See [`Planes`].
    Planes(Box<Planes>),
    /// See [`Nnue`].
    Nnue(Box<Nnue>),
}

impl Network {
    /// The architecture.
    pub fn get_kind(&self) -> NetworkKind {
        match self {
            Self::StockBear(_) => NetworkKind::Stockbear,
            Self::FlyNet(_) => NetworkKind::Flynet,
            Self::Planes(_) => NetworkKind::StockbearPlanes,
            Self::Nnue(_) => NetworkKind::Nnue,
        }
    }

    /// Explains why the outputs have no unit, if they have none.
    pub fn get_unit_warning(&self) -> Option<&'static str> {
        (!self.has_centipawn_output()).then_some(
        "this StockBear file has no unit, so its outputs are raw numbers; if they are pawns, save it with metadata={\"output\": \"pawns_white\"}",
    )
    }

    /// Makes StockBear's turn input always 0, as in the original game. Other networks ignore it.
    pub fn set_legacy_turn(&mut self, is_legacy: bool) {
        if let Self::StockBear(network) = self {
            network.has_legacy_turn = is_legacy;
        }
    }

    /// Returns the address of the weights, which identifies the network while it exists.
    pub(crate) fn get_address(&self) -> usize {
        match self {
            Self::StockBear(network) => (&raw const **network).addr(),
            Self::FlyNet(network) => (&raw const **network).addr(),
            Self::Planes(network) => (&raw const **network).addr(),
            Self::Nnue(network) => (&raw const **network).addr(),
        }
    }

    /// Returns the constants that are fitted to its scores.
    pub fn get_calibration(&self) -> &'static Calibration {
        match self {
            Self::Nnue(_) => &Calibration::NNUE,
            _ => &Calibration::SEARCH_LABELS,
        }
    }

    /// Returns whether the output converts to centipawns. The archived StockBear's is unitless.
    pub fn has_centipawn_output(&self) -> bool {
        !matches!(self, Self::StockBear(network) if !network.has_pawn_output())
    }

    /// What the network's number for a position means.
    pub fn describe_output(&self) -> &'static str {
        match self {
            Self::FlyNet(_) => "value for the side to move, from -1 to 1",
            _ if self.has_centipawn_output() => "pawns from White's side",
            _ => "a raw number, higher for White",
        }
    }

    /// The files of its directory, the weights first.
    pub fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        match self {
            Self::StockBear(network) => network.serialize_files(),
            Self::FlyNet(network) => network.serialize_files(),
            Self::Planes(network) => network.serialize_files(),
            Self::Nnue(network) => network.serialize_files(),
        }
    }

    /// The architecture and its sizes, as labelled lines.
    pub fn describe_architecture(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::StockBear(network) => network.describe_architecture(),
            Self::FlyNet(network) => network.describe_architecture(),
            Self::Planes(network) => network.describe_architecture(),
            Self::Nnue(network) => network.describe_architecture(),
        }
    }
}
