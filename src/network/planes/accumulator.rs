//! Lazy incremental updates of the NNUE accumulators along the search path.

use std::mem::replace;

use arrayvec::ArrayVec;
use shakmaty::{Board, ByColor, Color, Role};

use super::{PERSPECTIVE_COUNT, Perspective, Planes, get_output_bucket};
use crate::backend::{Aligned, Backend, allocate_zeros};
use crate::game::BoardDelta;

#[derive(Clone, Copy)]
struct Frame {
    /// The move that led here. The first frame has none.
    delta: Option<BoardDelta>,
    perspectives: ByColor<Perspective>,
    computed: ByColor<bool>,
}

impl Frame {
    #[inline(always)]
    fn new(board: &Board, delta: Option<BoardDelta>) -> Self {
        let perspectives = ByColor::new_with(|side| Perspective::new(board, side));
        Self { delta, perspectives, computed: ByColor::default() }
    }
}

/// A stack of accumulators, one frame for each move from the root position.
pub struct AccumulatorStack<'a> {
    network: &'a Planes,
    frames: Vec<Frame>,
    /// For each side, `[frame][width]`.
    sums: ByColor<Aligned<i16>>,
    /// The refresh cache: the board at each perspective's last refresh.
    refresh_boards: [Board; PERSPECTIVE_COUNT],
    /// The accumulators of those boards, `[PERSPECTIVE_COUNT][width]`.
    refresh_sums: Aligned<i16>,
}

impl<'a> AccumulatorStack<'a> {
    /// Creates a stack at `root`, with capacity for `plies` moves.
    pub fn new(network: &'a Planes, root: &Board, plies: usize) -> Self {
        let sums = ByColor::new_with(|_| allocate_zeros((plies + 1) * network.get_width()));
        let frames = vec![Frame::new(root, None)];
        let (refresh_boards, refresh_sums) = (
            [const { Board::empty() }; PERSPECTIVE_COUNT],
            allocate_zeros(PERSPECTIVE_COUNT * network.get_width()),
        );
        Self { network, frames, sums, refresh_boards, refresh_sums }
    }

    /// Records a move's delta and the board `after` it.
    #[inline(always)]
    pub fn push_move(&mut self, delta: BoardDelta, after: &Board) {
        self.frames.push(Frame::new(after, Some(delta)));
    }

    /// Takes back the last move.
    #[inline(always)]
    pub fn pop_move(&mut self) {
        self.frames.pop();
    }

    /// Returns centipawns for `side_to_move` on `board`, which is the board at the top of the
    /// stack.
    #[inline(always)]
    pub fn evaluate_board<B: Backend>(
        &mut self,
        backend: B,
        board: &Board,
        side_to_move: Color,
    ) -> i32 {
        for side in Color::ALL {
            self.update_accumulator(backend, board, side);
        }
        let (width, top) = (self.network.get_width(), self.frames.len() - 1);
        let sums = |side| &self.sums.get(side)[top * width..][..width];
        self.network.compute_output(
            backend,
            get_output_bucket(board),
            [sums(side_to_move), sums(!side_to_move)],
        )
    }

    /// Applies the deltas since the last computed frame, or refreshes if the perspective has
    /// changed.
    #[inline(always)]
    fn update_accumulator<B: Backend>(&mut self, backend: B, board: &Board, side: Color) {
        let top = self.frames.len() - 1;
        let perspective = self.frames[top].perspectives[side];
        let mut computed_index = top;
        while !self.frames[computed_index].computed[side] {
            if computed_index == 0
                || self.frames[computed_index - 1].perspectives[side] != perspective
            {
                return self.refresh_accumulator(backend, board, side);
            }
            computed_index -= 1;
        }
        let (network, width) = (self.network, self.network.get_width());
        for index in computed_index + 1..=top {
            let (before, sums) =
                self.sums[side][(index - 1) * width..][..2 * width].split_at_mut(width);
            let frame = &mut self.frames[index];
            let delta = frame.delta.expect("only the first frame has no move");
            let row = |piece_square| network.get_row(perspective, piece_square);
            let (added, removed) = (row(delta.added), row(delta.removed));
            match (delta.also_removed, delta.also_added) {
                (None, _) => backend.apply_row_delta(before, [added], [removed], sums),
                (Some(victim), None) => {
                    backend.apply_row_delta(before, [added], [removed, row(victim)], sums)
                }
                (Some(from), Some(to)) => {
                    backend.apply_row_delta(before, [added, row(to)], [removed, row(from)], sums);
                }
            }
            frame.computed[side] = true;
        }
    }

