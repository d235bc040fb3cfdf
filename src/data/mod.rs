//! Training data: labelled positions from files, from a UCI teacher, or from self-play.

mod binpack;
pub mod datagen;
mod dataset;
mod directory;
pub mod inputs;
pub(crate) mod label_comparison;
mod npz;
pub mod openings;
mod part;
mod playout;
pub mod policy;
pub(crate) mod progress;
pub(crate) mod random;
mod receipt;
pub mod relabel;
mod replay_buffer;
mod row;
mod sample;
mod self_play;
mod source;
pub(crate) mod split;
pub(crate) mod statistics;
pub mod summary;
pub(crate) mod teacher;
pub mod writer;

pub use dataset::Dataset;
pub use replay_buffer::{LABEL_REUSE, ReplayBuffer};
pub use row::{Row, RowScore};
pub use sample::Sample;
pub use self_play::{PositionMix, SelfPlay};
pub use source::{DataFile, DataSource, check_score_scale};
