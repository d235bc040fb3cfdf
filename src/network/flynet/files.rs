//! FlyNet's release directory, read and written as upstream does.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::weights::TensorLayout;
use super::{ACTION_COUNT, FEATURE_COUNT, FlyNet, Graph, REGIONS, Sizes, Weights};
use crate::formats::{parse_json, to_json, truncate_for_message};
use crate::network::files::{FLYNET_WEIGHTS_FILE, ModelFile, ModelFiles};
use crate::network::tensors::{TensorFile, create_tensor, serialize_tensors, transpose_matrix};

const GRAPH_FILE: &str = "flynet-graph.npz";
const SUMMARY_FILE: &str = "flynet-graph.json";
/// The name of the configuration file in a release.
pub const CONFIG_FILE: &str = "flynet-config.json";

const SUMMARY_SCHEMA: &str = "flynet.graph/v1";
const CONFIG_SCHEMA: &str = "flynet.config/v1";
/// The model files of a release.
pub const RELEASE_FILES: [&str; 4] = [FLYNET_WEIGHTS_FILE, GRAPH_FILE, SUMMARY_FILE, CONFIG_FILE];
const SIGNS: &str = "edge_sign";

/// What `flynet-graph.json` overrides in the archive.
#[derive(Default, Deserialize)]
struct Overrides {
    nodes: Option<i64>,
    seed: Option<i64>,
}

impl FlyNet {
    pub(in crate::network) fn read_tensors(
        tensors: &TensorFile,
        files: &mut ModelFiles,
    ) -> Result<Self> {
        tensors.check_names(&[Weights::NAMES, &[SIGNS]].concat())?;
        let overrides = files.read_optional(SUMMARY_FILE, |bytes| {
            check_keys(bytes, &json!({ "schema_version": SUMMARY_SCHEMA }))?;
            parse_json::<Overrides>(bytes)
        })?;
        let Overrides { nodes, seed } = overrides.unwrap_or_default();
        let mut graph =
            files.read_required(GRAPH_FILE, |bytes| Graph::read_npz(bytes, nodes, seed))?;

        let ([steps, _], [width]) =
            (tensors.get_shape("node_scale")?, tensors.get_shape("readout.0.bias")?);
        let (inputs, readout) = (graph.inputs.len(), graph.readout.len());
        let sizes = Sizes {
            nodes: graph.get_node_count(),
            edges: graph.edges.len(),
            inputs,
            readout,
            width,
            steps,
        };
        sizes.check_limits().map_err(|cause| tensors.create_error(cause))?;

        let mut values = Vec::new();
        for stored in sizes.list_tensor_layouts() {
            let read = tensors.read_values::<f32>(stored.name, &stored.shape)?;
            values.push(if stored.transposed {
                transpose_matrix(&read, stored.shape[0])
            } else {
                read
            });
        }
        // Where the two copies of the signs differ, upstream uses this one.
        let signs = tensors.read_values::<f32>(SIGNS, &[sizes.edges])?;
        graph.edges.iter_mut().zip(signs.iter()).for_each(|(edge, &sign)| edge.sign = sign);

        files.read_optional(CONFIG_FILE, |bytes| {
            check_keys(bytes, &build_required_config(&graph, &sizes))
        })?;
        Ok(Self::new(graph, sizes, Weights::from_tensors(values)))
    }

    /// The model's files.
    pub fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        let layout = self.sizes.list_tensor_layouts();
        let in_file_order = |(stored, values): (&TensorLayout, &[f32])| match stored.transposed {
            true => transpose_matrix(values, stored.shape[1]).to_vec(),
            false => values.to_vec(),
        };
        let values: Vec<_> =
            layout.iter().zip(self.weights.get_tensors()).map(in_file_order).collect();
        let signs: Vec<f32> = self.graph.edges.iter().map(|edge| edge.sign).collect();
        let mut tensors = vec![create_tensor(SIGNS, &[signs.len()], &signs)?];
        for (stored, values) in layout.iter().zip(&values) {
            tensors.push(create_tensor(stored.name, &stored.shape, values)?);
        }
        let mut summary = build_graph_summary(&self.graph);
        summary["schema_version"] = SUMMARY_SCHEMA.into();
        Ok(vec![
            (FLYNET_WEIGHTS_FILE, serialize_tensors(tensors, None)?),
            (GRAPH_FILE, self.graph.to_npz()?),
            (SUMMARY_FILE, to_json(&summary)?),
            (CONFIG_FILE, to_json(&self.build_config())?),
        ])
    }

    /// The contents of `flynet-config.json`.
    pub fn build_config(&self) -> Value {
        let mut config = build_required_config(&self.graph, &self.sizes);
        config["model_type"] = "flynet.signed_recurrent_graph".into();
        config["value_representation"] = "scalar_side_to_move_tanh".into();
        config["weights"] = FLYNET_WEIGHTS_FILE.into();
        config["graph_file"] = GRAPH_FILE.into();
        config["graph_metadata"] = SUMMARY_FILE.into();
        config
    }
}

fn build_graph_summary(graph: &Graph) -> Value {
    let count = |index| graph.regions.iter().filter(|&&region| region == index).count();
    let regions: Map<_, _> =
        REGIONS.iter().zip(0..).map(|(&name, index)| (name.into(), count(index).into())).collect();
    json!({
        "nodes": graph.get_node_count(),
        "edges": graph.edges.len(),
        "inputs": graph.inputs.len(),
        "readout": graph.readout.len(),
        "seed": graph.seed,
        "regions": regions,
    })
}

/// The keys of a config that must agree with the model.
fn build_required_config(graph: &Graph, sizes: &Sizes) -> Value {
    json!({
        "schema_version": CONFIG_SCHEMA,
        "features": FEATURE_COUNT,
        "actions": ACTION_COUNT,
        "steps": sizes.steps,
        "readout_width": sizes.width,
        "graph": build_graph_summary(graph),
    })
}

/// Fails if a JSON object gives one of `expected`'s keys another value. It may leave keys out.
fn check_keys(bytes: &[u8], expected: &Value) -> Result<()> {
    for (key, actual) in parse_json::<Map<String, Value>>(bytes)? {
        if let Some(expected) = expected.get(&key) {
            ensure!(
                actual == *expected,
                "`{key}` is {}, expected {expected}",
                truncate_for_message(&actual.to_string())
            );
        }
    }
    Ok(())
}
