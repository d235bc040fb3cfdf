//! The recurrence of a batch in 16-bit fixed point, for [`Precision::Search`](super::Precision).

use super::recurrence::{ACTIVATION_WEIGHT, Recurrence, STATE_RETENTION, Step};
use crate::backend::{Backend, FIXED_ONE, FixedLanes, FixedLayer, Lanes, MAX_FIXED_ROWS, RowTerms};

/// A layer for each step of a [`Recurrence`].
#[derive(Debug)]
pub struct FixedRecurrence(Vec<FixedLayer>);

/// Working memory for [`FixedRecurrence::run_steps`].
#[derive(Debug, Default)]
pub struct FixedBuffers {
    drive: Vec<Lanes>,
    /// Two tables, and room to start them on a cache line.
    tables: Vec<i16>,
}

impl FixedRecurrence {
    /// Returns `None` if a step has more than `MAX_FIXED_ROWS`.
    pub fn new(recurrence: &Recurrence, input_count: usize) -> Option<Self> {
        let mut row_counts =
            recurrence.steps.iter().map(|step| step.nodes.len()).chain([input_count]);
        row_counts
            .all(|count| count <= MAX_FIXED_ROWS)
            .then(|| Self(recurrence.steps.iter().map(quantize_step).collect()))
    }

    /// Computes the `states` of the `readout_rows` for up to `LANES` positions from their rows of
    /// `drive`.
    #[inline(always)]
    pub fn run_steps<B: Backend>(
        &self,
        backend: B,
        readout_rows: &[u32],
        drive: &[f32],
        states: &mut [f32],
        buffers: &mut FixedBuffers,
    ) {
        let input_count = drive.len() / (states.len() / readout_rows.len());
        buffers.drive.resize(input_count, Lanes::default());
        for (lane, units) in drive.chunks_exact(input_count).enumerate() {
            buffers.drive.iter_mut().zip(units).for_each(|(lanes, &unit)| lanes[lane] = unit);
        }
        if buffers.tables.is_empty() {
            buffers.tables = vec![0; (2 * MAX_FIXED_ROWS + 2) * FixedLanes::default().len()];
        }
        let padding = buffers.tables.as_ptr().align_offset(64);
        let [before, after] = buffers.tables[padding..].as_chunks_mut().0.as_chunks_mut().0 else {
            unreachable!("the buffer holds two tables")
        };
        let (mut before, mut after) = (before, after);
        for layer in &self.0 {
            backend.apply_fixed_layer(layer, &buffers.drive, before, after);
            (before, after) = (after, before);
        }
        for (lane, states) in states.chunks_exact_mut(readout_rows.len()).enumerate() {
            for (state, &row) in states.iter_mut().zip(readout_rows) {
                *state = f32::from(before[row as usize][lane]) * FIXED_ONE.recip();
            }
        }
    }
}

fn quantize_step(step: &Step) -> FixedLayer {
    let mut terms =
        Vec::from_iter(step.constants.iter().zip(&step.previous).map(|(constants, previous)| {
            RowTerms {
                scale: constants.scale,
                offset: constants.offset * constants.scale,
                drive: None,
                previous: previous.unwrap_or(0) as u16,
                retention: previous.map_or(0.0, |_| STATE_RETENTION),
                constant: previous.map_or(constants.retained_constant, |_| 0.0),
            }
        }));
    step.driven.iter().for_each(|&(row, unit)| terms[row as usize].drive = Some(unit as u16));
    let entries = step
        .messages
        .iter_row_entries()
        .map(|row| row.map(|(column, weight)| (column as u16, weight)).collect());
    FixedLayer::new(ACTIVATION_WEIGHT, terms.into_iter().zip(entries))
}
