//! FlyNet's sizes and trainable tensors.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{ACTION_COUNT, FEATURE_COUNT};
use crate::backend::{Aligned, allocate_zeros};

pub const MAX_NODES: usize = 1 << 20;
pub const MAX_EDGES: usize = 1 << 23;
const MAX_STEPS: usize = 32;
const MAX_WIDTH: usize = 1 << 14;
/// Each step keeps its own copy of the edges that it needs.
const MAX_EDGE_STEPS: usize = 1 << 26;
const MAX_PARAMETERS: usize = 1 << 28;

/// The numbers that fix every tensor's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    /// Nodes in the graph.
    pub nodes: usize,
    /// Edges in the graph.
    pub edges: usize,
    /// Nodes that the encoder drives.
    pub inputs: usize,
    /// Nodes that the readout layer reads.
    pub readout: usize,
    /// Units in the readout layer.
    pub width: usize,
    /// Steps of the recurrence.
    pub steps: usize,
}

impl Sizes {
    /// Refuses sizes that upstream refuses, and sizes past our limits.
    pub fn check_limits(&self) -> Result<()> {
        let within = |name, size, min, max| {
            ensure!(
                (min..=max).contains(&size),
                "{name}: {size} is outside the limits {min} to {max}"
            );
            Ok(())
        };
        within("nodes", self.nodes, 8, MAX_NODES)?;
        within("edges", self.edges, 1, MAX_EDGES)?;
        within("input nodes", self.inputs, 1, self.nodes)?;
        within("readout nodes", self.readout, 1, self.nodes)?;
        within("readout width", self.width, 8, MAX_WIDTH)?;
        within("steps", self.steps, 1, MAX_STEPS)?;
        within("edges times steps", self.edges * self.steps, 1, MAX_EDGE_STEPS)?;
        within(
            "parameters",
            self.list_tensor_layouts().iter().map(TensorLayout::get_element_count).sum(),
            1,
            MAX_PARAMETERS,
        )
    }
}

/// The name and layout of a tensor in `flynet.safetensors`.
pub struct TensorLayout {
    pub name: &'static str,
    pub shape: Vec<usize>,
    /// Whether memory holds it with a row for each input, where the file has one for each output.
    pub transposed: bool,
}

impl TensorLayout {
    fn get_element_count(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Declares each tensor once: its field, its name and shape in the file, and its layout.
macro_rules! weights {
    ($sizes:ident; $($field:ident: $name:literal $shape:tt $transposed:literal,)+) => {
        /// The trainable tensors. The encoder and the readout have a row for each input.
        #[derive(Clone, Debug)]
        pub struct Weights<T = Aligned<f32>> {
            $(#[doc = concat!("`", $name, "`")] pub $field: T,)+
        }

        impl<T> Weights<T> {
            /// Names tensors that come in the order of [`Weights::get_tensors`].
            pub fn from_tensors(tensors: impl IntoIterator<Item = T>) -> Self {
                let mut tensors = tensors.into_iter();
                Self { $($field: tensors.next().expect("a tensor for each name"),)+ }
            }

            /// The reverse of [`Weights::from_tensors`].
            pub fn into_tensors(self) -> Vec<T> {
                vec![$(self.$field),+]
            }
        }

        impl Weights {
            /// All zeros.
            pub fn allocate_zeros(sizes: &Sizes) -> Self {
                Self::from_tensors(sizes.list_tensor_layouts().iter().map(|tensor| allocate_zeros(tensor.get_element_count())))
            }

            /// Every tensor, in a fixed order.
            pub fn get_tensors(&self) -> Vec<&[f32]> {
                vec![$(&self.$field[..]),+]
            }

            /// Every tensor, in the same order.
            pub fn get_tensors_mut(&mut self) -> Vec<&mut [f32]> {
                vec![$(&mut self.$field[..]),+]
            }

            /// The tensors' names, in the same order.
            pub const NAMES: &'static [&'static str] = &[$($name),+];
        }

        impl Sizes {
            /// The tensors as the file holds them, in the order of [`Weights::get_tensors`].
            pub(super) fn list_tensor_layouts(&self) -> Vec<TensorLayout> {
                let $sizes = self;
                vec![$(TensorLayout { name: $name, shape: $shape.to_vec(), transposed: $transposed }),+]
            }
        }
    };
}

weights! {
    sizes;
    encoder: "encoder.0.weight" [sizes.inputs, FEATURE_COUNT] true,
    encoder_bias: "encoder.0.bias" [sizes.inputs] false,
    encoder_norm_gain: "encoder.1.weight" [sizes.inputs] false,
    encoder_norm_bias: "encoder.1.bias" [sizes.inputs] false,
    edge_gain: "edge_gain" [sizes.edges] false,
    node_bias: "node_bias" [sizes.nodes] false,
    node_scale: "node_scale" [sizes.steps, sizes.nodes] false,
    readout: "readout.0.weight" [sizes.width, sizes.readout] true,
    readout_bias: "readout.0.bias" [sizes.width] false,
    readout_norm_gain: "readout.1.weight" [sizes.width] false,
    readout_norm_bias: "readout.1.bias" [sizes.width] false,
    policy: "policy_head.weight" [ACTION_COUNT, sizes.width] false,
    policy_bias: "policy_head.bias" [ACTION_COUNT] false,
    value: "value_head.weight" [1, sizes.width] false,
    value_bias: "value_head.bias" [1] false,
}
