//! Measuring models against labelled positions, suites, puzzles and a teacher.

mod dataset_evaluation;
mod evaluated_model;
mod metric;
mod metric_accumulator;
mod page;
mod plots;
mod report;
mod settings;
mod test_case;
mod worker;

use std::io::BufReader;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use dataset_evaluation::DatasetEvaluation;
use evaluated_model::{EvaluatedModel, ModelKind, get_display_name};
pub use page::render_page;
pub use report::EvaluationReport;
use report::{DatasetReport, TrainingHistory};
pub use settings::EvaluationSettings;

use crate::data::inputs::InputReader;
use crate::formats::parse_json;
use crate::network::Model;
use crate::network::manifest::Checksum;
use crate::platform::files::{list_directory, open_regular_file};
use crate::platform::threads::build_search_pool;

/// Evaluates the models. Invalid records are counted in `inputs`, and the others are still used.
pub fn evaluate_models(
    settings: &EvaluationSettings,
    inputs: &mut InputReader,
) -> Result<EvaluationReport> {
    let limits = settings.get_search_limits();
    let (mut models, mut training) = (Vec::new(), Vec::new());
    for name in &settings.models {
        let model = EvaluatedModel::from_name(name, settings.legacy_turn)?;
        if let ModelKind::Network(..) = model.kind {
            training.extend(
                read_training_history(name)
                    .map_err(|error| inputs.record_error(error))
                    .ok()
                    .flatten(),
            );
        }
        models.push(model);
    }
    models.push(EvaluatedModel::create_material_baseline());

    let pool = build_search_pool(settings.get_thread_count())?;
    let workers = (0..pool.current_num_threads())
        .map(|_| settings.create_worker(limits.as_ref()))
        .collect::<Result<Vec<_>>>()?;
    let teacher = workers[0]
        .teacher
        .as_ref()
        .map(|teacher| format!("{} at {}", teacher.get_name(), settings.format_teacher_limit()));
    let workers: Vec<_> = workers.into_iter().map(Mutex::new).collect();
    let mut datasets = Vec::new();
    for path in &settings.data {
        let evaluation = DatasetEvaluation::new(settings, &models, &workers);
        let report = pool.install(|| evaluation.evaluate_dataset(path, inputs))?;
        let training_data_of = training
            .iter()
            .filter(|history| is_training_data(path, history))
            .map(|history| history.name.clone())
            .collect();
        datasets.extend(report.map(|report| DatasetReport { training_data_of, ..report }));
    }
    Ok(EvaluationReport {
        schema_version: "bearfly.evaluation/v1",
        search: settings.describe_search(),
        teacher,
        datasets,
        training,
    })
}

fn read_training_history(model: &Path) -> Result<Option<TrainingHistory>> {
    let training = Model::read_training_record(model, parse_json::<TrainingHistory>)?;
    Ok(training.map(|training| TrainingHistory { name: get_display_name(model), ..training }))
}

/// Returns whether `history` lists the file at `path`, or one in that directory, by its checksum.
fn is_training_data(path: &Path, history: &TrainingHistory) -> bool {
    let listed_files = history.dataset["files"].as_array().map_or_default(Vec::as_slice);
    let is_listed = |path: &std::path::PathBuf| {
        let Ok((file, byte_count)) = open_regular_file(path) else { return false };
        listed_files.iter().any(|listed| listed["bytes"] == byte_count)
            && Checksum::from_reader(BufReader::new(file)).is_ok_and(|checksum| {
                listed_files
                    .iter()
                    .any(|listed| listed["sha256"].as_str() == checksum.sha256.as_deref())
            })
    };
    list_directory(path).unwrap_or_else(|_| vec![path.into()]).iter().any(is_listed)
}
