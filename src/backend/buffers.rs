//! Cache-aligned buffers, and operations on them that need no backend.

/// Positions that a batched pass carries side by side: one cache line of floats.
pub const LANES: usize = 16;

/// One value for each position of a batched pass.
pub type Lanes = [f32; LANES];

/// A vector that starts on a cache line, so that no load straddles two.
pub type Aligned<T> = aligned_vec::AVec<T, aligned_vec::ConstAlign<64>>;

/// Collects values into an aligned vector.
pub fn collect_aligned<T>(values: impl IntoIterator<Item = T>) -> Aligned<T> {
    Aligned::from_iter(64, values)
}

/// An aligned vector of zeros.
pub fn allocate_zeros<T: Copy + Default>(count: usize) -> Aligned<T> {
    let mut values = Aligned::with_capacity(64, count);
    values.resize(count, T::default());
    values
}

/// Sums `term` over `values`, in an order that the compiler can vectorise.
#[inline(always)]
pub fn sum_by_lanes(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for block in blocks {
        sums.iter_mut().zip(block).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.iter().sum::<f32>() + rest.iter().map(|&value| term(value)).sum::<f32>()
}

/// Asks the CPU to start loading `target` into its cache.
#[inline(always)]
pub fn prefetch_cache_line<T>(target: &T) {
    #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
    #[expect(unsafe_code)]
    // SAFETY: a prefetch changes no visible state, and every x86-64 CPU has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(target).cast());
    }
    let _ = target;
}
