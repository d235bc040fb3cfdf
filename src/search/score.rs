//! Scores, and all arithmetic on mate distances.

use std::ops::{Add, Neg, Sub};

/// Half-moves from the root of a search.
pub type Ply = usize;

/// The side to move's centipawns, or a mate at a known distance from the root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score(i32);

impl Score {
    /// A draw.
    pub const DRAW: Self = Self(0);
    /// Above every real score.
    pub const INFINITE: Self = Self(Self::MATE + 1);
    /// Below every real score.
    pub const MIN: Self = Self(-Self::MATE - 1);
    /// A tablebase win at the root: above every evaluation and below every mate.
    pub const TABLEBASE_WIN: Self = Self(30_000);

    const MATE: i32 = 32_000;
    const MIN_MATE: i32 = 31_000;
    const MIN_DECISIVE: i32 = 29_000;
    /// The centipawns that are reported for [`Self::TABLEBASE_WIN`].
    const TABLEBASE_WIN_CENTIPAWNS: i32 = 19_000;
    /// The largest evaluation. With any pruning margin added it stays below the decisive scores.
    const MAX_CENTIPAWNS: i32 = 20_000;

    /// Converts an evaluation, clamped so that it is never decisive.
    #[inline(always)]
    pub fn from_centipawns(centipawns: i32) -> Self {
        Self(centipawns.clamp(-Self::MAX_CENTIPAWNS, Self::MAX_CENTIPAWNS))
    }

    /// The side to move has given mate at `ply`.
    pub fn from_mate_ply(ply: Ply) -> Self {
        Self(Self::MATE - ply as i32)
    }

    /// The side to move is mated at `ply`.
    pub fn from_mated_ply(ply: Ply) -> Self {
        -Self::from_mate_ply(ply)
    }

    /// Returns the internal value, which is centipawns unless the score is decisive.
    pub fn get(self) -> i32 {
        self.0
    }

    /// Returns whether the score is a mate or a tablebase win for the side to move.
    pub fn is_win(self) -> bool {
        self.0 >= Self::MIN_DECISIVE
    }

    /// Returns whether the score is a mate or a tablebase win for either side. Such scores are
    /// never averaged or offset by a margin.
    pub fn is_decisive(self) -> bool {
        self.0.abs() >= Self::MIN_DECISIVE
    }

    /// Returns the centipawns to report, or `None` for a mate.
    pub fn to_centipawns(self) -> Option<i32> {
        let tablebase_offset =
            self.0.signum() * (Self::TABLEBASE_WIN.0 - Self::TABLEBASE_WIN_CENTIPAWNS);
        (!self.is_mate())
            .then(|| if self.is_decisive() { self.0 - tablebase_offset } else { self.0 })
    }

    /// Returns whether the score is a mate or a tablebase win for the opponent.
    pub fn is_loss(self) -> bool {
        (-self).is_win()
    }

    /// Whether either side mates.
    pub fn is_mate(self) -> bool {
        self.0.abs() >= Self::MIN_MATE
    }

    /// Half-moves from the root to the mate, if this is one.
    pub fn get_mate_plies(self) -> Option<Ply> {
        self.is_mate().then(|| (Self::MATE - self.0.abs()).max(0) as Ply)
    }

    /// Moves to the mate as UCI counts them: negative when the side to move is mated.
    pub fn get_mate_moves(self) -> Option<i32> {
        self.get_mate_plies().map(|plies| self.0.signum() * plies.div_ceil(2) as i32)
    }

    /// Returns the score for people: pawns such as `+0.31`, or the moves to a mate such as `#-2`.
    pub fn format_pawns(self) -> String {
        match self.get_mate_moves() {
            Some(moves) => format!("#{moves}"),
            None => format!("{:+.2}", self.to_centipawns().unwrap_or(0) as f32 / 100.0),
        }
    }

    /// The same proven result, reached `plies` later.
    #[inline(always)]
    pub fn add_distance(self, plies: Ply) -> Self {
        self - self.0.signum() * plies as i32
    }

    /// Returns the score that is `percent` of the way to `target`, or `self` if either is decisive.
    #[inline(always)]
    pub fn move_towards(self, target: Self, percent: i32) -> Self {
        if self.is_decisive() || target.is_decisive() {
            self
        } else {
            self + (target - self) * percent / 100
        }
    }

    /// Converts a proven score to the parent node's perspective and distance.
    pub fn to_parent_score(self) -> Self {
        -self.add_distance(1)
    }

    /// Converts to the transposition table's form, in which decisive scores count from the node at
    /// `ply`.
    #[inline(always)]
    pub fn to_stored(self, ply: Ply) -> i16 {
        (if self.is_decisive() { self.0 + self.0.signum() * ply as i32 } else { self.0 }) as i16
    }

    /// The inverse of [`Self::to_stored`]. A mate beyond `plies_left` may be drawn by the
    /// fifty-move rule on this path, so it becomes the largest evaluation.
    #[inline(always)]
    pub fn from_stored(stored: i16, ply: Ply, plies_left: Ply) -> Self {
        let score = Self(stored.into());
        if !score.is_decisive() {
            score
        } else if score.get_mate_plies().is_some_and(|plies| plies > plies_left) {
            Self::from_centipawns(score.0)
        } else {
            score.add_distance(ply)
        }
    }
}

impl Neg for Score {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Add<i32> for Score {
    type Output = Self;

    fn add(self, margin: i32) -> Self {
        Self(self.0 + margin)
    }
}

impl Sub<i32> for Score {
    type Output = Self;

    fn sub(self, margin: i32) -> Self {
        Self(self.0 - margin)
    }
}

impl Sub for Score {
    type Output = i32;

    fn sub(self, other: Self) -> i32 {
        self.0 - other.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mate_distance_is_in_moves_and_signed() {
        assert_eq!(Score::from_mate_ply(1).get_mate_moves(), Some(1));
        assert_eq!(Score::from_mate_ply(5).get_mate_moves(), Some(3));
        assert_eq!(Score::from_mated_ply(4).get_mate_moves(), Some(-2));
        assert_eq!(Score::from_mated_ply(0).get_mate_moves(), Some(0));
        assert_eq!(Score::from_centipawns(i32::MAX).get_mate_moves(), None);
    }

    #[test]
    fn tablebase_scores_are_decisive_but_not_mates() {
        let win = Score::TABLEBASE_WIN.add_distance(7);
        assert!(win.is_win() && (-win).is_loss() && win.is_decisive() && !win.is_mate());
        assert!(!Score::from_centipawns(i32::MAX).is_decisive());
        assert_eq!((-win).to_centipawns(), Some(-18_993));
        assert_eq!(
            Score::from_stored(win.to_stored(5), 1, 0),
            Score::TABLEBASE_WIN.add_distance(3)
        );
    }

    #[test]
    fn a_stored_mate_keeps_its_distance_from_the_node() {
        let stored = Score::from_mated_ply(10).to_stored(4);
        assert_eq!(Score::from_stored(stored, 2, 100), Score::from_mated_ply(8));
        assert_eq!(Score::from_stored(stored, 2, 6), Score::from_mated_ply(8));
        assert!(!Score::from_stored(stored, 2, 5).is_mate());
    }
}
