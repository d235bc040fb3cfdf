//! FlyNet's recurrence, unrolled and pruned for one graph.
//!
//! A node is *live* at a step if it is reachable from the input nodes by then and can still reach
//! the readout. Only live nodes are computed for each position. Nodes that the input has not
//! reached are *constant*: their messages are folded into offsets.

use super::{Graph, Weights};
use crate::backend::{Aligned, Backend, SparseEntry, SparseMatrix, vectorized};

/// The fraction of its state that a node retains at each step.
pub const STATE_RETENTION: f32 = 0.65;
/// The weight of the new activation in the state.
pub const ACTIVATION_WEIGHT: f32 = 0.35;

/// One step. Its rows are its live nodes.
#[derive(Debug)]
pub struct Step {
    /// The node of each row.
    pub nodes: Vec<u32>,
    /// The edges from the previous step's rows. Its ids are the graph's edge indices.
    pub messages: SparseMatrix,
    /// Rows that are input nodes, each with its encoder unit.
    pub driven: Vec<(u32, u32)>,
    /// For each row, its row in the previous step if it was live then.
    pub previous: Vec<Option<u32>>,
    /// For each row, what does not depend on the position.
    pub constants: Vec<Constants>,
}

/// The terms of one row that do not depend on the position.
#[derive(Clone, Copy, Debug, Default)]
pub struct Constants {
    /// The bias, plus the messages from constant nodes.
    pub offset: f32,
    /// The step's scale.
    pub scale: f32,
    /// The retained part of the node's state, if it was constant until this step.
    pub retained_constant: f32,
}

/// The position-independent state of all nodes at one step.
#[derive(Clone, Debug)]
pub struct ConstantState {
    /// Whether the node is reachable from the input nodes.
    pub reached: Vec<bool>,
    /// The bias, plus the messages from constant nodes.
    pub offsets: Vec<f32>,
    /// The state before this step, or 0 if the node was already reachable.
    pub states_before: Vec<f32>,
}

/// All steps.
#[derive(Debug)]
pub struct Recurrence {
    /// The live part of each step.
    pub steps: Vec<Step>,
    /// The constant part of each step.
    pub constant_states: Vec<ConstantState>,
    /// The last step's row for each readout node.
    pub readout_rows: Vec<u32>,
    inputs: usize,
}

/// Working memory for [`Recurrence::run_steps`].
#[derive(Debug)]
pub struct Buffers([Aligned<f32>; 3]);

impl Default for Buffers {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Aligned::new(64)))
    }
}

/// The values that the backward pass needs: for each step its previous states, then its
/// pre-activation sums.
pub type Tape = Aligned<f32>;

impl Recurrence {
    pub(super) fn new(graph: &Graph, step_count: usize, weights: &Weights) -> Self {
        let create_mask = |nodes: &[u32]| {
            let mut is_reached = vec![false; graph.get_node_count()];
            nodes.iter().for_each(|&node| is_reached[node as usize] = true);
            is_reached
        };
        let expand = |is_reached: &Vec<bool>, forward: bool| {
            let mut next = is_reached.clone();
            for edge in &graph.edges {
                let (from, to) =
                    if forward { (edge.source, edge.target) } else { (edge.target, edge.source) };
                next[to as usize] |= is_reached[from as usize];
            }
            Some(next)
        };
        let closure = |start, forward| -> Vec<_> {
            std::iter::successors(Some(create_mask(start)), |is_reached| {
                expand(is_reached, forward)
            })
            .take(step_count)
            .collect()
        };
        let (mut reached, mut needed) =
            (closure(&graph.inputs, true), closure(&graph.readout, false));
        needed.reverse();
        // The readout reads all its nodes from the last step, reached or not.
        reached[step_count - 1].fill(true);

        let (mut steps, mut rows) = (Vec::<Step>::new(), vec![None; graph.get_node_count()]);
        for (reached, needed) in reached.iter().zip(&needed) {
            let live = (0..graph.get_node_count()).filter(|&node| reached[node] && needed[node]);
            let step =
                Step::new(graph, live, &rows, steps.last().map_or(0, |step| step.nodes.len()));
            rows.fill(None);
            step.nodes.iter().zip(0..).for_each(|(&node, row)| rows[node as usize] = Some(row));
            steps.push(step);
        }
        let readout_rows = graph.readout.iter().filter_map(|&node| rows[node as usize]).collect();
        let constant_states = reached.into_iter().map(|reached| ConstantState {
            reached,
            offsets: Vec::new(),
            states_before: Vec::new(),
        });
        let mut recurrence = Self {
            steps,
            constant_states: constant_states.collect(),
            readout_rows,
            inputs: graph.inputs.len(),
        };
        recurrence.set_weights(graph, weights);
        recurrence
    }

    pub(super) fn set_weights(&mut self, graph: &Graph, weights: &Weights) {
        let edge_weights = compute_edge_weights(graph, weights);
        let mut states = vec![0.0; graph.get_node_count()];
        let all_scales = weights.node_scale.chunks(graph.get_node_count());
        for ((step, constant_state), scales) in
            self.steps.iter_mut().zip(&mut self.constant_states).zip(all_scales)
        {
            let mut offsets = weights.node_bias.to_vec();
            if states.iter().any(|&state| state != 0.0) {
                for (edge, edge_weight) in graph.edges.iter().zip(&edge_weights) {
                    offsets[edge.target as usize] += edge_weight * states[edge.source as usize];
                }
            }
            step.messages.set_weights(&edge_weights);
            let constants = |node: usize| Constants {
                offset: offsets[node],
                scale: scales[node],
                retained_constant: STATE_RETENTION * states[node],
            };
            step.constants = step.nodes.iter().map(|&node| constants(node as usize)).collect();
            let next_state = |node: usize| match constant_state.reached[node] {
                true => 0.0,
                false => {
                    STATE_RETENTION * states[node]
                        + ACTIVATION_WEIGHT * (offsets[node] * scales[node]).tanh()
                }
            };
            let next_states = (0..graph.get_node_count()).map(next_state).collect();
            constant_state.states_before = std::mem::replace(&mut states, next_states);
            constant_state.offsets = offsets;
        }
    }

