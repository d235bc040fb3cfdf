//! The report's plots, as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::report::{HistoryEntry, ModelReport, TrainingHistory};
use crate::network::centipawns_to_value;

const SIZE: (u32, u32) = (440, 360);
const MAX_POINTS: usize = 1500;
/// Colours that people with any common kind of colour blindness can tell apart.
const COLORS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(90, 90, 90),
];

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn get_color(index: usize) -> RGBColor {
    COLORS[index % COLORS.len()]
}

/// The colour of a model's marks, for a legend.
pub fn format_css_color(index: usize) -> String {
    let RGBColor(red, green, blue) = get_color(index);
    format!("rgb({red},{green},{blue})")
}

/// A range that holds all of `values`, with a little room.
fn compute_axis_range(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (min, max) =
        values.fold((f64::MAX, f64::MIN), |(min, max), value| (value.min(min), value.max(max)));
    let margin = if max > min { 0.05 * (max - min) } else { 0.5 };
    min - margin..max + margin
}

fn render_plot(
    axes: [(&str, Range<f64>); 2],
    draw: impl FnOnce(&mut Chart) -> Result<()>,
) -> Result<String> {
    let ([(x_name, x), (y_name, y)], mut svg) = (axes, String::new());
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(60)
            .build_cartesian_2d(x, y)?;
        let number = |value: &f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
        chart
            .configure_mesh()
            .x_desc(x_name)
            .y_desc(y_name)
            .x_labels(7)
            .y_labels(7)
            .x_label_formatter(&number)
            .y_label_formatter(&number)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15))
            .draw()?;
        draw(&mut chart)?;
        area.present()?;
    }
    Ok(svg)
}

/// Plots values, not centipawns, so that balanced positions are not crowded at the centre.
pub fn plot_predictions(model: &ModelReport, index: usize) -> Result<String> {
    let dot = |&[label, prediction]: &[f32; 2]| {
        let prediction = if model.has_units { centipawns_to_value(prediction) } else { prediction };
        (f64::from(centipawns_to_value(label)), f64::from(prediction))
    };
    let dots: Vec<_> =
        model.scores.iter().step_by(model.scores.len().div_ceil(MAX_POINTS)).map(dot).collect();
    let y = match model.has_units {
        true => ("predicted value", -1.0..1.0),
        false => ("raw output", compute_axis_range(dots.iter().map(|dot| dot.1))),
    };
    render_plot([("label's value for White", -1.0..1.0), y], |chart| {
        chart.draw_series(
            dots.iter().map(|&dot| Circle::new(dot, 2, get_color(index).mix(0.3).filled())),
        )?;
        if model.has_units {
            chart.draw_series(LineSeries::new([(-1.0, -1.0), (1.0, 1.0)], BLACK.mix(0.6)))?;
        }
        Ok(())
    })
}

pub fn plot_puzzle_ratings(models: &[ModelReport]) -> Result<String> {
    let bands = models.iter().flat_map(|model| &model.puzzles_by_rating);
    let ratings = compute_axis_range(bands.flat_map(|band| [band.from, band.below]).map(f64::from));
    render_plot([("puzzle rating", ratings), ("solved, %", 0.0..100.0)], |chart| {
        for (index, model) in models.iter().enumerate() {
            let bands = model.puzzles_by_rating.iter().map(|band| {
                (
                    f64::from(band.from + band.below) / 2.0,
                    band.solved.map_bounds(|share| 100.0 * share),
                )
            });
            let line = bands.clone().map(|(rating, solved)| (rating, solved.value));
            chart.draw_series(LineSeries::new(line, get_color(index).stroke_width(2)))?;
            chart.draw_series(bands.map(|(rating, solved)| {
                ErrorBar::new_vertical(
                    rating,
                    solved.low,
                    solved.value,
                    solved.high,
                    get_color(index).filled(),
                    6,
                )
            }))?;
        }
        Ok(())
    })
}

/// `None` if no epoch has the figure.
pub fn plot_training_curve(
    training: &TrainingHistory,
    name: &str,
    metric: impl Fn(&HistoryEntry) -> Option<f64>,
) -> Result<Option<String>> {
    // The history is user input, and an axis cannot span every float.
    let is_plottable = |&(epoch, value): &(f64, f64)| epoch.abs() < 1e9 && value.abs() < 1e9;
    let points = training.history.iter().filter_map(|epoch| Some((epoch.epoch, metric(epoch)?)));
    let points: Vec<_> = points.filter(is_plottable).collect();
    if points.is_empty() {
        return Ok(None);
    }
    let (epochs, values) = (points.iter().map(|point| point.0), points.iter().map(|point| point.1));
    let svg = render_plot(
        [("epoch", compute_axis_range(epochs)), (name, compute_axis_range(values))],
        |chart| {
            let line =
                LineSeries::new(points.iter().copied(), get_color(0).filled().stroke_width(2));
            Ok(chart.draw_series(line.point_size(3)).map(drop)?)
        },
    );
    svg.map(Some)
}
