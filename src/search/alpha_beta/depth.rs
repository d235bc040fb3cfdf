//! The remaining search depth.

use std::ops::{Add, AddAssign, Sub};

use crate::search::Ply;

/// The maximum ply, including extensions and quiescence search.
pub const MAX_PLY: Ply = 246;

/// The remaining plies before quiescence search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Depth(pub i32);

impl Depth {
    /// The depth of quiescence search.
    pub const QUIESCENCE: Self = Self(0);
    pub const ONE: Self = Self(1);
    /// The deepest iteration.
    pub const MAX: Self = Self(200);

    pub fn get_plies(self) -> i32 {
        self.0
    }
}

impl Add<i32> for Depth {
    type Output = Self;

    fn add(self, plies: i32) -> Self {
        Self(self.0 + plies)
    }
}

impl AddAssign<i32> for Depth {
    fn add_assign(&mut self, plies: i32) {
        self.0 += plies;
    }
}

impl Sub<i32> for Depth {
    type Output = Self;

    fn sub(self, plies: i32) -> Self {
        Self(self.0 - plies)
    }
}
