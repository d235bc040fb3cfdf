//! Training data in bounded memory, with whole games held out.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use rand::prelude::*;

use super::part::Part;
use super::random::Reservoir;
use super::split::{MAX_GROUP_LENGTH, hash_pawn_structure, is_from_game};
use super::{DataFile, DataSource, Sample};

/// A twentieth of the games is held out, or fewer if they would exceed this many samples.
const MAX_VALIDATION_SAMPLES: usize = 30_000;

const MAX_SEPARATE_VALIDATION_SAMPLES: usize = 100_000;

/// The most passes over one file in an epoch.
const MAX_STRIDE: u64 = 16;

/// The rule that separates training samples from validation samples.
struct Split {
    quiet_only: bool,
    min_training_key: u16,
    /// If the data has games, only games are held out.
    has_games: bool,
    held_out_structures: HashSet<u64>,
}

impl Split {
    fn is_held_out(&self, sample: &Sample) -> bool {
        sample.split_key < self.min_training_key && (is_from_game(sample) || !self.has_games)
    }

    /// Visits the samples of `part` that are neither held out nor in a group related to a held-out
    /// game.
    fn read_training_samples(
        &self,
        source: &DataSource,
        part: &Part,
        visit: &mut dyn FnMut(Sample) -> Result<()>,
    ) -> Result<()> {
        let is_related = |sample: &Sample| {
            !self.held_out_structures.is_empty()
                && !is_from_game(sample)
                && hash_pawn_structure(&sample.to_board())
                    .is_some_and(|hash| self.held_out_structures.contains(&hash))
        };
        let mut flush_group = |group: &mut Vec<Sample>| {
            let is_excluded = group.iter().any(is_related);
            group.drain(..).filter(|_| !is_excluded).try_for_each(&mut *visit)
        };
        let mut group = Vec::<Sample>::new();
        source.read_part(part, &mut |sample| {
            if group.last().is_some_and(|last| {
                last.split_key != sample.split_key || group.len() == MAX_GROUP_LENGTH
            }) {
                flush_group(&mut group)?;
            }
            group.extend(
                (!self.is_held_out(&sample) && (sample.quiet || !self.quiet_only))
                    .then_some(sample),
            );
            Ok(())
        })?;
        flush_group(&mut group)
    }
}

/// Appends to `samples` without allocating beyond `limit`, or drops them all if they exceed it.
fn push_within_limit(samples: &mut Option<Vec<Sample>>, sample: Sample, limit: usize) {
    samples.take_if(|samples| samples.len() == limit);
    if let Some(samples) = samples {
        if samples.len() == samples.capacity() {
            samples.reserve_exact(samples.len().max(1).min(limit - samples.len()));
        }
        samples.push(sample);
    }
}

/// A source split into training and validation samples.
pub struct Dataset {
    source: DataSource,
    split: Split,
    window: usize,
    validation: Vec<Sample>,
    training_count: u64,
    /// All training samples, if they fit in one window.
    resident: Option<Vec<Sample>>,
}

impl Dataset {
    /// Reads and checks all of `source`. At most `window` samples are held at a time.
    pub fn from_source(source: DataSource, quiet_only: bool, window: usize) -> Result<Self> {
        Self::split_source(source, u16::MAX / 20, quiet_only, window)
    }

    fn split_source(
        source: DataSource,
        min_training_key: u16,
        quiet_only: bool,
        window: usize,
    ) -> Result<Self> {
        let mut split = Split {
            quiet_only,
            min_training_key,
            has_games: false,
            held_out_structures: HashSet::new(),
        };
        let (mut validation, mut resident, mut counts) = (Vec::new(), Some(Vec::new()), [0; 2]);
        source.for_each_sample(|sample| {
            if quiet_only && !sample.quiet {
                return Ok(());
            }
            counts[usize::from(is_from_game(&sample))] += 1;
            push_within_limit(&mut resident, sample, window);
            if split.is_held_out(&sample) {
                validation.push(sample);
                if is_from_game(&sample) && !std::mem::replace(&mut split.has_games, true) {
                    validation.retain(is_from_game);
                }
            }
            if validation.len() > MAX_VALIDATION_SAMPLES {
                split.min_training_key -= split.min_training_key.div_ceil(4);
                validation.retain(|sample| split.is_held_out(sample));
            }
            Ok(())
        })?;
        let mut training_count = counts[0] + counts[1] - validation.len() as u64;
        resident
            .iter_mut()
            .for_each(|resident| resident.retain(|sample| !split.is_held_out(sample)));
        if split.has_games && counts[0] > 0 {
            // The other samples may derive from the held-out games, so a second pass excludes
            // those.
            split.held_out_structures = validation
                .iter()
                .filter_map(|sample| hash_pawn_structure(&sample.to_board()))
                .collect();
            (resident, training_count) = (Some(Vec::new()), 0);
            for part in &source.parts {
                split.read_training_samples(&source, part, &mut |sample| {
                    training_count += 1;
                    push_within_limit(&mut resident, sample, window);
                    Ok(())
                })?;
            }
        }
        ensure!(training_count > 0, "the data holds no positions to train on");
        Ok(Self { source, split, window, validation, training_count, resident })
    }

    /// Trains on all of `source`, and validates on a uniform sample of `validation_source`.
    pub fn from_separate_sources(
        source: DataSource,
        validation_source: &DataSource,
        quiet_only: bool,
        window: usize,
    ) -> Result<Self> {
        let is_in_data = |file: &DataFile| {
            source.get_files().iter().any(|other| other.checksum == file.checksum)
        };
        ensure!(
            !validation_source.get_files().iter().any(is_in_data),
            "--valid names a file that is also in --data"
        );
        let mut validation = Reservoir::new(MAX_SEPARATE_VALIDATION_SAMPLES);
        validation_source.for_each_sample(|sample| {
            if sample.quiet || !quiet_only {
                validation.add_item(sample);
            }
            Ok(())
        })?;
        ensure!(!validation.items.is_empty(), "--valid holds no positions to validate on");
        Ok(Self {
            validation: validation.items,
            ..Self::split_source(source, 0, quiet_only, window)?
        })
    }

