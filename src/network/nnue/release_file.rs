//! The weights file of a Bearfly `nnue` model: safetensors, or the same tensors as a NumPy archive.

use std::io::Cursor;

use anyhow::Result;

use super::{
    FIRST_LAYER_SIZE, FeatureSet, LayerStack, Nnue, SECOND_LAYER_SIZE, STACK_COUNT, check_width,
};
use crate::backend::Aligned;
use crate::formats::npz::Npz;
use crate::network::tensors::{Element, TensorFile, create_tensor, serialize_tensors};
use crate::network::{ModelFile, WEIGHTS_FILE};

/// The tensor that identifies this network.
pub const SIGNATURE_TENSOR: &str = "feature_weights";
const FEATURE_BIAS: &str = "feature_bias";
const LAYER_WEIGHTS: [&str; 3] = ["weight1", "weight2", "weight3"];
const LAYER_BIASES: [&str; 3] = ["bias1", "bias2", "bias3"];
const FORMAT: (&str, &str) = ("format", "bearfly.nnue/v1");
const FEATURE_COUNT: usize = FeatureSet::Threats.get_feature_count();

/// Returns `[stack, output, input]` for each dense layer.
fn get_layer_shapes(width: usize) -> [[usize; 3]; 3] {
    [[FIRST_LAYER_SIZE, width], [SECOND_LAYER_SIZE, SECOND_LAYER_SIZE], [1, SECOND_LAYER_SIZE]]
        .map(|[output_count, input_count]| [STACK_COUNT, output_count, input_count])
}

impl Nnue {
    pub(in crate::network) fn read_tensors(tensors: &TensorFile) -> Result<Self> {
        tensors.check_format(FORMAT)?;
        tensors.check_names(
            &[&[SIGNATURE_TENSOR, FEATURE_BIAS][..], &LAYER_WEIGHTS, &LAYER_BIASES].concat(),
        )?;
        let [width] = tensors.get_shape(FEATURE_BIAS)?;
        check_width(width).map_err(|cause| tensors.create_error(cause))?;
        let (mut weights, mut biases): (Vec<Aligned<i8>>, Vec<Aligned<i32>>) = Default::default();
        for (layer, shape) in get_layer_shapes(width).iter().enumerate() {
            weights.push(tensors.read_values(LAYER_WEIGHTS[layer], shape)?);
            biases.push(tensors.read_values(LAYER_BIASES[layer], &shape[..2])?);
        }
        let build_stack = |index| {
            LayerStack::new(
                [0, 1, 2].map(|layer| get_stack_slice(&weights[layer], index)),
                [0, 1, 2].map(|layer| get_stack_slice(&biases[layer], index)),
            )
        };
        let feature_weights = tensors.get_bytes::<i8>(SIGNATURE_TENSOR, &[FEATURE_COUNT, width])?;
        let feature_biases = tensors.read_values(FEATURE_BIAS, &[width])?;
        ((0..STACK_COUNT).map(build_stack).collect::<Result<_>>())
            .and_then(|stacks| {
                Self::new(bytemuck::cast_slice(feature_weights), &feature_biases, stacks)
            })
            .map_err(|cause| tensors.create_error(cause))
    }

    /// Returns the files of the model's directory.
    pub fn serialize_files(&self) -> Result<Vec<ModelFile>> {
        let ((feature_weights, feature_biases, stacks), width) =
            (self.get_tensors()?, self.get_width());
        let (mut weights, mut biases): ([Vec<i8>; 3], [Vec<i32>; 3]) = Default::default();
        for (stack_weights, stack_biases) in stacks.iter().map(LayerStack::get_tensors) {
            for layer in 0..3 {
                weights[layer].extend(&stack_weights[layer]);
                biases[layer].extend(stack_biases[layer]);
            }
        }
        let mut tensors = vec![
            create_tensor(SIGNATURE_TENSOR, &[FEATURE_COUNT, width], &feature_weights)?,
            create_tensor(FEATURE_BIAS, &[width], feature_biases)?,
        ];
        for (layer, shape) in get_layer_shapes(width).iter().enumerate() {
            tensors.push(create_tensor(LAYER_WEIGHTS[layer], shape, &weights[layer])?);
            tensors.push(create_tensor(LAYER_BIASES[layer], &shape[..2], &biases[layer])?);
        }
        Ok(vec![(WEIGHTS_FILE, serialize_tensors(tensors, Some(FORMAT))?)])
    }
}

fn get_stack_slice<T>(values: &[T], stack_index: usize) -> &[T] {
    let length = values.len() / STACK_COUNT;
    &values[stack_index * length..][..length]
}

/// Converts a NumPy archive of the model's tensors to the bytes of a safetensors file.
pub fn convert_archive(bytes: &[u8]) -> Result<Vec<u8>> {
    type Array<T> = (&'static str, (Vec<usize>, Vec<T>));
    fn read_arrays<T: ndarray_npy::ReadableElement>(
        bytes: &[u8],
        names: &[&'static str],
    ) -> Result<Vec<Array<T>>> {
        let mut archive = Npz::new(Cursor::new(bytes))?;
        names.iter().map(|&name| Ok((name, archive.read_array(name)?))).collect()
    }
    fn to_tensor<T: Element>(
        (name, (shape, values)): &Array<T>,
    ) -> Result<(String, safetensors::tensor::TensorView<'_>)> {
        create_tensor(name, shape, values)
    }
    let weights = read_arrays::<i8>(bytes, &[&[SIGNATURE_TENSOR][..], &LAYER_WEIGHTS].concat())?;
    let feature_biases = read_arrays::<i16>(bytes, &[FEATURE_BIAS])?;
    let biases = read_arrays::<i32>(bytes, &LAYER_BIASES)?;
    let tensors = (weights.iter().map(to_tensor))
        .chain(feature_biases.iter().map(to_tensor))
        .chain(biases.iter().map(to_tensor));
    serialize_tensors(tensors.collect::<Result<_>>()?, Some(FORMAT))
}
