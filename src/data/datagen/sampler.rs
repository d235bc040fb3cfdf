//! Position sampling and game adjudication for data generation.

use std::ops::ControlFlow::Break;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rand::prelude::*;
use serde_json::{Value, json};
use shakmaty::{Color, Move};

use super::adjudication::{RESIGNING_SHARE, adjudicate_game};
use crate::data::inputs::InputReader;
use crate::data::openings::{
    MAX_ATTEMPTS, MAX_OPENING_SCORE, describe_opening_failure, draw_random_opening, hash_positions,
    read_book,
};
use crate::data::teacher::UciTeacher;
use crate::formats::binpack::{LabelledPosition, check_storable};
use crate::game::{Game, Position};

/// The teacher's MultiPV for PV leaves. More lines are cheaper per label, but more correlated.
const PV_LEAF_COUNT: u8 = 8;

/// The source of the positions.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "lowercase")]
pub enum SamplerKind {
    /// The teacher plays itself, and every position is kept
    Games,
    /// FlyNet's own: one position at the end of each run of random moves
    Playout,
    /// The ends of the teacher's best lines from each such position. It gives scores and no moves
    Leaves,
}

/// The settings of position sampling.
#[derive(Clone, Debug)]
pub struct SamplingSettings {
    /// The source of the positions.
    pub sampler: SamplerKind,
    /// A file of start positions.
    pub book: Option<PathBuf>,
    /// The range of the number of random opening plies. `None` selects the sampler's default.
    pub random_plies: Option<RangeInclusive<u8>>,
    /// The probability that a game's move is random and not the teacher's.
    pub random_moves: f64,
}

impl SamplingSettings {
    pub(super) fn get_default_depth(&self) -> u8 {
        match self.sampler {
            SamplerKind::Games => 5,
            SamplerKind::Playout => 3,
            SamplerKind::Leaves => 1,
        }
    }

    /// Returns the teacher option that this sampler needs.
    pub(super) fn get_required_option(&self) -> Option<String> {
        (self.sampler == SamplerKind::Leaves).then(|| format!("MultiPV={PV_LEAF_COUNT}"))
    }
}

pub struct Sampler {
    kind: SamplerKind,
    starts: Vec<Position>,
    book_sha256: Option<String>,
    random_plies: RangeInclusive<u8>,
    random_moves: f64,
}

impl Sampler {
    pub fn new(sampling: &SamplingSettings, inputs: &mut InputReader) -> Result<Self> {
        let random_plies = match (sampling.random_plies.clone(), sampling.sampler) {
            (Some(range), _) => range,
            (_, SamplerKind::Leaves) if sampling.book.is_some() => 0..=1,
            (_, SamplerKind::Playout | SamplerKind::Leaves) => 4..=60,
            _ if sampling.book.is_some() => 2..=3,
            _ => 4..=10,
        };
        ensure!(!random_plies.is_empty(), "--random-plies takes the smaller number first");
        ensure!(
            (0.0..=1.0).contains(&sampling.random_moves),
            "--random-moves must be between 0 and 1"
        );
        let starts = match &sampling.book {
            Some(path) => read_book(path, inputs, check_storable)?,
            None => vec![Position::default()],
        };
        let book_sha256 = sampling.book.is_some().then(|| hash_positions(&starts));
        Ok(Self {
            kind: sampling.sampler,
            starts,
            book_sha256,
            random_plies,
            random_moves: sampling.random_moves,
        })
    }

    /// The settings, for a manifest.
    pub fn describe_settings(&self) -> Value {
        let plays_games = self.kind == SamplerKind::Games;
        json!({
            "kind": self.kind,
            "book_sha256": self.book_sha256,
            "random_plies": [self.random_plies.start(), self.random_plies.end()],
            "random_moves": plays_games.then_some(self.random_moves),
        })
    }

    /// The labelled positions of one game or playout, and who won if anyone did.
    pub fn sample_positions(
        &self,
        teacher: &mut UciTeacher,
        rng: &mut impl Rng,
    ) -> Result<(Vec<LabelledPosition>, Option<Color>)> {
        for _ in 0..MAX_ATTEMPTS {
            let Some(game) = draw_random_opening(&self.starts, self.random_plies.clone(), rng)
            else {
                continue;
            };
            let (drawn, winner) = match self.kind {
                SamplerKind::Games => self.play_game(teacher, game, rng)?,
                SamplerKind::Playout => {
                    (Vec::from_iter(label_position(&game, teacher.label_position(&game)?)), None)
                }
                SamplerKind::Leaves => {
                    let leaf = |(position, score)| LabelledPosition {
                        best_move: choose_placeholder_move(&position),
                        position,
                        score,
                    };
                    (teacher.label_leaves(&game)?.into_iter().map(leaf).collect(), None)
                }
            };
            if !drawn.is_empty() {
                return Ok((drawn, winner));
            }
        }
        ensure!(
            self.kind != SamplerKind::Leaves,
            "the teacher gave no searched line to a non-terminal position in {MAX_ATTEMPTS} attempts; a policy without search cannot label leaves"
        );
        bail!(describe_opening_failure())
    }

    /// Plays one game. It returns no positions if the opening's score exceeds `MAX_OPENING_SCORE`.
    fn play_game(
        &self,
        teacher: &mut UciTeacher,
        mut game: Game,
        rng: &mut impl Rng,
    ) -> Result<(Vec<LabelledPosition>, Option<Color>)> {
        teacher.start_new_game()?;
        let (may_resign, mut history) = (rng.random_bool(RESIGNING_SHARE), Vec::new());
        loop {
            let (best, score) = teacher.label_position(&game)?;
            if history.is_empty() && score.is_some_and(|score| score.abs() > MAX_OPENING_SCORE) {
                return Ok((history, None));
            }
            history.extend(label_position(&game, (best, score)));
            if let Break(winner) = adjudicate_game(&history, game.get_moves().len(), may_resign) {
                return Ok((history, winner));
            }
            let random = rng
                .random_bool(self.random_moves)
                .then(|| game.get_position().list_legal_moves().choose(rng).copied());
            game.make_move(random.flatten().unwrap_or(best));
            if game.is_over() {
                let mated = game.get_position().is_checkmate();
                return Ok((history, mated.then_some(!game.get_position().get_side_to_move())));
            }
        }
    }
}

fn label_position(
    game: &Game,
    (best_move, score): (Move, Option<i16>),
) -> Option<LabelledPosition> {
    Some(LabelledPosition {
        position: game.get_position().clone(),
        best_move: Some(best_move),
        score: score?,
    })
}

/// Other trainers need a legal move in each entry, and skip the entry if that move is a capture.
fn choose_placeholder_move(position: &Position) -> Option<Move> {
    position.list_legal_moves().into_iter().min_by_key(|mv| mv.is_capture() || mv.is_promotion())
}