    /// The held-out samples.
    pub fn get_validation_set(&self) -> &[Sample] {
        &self.validation
    }

    /// The number of training samples.
    pub fn get_training_count(&self) -> u64 {
        self.training_count
    }

    /// Returns the files that the samples come from.
    pub fn get_source(&self) -> &DataSource {
        &self.source
    }

    /// Visits every training sample once, a window at a time. Windows are filled from the parts
    /// of all files in a random order.
    pub fn for_each_window(
        &self,
        rng: &mut impl Rng,
        mut visit: impl FnMut(&[Sample]) -> Result<()>,
    ) -> Result<()> {
        if let Some(resident) = &self.resident {
            return visit(resident);
        }
        // A whole file may be sorted, so it is read several times, for every `stride`th sample.
        let window_count = self.training_count.div_ceil(self.window as u64);
        let list_slices = |part| {
            let stride = if Part::is_whole_file(part) {
                window_count.div_ceil(self.source.parts.len() as u64).min(MAX_STRIDE)
            } else {
                1
            };
            (0..stride).map(move |remainder| (part, stride, remainder))
        };
        let mut parts: Vec<_> = self.source.parts.iter().flat_map(list_slices).collect();
        parts.shuffle(rng);
        // Equal window sizes avoid a small last window with few games.
        let size = self.training_count.div_ceil(window_count) as usize;
        let mut window = Vec::with_capacity(size);
        for (part, stride, remainder) in parts {
            let mut index = 0;
            self.split.read_training_samples(&self.source, part, &mut |sample| {
                index += 1;
                if index % stride == remainder {
                    window.push(sample);
                }
                if window.len() == size {
                    visit(&window)?;
                    window.clear();
                }
                Ok(())
            })?;
        }
        if window.is_empty() { Ok(()) } else { visit(&window) }
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::formats::binpack::{BinpackWriter, LabelledPosition};
    use crate::game::Position;
    use crate::game::testing::generate_random_positions;

    fn open_csv(directory: &std::path::Path, positions: &[Position], window: usize) -> Dataset {
        let format_row = |(index, position): (usize, &Position)| {
            format!("{},{}\n", position.to_fen(), index as f32 / 1e4)
        };
        std::fs::write(
            directory.join("data.csv"),
            String::from_iter(positions.iter().enumerate().map(format_row)),
        )
        .unwrap();
        Dataset::from_source(
            DataSource::open_paths(&[directory.into()], 1.0).unwrap(),
            false,
            window,
        )
        .unwrap()
    }

    fn list_windows(dataset: &Dataset) -> Vec<Vec<Sample>> {
        let mut windows = Vec::new();
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        dataset
            .for_each_window(&mut rng, |window| {
                windows.push(window.to_vec());
                Ok(())
            })
            .unwrap();
        windows
    }

    #[test]
    fn consecutive_positions_are_held_out_together_and_windows_span_the_file() {
        let (directory, positions) =
            (tempfile::tempdir().unwrap(), generate_random_positions(10, 20_000));
        for window in [5000, 50_000] {
            let dataset = open_csv(directory.path(), &positions, window);
            let (validation, windows) = (dataset.get_validation_set(), list_windows(&dataset));
            // Each row has its own value, which rises with its index.
            let values: HashSet<_> = windows
                .iter()
                .flatten()
                .chain(validation)
                .map(|sample| sample.value.to_bits())
                .collect();
            assert_eq!(
                (values.len(), windows.concat().len() as u64),
                (positions.len(), dataset.get_training_count())
            );
            let group_count = validation
                .chunk_by(|left, right| right.value.abs() - left.value.abs() < 4e-5)
                .count();
            assert!(validation.len() > 100 && validation.len() > 50 * group_count, "{group_count}");
            for samples in windows {
                assert!(samples.len() <= window);
                assert!(
                    samples.iter().any(|sample| sample.value < 0.05)
                        && samples.iter().any(|sample| sample.value > 0.4)
                );
            }
        }
    }

    #[test]
    fn positions_derived_from_held_out_games_are_not_trained_on() {
        let directory = tempfile::tempdir().unwrap();
        let (mut writer, rng, mut children) =
            (BinpackWriter::new().unwrap(), &mut rand_pcg::Pcg64::seed_from_u64(1), Vec::new());
        for _ in 0..100 {
            let mut position = Position::default();
            for ply in 0..60 {
                let Some(&mv) = position.list_legal_moves().choose(rng) else { break };
                writer
                    .write_entry(
                        &LabelledPosition {
                            position: position.clone(),
                            best_move: Some(mv),
                            score: 1,
                        },
                        None,
                    )
                    .unwrap();
                children.extend((ply == 50).then(|| position.clone()));
                position.make_move(mv);
            }
        }
        std::fs::write(directory.path().join("games.binpack"), writer.into_bytes().unwrap())
            .unwrap();
        let dataset = open_csv(directory.path(), &children, 50_000);
        let held_out: HashSet<_> =
            dataset.get_validation_set().iter().map(Sample::to_board).collect();
        let trained: Vec<_> = list_windows(&dataset)
            .concat()
            .into_iter()
            .filter(|sample| !is_from_game(sample))
            .collect();
        assert!(children.iter().any(|child| held_out.contains(child.get_board())));
        assert!(
            trained.len() > 50
                && !trained.iter().any(|sample| held_out.contains(&sample.to_board()))
        );
    }
}
