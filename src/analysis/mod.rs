//! Measurements and pictures of models, and reviews of games.

pub mod bench;
pub mod evaluate;
pub mod explain;
pub mod review;
