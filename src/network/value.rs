//! Conversion between centipawns and values in [-1, 1].

/// Centipawns per unit of `atanh(value)`, where a value lies between -1 and 1.
pub const CENTIPAWN_SCALE: f32 = 400.0;

/// The value between -1 and 1 that a score in centipawns stands for.
pub fn centipawns_to_value(centipawns: f32) -> f32 {
    (centipawns / CENTIPAWN_SCALE).tanh()
}

/// The inverse of [`centipawns_to_value`], finite even at ±1.
pub fn value_to_centipawns(value: f32) -> f32 {
    const NEARLY_ONE: f32 = 1.0 - f32::EPSILON;
    CENTIPAWN_SCALE * value.clamp(-NEARLY_ONE, NEARLY_ONE).atanh()
}
