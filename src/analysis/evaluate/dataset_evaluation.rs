//! The evaluation of all models on one dataset, in parallel.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use itertools::izip;
use rayon::prelude::*;
use shakmaty::Board;

use super::EvaluationSettings;
use super::evaluated_model::EvaluatedModel;
use super::metric_accumulator::MetricAccumulator;
use super::report::{DatasetReport, ModelDifference};
use super::test_case::TestCase;
use super::worker::EvaluationWorker;
use crate::data::DataSource;
use crate::data::inputs::InputReader;
use crate::data::split::are_related;

/// The batch size of one thread when there is no search and no teacher.
const BATCH_SIZE: usize = 256;
/// The number of batches that are buffered for each thread.
const BATCHES_PER_THREAD: usize = 16;
/// Without search, positions are evaluated in batches, so this many are timed again individually.
const TIMED_CASES: u64 = 1000;

pub struct DatasetEvaluation<'a, 'l> {
    settings: &'a EvaluationSettings,
    models: &'a [EvaluatedModel],
    /// One for each thread.
    workers: &'a [Mutex<EvaluationWorker<'l>>],
    accumulators: Vec<MetricAccumulator>,
    pending_cases: Vec<TestCase>,
    evaluated_count: u64,
    /// The board of the last evaluated case.
    previous_board: Board,
    /// The batch size of one thread.
    batch_size: usize,
    bar: ProgressBar,
}

impl<'a, 'l> DatasetEvaluation<'a, 'l> {
    pub fn new(
        settings: &'a EvaluationSettings,
        models: &'a [EvaluatedModel],
        workers: &'a [Mutex<EvaluationWorker<'l>>],
    ) -> Self {
        Self {
            settings,
            models,
            workers,
            accumulators: models.iter().map(|_| MetricAccumulator::default()).collect(),
            pending_cases: Vec::new(),
            evaluated_count: 0,
            previous_board: Board::empty(),
            batch_size: if settings.get_search_limits().is_some() || settings.teacher.is_some() {
                1
            } else {
                BATCH_SIZE
            },
            bar: ProgressBar::new_spinner(),
        }
    }

    /// Returns `None`, and counts an input error, if the dataset has no position.
    pub fn evaluate_dataset(
        mut self,
        path: &Path,
        inputs: &mut InputReader,
    ) -> Result<Option<DatasetReport>> {
        let (name, scale) = (path.display().to_string(), self.settings.score_scale);
        if DataSource::is_binary(path) {
            let mut visited = Ok(Continue(()));
            let read = DataSource::open_paths(&[path.into()], scale).and_then(|source| {
                source.for_each_sample(|sample| {
                    visited = self.enqueue_case(TestCase::from_sample(&sample));
                    matches!(visited, Ok(Continue(()))).then_some(()).context("stopped")
                })
            });
            if let (Continue(()), Err(error)) = (visited?, read) {
                inputs.record_error(error);
            }
        } else {
            inputs.read_positions(
                path,
                |position, note| TestCase::from_record(position, note, scale),
                |case| self.enqueue_case(case),
            )?;
        }
        self.evaluate_pending_cases()?;
        self.bar.finish_and_clear();
        if self.evaluated_count == 0 {
            inputs.record_error(anyhow!("{name}: no positions were read"));
            return Ok(None);
        }
        let create_difference =
            |(accumulator, model): (&MetricAccumulator, &EvaluatedModel)| ModelDifference {
                name: model.name.clone(),
                reference: self.models[0].name.clone(),
                figures: accumulator.compute_differences(),
            };
        let differences = self
            .accumulators
            .iter()
            .zip(self.models)
            .map(create_difference)
            .filter(|difference| !difference.figures.is_empty())
            .collect();
        let columns = self
            .accumulators
            .into_iter()
            .zip(self.models)
            .map(|(accumulator, model)| accumulator.compute_metrics(model));
        let models = columns.filter(|column| !column.figures.is_empty()).collect();
        Ok(Some(DatasetReport {
            name,
            positions: self.evaluated_count,
            models,
            differences,
            training_data_of: Vec::new(),
        }))
    }

    fn enqueue_case(&mut self, case: TestCase) -> Result<ControlFlow<()>> {
        self.pending_cases.push(case);
        if self.pending_cases.len() >= self.batch_size * BATCHES_PER_THREAD * self.workers.len() {
            self.evaluate_pending_cases()?;
        }
        let is_enough = self
            .settings
            .max_positions
            .is_some_and(|max| self.evaluated_count + self.pending_cases.len() as u64 >= max);
        Ok(if is_enough { Break(()) } else { Continue(()) })
    }

    fn evaluate_pending_cases(&mut self) -> Result<()> {
        let worker = || {
            let index = rayon::current_thread_index().unwrap_or(0);
            self.workers[index].lock().expect("another worker panicked")
        };
        let batches = self.pending_cases.par_chunks_mut(self.batch_size);
        let results: Vec<_> = batches
            .map(|cases| worker().evaluate_cases(self.models, cases))
            .collect::<Result<_>>()?;
        let timed = if self.settings.get_search_limits().is_some() {
            0
        } else {
            TIMED_CASES.saturating_sub(self.evaluated_count)
        };
        let starts_cluster = |case: &TestCase| {
            let board = case.position.get_board();
            !are_related(board, &std::mem::replace(&mut self.previous_board, board.clone()))
        };
        let cluster_starts: Vec<_> = self.pending_cases.iter().map(starts_cluster).collect();
        let mut outcomes = Vec::from_iter(
            (0..self.models.len())
                .map(|index| results.iter().flat_map(move |by_model| &by_model[index])),
        );
        for (case, starts_cluster) in self.pending_cases.iter().zip(cluster_starts) {
            for (model, accumulator, outcomes) in
                izip!(self.models, &mut self.accumulators, &mut outcomes)
            {
                if starts_cluster {
                    accumulator.start_cluster();
                }
                accumulator.add_outcome(
                    model,
                    case,
                    outcomes.next().context("a case has no outcome")?,
                );
            }
            // The last accumulator is the material count's.
            if let [first, others @ .., _] = &mut self.accumulators[..] {
                others.iter_mut().for_each(|other| other.add_differences(first));
            }
        }
        for (model, accumulator) in self.models.iter().zip(&mut self.accumulators) {
            for case in self.pending_cases.iter().take(timed as usize) {
                accumulator.add_time(worker().evaluate_position(model, &case.position).time);
            }
        }
        self.evaluated_count += self.pending_cases.drain(..).count() as u64;
        self.bar.set_message(format!("{} positions", self.evaluated_count));
        Ok(())
    }
}
