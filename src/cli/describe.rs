//! `bearfly describe`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bearfly::backend::Kernels;
use bearfly::formats::to_json;
use bearfly::network::Model;
use bearfly::network::human::HumanRelease;
use serde_json::{Map, Value, json};

use super::arguments::{MODEL_HELP, get_default_model};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[arg(help = MODEL_HELP, default_value = get_default_model())]
    model: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

struct Description {
    kind: String,
    origin: String,
    details: Vec<(&'static str, String)>,
    output: &'static str,
    provenance: Option<String>,
    verified: Vec<String>,
}

fn describe_model(name: &Path) -> Result<Description> {
    let Model { network, origin, provenance, verified } = Model::load_by_name(name)?;
    let (kind, details, output) = (
        network.get_kind().to_string(),
        network.describe_architecture(),
        network.describe_output(),
    );
    Ok(Description { kind, origin, details, output, provenance, verified })
}

fn describe_human_model(name: &Path) -> Result<Description> {
    let path = Some(name).filter(|&name| name != "human" || name.exists());
    let HumanRelease { network, provenance, verified } = HumanRelease::load_files(path)?;
    Ok(Description {
        kind: "human".into(),
        origin: path.map_or("embedded".into(), |path| path.display().to_string()),
        details: network.describe_architecture(),
        output: "the probability that a person plays each move",
        provenance,
        verified,
    })
}

pub fn run_command(arguments: &Arguments) -> Result<()> {
    let Description { kind, origin, details, output, provenance, verified } =
        describe_model(&arguments.model)
            .or_else(|error| describe_human_model(&arguments.model).map_err(|_| error))?;
    if arguments.json {
        let details = details.into_iter().map(|(label, value)| {
            (label.replace(' ', "_"), value.parse::<u64>().map_or(value.into(), Value::from))
        });
        let description = json!({
            "schema_version": "bearfly.description/v1",
            "network": kind,
            "source": origin,
            "details": Map::from_iter(details),
            "output": output,
            "provenance": provenance,
            "verified_files": verified,
            "backend": Kernels::select_fastest().get_name(),
        });
        return Ok(stdout().write_all(&to_json(&description)?)?);
    }
    let checksums = if verified.is_empty() {
        "none listed".into()
    } else {
        format!("verified for {}", verified.join(", "))
    };
    let mut rows = vec![("network", kind), ("source", origin)];
    rows.extend(details);
    rows.extend([
        ("output", output.into()),
        ("provenance", provenance.unwrap_or("not recorded".into())),
        ("checksums", checksums),
        ("backend", Kernels::select_fastest().get_name().into()),
    ]);
    for (label, value) in rows {
        // A manifest is user input, so control characters become spaces.
        writeln!(stdout(), "{label:14}{}", value.replace(char::is_control, " "))?;
    }
    Ok(())
}
