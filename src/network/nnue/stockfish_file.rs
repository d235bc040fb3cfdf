//! Reading the `.nnue` files of Stockfish 15.1 to 17.1.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;

use super::stockfish::StockfishTransformer;
use super::{
    FIRST_LAYER_SIZE, FeatureSet, LayerStack, Nnue, SECOND_LAYER_SIZE, STACK_COUNT, Transformer,
    check_width,
};
use crate::backend::allocate_zeros;
use crate::platform::HugePageBuffer;

const VERSION: u32 = 0x7af3_2f20;
/// The feature transformer's hash is this value XOR twice the width.
const HALF_KA_HASH: u32 = 0x7f23_4cb8;
const LEB128_MAGIC: &[u8] = b"COMPRESSED_LEB128";
const SUPPORTED: &str = "only the networks of Stockfish 15.1 to 17.1 are supported, \
    not older ones or newer ones with threat inputs";

/// Returns whether the file has the `.nnue` extension or starts with the supported version.
pub fn is_stockfish_file(file_name: &str, bytes: &[u8]) -> bool {
    file_name.to_ascii_lowercase().ends_with(".nnue") || bytes.starts_with(&VERSION.to_le_bytes())
}

impl Nnue {
    /// Parses a `.nnue` file, and returns the network with the file's description.
    pub(in crate::network) fn read_stockfish_file(bytes: &[u8]) -> Result<(Self, String)> {
        let mut reader = Reader { remaining: bytes };
        let (width, description) = reader.read_header().context("in the header")?;
        let feature_count = FeatureSet::HalfKa.get_feature_count();
        let (mut biases, mut psqt_values) =
            (allocate_zeros(width), vec![0; feature_count * STACK_COUNT]);
        let mut weights = HugePageBuffer::new(feature_count * width)?;
        reader.read_array(&mut biases).context("in the feature biases")?;
        reader.read_array(&mut weights).context("in the feature weights")?;
        reader.read_array(&mut psqt_values).context("in the piece-square values")?;
        let stacks = (0..STACK_COUNT)
            .map(|index| {
                reader.read_stack(width).with_context(|| format!("in layer stack {index}"))
            })
            .collect::<Result<_>>()?;
        let extra_bytes = reader.remaining.len();
        ensure!(extra_bytes == 0, "{extra_bytes} bytes follow the last layer stack; {SUPPORTED}");
        let transformer =
            Transformer::HalfKa(StockfishTransformer::new(weights, &biases, psqt_values)?);
        Ok((Self { transformer, biases, stacks }, description))
    }
}

struct Reader<'a> {
    remaining: &'a [u8],
}

impl<'a> Reader<'a> {
    fn read_bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let available = self.remaining.len();
        (self.remaining.split_off(..count)).with_context(|| {
            format!("the file is truncated: expected {count} more bytes, found {available}")
        })
    }

    fn read_u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.read_bytes(4)?.try_into()?))
    }

    fn read_values<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(self.read_bytes(count * size_of::<T>())?))
    }

    /// Returns the width and the description.
    fn read_header(&mut self) -> Result<(usize, String)> {
        let version = self.read_u32()?;
        ensure!(
            version == VERSION,
            "the version is {version:#010x}, expected {VERSION:#010x}; {SUPPORTED}"
        );
        let (_network_hash, description_length) = (self.read_u32()?, self.read_u32()?);
        let description = String::from_utf8_lossy(self.read_bytes(description_length as usize)?);
        let hash = self.read_u32()?;
        let width = (hash ^ HALF_KA_HASH) as usize / 2;
        if check_width(width).is_err() {
            bail!("the feature transformer's hash {hash:#010x} is not HalfKAv2_hm's; {SUPPORTED}");
        }
        Ok((width, description.into_owned()))
    }

    /// Fills `values` from raw little-endian integers, or from a block of signed LEB128 numbers.
    fn read_array<T: Pod + TryFrom<i64>>(&mut self, values: &mut [T]) -> Result<()> {
        let Some(remaining) = self.remaining.strip_prefix(LEB128_MAGIC) else {
            let bytes = self.read_bytes(size_of_val(values))?;
            bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
            return Ok(());
        };
        self.remaining = remaining;
        let (byte_count, value_count) = (self.read_u32()?, values.len());
        let mut encoded = self.read_bytes(byte_count as usize)?.iter();
        for (index, value) in values.iter_mut().enumerate() {
            *value = decode_leb128(&mut encoded)
                .and_then(|number| number.try_into().ok())
                .with_context(|| {
                    format!("LEB128 value {index} of {value_count} is missing or out of range")
                })?;
        }
        ensure!(encoded.len() == 0, "the LEB128 block holds more than {value_count} values");
        Ok(())
    }

    fn read_stack(&mut self, width: usize) -> Result<LayerStack> {
        let _hash = self.read_u32()?;
        let mut read_layer =
            |output_count: usize, input_count: usize| -> Result<(Vec<i32>, Vec<i8>)> {
                Ok((self.read_values(output_count)?, self.read_values(output_count * input_count)?))
            };
        let (first_biases, first_weights) = read_layer(FIRST_LAYER_SIZE, width)?;
        let (second_biases, mut second_weights) = read_layer(SECOND_LAYER_SIZE, SECOND_LAYER_SIZE)?;
        let (output_biases, output_weights) = read_layer(1, SECOND_LAYER_SIZE)?;
        // Stockfish's second layer reads two activations of 15 units, then two padding inputs.
        // `LayerStack` reads both activations of all 16, so the last unit gets zero weights.
        let rows = second_weights.as_chunks_mut::<SECOND_LAYER_SIZE>().0;
        // Stockfish 15's files have the same hashes, but one activation and 17 padding inputs.
        ensure!(
            rows.iter().any(|row| row[15..30] != [0; 15])
                || rows.iter().all(|row| row[..15] == [0; 15]),
            "the second layer has 15 inputs, expected 30; {SUPPORTED}"
        );
        for row in rows {
            row.copy_within(15..30, 16);
            (row[15], row[31]) = (0, 0);
        }
        LayerStack::new(
            [&first_weights, &second_weights, &output_weights],
            [&first_biases, &second_biases, &output_biases],
        )
    }
}

/// Decodes one signed LEB128 number of at most five bytes.
#[inline(always)]
fn decode_leb128(bytes: &mut std::slice::Iter<u8>) -> Option<i64> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = i64::from(*bytes.next()?);
        number |= (byte & 127) << shift;
        if byte < 128 {
            return Some(number - ((byte & 64) << (shift + 1)));
        }
    }
    None
}
