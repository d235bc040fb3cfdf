//! The settings of a run whose labels come from a teacher network.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::data::openings::hash_positions;
use crate::data::{DataFile, LABEL_REUSE, SelfPlay};
use crate::network::nnue::Nnue;
use crate::network::{Model, Network};

/// The settings of distillation from a teacher network.
#[derive(Clone, Debug)]
pub struct TeacherSettings {
    /// The teacher: the name or path of an `nnue` model, or a Stockfish `.nnue` file.
    pub model: PathBuf,
    /// The number of samples in the whole run.
    pub samples: u64,
    /// A file of start positions for the self-play games.
    pub book: Option<PathBuf>,
}

/// What determines the labelled positions, together with the seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeacherConfig {
    pub model: DataFile,
    pub samples: u64,
    pub label_reuse: u64,
    /// The SHA-256 of the weights of the model that plays the games, and of the book's FENs.
    pub player_sha256: Option<String>,
    pub book_sha256: Option<String>,
}

/// A loaded teacher with its source of positions.
pub struct TeacherNetwork {
    pub network: Box<Nnue>,
    pub self_play: SelfPlay,
    pub config: TeacherConfig,
}

impl TeacherSettings {
    /// Loads the teacher and the book.
    pub(super) fn load_teacher(&self) -> Result<TeacherNetwork> {
        let path = &self.model;
        let network = match Model::load_by_name(path)?.network {
            Network::Nnue(network) => network,
            other => bail!(
                "--teacher is a {} model, expected an nnue model or a .nnue file",
                other.get_kind()
            ),
        };
        let self_play = SelfPlay::new(self.book.as_deref())?;
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let config = TeacherConfig {
            model: DataFile { file, checksum: Model::compute_weights_checksum(path)? },
            samples: self.samples,
            label_reuse: LABEL_REUSE,
            player_sha256: Model::compute_weights_checksum(Path::new(&format!(
                "{}{}",
                Model::EMBEDDED_PREFIX,
                SelfPlay::PLAYER
            )))?
            .sha256,
            book_sha256: self.book.is_some().then(|| hash_positions(self_play.get_book())),
        };
        Ok(TeacherNetwork { network, self_play, config })
    }
}
