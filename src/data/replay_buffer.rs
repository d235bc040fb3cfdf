//! Training data that a teacher network labels while training runs.

use std::collections::VecDeque;

use anyhow::Result;
use rayon::prelude::*;

use super::Sample;
use super::self_play::{CHUNK_LENGTH, PositionMix, SelfPlay};
use crate::backend::{Kernels, dispatch};
use crate::network::centipawns_to_value;
use crate::network::nnue::{AccumulatorCache, Nnue};

/// The mean number of times that a label is trained on.
pub const LABEL_REUSE: u64 = 3;
/// Chunks that are labelled before the first step, so that early batches span many games.
const INITIAL_CHUNK_COUNT: u64 = 16;
/// The validation set takes every `VALIDATION_STRIDE`th position of its own chunk.
const VALIDATION_STRIDE: usize = 8;

/// A ring of the most recently labelled chunks. The seed and the index determine a chunk, so a
/// resumed run regenerates exactly the ring that it had.
pub struct ReplayBuffer<'a> {
    self_play: &'a SelfPlay,
    teacher: &'a Nnue,
    seed: u64,
    /// Chunk `index` occupies slot `index % slot_count`.
    samples: Vec<Sample>,
    slot_count: u64,
    /// The index of the next chunk to enter the ring, and the number of chunks in the whole run.
    next_chunk: u64,
    total_chunk_count: u64,
    /// Chunks from `next_chunk` on. They are generated ahead in groups to keep all threads busy.
    pending: VecDeque<Vec<Sample>>,
}

impl<'a> ReplayBuffer<'a> {
    /// Creates an empty buffer of at most `capacity` samples, or of one chunk if that is larger,
    /// for a run that trains on `total_samples`.
    pub fn new(
        self_play: &'a SelfPlay,
        teacher: &'a Nnue,
        seed: u64,
        capacity: usize,
        total_samples: u64,
    ) -> Self {
        let total_chunk_count = total_samples.div_ceil(LABEL_REUSE * CHUNK_LENGTH as u64);
        let slot_count = ((capacity / CHUNK_LENGTH) as u64).clamp(1, total_chunk_count);
        let (samples, pending) = Default::default();
        Self {
            self_play,
            teacher,
            seed,
            samples,
            slot_count,
            next_chunk: 0,
            total_chunk_count,
            pending,
        }
    }

    /// Returns labelled search nodes from games that are not in the training data.
    pub fn generate_validation_set(&self) -> Result<Vec<Sample>> {
        let mut samples = self.self_play.generate_chunk(PositionMix::Nodes, self.seed, 0)?;
        samples = samples.into_iter().step_by(VALIDATION_STRIDE).collect();
        self.label_samples(&mut samples);
        Ok(samples)
    }

    /// Returns the samples to draw from once the run has trained on `trained_samples`.
    pub fn advance_to_sample(&mut self, trained_samples: u64) -> Result<&[Sample]> {
        let consumed_chunks = trained_samples / (LABEL_REUSE * CHUNK_LENGTH as u64);
        let chunk_count = (INITIAL_CHUNK_COUNT + consumed_chunks).min(self.total_chunk_count);
        if self.samples.is_empty() {
            self.samples.try_reserve_exact(self.slot_count as usize * CHUNK_LENGTH)?;
            self.next_chunk = chunk_count.saturating_sub(self.slot_count);
        }
        while self.next_chunk < chunk_count {
            if self.pending.is_empty() {
                let group_end = self.next_chunk + 6 * rayon::current_num_threads() as u64;
                let indices = self.next_chunk..group_end.min(self.total_chunk_count);
                self.pending = indices
                    .into_par_iter()
                    .map(|index| self.generate_chunk(index))
                    .collect::<Result<_>>()?;
            }
            let chunk = self.pending.pop_front().expect("the group includes `next_chunk`");
            let start = (self.next_chunk % self.slot_count) as usize * CHUNK_LENGTH;
            self.samples.resize(self.samples.len().max(start + CHUNK_LENGTH), chunk[0]);
            self.samples[start..][..CHUNK_LENGTH].copy_from_slice(&chunk);
            self.next_chunk += 1;
        }
        Ok(&self.samples)
    }

    fn generate_chunk(&self, index: u64) -> Result<Vec<Sample>> {
        let mut samples =
            self.self_play.generate_chunk(PositionMix::NodesAndPlayouts, self.seed, index)?;
        self.label_samples(&mut samples);
        Ok(samples)
    }

    fn label_samples(&self, samples: &mut [Sample]) {
        let (mut cache, kernels) = (AccumulatorCache::new(self.teacher), Kernels::select_fastest());
        for sample in samples {
            let evaluation = dispatch!(kernels, backend => cache.evaluate_board(backend, &sample.to_board(), sample.side_to_move));
            sample.value = centipawns_to_value(evaluation.centipawns as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::{Model, Network, NetworkKind};
    use crate::platform::threads::build_search_pool;

    #[test]
    fn resumed_buffer_equals_uninterrupted_buffer_after_wrapping() {
        let Network::Nnue(teacher) = Model::load_embedded(NetworkKind::Nnue).unwrap().network
        else {
            unreachable!()
        };
        let (self_play, chunk_samples) =
            (SelfPlay::new(None).unwrap(), LABEL_REUSE * CHUNK_LENGTH as u64);
        let create_buffer =
            || ReplayBuffer::new(&self_play, &teacher, 1, 2 * CHUNK_LENGTH, 17 * chunk_samples);
        build_search_pool(2).unwrap().install(|| {
            let (mut uninterrupted, mut resumed) = (create_buffer(), create_buffer());
            let initial = uninterrupted.advance_to_sample(0).unwrap().to_vec();
            let wrapped = uninterrupted.advance_to_sample(chunk_samples).unwrap();
            assert!(wrapped[..CHUNK_LENGTH] != initial[..CHUNK_LENGTH]);
            assert!(wrapped[CHUNK_LENGTH..] == initial[CHUNK_LENGTH..]);
            assert!(wrapped == resumed.advance_to_sample(chunk_samples).unwrap());
        });
    }
}
