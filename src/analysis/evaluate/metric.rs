//! The metrics: each one's JSON key, label and format.

use serde::Serialize;

use crate::data::statistics::Estimate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Top1,
    Top5,
    UnmaskedTop1,
    UnmaskedTop5,
    UnmaskedLegal,
    ValueMae,
    QuietValueMae,
    ValueRmse,
    CentipawnMae,
    QuietCentipawnMae,
    CentipawnRmse,
    Pearson,
    Spearman,
    CentipawnLoss,
    Solved,
    Points,
    MatesFound,
    MatesAsFast,
    Puzzles,
    PuzzlesMateInOne,
    PuzzlesMateInTwo,
    LatencyP50,
    LatencyP90,
    LatencyP99,
}

/// The type of a metric's observations, with the number of decimals to show.
#[derive(Clone, Copy)]
pub enum MetricType {
    /// Each is 0 or 1.
    Proportion,
    /// Each lies between 0 and 1.
    Fraction,
    Number(usize),
    /// Each is a square.
    RootMeanSquare(usize),
}

impl Metric {
    pub fn get_label_and_type(self) -> (&'static str, MetricType) {
        use MetricType::*;
        match self {
            Self::Top1 => ("top-1", Proportion),
            Self::Top5 => ("top-5", Proportion),
            Self::UnmaskedTop1 => ("unmasked top-1", Proportion),
            Self::UnmaskedTop5 => ("unmasked top-5", Proportion),
            Self::UnmaskedLegal => ("unmasked choice is legal", Proportion),
            Self::ValueMae => ("value MAE", Number(4)),
            Self::QuietValueMae => ("value MAE, quiet", Number(4)),
            Self::ValueRmse => ("value RMSE", RootMeanSquare(4)),
            Self::CentipawnMae => ("cp MAE within 800", Number(1)),
            Self::QuietCentipawnMae => ("cp MAE within 800, quiet", Number(1)),
            Self::CentipawnRmse => ("cp RMSE within 800", RootMeanSquare(1)),
            Self::Pearson => ("Pearson correlation", Number(3)),
            Self::Spearman => ("Spearman correlation", Number(3)),
            Self::CentipawnLoss => ("centipawn loss", Number(1)),
            Self::Solved => ("bm and am solved", Proportion),
            Self::Points => ("share of the points", Fraction),
            Self::MatesFound => ("mates found", Proportion),
            Self::MatesAsFast => ("mates as fast as known", Proportion),
            Self::Puzzles => ("puzzles solved", Proportion),
            Self::PuzzlesMateInOne => ("puzzles, mate in one", Proportion),
            Self::PuzzlesMateInTwo => ("puzzles, mate in two", Proportion),
            Self::LatencyP50 => ("µs a move, median", Number(1)),
            Self::LatencyP90 => ("µs a move, 90th percentile", Number(1)),
            Self::LatencyP99 => ("µs a move, 99th percentile", Number(1)),
        }
    }

    /// Formats the value and the confidence interval.
    pub fn format_estimate(self, Estimate { value, low, high, .. }: Estimate) -> [String; 2] {
        let (scale, decimals, unit) = match self.get_label_and_type().1 {
            MetricType::Proportion | MetricType::Fraction => (100.0, 2, "%"),
            MetricType::Number(decimals) | MetricType::RootMeanSquare(decimals) => {
                (1.0, decimals, "")
            }
        };
        let [value, low, high] =
            [value, low, high].map(|number| format!("{:.decimals$}", scale * number));
        [format!("{value}{unit}"), format!("({low} to {high})")]
    }
}
