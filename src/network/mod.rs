//! The four networks and the human model: their features, forward passes and files.

mod architecture;
mod calibration;
mod embedded;
mod files;
pub mod flynet;
pub mod human;
mod kind;
pub mod manifest;
mod model;
pub mod nnue;
pub mod planes;
pub mod stockbear;
pub mod tensors;
mod value;

pub use architecture::Network;
pub use calibration::{Calibration, WdlParameters};
pub use files::{
    CHECKPOINT_FILE, CHECKPOINT_MODEL_PREFIX, FLYNET_WEIGHTS_FILE, ModelFile, WEIGHTS_FILE,
};
pub use kind::NetworkKind;
pub use model::{EditedModel, Model};
pub use value::{CENTIPAWN_SCALE, centipawns_to_value, value_to_centipawns};
