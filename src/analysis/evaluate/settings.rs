//! The settings of an evaluation.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::worker::EvaluationWorker;
use crate::data::check_score_scale;
use crate::data::teacher::UciTeacher;
use crate::engine::Settings;
use crate::search::{Limits, Search};

const TEACHER_TIMEOUT: Duration = Duration::from_secs(600);

/// The settings of an evaluation.
#[derive(Clone, Debug)]
pub struct EvaluationSettings {
    /// Each model's name or path, or `random` for the random-move baseline.
    pub models: Vec<PathBuf>,
    /// Whether StockBear's turn input is always 0.
    pub legacy_turn: bool,
    /// The limits of each search. If they are unbounded, there is no search.
    pub limits: Limits,
    /// A UCI engine that measures centipawn loss, and labels positions without a score.
    pub teacher: Option<PathBuf>,
    /// The teacher's depth limit.
    pub teacher_depth: u8,
    /// The maximum number of positions from each dataset.
    pub max_positions: Option<u64>,
    /// The number of threads. The default is one per core, or 1 with a time limit.
    pub thread_count: Option<u16>,
    /// The factor that converts the data's scores to centipawns.
    pub score_scale: f32,
    /// The datasets: files, directories, or `-` for standard input.
    pub data: Vec<PathBuf>,
}

impl EvaluationSettings {
    /// `None` for no search.
    pub(super) fn get_search_limits(&self) -> Option<Limits> {
        Some(self.limits.clone()).filter(Limits::is_bounded)
    }

    pub(super) fn describe_search(&self) -> String {
        let limits = [
            self.limits.nodes.map(|nodes| format!("{nodes} nodes")),
            self.limits.depth.map(|depth| format!("depth {depth}")),
            self.limits.move_time.map(|milliseconds| format!("{milliseconds} ms")),
        ];
        limits
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} or {second}"))
            .unwrap_or("off".into())
    }

    pub(super) fn format_teacher_limit(&self) -> String {
        format!("depth {}", self.teacher_depth)
    }

    /// Timed searches default to one thread, so that they do not compete for cores. 0 stands for
    /// all cores.
    pub(super) fn get_thread_count(&self) -> u16 {
        self.thread_count.unwrap_or(self.limits.move_time.is_some().into())
    }

    pub(super) fn create_worker<'a>(
        &self,
        limits: Option<&'a Limits>,
    ) -> Result<EvaluationWorker<'a>> {
        check_score_scale(self.score_scale)?;
        let start = |program: &PathBuf| {
            UciTeacher::spawn_process(program, &[], self.format_teacher_limit(), TEACHER_TIMEOUT)
        };
        let megabytes = if limits.is_some() { Settings::default().hash_megabytes } else { 1 };
        Ok(EvaluationWorker {
            search: Search::new(megabytes)?,
            teacher: self.teacher.as_ref().map(start).transpose()?,
            limits,
        })
    }
}
