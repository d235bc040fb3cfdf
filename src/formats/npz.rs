//! NumPy archives. Each member's header is checked against its size before anything is allocated.

use std::io::{Read, Seek};

use anyhow::{Context, Result, ensure};
use ndarray_npy::ReadableElement;
use ndarray_npy::npy::header::Header;
use zip::ZipArchive;

/// The largest uncompressed size of an array that is read into memory.
pub const MAX_ARRAY_BYTES: u64 = 256 << 20;

/// An open archive.
pub struct Npz<R> {
    zip: ZipArchive<R>,
}

/// A member whose header has been read.
pub struct Member<R> {
    /// The element type, layout and shape.
    pub header: Header,
    /// The bytes that the elements take.
    pub data_bytes: u64,
    /// The elements.
    pub data: R,
}

impl<R: Read + Seek> Npz<R> {
    /// Opens an archive.
    pub fn new(file: R) -> Result<Self> {
        Ok(Self { zip: ZipArchive::new(file).context("truncated, or not an npz archive")? })
    }

    /// Whether there is an array of this name.
    pub fn has_array(&self, name: &str) -> bool {
        self.zip.index_for_name(&format!("{name}.npy")).is_some()
    }

    /// Opens an array for streaming.
    pub fn open_member(&mut self, name: &str) -> Result<Member<impl Read>> {
        ensure!(self.has_array(name), "array `{name}` is missing");
        let mut data = self.zip.by_name(&format!("{name}.npy"))?;
        let (header, header_bytes) =
            read_header(&mut data).with_context(|| format!("array `{name}`"))?;
        let data_bytes = data.size().saturating_sub(header_bytes);
        Ok(Member { header, data_bytes, data })
    }

    /// Reads a whole array that has `axes` axes: 0 for a scalar, 1 for a vector.
    pub fn read_vector<T: ReadableElement>(&mut self, name: &str, axes: usize) -> Result<Vec<T>> {
        let (shape, values) = self.read_array(name)?;
        ensure!(shape.len() == axes, "array `{name}`: shape {shape:?} should have {axes} axes");
        Ok(values)
    }

    /// Reads a whole array, and returns its shape and its values in C order.
    pub fn read_array<T: ReadableElement>(&mut self, name: &str) -> Result<(Vec<usize>, Vec<T>)> {
        let Member { header, data_bytes, data } = self.open_member(name)?;
        let read = || {
            let count = header.shape.iter().copied().fold(1, usize::saturating_mul);
            ensure!(
                data_bytes <= MAX_ARRAY_BYTES
                    && count as u64 <= MAX_ARRAY_BYTES / size_of::<T>() as u64,
                "unpacks to more than the limit of {MAX_ARRAY_BYTES} bytes"
            );
            ensure!(count as u64 <= data_bytes, "truncated: {data_bytes} bytes for {count} values");
            // Reading one extra byte reaches the end of the member, where `zip` checks the CRC.
            let values =
                T::read_to_end_exact_vec(data.take(data_bytes + 1), &header.type_descriptor, count);
            values.with_context(|| format!("cannot be read as {}", std::any::type_name::<T>()))
        };
        let values = read().with_context(|| format!("array `{name}`"))?;
        Ok((header.shape, values))
    }
}

/// Reads a version 1.0 header, and returns it with its length in bytes.
fn read_header(file: &mut impl Read) -> Result<(Header, u64)> {
    let mut bytes = vec![0; 10];
    file.read_exact(&mut bytes)?;
    ensure!(bytes.starts_with(b"\x93NUMPY\x01\x00"), "not in NumPy's format 1.0");
    let length = u16::from_le_bytes([bytes[8], bytes[9]]);
    file.take(length.into()).read_to_end(&mut bytes)?;
    // The parser of Python literals takes exponential time on nested brackets.
    let brackets = bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 2, "not a plain array");
    let header = Header::from_reader(&mut &bytes[..])?;
    ensure!(header.shape.len() < 2 || !header.layout.is_fortran(), "not in C order");
    Ok((header, bytes.len() as u64))
}
