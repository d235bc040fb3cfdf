//! A list of active inputs, in which each feature takes the next free range of rows.

use arrayvec::ArrayVec;
use shakmaty::{Role, Square};

use crate::backend::ScaledRow;

/// The active rows of a position or of a move.
pub type FeatureRows = ArrayVec<ScaledRow, 48>;

/// One of `count` values.
#[derive(Clone, Copy)]
pub struct Category {
    index: usize,
    count: usize,
}

impl Category {
    /// An `index` past the last value counts as the last.
    #[inline(always)]
    pub fn new(index: usize, count: usize) -> Self {
        Self { index: index.min(count - 1), count }
    }

    /// Returns the interval between the ascending `limits` that holds `value`.
    #[inline(always)]
    pub fn from_limits(value: i32, limits: &[i32]) -> Self {
        Self::new(limits.iter().filter(|&&limit| value >= limit).count(), limits.len() + 1)
    }

    #[inline(always)]
    pub fn from_flag(flag: bool) -> Self {
        Self::new(flag.into(), 2)
    }

    #[inline(always)]
    pub fn from_role(role: Option<Role>) -> Self {
        Self::new(role.map_or(0, usize::from), 7)
    }

    /// The king distance between two squares, with its own value for a missing square.
    #[inline(always)]
    pub fn from_distance(first: Square, second: Option<Square>) -> Self {
        Self::new(second.map_or(6, |second| first.distance(second).min(5) as usize), 7)
    }
}

#[derive(Default)]
pub struct FeatureList {
    pub rows: FeatureRows,
    /// The first row of the next feature.
    pub offset: usize,
}

impl FeatureList {
    /// Adds a feature with a row for each combination of `categories`.
    #[inline(always)]
    pub fn add_categories<const N: usize>(&mut self, categories: [Category; N]) {
        let (index, count) = categories.iter().fold((0, 1), |(index, count), category| {
            (index * category.count + category.index, count * category.count)
        });
        self.push_row(index, 1.0);
        self.offset += count;
    }

    #[inline(always)]
    pub fn add_number(&mut self, value: f32) {
        self.push_row(0, value);
        self.offset += 1;
    }

    #[inline(always)]
    fn push_row(&mut self, index: usize, scale: f32) {
        self.rows.push(ScaledRow { row: (self.offset + index) as u32, scale });
    }
}
