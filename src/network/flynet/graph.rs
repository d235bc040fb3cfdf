//! FlyNet's signed graph, and `flynet-graph.npz`.

use std::io::{self, Cursor};

use anyhow::{Context, Result, ensure};
use ndarray::{Array1, arr0};
use ndarray_npy::{NpzWriter, ReadDataError, ReadableElement, WritableElement, WriteDataError};
use py_literal::Value;

use super::weights::{MAX_EDGES, MAX_NODES};
use crate::formats::npz::Npz;

/// The names of the regions, in the order in which a generated graph lays them out.
pub const REGIONS: [&str; 5] = ["optic", "association", "memory", "action", "value"];

/// A connection between two nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The node whose state is sent.
    pub source: u32,
    /// The node that receives it.
    pub target: u32,
    /// 1 or -1.
    pub sign: f32,
}

/// Any graph: edges may repeat, loop and come in any order, and the ports may overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// The edges, in the order of the weights.
    pub edges: Vec<Edge>,
    /// The node that each encoder unit drives.
    pub inputs: Vec<u32>,
    /// The nodes that the readout layer reads, in its order.
    pub readout: Vec<u32>,
    /// Each node's index into [`REGIONS`]. An index past them is a region of another name.
    pub regions: Vec<u8>,
    /// The seed that it was generated from.
    pub seed: i64,
}

impl Graph {
    /// The number of nodes.
    pub fn get_node_count(&self) -> usize {
        self.regions.len()
    }

    /// Reads and checks an archive. `nodes` and `seed` override the archive's own.
    pub(super) fn read_npz(bytes: &[u8], nodes: Option<i64>, seed: Option<i64>) -> Result<Self> {
        let mut npz = Npz::new(Cursor::new(bytes))?;
        for (name, limit) in [("regions", MAX_NODES), ("edge_source", MAX_EDGES)] {
            let shape = npz.open_member(name)?.header.shape;
            ensure!(
                shape.iter().all(|&length| length <= limit),
                "`{name}` of shape {shape:?} is over the limit of {limit}"
            );
        }
        let regions: Vec<u8> =
            npz.read_vector::<Region>("regions", 1)?.iter().map(|region| region.0).collect();
        let mut scalar = |name, override_value: Option<i64>| match override_value {
            None if npz.has_array(name) => {
                npz.read_vector::<i64>(name, 0).map(|values| values.first().copied())
            }
            override_value => Ok(override_value),
        };
        let (nodes, seed) = (scalar("node_count", nodes)?, scalar("seed", seed)?.unwrap_or(0));
        let nodes = nodes.unwrap_or(regions.len() as i64);
        ensure!(
            nodes == regions.len() as i64,
            "{nodes} nodes, but `regions` names {}",
            regions.len()
        );

        let mut node_list = |name| -> Result<Vec<u32>> {
            let check = |node: i64| {
                ensure!(
                    (0..nodes).contains(&node),
                    "`{name}` holds node {node}, out of range for {nodes} nodes"
                );
                Ok(node as u32)
            };
            npz.read_vector::<i64>(name, 1)?.into_iter().map(check).collect()
        };
        let (sources, targets) = (node_list("edge_source")?, node_list("edge_target")?);
        let (inputs, readout) = (node_list("input_nodes")?, node_list("readout_nodes")?);
        for (name, port) in [("input_nodes", &inputs), ("readout_nodes", &readout)] {
            let mut is_listed = vec![false; regions.len()];
            let repeated =
                port.iter().find(|&&node| std::mem::replace(&mut is_listed[node as usize], true));
            ensure!(repeated.is_none(), "`{name}` repeats a node");
            ensure!(!port.is_empty(), "`{name}` is empty");
        }

        let signs = npz.read_vector::<f32>("edge_sign", 1)?;
        ensure!(
            signs.iter().all(|sign| sign.abs() == 1.0),
            "`edge_sign` holds a value other than 1 and -1"
        );
        ensure!(
            sources.len() == targets.len() && sources.len() == signs.len(),
            "the three edge arrays differ in length"
        );
        let edges = (0..signs.len()).map(|i| Edge {
            source: sources[i],
            target: targets[i],
            sign: signs[i],
        });
        Ok(Self { edges: edges.collect(), inputs, readout, regions, seed })
    }

    /// The archive, as upstream writes it.
    pub(super) fn to_npz(&self) -> Result<Vec<u8>> {
        let edge_array = |end: fn(&Edge) -> u32| {
            Array1::from_iter(self.edges.iter().map(|edge| i64::from(end(edge))))
        };
        let port_array = |port: &[u32]| Array1::from_iter(port.iter().map(|&node| i64::from(node)));
        let mut npz = NpzWriter::new_compressed(Cursor::new(Vec::new()));
        npz.add_array("edge_source", &edge_array(|edge| edge.source))?;
        npz.add_array("edge_target", &edge_array(|edge| edge.target))?;
        npz.add_array("edge_sign", &Array1::from_iter(self.edges.iter().map(|edge| edge.sign)))?;
        npz.add_array("input_nodes", &port_array(&self.inputs))?;
        npz.add_array("readout_nodes", &port_array(&self.readout))?;
        npz.add_array(
            "regions",
            &Array1::from_iter(self.regions.iter().map(|&index| Region(index))),
        )?;
        npz.add_array("node_count", &arr0(self.get_node_count() as i64))?;
        npz.add_array("seed", &arr0(self.seed))?;
        Ok(npz.finish().context("packing the graph")?.into_inner())
    }
}

/// An element of `regions`: a name in NumPy's fixed-width UTF-32.
struct Region(u8);

const REGION_CHARS: usize = 11;

fn encode_utf32(name: &str, chars: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = name.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    bytes.resize(bytes.len().max(4 * chars), 0);
    bytes
}

impl ReadableElement for Region {
    fn read_to_end_exact_vec<R: io::Read>(
        mut reader: R,
        kind: &Value,
        count: usize,
    ) -> Result<Vec<Self>, ReadDataError> {
        let chars = kind.as_string().and_then(|kind| kind.strip_prefix("<U")?.parse::<u8>().ok());
        let chars = chars.ok_or_else(|| ReadDataError::WrongDescriptor(kind.clone()))?.into();
        let (known, mut name) = (REGIONS.map(|name| encode_utf32(name, chars)), vec![0; 4 * chars]);
        let read_one = |_| {
            reader.read_exact(&mut name)?;
            Ok(Self(known.iter().position(|known| *known == name).unwrap_or(REGIONS.len()) as u8))
        };
        (0..count).map(read_one).collect()
    }
}

impl WritableElement for Region {
    fn type_descriptor() -> Value {
        Value::String(format!("<U{REGION_CHARS}"))
    }

    fn write<W: io::Write>(&self, mut writer: W) -> Result<(), WriteDataError> {
        let name = REGIONS.get(usize::from(self.0)).unwrap_or(&"other");
        Ok(writer.write_all(&encode_utf32(name, REGION_CHARS))?)
    }

    fn write_slice<W: io::Write>(regions: &[Self], mut writer: W) -> Result<(), WriteDataError> {
        regions.iter().try_for_each(|region| region.write(&mut writer))
    }
}