    /// Updates the refresh cache's entry for this perspective to `board`, and copies it to the top
    /// frame.
    #[inline(always)]
    fn refresh_accumulator<B: Backend>(&mut self, backend: B, board: &Board, side: Color) {
        let (weights, width, top) =
            (&self.network.weights, self.network.get_width(), self.frames.len() - 1);
        let perspective = self.frames[top].perspectives[side];
        let refresh_board =
            replace(&mut self.refresh_boards[perspective.get_cache_index()], board.clone());
        let (mut added, mut removed) = (ArrayVec::<u16, 64>::new(), ArrayVec::<u16, 64>::new());
        for color in Color::ALL {
            for piece in Role::ALL.map(|role| role.of(color)) {
                let (now, before) = (board.by_piece(piece), refresh_board.by_piece(piece));
                (now & !before).for_each(|square| {
                    added.push(perspective.get_feature_index((piece, square)) as u16)
                });
                (before & !now).for_each(|square| {
                    removed.push(perspective.get_feature_index((piece, square)) as u16)
                });
            }
        }
        let refresh_sums = &mut self.refresh_sums[perspective.get_cache_index() * width..][..width];
        let start = if refresh_board.occupied().is_empty() {
            &weights.hidden_bias[..]
        } else {
            &*refresh_sums
        };
        let sums = &mut self.sums[side][top * width..][..width];
        backend.sum_integer_rows(start, &weights.hidden, [&added, &removed], sums);
        refresh_sums.copy_from_slice(sums);
        self.frames[top].computed[side] = true;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_pcg::Pcg64;

    use super::*;
    use crate::backend::{Kernels, collect_aligned, dispatch};
    use crate::game::testing::generate_random_positions;
    use crate::network::planes::{INPUTS, OUTPUT_BUCKET_COUNT, Weights};

    fn create_random_weights(rng: &mut Pcg64, width: usize) -> Weights {
        let mut values = |count| collect_aligned((0..count).map(|_| rng.random_range(-60..=60)));
        let (hidden, hidden_bias, output) =
            (values(INPUTS * width), values(width), values(OUTPUT_BUCKET_COUNT * 2 * width));
        Weights { hidden, hidden_bias, output, output_bias: allocate_zeros(OUTPUT_BUCKET_COUNT) }
    }

    #[test]
    fn lazy_updates_equal_recomputation_on_every_backend() {
        let mut rng = Pcg64::seed_from_u64(1);
        let network = Planes::new(create_random_weights(&mut rng, 168)).unwrap();
        let all_kernels = Kernels::list_available();
        for root in generate_random_positions(6, 1500).into_iter().step_by(15) {
            let mut stack = AccumulatorStack::new(&network, root.get_board(), 200);
            let mut line = vec![root];
            for _ in 0..200 {
                let position = line.last().unwrap().clone();
                if rng.random_bool(0.4) {
                    let (board, side_to_move) = (position.get_board(), position.get_side_to_move());
                    let mut recomputed = AccumulatorStack::new(&network, board, 0);
                    let expected = dispatch!(all_kernels[0], backend => recomputed.evaluate_board(backend, board, side_to_move));
                    let kernels = *all_kernels.choose(&mut rng).unwrap();
                    assert_eq!(
                        dispatch!(kernels, backend => stack.evaluate_board(backend, board, side_to_move)),
                        expected
                    );
                }
                if line.len() > 1 && rng.random_bool(0.3) {
                    line.pop();
                    stack.pop_move();
                } else if let Some(&mv) = position.list_legal_moves().choose(&mut rng) {
                    line.push(position.with_move(mv));
                    stack.push_move(
                        BoardDelta::new(position.get_side_to_move(), mv),
                        position.with_move(mv).get_board(),
                    );
                }
            }
        }
    }

    #[test]
    fn weights_that_could_overflow_are_refused() {
        let weights = create_random_weights(&mut Pcg64::seed_from_u64(2), 32);
        let (mut hidden, mut output) = (weights.clone(), weights);
        hidden.hidden.fill(600);
        output.output[0] = 129;
        for weights in [hidden, output] {
            assert!(Planes::new(weights).unwrap_err().to_string().contains("overflow"));
        }
    }
}
