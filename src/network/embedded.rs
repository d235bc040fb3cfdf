//! The directories under `models/`, compiled into the program.

use super::NetworkKind;

/// File names with their bytes. The weights come first.
pub type EmbeddedFiles = &'static [(&'static str, &'static [u8])];

macro_rules! directory {
    ($directory:literal: $($file:literal),+) => {
        directory!($directory: [$($file,)+ "results/release.json", "results/training.json"])
    };
    ($directory:literal: [$($file:literal),+]) => {
        &[$(($file, include_bytes!(concat!("../../models/", $directory, "/", $file)))),+]
    };
}

pub static HUMAN_FILES: EmbeddedFiles = directory!("human": "model.safetensors");

pub fn get_embedded_files(kind: NetworkKind) -> EmbeddedFiles {
    static STOCKBEAR: EmbeddedFiles = directory!("stockbear": "model.safetensors");
    static FLYNET: EmbeddedFiles = directory!("flynet":
        "flynet.safetensors", "flynet-graph.npz", "flynet-graph.json", "flynet-config.json"
    );
    static PLANES: EmbeddedFiles = directory!("stockbear-planes": "model.safetensors");
    static NNUE: EmbeddedFiles = directory!("nnue": "model.safetensors");
    match kind {
        NetworkKind::Nnue => NNUE,
        NetworkKind::Stockbear => STOCKBEAR,
        NetworkKind::StockbearPlanes => PLANES,
        NetworkKind::Flynet => FLYNET,
    }
}
