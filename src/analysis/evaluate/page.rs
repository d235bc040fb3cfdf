//! The report as one HTML page that needs no other file.

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plots;
use super::report::{DatasetReport, EvaluationReport, HistoryEntry, TrainingHistory};

/// Renders `report` as a self-contained HTML page.
pub fn render_page(report: &EvaluationReport) -> Result<String> {
    let datasets = report.datasets.iter().map(render_dataset).collect::<Result<Vec<_>>>()?;
    let curves = report.training.iter().map(render_training_curves).collect::<Result<Vec<_>>>()?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Bearfly evaluation" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Bearfly evaluation" }
                p { (report.describe_conditions()) }
                @for dataset in datasets { (dataset) }
                @if !curves.is_empty() {
                    h2 { "Training" }
                    .plots { @for curve in curves { (curve) } }
                }
            }
        }
    };
    Ok(page.into_string())
}

/// A plot holds only our own words and numbers. Names go in its caption, which is escaped.
fn render_figure(svg: &str, caption: Markup) -> Markup {
    html! { figure { figcaption { (caption) } (PreEscaped(svg)) } }
}

fn render_dataset(dataset: &DatasetReport) -> Result<Markup> {
    let models = dataset.models.iter().enumerate();
    let mut figures = Vec::new();
    for (index, model) in models.clone().filter(|(_, model)| !model.scores.is_empty()) {
        figures
            .push(render_figure(&plots::plot_predictions(model, index)?, html! { (model.name) }));
    }
    let solvers: Vec<_> = models.filter(|(_, model)| !model.puzzles_by_rating.is_empty()).collect();
    if !solvers.is_empty() {
        let legend = html! {
            @for (index, model) in solvers {
                span style={ "color:" (plots::format_css_color(index)) } { "●\u{a0}" } (model.name) " "
            }
        };
        figures.push(render_figure(&plots::plot_puzzle_ratings(&dataset.models)?, legend));
    }
    Ok(html! {
        h2 { (dataset.name) " " small { (dataset.positions) " positions" } }
        @if let Some(note) = dataset.describe_training_overlap() { p { (note) } }
        .table { table {
            thead { tr { td {} @for name in dataset.iter_column_names() { th { (name) } } } }
            tbody {
                @for (label, cells) in dataset.iter_rows() {
                    tr {
                        th { (label) }
                        @for [value, interval] in cells { td { (value) " " small { (interval) } } }
                    }
                }
            }
        } }
        .plots { @for figure in figures { (figure) } }
    })
}

fn render_training_curves(training: &TrainingHistory) -> Result<Markup> {
    let held_out = |epoch: &HistoryEntry| epoch.validation.as_ref()?.value_mae;
    let curves = [
        plots::plot_training_curve(training, "training loss", |epoch| epoch.train_loss)?,
        plots::plot_training_curve(training, "held-out value MAE", held_out)?,
    ];
    Ok(
        html! { @for svg in curves.iter().flatten() { (render_figure(svg, html! { (training.name) })) } },
    )
}
