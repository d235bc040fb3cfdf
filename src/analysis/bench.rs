//! Fixed work, to fingerprint the search and to time it and the networks.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use shakmaty::MoveList;

use crate::backend::{Backend, Kernels, LANES, dispatch};
use crate::formats::read_records;
use crate::game::{Game, Position};
use crate::network::Network;
use crate::network::flynet::{self, Activations, FlyNet, Precision};
use crate::platform::threads::run_with_search_stack;
use crate::search::{Limits, Predictor, Search, SearchRequest};

/// The depth whose node count is the engine's signature.
pub const DEFAULT_DEPTH: u8 = 12;
const HASH_MEGABYTES: usize = 16;
const MEASUREMENT_DURATION: Duration = Duration::from_secs(1);

/// Openings, middlegames and endings from the engine's own games.
pub fn load_positions() -> Result<Vec<Position>> {
    read_records(&include_bytes!("bench.epd")[..], None)
        .map(|record| Ok(record.content?.0))
        .collect()
}

/// Searches each position from a clean state, and returns the nodes and the time that they took.
pub fn run_searches(kernels: Kernels, network: &Network, depth: u8) -> Result<(u64, Duration)> {
    let limits = Limits { depth: Some(depth.into()), ..Limits::default() };
    let (mut search, mut nodes, mut elapsed) = (Search::new(HASH_MEGABYTES)?, 0, Duration::ZERO);
    search.set_kernels(kernels);
    let games: Vec<_> = load_positions()?.into_iter().map(Game::new).collect();
    run_with_search_stack(|| {
        for game in &games {
            search.clear_state();
            let result =
                search.choose_move(network, SearchRequest::new(game, &limits), &mut |_| {});
            (nodes, elapsed) = (nodes + result.nodes, elapsed + result.elapsed);
        }
    });
    Ok((nodes, elapsed))
}

/// Microseconds for each way of running a network, from positions to outputs.
pub fn time_network(kernels: Kernels, network: &Network) -> Result<BTreeMap<&'static str, f64>> {
    let positions = load_positions()?;
    let moves: Vec<_> = positions.iter().map(Position::list_legal_moves).collect();
    let candidates = moves.iter().map(|moves| moves.len()).sum();
    let mut predictor = Predictor::new(kernels);
    let mut choose = || {
        positions
            .iter()
            .for_each(|position| drop(black_box(predictor.predict_position(network, position))))
    };
    let mut times =
        BTreeMap::from([("whole_choice", measure_microseconds(positions.len(), &mut choose))]);
    match network {
        Network::FlyNet(network) => {
            for (name, size, precision) in [
                ("one_position", 1, Precision::Exact),
                ("batched", 3 * LANES, Precision::Exact),
                ("batched_for_search", 3 * LANES, Precision::Search),
            ] {
                let layers = &mut Activations::default();
                layers.precision = precision;
                let mut run = || {
                    for batch in positions.chunks(size).zip(moves.chunks(size)) {
                        dispatch!(kernels, backend => run_flynet(backend, network, batch, layers));
                    }
                };
                times.insert(name, measure_microseconds(positions.len(), &mut run));
            }
        }
        Network::StockBear(network) => {
            let mut run = || {
                for (position, moves) in positions.iter().zip(&moves) {
                    let before = (position.get_board(), position.get_side_to_move());
                    black_box(dispatch!(kernels, backend => {
                        network.evaluate_moves(backend, before,  moves)
                    }));
                }
            };
            times.insert("candidate_move", measure_microseconds(candidates, &mut run));
        }
        Network::Planes(_) | Network::Nnue(_) => {}
    }
    Ok(times)
}

fn run_flynet<B: Backend>(
    backend: B,
    network: &FlyNet,
    (positions, moves): (&[Position], &[MoveList]),
    layers: &mut Activations,
) {
    network.run_forward(
        backend,
        &positions.iter().map(flynet::compute_features).collect::<Vec<_>>(),
        layers,
    );
    for (index, (position, moves)) in positions.iter().zip(moves).enumerate() {
        let heads = network.get_heads(layers, index);
        black_box((heads.compute_value(backend), heads.compute_logits(backend, position, moves)));
    }
}

/// The median time of repeated runs of `work`, divided by the `items` in one.
fn measure_microseconds(items: usize, work: &mut dyn FnMut()) -> f64 {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < MEASUREMENT_DURATION {
        let before = Instant::now();
        work();
        times.push(before.elapsed());
    }
    times.sort_unstable();
    1e6 * times[times.len() / 2].as_secs_f64() / items as f64
}
