//! The backward pass of the recurrence: through the live nodes of each position, then once through
//! the constant nodes.

use crate::backend::{Aligned, Backend, LANES, Lanes, SparseMatrix, allocate_zeros, vectorized};
use crate::network::flynet::recurrence::{
    ACTIVATION_WEIGHT, STATE_RETENTION, Step, compute_edge_weights,
};
use crate::network::flynet::{FlyNet, Weights};

/// Gradients with respect to one row's constants, summed lane by lane until the batch is done.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct ConstantGradients {
    offset: Lanes,
    scale: Lanes,
    kept_rest: Lanes,
}

struct StepGradients {
    constants: Vec<ConstantGradients>,
    /// In the order of the step's transposed matrix.
    messages: Vec<f32>,
}

/// The backward pass of one batch.
pub struct RecurrenceBackward<'a> {
    network: &'a FlyNet,
    transposed: &'a [SparseMatrix],
    gradients: Vec<StepGradients>,
    buffers: [Aligned<f32>; 4],
}

impl<'a> RecurrenceBackward<'a> {
    /// `transposed` holds each step's messages transposed, with current weights.
    pub fn new(network: &'a FlyNet, transposed: &'a [SparseMatrix]) -> Self {
        let steps = &network.get_recurrence().steps;
        let gradients = steps.iter().zip(transposed).map(|(step, transposed)| StepGradients {
            constants: vec![ConstantGradients::default(); step.nodes.len()],
            messages: vec![0.0; transposed.iter_weight_indices().len()],
        });
        let buffers = std::array::from_fn(|_| allocate_zeros(network.get_sizes().nodes * LANES));
        Self { network, transposed, gradients: gradients.collect(), buffers }
    }

    /// Backpropagates a batch from the gradients of its readout states to those of its drive.
    pub fn backpropagate_steps<B: Backend>(
        &mut self,
        backend: B,
        tape: &[f32],
        state_gradients: &[f32],
        drive_gradients: &mut [f32],
    ) {
        let (recurrence, sizes) = (self.network.get_recurrence(), self.network.get_sizes());
        let mut tape: &[Lanes] = tape.as_chunks().0;
        let [mut after, mut before, sum_gradients, drive] =
            self.buffers.each_mut().map(|buffer| buffer.as_chunks_mut::<LANES>().0);
        let tiles = state_gradients
            .chunks(LANES * sizes.readout)
            .zip(drive_gradients.chunks_mut(LANES * sizes.inputs));
        vectorized!(backend, {
            for (state_gradients, drive_gradients) in tiles.rev() {
                after[..sizes.readout].fill([0.0; LANES]);
                drive[..sizes.inputs].fill([0.0; LANES]);
                for (lane, gradients) in state_gradients.chunks(sizes.readout).enumerate() {
                    recurrence
                        .readout_rows
                        .iter()
                        .zip(gradients)
                        .for_each(|(&row, &gradient)| after[row as usize][lane] = gradient);
                }
                for (index, step) in recurrence.steps.iter().enumerate().rev() {
                    let rows_before =
                        index.checked_sub(1).map_or(0, |index| recurrence.steps[index].nodes.len());
                    let record;
                    (tape, record) = tape.split_at(tape.len() - rows_before - step.nodes.len());
                    let (states_before, sums) = record.split_at(rows_before);
                    let (gradients, sum_gradients) =
                        (&mut self.gradients[index], &mut sum_gradients[..sums.len()]);
                    backpropagate_activation(
                        backend,
                        step,
                        sums,
                        after,
                        sum_gradients,
                        &mut gradients.constants,
                    );
                    backend.backpropagate_sparse(
                        &self.transposed[index],
                        states_before,
                        sum_gradients,
                        before,
                        &mut gradients.messages,
                    );
                    for &(row, unit) in &step.driven {
                        add_scaled_lanes(
                            &mut drive[unit as usize],
                            1.0,
                            sum_gradients[row as usize],
                        );
                    }
                    for ((previous, constants), &gradient) in
                        step.previous.iter().zip(&mut gradients.constants).zip(&*after)
                    {
                        match *previous {
                            Some(row) => add_scaled_lanes(
                                &mut before[row as usize],
                                STATE_RETENTION,
                                gradient,
                            ),
                            None => add_scaled_lanes(&mut constants.kept_rest, 1.0, gradient),
                        }
                    }
                    std::mem::swap(&mut before, &mut after);
                }
                for (lane, gradients) in drive_gradients.chunks_mut(sizes.inputs).enumerate() {
                    gradients
                        .iter_mut()
                        .zip(&*drive)
                        .for_each(|(gradient, lanes)| *gradient = lanes[lane]);
                }
            }
        });
    }

