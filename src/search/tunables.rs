//! Search parameters, each declared once. With the `tune` feature they are UCI options.

use std::ops::RangeInclusive;

/// The declaration of a search parameter.
#[derive(Debug)]
pub struct Tunable {
    /// The name of its UCI option.
    pub name: &'static str,
    /// The value in a build without the `tune` feature, and the initial value with it.
    pub default: i32,
    /// The permitted values.
    pub range: RangeInclusive<i32>,
    /// The perturbation for SPSA.
    pub step: i32,
    /// The current value.
    #[cfg(feature = "tune")]
    pub value: std::sync::atomic::AtomicI32,
}

/// Declares `TUNABLES`, and an accessor for each parameter, which without `tune` is a constant.
macro_rules! tunables {
    ($($name:ident = $default:literal in $range:expr, step $step:literal;)+) => {
        #[cfg(feature = "tune")]
        #[expect(non_camel_case_types)]
        enum Index { $($name),+ }

        /// The parameters of this search algorithm.
        pub static TUNABLES: [$crate::search::Tunable; [$($default),+].len()] = [$(
            $crate::search::Tunable {
                name: stringify!($name),
                default: $default,
                range: $range,
                step: $step,
                #[cfg(feature = "tune")]
                value: std::sync::atomic::AtomicI32::new($default),
            }
        ),+];

        $(
            #[inline(always)]
            pub(super) fn $name() -> i32 {
                cfg_select! {
                    feature = "tune" => {
                        TUNABLES[Index::$name as usize].value.load(std::sync::atomic::Ordering::Relaxed)
                    }
                    _ => { $default }
                }
            }
        )+
    };
}

pub(super) use tunables;
