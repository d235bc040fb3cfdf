//! The probability that a person plays each move, from FlyNet, shallow searches and the human
//! model.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use shakmaty::Move;

use super::{Predictor, RootScorer, Score, ShallowSearch};
use crate::backend::{Kernels, dispatch};
use crate::game::Game;
use crate::network::human::{
    Activations, Features, HumanNetwork, HumanRelease, MoveObservation, Observation, REPLY_DEPTHS,
};
use crate::network::{Model, Network, NetworkKind};
use crate::platform::threads::run_with_search_stack;

/// When a position's searches exceed this, the remaining moves keep their shallower scores.
const NODE_LIMIT: u64 = 20_000;
/// A score that is this many centipawns below the best so far is only an upper bound.
const SCORE_WINDOW: i32 = 300;
/// The deepest search covers only FlyNet's likeliest moves, and those with the best scores.
const LIKELY_MOVE_COUNT: usize = 6;
const STRONG_MOVE_COUNT: usize = 2;

/// The embedded networks whose outputs the human model takes as inputs.
#[derive(Debug)]
pub struct ObserverNetworks {
    flynet: Network,
    nnue: Network,
}

impl ObserverNetworks {
    /// Loads both networks.
    pub fn load_embedded() -> Result<Self> {
        let flynet = Model::load_embedded(NetworkKind::Flynet)?.network;
        Ok(Self { flynet, nnue: Model::load_embedded(NetworkKind::Nnue)?.network })
    }
}

/// One thread's buffers for predicting people's moves. Results do not depend on earlier calls.
pub struct HumanPredictor {
    search: ShallowSearch,
    predictor: Predictor,
}

impl HumanPredictor {
    /// Allocates the buffers.
    pub fn new() -> Result<Self> {
        Ok(Self { search: ShallowSearch::new()?, predictor: Predictor::default() })
    }

    /// Returns the legal moves of the current position of `game`, likeliest first, each with the
    /// probability that a player of `rating` chooses it.
    pub fn predict_moves(
        &mut self,
        model: &HumanModel,
        game: &Game,
        rating: usize,
    ) -> Result<Vec<(Move, f32)>> {
        let (position, moves) = (game.get_position(), &self.observe_moves(&model.observers, game)?);
        let observation =
            Observation { position, earlier_moves: game.get_last_moves(), moves, rating };
        let features = Features::new(&observation, &model.network.opening_counts, None);
        let mut layers = Activations::default();
        dispatch!(Kernels::select_fastest(), backend => {
            model.network.run_forward(backend, &features, &mut layers)
        });
        let mut moves =
            Vec::from_iter(position.list_legal_moves().into_iter().zip(layers.probabilities));
        moves.sort_by(|left, right| right.1.total_cmp(&left.1));
        Ok(moves)
    }

    /// Returns the results for the legal moves of the current position of `game`, in their order.
    pub fn observe_moves(
        &mut self,
        networks: &ObserverNetworks,
        game: &Game,
    ) -> Result<Vec<MoveObservation>> {
        let legal_moves = game.get_position().list_legal_moves();
        let prediction = self.predictor.predict_position(&networks.flynet, game.get_position());
        let to_result = |(mv, probability): (Move, f32)| {
            (
                mv,
                MoveObservation {
                    surprisal: (-1000.0 * probability.ln()) as i16,
                    ..Default::default()
                },
            )
        };
        let mut results =
            Vec::from_iter(prediction.compute_policy().into_iter().flatten().map(to_result));
        if results.len() > 1 {
            self.search.clear_state();
            run_with_search_stack(|| {
                self.search.search_root(&networks.nnue, game, NODE_LIMIT, |scorer| {
                    score_moves(scorer, &mut results)
                })
            })?;
        }
        results.sort_by_cached_key(|(mv, _)| legal_moves.iter().position(|legal| legal == mv));
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// The human network with the networks that it builds on.
#[derive(Debug)]
pub struct HumanModel {
    network: HumanNetwork,
    observers: ObserverNetworks,
}

impl HumanModel {
    /// Loads the release at `path`, or without one the embedded release.
    pub fn load_release(path: Option<&Path>) -> Result<Self> {
        Ok(Self {
            network: HumanRelease::load_files(path)?.network,
            observers: ObserverNetworks::load_embedded()?,
        })
    }
}

/// Fills in the scores of `results`, which are in descending order of FlyNet's probability.
fn score_moves(scorer: &mut dyn RootScorer, results: &mut [(Move, MoveObservation)]) -> Option<()> {
    let mut order = Vec::from_iter(0..results.len());
    for (depth_index, reply_depth) in REPLY_DEPTHS.into_iter().enumerate() {
        let mut lower_bound = -Score::INFINITE;
        for (rank, &index) in order.iter().enumerate() {
            let is_deepest = depth_index + 1 == REPLY_DEPTHS.len();
            if is_deepest && index >= LIKELY_MOVE_COUNT && rank >= STRONG_MOVE_COUNT {
                continue;
            }
            let (mv, result) = &mut results[index];
            let score = scorer.score_move(*mv, reply_depth, lower_bound..Score::INFINITE)?;
            result.scores[depth_index..].fill(score.get() as i16);
            if depth_index > 0 && !score.is_loss() {
                lower_bound =
                    lower_bound.max(Score::from_centipawns(score.get().min(1500) - SCORE_WINDOW));
            }
        }
        order.sort_by_key(|&index| Reverse(results[index].1.scores[depth_index]));
    }
    Some(())
}
