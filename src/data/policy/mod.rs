//! Positions with a distribution over their moves, for FlyNet's GPU trainer.

mod generator;
mod record;
mod targets;

pub use generator::PolicyGenerator;
pub use record::PolicyRecord;
