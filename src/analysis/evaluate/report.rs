//! The results, as JSON and as a table.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::metric::Metric;
use crate::data::statistics::Estimate;

/// The results of an evaluation. It serialises to JSON, and displays as a table.
#[derive(Serialize)]
pub struct EvaluationReport {
    pub(super) schema_version: &'static str,
    /// `off`, or the limits.
    pub(super) search: String,
    pub(super) teacher: Option<String>,
    pub(super) datasets: Vec<DatasetReport>,
    pub(super) training: Vec<TrainingHistory>,
}

#[derive(Serialize)]
pub struct DatasetReport {
    pub name: String,
    pub positions: u64,
    pub models: Vec<ModelReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<ModelDifference>,
    /// The models whose training record lists a file of this dataset.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub training_data_of: Vec<String>,
}

/// One model's metrics minus those of the `reference` model, paired by position.
#[derive(Serialize)]
pub struct ModelDifference {
    pub name: String,
    pub reference: String,
    pub figures: BTreeMap<Metric, Estimate>,
}

/// The metrics of one model on one dataset.
#[derive(Serialize)]
pub struct ModelReport {
    pub name: String,
    pub figures: BTreeMap<Metric, Estimate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub puzzles_by_rating: Vec<RatingBand>,
    #[serde(skip)]
    pub has_units: bool,
    /// Some labels and predictions, from White's side.
    #[serde(skip)]
    pub scores: Vec<[f32; 2]>,
}

#[derive(Serialize)]
pub struct RatingBand {
    pub from: u32,
    pub below: u32,
    pub solved: Estimate,
}

/// A model's epochs, as its training record has them.
#[derive(Serialize, Deserialize)]
pub struct TrainingHistory {
    #[serde(skip_deserializing)]
    pub name: String,
    #[serde(default)]
    pub history: Vec<HistoryEntry>,
    #[serde(default, skip_serializing)]
    pub dataset: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
pub struct HistoryEntry {
    pub epoch: f64,
    pub train_loss: Option<f64>,
    pub validation: Option<Validation>,
}

#[derive(Serialize, Deserialize)]
pub struct Validation {
    pub value_mae: Option<f64>,
}

impl EvaluationReport {
    /// Returns whether no dataset had a position.
    pub fn is_empty(&self) -> bool {
        self.datasets.is_empty()
    }

    pub(super) fn describe_conditions(&self) -> String {
        let teacher = self.teacher.as_ref().map(|teacher| format!(" Teacher: {teacher}."));
        format!("Search: {}.{} Intervals are 95%.", self.search, teacher.unwrap_or_default())
    }
}

impl DatasetReport {
    pub fn describe_training_overlap(&self) -> Option<String> {
        (!self.training_data_of.is_empty()).then(|| {
            format!(
                "This is training data of {}, so its figures are optimistic.",
                self.training_data_of.join(" and ")
            )
        })
    }

    /// Iterates over the headings: the models, and then the differences.
    pub fn iter_column_names(&self) -> impl Iterator<Item = String> {
        let differences = self
            .differences
            .iter()
            .map(|column| format!("{} minus {}", column.name, column.reference));
        self.models.iter().map(|model| model.name.clone()).chain(differences)
    }

    /// Each figure that any model has, with every column's value and interval, or empty strings.
    pub fn iter_rows(&self) -> impl Iterator<Item = (&'static str, Vec<[String; 2]>)> {
        let figures: BTreeSet<Metric> =
            self.models.iter().flat_map(|model| model.figures.keys().copied()).collect();
        figures.into_iter().map(|metric| {
            let format_cell = |figures: &BTreeMap<Metric, Estimate>| {
                figures.get(&metric).map_or_default(|&estimate| metric.format_estimate(estimate))
            };
            let columns = self
                .models
                .iter()
                .map(|model| &model.figures)
                .chain(self.differences.iter().map(|column| &column.figures));
            (metric.get_label_and_type().0, columns.map(format_cell).collect())
        })
    }
}

impl fmt::Display for EvaluationReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names are user input, so control characters become spaces.
        let plain = |name: &str| name.replace(char::is_control, " ");
        for dataset in &self.datasets {
            writeln!(formatter, "{}: {} positions", plain(&dataset.name), dataset.positions)?;
            if let Some(note) = dataset.describe_training_overlap() {
                writeln!(formatter, "{}", plain(&note))?;
            }
            let names = dataset.iter_column_names().map(|name| plain(&name));
            let mut rows: Vec<Vec<String>> =
                vec![[String::new()].into_iter().chain(names).collect()];
            for (label, cells) in dataset.iter_rows() {
                rows.push(
                    [label.into()]
                        .into_iter()
                        .chain(cells.iter().map(|cell| cell.join(" ")))
                        .collect(),
                );
            }
            let width = |column: usize| {
                rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
            };
            for row in &rows {
                let cells = row
                    .iter()
                    .enumerate()
                    .map(|(column, cell)| format!("  {cell:0$} ", width(column)));
                writeln!(formatter, "{}", cells.collect::<String>().trim_end())?;
            }
            writeln!(formatter)?;
        }
        write!(formatter, "{}", plain(&self.describe_conditions()))
    }
}
