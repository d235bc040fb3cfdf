//! Creating the trainer for each network.

use anyhow::Result;

use super::config::{Shape, TrainingConfig};
use super::dense_trainer::DenseTrainer;
use super::flynet::FlyNetLearner;
use super::learner::Learner;
use super::nnue::NnueTrainer;
use super::planes::PlanesLearner;
use super::stockbear::StockBearLearner;
use super::trainer::Trainer;
use crate::data::random::create_random_stream;
use crate::network::Network;

/// Creates the trainer for `config`, from `initial_network` or from random weights.
pub fn create_trainer(
    config: &TrainingConfig,
    initial_network: Option<Network>,
) -> Result<Box<dyn Trainer>> {
    let (rng, weight_decay) =
        (&mut create_random_stream(config.seed, "weights", [0, 0]), config.weight_decay);
    let learner: Box<dyn Learner> = match (config.shape, initial_network) {
        (_, Some(Network::Nnue(network))) => {
            return Ok(Box::new(NnueTrainer::from_network(&network, weight_decay)?));
        }
        (Shape::Nnue { width }, _) => {
            return Ok(Box::new(NnueTrainer::from_random_weights(width, weight_decay, rng)?));
        }
        (Shape::Flynet(config), Some(Network::FlyNet(network))) => {
            Box::new(FlyNetLearner::new(config, *network, rng))
        }
        (Shape::Flynet(config), _) => Box::new(FlyNetLearner::from_random_weights(config, rng)),
        (_, Some(Network::StockBear(network))) => Box::new(StockBearLearner::new(&network)),
        (_, Some(Network::Planes(network))) => Box::new(PlanesLearner::new(&network)),
        (Shape::Stockbear, _) => Box::new(StockBearLearner::from_random_weights(rng)),
        (Shape::StockbearPlanes { width }, _) => {
            Box::new(PlanesLearner::from_random_weights(width, rng))
        }
    };
    Ok(Box::new(DenseTrainer::new(learner, weight_decay, config.flip_colors)))
}