    /// How many edges one position visits over all steps.
    pub fn count_edge_visits(&self) -> usize {
        self.steps.iter().map(|step| step.messages.iter_weight_indices().flatten().count()).sum()
    }

    /// Computes the readout `states` of up to `L` positions from their rows of `drive`.
    pub(super) fn run_steps<B: Backend, const L: usize>(
        &self,
        backend: B,
        drive: &[f32],
        states: &mut [f32],
        Buffers([drive_lanes, before, after]): &mut Buffers,
        mut tape: Option<&mut Tape>,
    ) {
        let max_rows = self.steps.iter().map(|step| step.nodes.len()).max().unwrap_or(0);
        let drive_lanes = resize_lanes::<L>(drive_lanes, self.inputs);
        let (mut before, mut after) =
            (resize_lanes::<L>(before, max_rows), resize_lanes::<L>(after, max_rows));
        vectorized!(backend, {
            for (lane, units) in drive.chunks_exact(self.inputs).enumerate().take(L) {
                drive_lanes.iter_mut().zip(units).for_each(|(lanes, &unit)| lanes[lane] = unit);
            }
            let mut rows_before = 0;
            for step in &self.steps {
                let rows = step.nodes.len();
                step.run_steps(
                    backend,
                    drive_lanes,
                    &before[..rows_before],
                    &mut after[..rows],
                    tape.as_deref_mut(),
                );
                (before, after, rows_before) = (after, before, rows);
            }
            for (lane, states) in
                states.chunks_exact_mut(self.readout_rows.len()).enumerate().take(L)
            {
                for (state, &row) in states.iter_mut().zip(&self.readout_rows) {
                    *state = before[row as usize][lane];
                }
            }
        });
    }
}

/// Each edge's sign times its gain.
pub fn compute_edge_weights(graph: &Graph, weights: &Weights) -> Vec<f32> {
    graph.edges.iter().zip(weights.edge_gain.iter()).map(|(edge, gain)| edge.sign * gain).collect()
}

fn resize_lanes<const L: usize>(buffer: &mut Aligned<f32>, rows: usize) -> &mut [[f32; L]] {
    buffer.resize(buffer.len().max(rows * L), 0.0);
    &mut buffer.as_chunks_mut().0[..rows]
}

impl Step {
    /// The step that computes `live` nodes from the previous step's rows.
    fn new(
        graph: &Graph,
        live: impl Iterator<Item = usize>,
        previous_rows: &[Option<u32>],
        previous_row_count: usize,
    ) -> Self {
        let mut entries = vec![Vec::new(); graph.get_node_count()];
        for (edge, id) in graph.edges.iter().zip(0..) {
            if let Some(column) = previous_rows[edge.source as usize] {
                entries[edge.target as usize].push(SparseEntry { column, weight_index: id });
            }
        }
        // Sorting rows by length makes the loop exits predictable.
        let mut nodes: Vec<usize> = live.collect();
        nodes.sort_by_key(|&node| entries[node].len().div_ceil(4));
        let rows: Vec<_> = nodes.iter().map(|&node| std::mem::take(&mut entries[node])).collect();
        let mut units = vec![None; graph.get_node_count()];
        graph.inputs.iter().zip(0..).for_each(|(&node, unit)| units[node as usize] = Some(unit));
        Self {
            messages: SparseMatrix::new(previous_row_count, &rows),
            driven: nodes
                .iter()
                .zip(0..)
                .filter_map(|(&node, row)| Some((row, units[node]?)))
                .collect(),
            previous: nodes.iter().map(|&node| previous_rows[node]).collect(),
            nodes: nodes.into_iter().map(|node| node as u32).collect(),
            constants: Vec::new(),
        }
    }

    /// Turns each row's sum of messages and drive into its new activation.
    #[inline(always)]
    pub fn apply_activation<B: Backend, const L: usize>(&self, backend: B, rows: &mut [[f32; L]]) {
        for (sums, &Constants { offset, scale, .. }) in rows.iter_mut().zip(&self.constants) {
            *sums = sums.map(|sum| (sum + offset) * scale);
        }
        backend.apply_tanh(rows.as_flattened_mut());
    }

    #[inline(always)]
    fn run_steps<B: Backend, const L: usize>(
        &self,
        backend: B,
        drive: &[[f32; L]],
        before: &[[f32; L]],
        after: &mut [[f32; L]],
        tape: Option<&mut Tape>,
    ) {
        backend.multiply_sparse(&self.messages, before, after);
        for &(row, unit) in &self.driven {
            let (sums, drive) = (&mut after[row as usize], drive[unit as usize]);
            *sums = std::array::from_fn(|lane| sums[lane] + drive[lane]);
        }
        if let Some(tape) = tape {
            tape.extend_from_slice(before.as_flattened());
            tape.extend_from_slice(after.as_flattened());
        }
        self.apply_activation(backend, after);
        for ((state, constants), previous) in
            after.iter_mut().zip(&self.constants).zip(&self.previous)
        {
            let retained = match *previous {
                Some(row) => before[row as usize].map(|state| STATE_RETENTION * state),
                None => [constants.retained_constant; L],
            };
            *state = std::array::from_fn(|lane| retained[lane] + ACTIVATION_WEIGHT * state[lane]);
        }
    }
}
