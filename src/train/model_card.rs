//! The `README.md` of a release, with the front matter that the Hugging Face Hub reads.

use serde_json::Value;

use crate::network::Network;

/// Renders the card. `metrics` is an object of validation figures, or null.
pub fn render_model_card(network: &Network, provenance: &str, metrics: &Value) -> String {
    let kind = network.get_kind();
    let format_row = |(label, value): (&str, String)| format!("| {label} | {value} |\n");
    let rows = network
        .describe_architecture()
        .into_iter()
        .chain([("output", network.describe_output().into())]);
    let architecture: String = rows.map(format_row).collect();
    let figures = metrics.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let number = if value.is_f64() {
            format!("{:.4}", value.as_f64()?)
        } else {
            value.as_u64()?.to_string()
        };
        Some(format_row((
            &key.replace(|character: char| !character.is_ascii_alphanumeric(), " "),
            number,
        )))
    });
    let validation = match String::from_iter(figures) {
        rows if rows.is_empty() => "None was recorded for these weights.\n".into(),
        rows => format!("From `results/metrics.json`.\n\n| Metric | Value |\n|---|---|\n{rows}"),
    };
    // The provenance names users' files, so it is indented as code, which Markdown does not parse.
    let provenance = provenance.replace(char::is_control, " ");
    format!(
        "---\nlibrary_name: bearfly\ntags:\n- chess\n- {kind}\n---\n\n\
         # A {kind} chess model\n\n\
         To play with it, set the `ModelPath` option of the Bearfly chess engine to this directory. To see its output:\n\n\
         ```sh\nbearfly predict --model . positions.epd\n```\n\n\
         ## Architecture\n\n| Property | Value |\n|---|---|\n{architecture}\n\
         ## Provenance\n\n    {provenance}\n\n\
         ## Validation\n\n{validation}"
    )
}