    /// Adds the gradients of the gains, biases and scales, including the paths through constant
    /// nodes.
    pub fn backpropagate_constants(self, gradient: &mut Weights<&mut [f32]>) {
        let (graph, weights, recurrence) =
            (self.network.get_graph(), self.network.get_weights(), self.network.get_recurrence());
        let (nodes, edge_weights) = (graph.get_node_count(), compute_edge_weights(graph, weights));
        let (mut strength_gradients, mut state_gradients) =
            (vec![0.0; graph.edges.len()], vec![0.0; nodes]);
        for (index, (step, constant_state)) in
            recurrence.steps.iter().zip(&recurrence.constant_states).enumerate().rev()
        {
            let scale_gradients = &mut gradient.node_scale[index * nodes..][..nodes];
            let (mut offset_gradients, mut before_gradients) = (vec![0.0; nodes], vec![0.0; nodes]);
            for node in (0..nodes).filter(|&node| !constant_state.reached[node]) {
                let (offset, scale) =
                    (constant_state.offsets[node], weights.node_scale[index * nodes + node]);
                let gradient = state_gradients[node]
                    * ACTIVATION_WEIGHT
                    * (1.0 - (offset * scale).tanh().powi(2));
                scale_gradients[node] += gradient * offset;
                (offset_gradients[node], before_gradients[node]) =
                    (gradient * scale, STATE_RETENTION * state_gradients[node]);
            }
            for (&node, gradients) in step.nodes.iter().zip(&self.gradients[index].constants) {
                scale_gradients[node as usize] += gradients.scale.iter().sum::<f32>();
                offset_gradients[node as usize] = gradients.offset.iter().sum();
                before_gradients[node as usize] =
                    STATE_RETENTION * gradients.kept_rest.iter().sum::<f32>();
            }
            for (edge, gradient) in
                self.transposed[index].iter_weight_indices().zip(&self.gradients[index].messages)
            {
                edge.into_iter().for_each(|edge| strength_gradients[edge] += gradient);
            }
            if index > 0 && recurrence.constant_states[index - 1].reached.contains(&false) {
                for ((edge, edge_weight), gradient) in
                    graph.edges.iter().zip(&edge_weights).zip(&mut strength_gradients)
                {
                    *gradient += offset_gradients[edge.target as usize]
                        * constant_state.states_before[edge.source as usize];
                    before_gradients[edge.source as usize] +=
                        edge_weight * offset_gradients[edge.target as usize];
                }
            }
            gradient
                .node_bias
                .iter_mut()
                .zip(offset_gradients)
                .for_each(|(sum, gradient)| *sum += gradient);
            state_gradients = before_gradients;
        }
        for ((sum, edge), gradient) in
            gradient.edge_gain.iter_mut().zip(&graph.edges).zip(strength_gradients)
        {
            *sum += edge.sign * gradient;
        }
    }
}

/// From the gradients of a step's new states to those of its sums.
#[inline(always)]
fn backpropagate_activation<B: Backend>(
    backend: B,
    step: &Step,
    sums: &[Lanes],
    state_gradients: &[Lanes],
    sum_gradients: &mut [Lanes],
    constant_gradients: &mut [ConstantGradients],
) {
    sum_gradients.copy_from_slice(sums);
    step.apply_activation(backend, sum_gradients);
    let rows = sum_gradients
        .iter_mut()
        .zip(sums)
        .zip(state_gradients)
        .zip(&step.constants)
        .zip(constant_gradients);
    for ((((slot, &sums), &state_gradients), &constants), gradients) in rows {
        let activations = *slot;
        let inner: Lanes = std::array::from_fn(|lane| {
            ACTIVATION_WEIGHT
                * state_gradients[lane]
                * (1.0 - activations[lane] * activations[lane])
        });
        add_scaled_lanes(
            &mut gradients.scale,
            1.0,
            std::array::from_fn(|lane| inner[lane] * (sums[lane] + constants.offset)),
        );
        add_scaled_lanes(&mut gradients.offset, constants.scale, inner);
        *slot = inner.map(|gradient| gradient * constants.scale);
    }
}

#[inline(always)]
fn add_scaled_lanes(sum: &mut Lanes, scale: f32, values: Lanes) {
    *sum = std::array::from_fn(|lane| sum[lane] + scale * values[lane]);
}
