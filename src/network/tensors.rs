//! Safetensors files: reading with checked names, types, shapes and values, and writing.

use std::collections::HashMap;
use std::fmt::Display;

use anyhow::{Result, anyhow};
use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::backend::{Aligned, collect_aligned};
use crate::formats::truncate_for_message;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are read as they lie in the file");

/// A type that tensors hold.
pub trait Element: Pod + Default {
    /// Its name in a file.
    const DTYPE: Dtype;

    /// Whether a network can compute with this value.
    fn is_finite_value(self) -> bool {
        true
    }
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;

    fn is_finite_value(self) -> bool {
        self.is_finite()
    }
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

impl Element for i8 {
    const DTYPE: Dtype = Dtype::I8;
}

impl Element for i16 {
    const DTYPE: Dtype = Dtype::I16;
}

impl Element for i32 {
    const DTYPE: Dtype = Dtype::I32;
}

/// A parsed file. Its errors start with the file's name.
pub struct TensorFile<'a> {
    label: &'a str,
    tensors: SafeTensors<'a>,
    metadata: HashMap<String, String>,
}

impl<'a> TensorFile<'a> {
    /// Parses the file called `label`.
    pub fn parse_bytes(label: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let invalid = |cause| anyhow!("{label}: truncated, or not a safetensors file ({cause})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(invalid)?;
        let tensors = SafeTensors::deserialize(bytes).map_err(invalid)?;
        Ok(Self { label, tensors, metadata: header.metadata().clone().unwrap_or_default() })
    }

    /// An error about this file.
    pub fn create_error(&self, cause: impl Display) -> anyhow::Error {
        anyhow!("{}: {cause}", self.label)
    }

    /// Whether there is a tensor of this name.
    pub fn has_tensor(&self, name: &str) -> bool {
        self.tensors.tensor(name).is_ok()
    }

    /// The tensors' names, sorted.
    pub fn list_names(&self) -> Vec<&str> {
        let mut names = self.tensors.names();
        names.sort_unstable();
        names
    }

    /// A value from the header's metadata.
    pub fn get_metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// Returns an error for any tensor outside `known`, which would indicate another architecture.
    pub fn check_names(&self, expected_names: &[&str]) -> Result<()> {
        match self.list_names().into_iter().find(|name| !expected_names.contains(name)) {
            Some(name) => {
                Err(self
                    .create_error(format!("unexpected tensor `{}`", truncate_for_message(name))))
            }
            None => Ok(()),
        }
    }

    /// The shape of a tensor with `N` axes.
    pub fn get_shape<const N: usize>(&self, name: &str) -> Result<[usize; N]> {
        let view = self.get_view(name)?;
        let shape = view.shape();
        shape.try_into().map_err(|_| {
            self.create_error(format!("`{name}` has shape {shape:?}, expected {N} axes"))
        })
    }

    /// Checks that the metadata entry `key` names the `expected` format version.
    pub fn check_format(&self, (key, expected): (&str, &str)) -> Result<()> {
        match self.get_metadata(key).unwrap_or_default() {
            format if format == expected => Ok(()),
            format => Err(self.create_error(format!(
                "format `{}` is not {expected}",
                truncate_for_message(format)
            ))),
        }
    }

    /// Borrows the bytes of a tensor that must have this type and shape.
    pub fn get_bytes<T: Element>(&self, name: &str, shape: &[usize]) -> Result<&'a [u8]> {
        let view = self.get_view(name)?;
        if view.dtype() != T::DTYPE {
            return Err(self.create_error(format!(
                "`{name}` has type {}, expected {}",
                view.dtype(),
                T::DTYPE
            )));
        }
        if view.shape() != shape {
            return Err(self.create_error(format!(
                "`{name}` has shape {:?}, expected {shape:?}",
                view.shape()
            )));
        }
        Ok(view.data())
    }

    /// The values of a tensor that must have this type and shape.
    pub fn read_values<T: Element>(&self, name: &str, shape: &[usize]) -> Result<Aligned<T>> {
        let bytes = self.get_bytes::<T>(name, shape)?;
        let mut values = crate::backend::allocate_zeros::<T>(shape.iter().product());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        if !values.iter().fold(true, |usable, value| usable & value.is_finite_value()) {
            return Err(
                self.create_error(format!("`{name}` holds a non-finite value (NaN or infinity)"))
            );
        }
        Ok(values)
    }

    fn get_view(&self, name: &str) -> Result<TensorView<'a>> {
        self.tensors
            .tensor(name)
            .map_err(|_| self.create_error(format!("tensor `{name}` is missing")))
    }
}

/// A named tensor to be written.
pub fn create_tensor<'a, T: Element>(
    name: &str,
    shape: &[usize],
    values: &'a [T],
) -> Result<(String, TensorView<'a>)> {
    Ok((name.into(), TensorView::new(T::DTYPE, shape.to_vec(), bytemuck::cast_slice(values))?))
}

/// Serialises `tensors`. `metadata` is at most one entry, because several would be written in a
/// random order and change the checksum.
pub fn serialize_tensors(
    tensors: Vec<(String, TensorView)>,
    metadata: Option<(&str, &str)>,
) -> Result<Vec<u8>> {
    let metadata = metadata.map(|(key, value)| HashMap::from([(key.into(), value.into())]));
    Ok(safetensors::serialize(tensors, metadata)?)
}

/// A row-major matrix of `rows` rows, with rows and columns exchanged.
pub fn transpose_matrix(matrix: &[f32], rows: usize) -> Aligned<f32> {
    let columns = matrix.len() / rows;
    collect_aligned(
        (0..columns).flat_map(|column| matrix[column..].iter().step_by(columns).copied()),
    )
}
