//! New scores and moves for existing positions, from a model or from a UCI engine.

use std::ops::ControlFlow::Continue;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use shakmaty::Move;

use super::inputs::InputReader;
use super::teacher::{UciTeacher, is_safe_for_teacher};
use super::writer::RowSink;
use super::{DataSource, Row, RowScore};
use crate::game::{Game, Position};
use crate::network::Network;
use crate::platform::threads::build_search_pool;
use crate::search::{Evaluation, Limits, Predictor, Score, Search, SearchRequest};

/// The rows that one thread labels at a time.
const BATCH_SIZE: usize = 48;
const BATCHES_PER_THREAD: usize = 16;
const HASH_MEGABYTES: usize = 2;

/// The source of the new labels.
pub enum Teacher {
    /// A network, with a search if the limits are bounded, and otherwise with its own output.
    Model(Network),
    /// A UCI engine, which needs bounded limits.
    Engine {
        /// Its name or path.
        program: PathBuf,
        /// Its options, each as `NAME=VALUE`.
        options: Vec<String>,
        /// The longest wait for a response.
        timeout: Duration,
    },
}

/// The settings of [`relabel_rows`].
pub struct RelabelSettings {
    /// The source of the labels.
    pub teacher: Teacher,
    /// The depth or the node count of each search.
    pub limits: Limits,
    /// Whether a row keeps its own move, and only its score is replaced.
    pub keeps_moves: bool,
    /// The number of threads, or 0 for one per core.
    pub thread_count: u16,
}

type Label = (Option<Move>, Option<RowScore>);

enum Labeller<'a> {
    Predictor(&'a Network, Box<Predictor>),
    Search(&'a Network, Box<Search>, &'a Limits),
    Engine(Box<UciTeacher>),
}

impl<'a> Labeller<'a> {
    fn new(RelabelSettings { teacher, limits, .. }: &'a RelabelSettings) -> Result<Self> {
        Ok(match teacher {
            Teacher::Model(network) => {
                ensure!(
                    network.has_centipawn_output(),
                    "the model has raw outputs, which are not scores"
                );
                match limits.is_bounded() {
                    true => Self::Search(network, Box::new(Search::new(HASH_MEGABYTES)?), limits),
                    false => Self::Predictor(network, Box::default()),
                }
            }
            Teacher::Engine { program, options, timeout } => {
                let nodes = limits.nodes.map(|nodes| format!("nodes {nodes}"));
                let limit = nodes
                    .or(limits.depth.map(|depth| format!("depth {depth}")))
                    .context("--engine needs --depth or --nodes")?;
                Self::Engine(Box::new(UciTeacher::spawn_process(
                    program, options, limit, *timeout,
                )?))
            }
        })
    }

    fn label_positions(&mut self, positions: &[Position]) -> Result<Vec<Label>> {
        let games = positions.iter().map(|position| Game::new(position.clone()));
        match self {
            Self::Predictor(network, predictor) => {
                let predictions =
                    predictor.predict_batch(network, positions).into_iter().zip(positions);
                Ok(Vec::from_iter(predictions.map(|(prediction, position)| {
                    let score = match prediction.evaluation {
                        Evaluation::ValueForSideToMove(value) => Some(RowScore::Value(value)),
                        other => other
                            .to_centipawns(position.get_side_to_move())
                            .map(|score| RowScore::Centipawns(score.round())),
                    };
                    (prediction.get_best_move(), score)
                })))
            }
            Self::Search(network, search, limits) => Ok(Vec::from_iter(games.map(|game| {
                search.clear_state();
                let result =
                    search.choose_move(network, SearchRequest::new(&game, limits), &mut |_| {});
                (result.best_move, result.get_score().map(convert_score))
            }))),
            Self::Engine(teacher) => {
                let label_game = |game: Game| {
                    if !game.get_position().has_legal_move()
                        || !is_safe_for_teacher(game.get_position())
                    {
                        return Ok((None, None));
                    }
                    teacher.start_new_game()?;
                    let (mv, score) = teacher.label_position(&game)?;
                    Ok((Some(mv), score.map(|score| RowScore::Centipawns(score.into()))))
                };
                games.map(label_game).collect()
            }
        }
    }

    fn relabel_batch(&mut self, rows: &mut [Row], keeps_moves: bool) -> Result<()> {
        let labels =
            self.label_positions(&Vec::from_iter(rows.iter().map(|row| row.position.clone())))?;
        for (row, (best_move, score)) in rows.iter_mut().zip(labels) {
            row.best_move = row.best_move.filter(|_| keeps_moves).or(best_move);
            row.score = match row.position.has_legal_move() {
                true => score,
                false if row.position.is_in_check() => {
                    Some(convert_score(Score::from_mated_ply(0)))
                }
                false => Some(convert_score(Score::DRAW)),
            };
        }
        Ok(())
    }
}

fn convert_score(score: Score) -> RowScore {
    RowScore::Centipawns(score.get() as f32)
}

/// Passes the rows of `source` to `sink` in their order, with new labels. Each position is searched
/// from a clean state and without its game's history.
pub fn relabel_rows(
    source: &DataSource,
    settings: &RelabelSettings,
    inputs: &mut InputReader,
    sink: &mut RowSink,
) -> Result<()> {
    let pool = build_search_pool(settings.thread_count)?;
    let create_labeller = |_| Labeller::new(settings).map(Mutex::new);
    let labellers =
        (0..pool.current_num_threads()).map(create_labeller).collect::<Result<Vec<_>>>()?;
    let (mut pending, mut unlabelled_count, bar) = (Vec::new(), 0, ProgressBar::new_spinner());
    let relabel_batch = |rows: &mut [Row]| {
        let labeller = &labellers[rayon::current_thread_index().unwrap_or(0)];
        labeller
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .relabel_batch(rows, settings.keeps_moves)
    };
    let mut flush_rows = |rows: &mut Vec<Row>| {
        pool.install(|| rows.par_chunks_mut(BATCH_SIZE).try_for_each(relabel_batch))?;
        unlabelled_count += rows.iter().filter(|row| row.score.is_none()).count();
        bar.inc(rows.len() as u64);
        bar.set_message(format!("{} positions", bar.position()));
        rows.drain(..).try_for_each(|row| sink(&row))
    };
    source.for_each_row(inputs, |row| {
        pending.push(row);
        if pending.len() == BATCH_SIZE * BATCHES_PER_THREAD * labellers.len() {
            flush_rows(&mut pending)?;
        }
        Ok(Continue(()))
    })?;
    flush_rows(&mut pending)?;
    bar.finish_and_clear();
    if unlabelled_count > 0 {
        tracing::warn!(
            "{unlabelled_count} rows have no score: their positions cannot arise in play, or the engine gave none"
        );
    }
    Ok(())
}
