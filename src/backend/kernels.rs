//! Run-time selection of a backend and an instruction set.

#[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
use super::NdarrayBackend;
#[cfg(feature = "backend-simd")]
use super::{SimdBackend, simd};

/// A backend and instruction set that this build has and this CPU runs.
#[derive(Clone, Copy, Debug)]
pub enum Kernels {
    /// 512-bit vectors, from Ice Lake and Zen 4 on.
    #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
    Avx512(SimdBackend<fearless_simd::Avx512>),
    /// 256-bit vectors with fused multiply-add.
    #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
    Avx2(SimdBackend<fearless_simd::Avx2>),
    /// What every CPU of the target has: SSE2 on x86-64, NEON on AArch64.
    #[cfg(feature = "backend-simd")]
    Baseline(SimdBackend<simd::Baseline>),
    /// The plain backend.
    #[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
    Ndarray(NdarrayBackend),
}

impl Kernels {
    /// Every choice that can run here, fastest first.
    pub fn list_available() -> Vec<Self> {
        #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
        let level = fearless_simd::Level::new();
        let choices = [
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            level.as_avx512().map(SimdBackend).map(Self::Avx512),
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            level.as_avx2().map(SimdBackend).map(Self::Avx2),
            #[cfg(feature = "backend-simd")]
            simd::detect_baseline().map(SimdBackend).map(Self::Baseline),
            #[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
            Some(Self::Ndarray(NdarrayBackend)),
        ];
        choices.into_iter().flatten().collect()
    }

    /// The fastest choice.
    pub fn select_fastest() -> Self {
        static BEST: std::sync::LazyLock<Kernels> =
            std::sync::LazyLock::new(|| Kernels::list_available()[0]);
        *BEST
    }

    /// Returns the display name of the backend and instruction set.
    pub fn get_name(self) -> &'static str {
        match self {
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            Self::Avx512(_) => "simd (AVX-512)",
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            Self::Avx2(_) => "simd (AVX2)",
            #[cfg(feature = "backend-simd")]
            Self::Baseline(_) => simd::BASELINE_NAME,
            #[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
            Self::Ndarray(_) => "ndarray",
        }
    }
}

/// Evaluates an expression with a name bound to the backend that some [`Kernels`] stand for.
macro_rules! dispatch {
    ($kernels:expr, $backend:ident => $work:expr) => {
        match $kernels {
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            $crate::backend::Kernels::Avx512($backend) => $work,
            #[cfg(all(feature = "backend-simd", target_arch = "x86_64"))]
            $crate::backend::Kernels::Avx2($backend) => $work,
            #[cfg(feature = "backend-simd")]
            $crate::backend::Kernels::Baseline($backend) => $work,
            #[cfg(any(test, feature = "backend-ndarray", not(feature = "backend-simd")))]
            $crate::backend::Kernels::Ndarray($backend) => $work,
        }
    };
}

pub(crate) use dispatch;

impl Default for Kernels {
    fn default() -> Self {
        Self::select_fastest()
    }
}
