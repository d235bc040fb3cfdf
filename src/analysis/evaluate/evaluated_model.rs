//! The evaluated models and the baselines.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rand::seq::IndexedRandom;
use shakmaty::{Position as _, Role};

use super::test_case::clamp_centipawns;
use crate::data::label_comparison::LabelComparison;
use crate::data::random::create_random_stream;
use crate::game::{Game, Position};
use crate::network::{Model, Network};
use crate::search::{Limits, Mode, Score, Search, SearchRequest};

const RANDOM_MOVER: &str = "random";

pub struct EvaluatedModel {
    pub name: String,
    pub kind: ModelKind,
}

pub enum ModelKind {
    Network(Network),
    /// Plays any legal move, and gives no score.
    RandomMover,
    /// Counts 1, 3, 3, 5 and 9 pawns, and gives no move.
    MaterialCount,
}

/// A move, with the score and the time if a network chose it.
#[derive(Clone, Copy, Default)]
pub struct ModelResponse {
    pub comparison: LabelComparison,
    pub score: Option<Score>,
    pub time: Option<Duration>,
}

impl EvaluatedModel {
    pub fn from_name(name: &Path, has_legacy_turn: bool) -> Result<Self> {
        let kind = match name == RANDOM_MOVER {
            true => ModelKind::RandomMover,
            false => {
                let mut network = Model::load_by_name(name)?.network;
                network.set_legacy_turn(has_legacy_turn);
                network.get_unit_warning().inspect(|warning| tracing::warn!("{warning}"));
                ModelKind::Network(network)
            }
        };
        Ok(Self { name: get_display_name(name), kind })
    }

    pub fn create_material_baseline() -> Self {
        Self { name: "material count".into(), kind: ModelKind::MaterialCount }
    }

    pub fn has_units(&self) -> bool {
        !matches!(&self.kind, ModelKind::Network(network) if !network.has_centipawn_output())
    }

    /// Evaluates `position` with cleared search state. Without `limits` there is no search.
    pub fn evaluate_position(
        &self,
        position: &Position,
        search: &mut Search,
        limits: Option<&Limits>,
    ) -> ModelResponse {
        let (legal, mut response) = (position.list_legal_moves(), ModelResponse::default());
        match &self.kind {
            ModelKind::MaterialCount => {
                response.comparison.centipawns = Some(count_material(position))
            }
            ModelKind::RandomMover => {
                let mut rng =
                    create_random_stream(0, RANDOM_MOVER, [position.get_keys().zobrist_key, 0]);
                response.comparison.best_move = legal.choose(&mut rng).copied();
            }
            ModelKind::Network(..) if legal.is_empty() => {}
            ModelKind::Network(network) => {
                response = evaluate_with_network(network, position, search, limits)
            }
        }
        response
    }
}

fn count_material(position: &Position) -> f32 {
    let chess = position.as_chess();
    let get_count_difference =
        |role| chess.our(role).count() as f32 - chess.their(role).count() as f32;
    Role::ALL
        .into_iter()
        .zip([100.0, 300.0, 300.0, 500.0, 900.0])
        .map(|(role, value)| value * get_count_difference(role))
        .sum()
}

fn evaluate_with_network(
    network: &Network,

    position: &Position,
    search: &mut Search,
    limits: Option<&Limits>,
) -> ModelResponse {
    let (mode, unlimited) = (Mode::from_search_flag(limits.is_some()), Limits::default());
    let game = Game::new(position.clone());
    let request = SearchRequest { mode, ..SearchRequest::new(&game, limits.unwrap_or(&unlimited)) };
    search.clear_state();
    let result = search.choose_move(network, request, &mut |_| {});
    let score = result.get_score();
    let centipawns =
        score.filter(|_| network.has_centipawn_output()).map(|score| clamp_centipawns(score.get()));
    let comparison =
        LabelComparison { centipawns, best_move: result.best_move, ..LabelComparison::default() };
    ModelResponse { comparison, score, time: Some(result.elapsed) }
}

pub fn get_display_name(model: &Path) -> String {
    let name = model.display().to_string();
    name.strip_prefix(Model::EMBEDDED_PREFIX).unwrap_or(&name).into()
}
