//! The interface between the training loop and a network with its optimiser.

use anyhow::Result;

use super::learner::Tensors;
use super::optimizer::OptimizerStep;
use crate::data::Sample;
use crate::network::Network;

/// The outcome of a backward pass over one batch.
pub struct BatchStatistics {
    pub loss_sum: f64,
    /// The norm of the summed gradient, or 0 if the trainer does not clip it.
    pub gradient_norm: f32,
}

/// A network's parameters with their optimiser state.
pub trait Trainer: Send {
    /// Returns the weights, the first moments and the second moments.
    fn get_state(&self) -> [Vec<&[f32]>; 3];

    /// Restores tensors with the shapes of [`Self::get_state`].
    fn set_state(&mut self, state: [Tensors; 3]) -> Result<()>;

    /// Runs the backward pass on the `samples` at `indices`. It leaves the state unchanged.
    fn compute_gradients(&mut self, samples: &[Sample], indices: &[u32]) -> BatchStatistics;

    /// Updates the state with the gradients last computed.
    fn apply_gradients(&mut self, step: OptimizerStep) -> Result<()>;

    /// Returns the network as the engine runs it.
    fn export_network(&self) -> Result<Network>;
}
