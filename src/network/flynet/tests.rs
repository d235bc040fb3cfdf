//! Tests of the pruned recurrence against the model card's definition, on arbitrary graphs.

use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;
use crate::backend::{Kernels, dispatch};
use crate::game::testing::generate_random_positions;
use crate::network::{Model, Network, NetworkKind};

/// Repeated edges, self-loops, overlapping ports and unreachable nodes all occur.
fn create_random_network(rng: &mut Pcg64) -> FlyNet {
    let nodes = rng.random_range(8..40u32);
    let port = |rng: &mut Pcg64| {
        let count = rng.random_range(1..=nodes as usize);
        (0..nodes).sample(rng, count)
    };
    let (inputs, mut readout) = (port(rng), port(rng));
    readout.shuffle(rng);
    let count = rng.random_range(1..4 * nodes);
    let mut edge = |_| Edge {
        source: rng.random_range(0..nodes),
        target: rng.random_range(0..nodes),
        sign: [1.0, -1.0][rng.random_range(0..2)],
    };
    let graph = Graph {
        edges: (0..count).map(&mut edge).collect(),
        inputs,
        readout,
        regions: vec![0; nodes as usize],
        seed: 0,
    };
    let steps = *[1, 2, 3, 4, 7, 32].choose(rng).unwrap();
    let sizes = Sizes {
        nodes: graph.get_node_count(),
        edges: graph.edges.len(),
        inputs: graph.inputs.len(),
        readout: graph.readout.len(),
        width: 9,
        steps,
    };
    let mut weights = Weights::allocate_zeros(&sizes);
    weights
        .get_tensors_mut()
        .into_iter()
        .for_each(|tensor| tensor.fill_with(|| rng.random_range(-1.0..1.0)));
    FlyNet::new(graph, sizes, weights)
}

fn compute_unpruned_states(network: &FlyNet, drive: &[f32]) -> Vec<f32> {
    let (graph, weights) = (network.get_graph(), network.get_weights());
    let mut states = vec![0.0; graph.get_node_count()];
    for scales in weights.node_scale.chunks(graph.get_node_count()) {
        let mut sums = weights.node_bias.to_vec();
        graph.inputs.iter().zip(drive).for_each(|(&node, drive)| sums[node as usize] += drive);
        for (edge, gain) in graph.edges.iter().zip(weights.edge_gain.iter()) {
            sums[edge.target as usize] += edge.sign * gain * states[edge.source as usize];
        }
        states = (0..graph.get_node_count())
            .map(|node| 0.65 * states[node] + 0.35 * (sums[node] * scales[node]).tanh())
            .collect();
    }
    states
}

#[test]
fn pruning_changes_no_state_on_any_graph() {
    let rng = &mut Pcg64::seed_from_u64(1);
    let batch: Vec<_> =
        generate_random_positions(13, LANES + 1).iter().map(compute_features).collect();
    let mut layers = Activations::default();
    for _ in 0..150 {
        let network = create_random_network(rng);
        for kernels in Kernels::list_available() {
            dispatch!(kernels, backend => network.run_forward(backend, &batch, &mut layers));
            for (drive, states) in layers
                .drive
                .chunks(network.sizes.inputs)
                .zip(layers.states.chunks(network.sizes.readout))
            {
                let all = compute_unpruned_states(&network, drive);
                let expected: Vec<_> =
                    network.graph.readout.iter().map(|&node| all[node as usize]).collect();
                assert!(
                    states.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5),
                    "{states:?} is not {expected:?}"
                );
            }
        }
    }
}

#[test]
fn activity_states_include_pruned_nodes() {
    let (rng, kernels, position) =
        (&mut Pcg64::seed_from_u64(2), Kernels::select_fastest(), Position::default());
    for _ in 0..30 {
        let (network, mut layers) = (create_random_network(rng), Activations::default());
        dispatch!(kernels, backend => network.run_forward(backend, &[compute_features(&position)], &mut layers));
        let (expected, states) = (
            compute_unpruned_states(&network, &layers.drive),
            network.compute_states(kernels, &position),
        );
        assert_eq!(states.len(), network.sizes.steps);
        assert!(states.last().unwrap().iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}

#[test]
fn search_precision_is_close_to_exact_precision() {
    let rng = &mut Pcg64::seed_from_u64(3);
    let batch: Vec<_> =
        generate_random_positions(13, LANES + 2).iter().map(compute_features).collect();
    let mut networks = Vec::from_iter((0..60).map(|_| create_random_network(rng)));
    // Over many steps, a random recurrence amplifies any rounding.
    networks.retain(|network| network.sizes.steps < 32);
    let (mut exact, mut search) = (Activations::default(), Activations::default());
    search.precision = Precision::Search;
    for (network, kernels) in itertools::iproduct!(&networks, Kernels::list_available()) {
        for layers in [&mut exact, &mut search] {
            dispatch!(kernels, backend => network.run_forward(backend, &batch, layers));
        }
        let errors = exact
            .states
            .iter()
            .zip(search.states.iter())
            .map(|(exact, search)| (exact - search).abs());
        std::assert_matches!(errors.fold(0.0, f32::max), 1e-6..0.005);
    }
}

#[test]
fn search_precision_keeps_the_embedded_models_outputs() {
    let Network::FlyNet(network) = Model::load_embedded(NetworkKind::Flynet).unwrap().network
    else {
        unreachable!()
    };
    let positions = generate_random_positions(5, 4 * LANES);
    let batch = Vec::from_iter(positions.iter().map(compute_features));
    let [exact, search] = [Precision::Exact, Precision::Search].map(|precision| {
        let mut layers = Activations { precision, ..Activations::default() };
        dispatch!(Kernels::select_fastest(), backend => {
            network.run_forward(backend, &batch, &mut layers);
            Vec::from_iter(positions.iter().enumerate().flat_map(|(index, position)| {
                let heads = network.get_heads(&layers, index);
                let logits = heads.compute_logits(backend, position, &position.list_legal_moves());
                logits.into_iter().chain([heads.compute_value(backend)])
            }))
        })
    });
    let errors = exact.iter().zip(search).map(|(exact, search)| (exact - search).abs());
    std::assert_matches!(errors.fold(0.0, f32::max), ..0.05);
}
