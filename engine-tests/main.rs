//! Tests that drive the real binary, and tests against recorded outputs.
//!
//! Ignored tests need public data that is not in the repository: see docs/testing.md.

mod bad_models;
mod commands;
#[cfg(unix)]
mod data_commands;
mod datagen;
mod distillation;
mod evaluate;
mod explain;
#[cfg(unix)]
mod export;
mod harness;
mod layers;
mod nnue;
#[cfg(unix)]
mod output_files;
mod perft_suites;
mod position_files;
mod protocol;
mod puct;
mod rated_play;
mod reference;
mod released;
mod review;
mod root_moves;
#[cfg(unix)]
mod scripts;
mod tablebases;
mod terminal;
mod training;
mod training_data;
mod tree_search;
mod uci_options;
mod variety;
