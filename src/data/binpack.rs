//! Rows from binpacks.

use std::path::Path;

use anyhow::Result;

use super::{Row, RowScore};
use crate::formats::binpack::{Entry, read_chunk};

/// The parts of a binpack's entries that are not labels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placeholders {
    /// A score of 0 marks an entry that only keeps a chain whole.
    pub zero_scores: bool,
    /// The moves are legal, but not the teacher's.
    pub moves: bool,
    /// Every result is a draw, whatever the game's.
    pub results: bool,
}

/// Visits the rows of the chunk at `offset`.
pub fn read_rows(
    path: &Path,
    offset: u64,
    score_scale: f32,
    placeholders: Placeholders,
    visit: &mut dyn FnMut(Row) -> Result<()>,
) -> Result<()> {
    read_chunk(path, offset, &mut |Entry { position, best_move, score, result, starts_game }| {
        let score = score.filter(|&score| score != 0 || !placeholders.zero_scores);
        visit(Row {
            position,
            best_move: best_move.filter(|_| !placeholders.moves),
            score: score.map(|score| RowScore::Centipawns(score.into()).apply_scale(score_scale)),
            result: (!placeholders.results).then_some(result),
            starts_game,
        })
    })
}

/// Returns whether the first chunk uses a score of 0 as a skip marker, as some public data does. A
/// search rarely scores exactly 0 between two plies at which the same side is clearly ahead.
pub fn has_zero_score_markers(path: &Path) -> Result<bool> {
    const MIN_ADVANTAGE: i32 = 50;
    let (mut previous_score, mut zero_count, mut marker_count, mut advantage_count) = (0, 0, 0, 0);
    read_chunk(path, 0, &mut |Entry { position, score, starts_game, .. }| {
        if starts_game {
            (previous_score, zero_count) = (0, 0);
        }
        match score {
            None => {}
            Some(0) => zero_count += 1,
            Some(score) => {
                let score = position.get_side_to_move().fold_wb(1, -1) * i32::from(score);
                if score.min(previous_score) > MIN_ADVANTAGE
                    || score.max(previous_score) < -MIN_ADVANTAGE
                {
                    (marker_count, advantage_count) =
                        (marker_count + zero_count.min(1), advantage_count + 1);
                }
                (previous_score, zero_count) = (score, 0);
            }
        }
        Ok(())
    })?;
    Ok(marker_count >= 10 && 25 * marker_count > advantage_count)
}

#[cfg(test)]
mod tests {

    use proptest::prelude::*;
    use shakmaty::Board;

    use super::*;
    use crate::data::{DataSource, Sample};
    use crate::formats::binpack::{BinpackWriter, LabelledPosition};
    use crate::game::testing::{create_seeded_config, generate_random_positions};
    use crate::game::{PackedMove, Position};
    use crate::network::centipawns_to_value;

    fn write_random_games(count: usize) -> (Vec<LabelledPosition>, Vec<u8>) {
        let (mut labelled, mut writer) = (Vec::new(), BinpackWriter::new().unwrap());
        let positions = generate_random_positions(9, count);
        let mut standard = false;
        for (pair, score) in positions.windows(2).zip((-900..900).cycle()) {
            let (position, moves) = (pair[0].clone(), pair[0].list_legal_moves());
            if position.get_board().occupied() == Board::new().occupied() {
                standard = *position.get_board() == Board::new();
            }
            // Most moves go on with the chain, and some break it.
            let played = moves.iter().find(|&&mv| {
                score % 9 != 0 && position.with_move(mv).get_keys() == pair[1].get_keys()
            });
            if let Some(&best) = played.or(moves.first()).filter(|_| standard) {
                labelled.push(LabelledPosition { position, best_move: Some(best), score });
                writer.write_entry(labelled.last().unwrap(), None).unwrap();
            }
        }
        (labelled, writer.into_bytes().unwrap())
    }

    fn read_bytes(bytes: &[u8]) -> Result<Vec<Sample>> {
        let (file, mut samples) = (tempfile::NamedTempFile::with_suffix(".binpack")?, Vec::new());
        std::fs::write(&file, bytes)?;
        DataSource::open_paths(&[file.path().into()], 1.0)?.for_each_sample(|sample| {
            samples.push(sample);
            Ok(())
        })?;
        Ok(samples)
    }

    #[test]
    fn round_trip_preserves_labels_counters_and_en_passant() {
        let (labelled, bytes) = write_random_games(10_000);
        let samples = read_bytes(&bytes).unwrap();
        assert_eq!(samples.len(), labelled.len());
        for (index, (sample, LabelledPosition { position, best_move: best, score })) in
            samples.iter().zip(&labelled).enumerate()
        {
            let expected = Sample::new(position, centipawns_to_value(f32::from(*score)), *best);
            assert_eq!(*sample, expected.with_split_key(sample.split_key));
            let starts_game = position.get_keys() == Position::default().get_keys();
            assert!(
                starts_game || sample.split_key == samples[index - 1].split_key,
                "a game has one lot"
            );
        }
    }

    #[test]
    fn entries_without_a_move_are_separate_games() {
        let (mut writer, mut position, mut expected) =
            (BinpackWriter::new().unwrap(), Position::default(), Vec::new());
        for score in 0..20 {
            writer
                .write_entry(
                    &LabelledPosition { position: position.clone(), best_move: None, score },
                    None,
                )
                .unwrap();
            expected.push(Sample::new(&position, centipawns_to_value(score.into()), None));
            position.make_move(position.list_legal_moves()[0]);
        }
        let get_fields =
            |sample: &Sample| (sample.to_board(), sample.side_to_move, sample.value, sample.best);
        let samples = read_bytes(&writer.into_bytes().unwrap()).unwrap();
        assert!(samples[1..19].iter().map(get_fields).eq(expected[1..19].iter().map(get_fields)));
    }

    #[test]
    fn zero_scores_are_markers_only_where_they_interrupt_an_advantage() {
        let detect_markers = |get_white_score: fn(usize) -> i16| {
            let (mut writer, file) =
                (BinpackWriter::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
            for (index, entry) in write_random_games(3000).0.into_iter().enumerate() {
                let score =
                    entry.position.get_side_to_move().fold_wb(1, -1) * get_white_score(index);
                writer.write_entry(&LabelledPosition { score, ..entry }, None).unwrap();
            }
            std::fs::write(&file, writer.into_bytes().unwrap()).unwrap();
            has_zero_score_markers(file.path()).unwrap()
        };
        assert!(detect_markers(|index| if index % 6 == 0 { 0 } else { 200 }));
        assert!(!detect_markers(|index| [0, 0, 10, 200, 200, 20][index % 6]));
    }

    #[test]
    fn corrupt_binpack_gives_an_error_or_legal_moves() {
        let (_, bytes) = write_random_games(1500);
        proptest!(create_seeded_config(500), |(at in 0..bytes.len(), value: u8)| {
                    let cut_short = read_bytes(&bytes[..at.max(1)]).unwrap_err();
                    let message = format!("{cut_short:#}");
        prop_assert!(message.contains("truncated"));
                    let mut corrupted = bytes.clone();
                    corrupted[at] = value;
                    for sample in read_bytes(&corrupted).unwrap_or_default() {
                        let best = sample.to_position().unpack_legal_move(sample.best);
                        prop_assert_eq!(sample.best, best.map_or(PackedMove::NONE, PackedMove::from));
                    }
                });
    }
}
