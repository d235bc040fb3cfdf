//! The kernels that every network is written on, in a SIMD and an ndarray implementation.
//!
//! Cargo features select the implementations. Networks are generic over [`Backend`], and dispatch
//! on [`Kernels`] once per search or batch.

mod buffers;
mod fixed_point;
mod kernels;
mod matrix;
mod quantized;
#[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
mod reference;
#[cfg(feature = "backend-simd")]
mod simd;
mod traits;

pub use buffers::{
    Aligned, LANES, Lanes, allocate_zeros, collect_aligned, prefetch_cache_line, sum_by_lanes,
};
pub use fixed_point::{FIXED_ONE, FixedLanes, FixedLayer, FixedTable, MAX_FIXED_ROWS, RowTerms};
pub use kernels::Kernels;
pub(crate) use kernels::dispatch;
pub use matrix::{LinearLayer, SparseEntry, SparseMatrix, as_table, as_table_mut};
pub use quantized::{BytePair, MAX_ACTIVATION, QuantizedLayer, WIDTH_ALIGNMENT};
#[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
pub use reference::NdarrayBackend;
#[cfg(feature = "backend-simd")]
pub use simd::SimdBackend;
pub(crate) use traits::vectorized;
pub use traits::{Backend, CpuFeatures, ScaledRow};

#[cfg(test)]
mod tests;
