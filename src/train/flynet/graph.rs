//! Graphs from a seed, bit for bit as upstream draws them with NumPy.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rand::Rng;
use rand_pcg::Pcg64;

use crate::network::flynet::{Edge, Graph, Sizes};

/// Refuses sizes that no generated graph can have.
pub fn check_sizes(sizes: &Sizes) -> Result<()> {
    let Sizes { nodes, edges, inputs, readout, .. } = *sizes;
    ensure!(
        inputs.saturating_add(readout) < nodes,
        "{nodes} nodes leave none between {inputs} inputs and {readout} readout nodes"
    );
    sizes.check_limits()?;
    let possible = (nodes - readout) * (nodes - 1) + readout * (nodes - inputs - readout);
    ensure!(edges <= possible, "{edges} edges do not fit: these nodes allow {possible}");
    Ok(())
}

/// Generates the graph for `seed`. Readout nodes have incoming edges only from the interior nodes.
pub fn generate_graph(sizes: &Sizes, seed: i64) -> Graph {
    let [nodes, inputs, readout] =
        [sizes.nodes, sizes.inputs, sizes.readout].map(|size| size as u32);
    let middle = nodes - inputs - readout;
    let mut rng = NumPyRandom::new(seed as u64);
    let mut pairs = BTreeSet::new();
    while pairs.len() < sizes.edges {
        let target = rng.draw_below(nodes);
        let source = if target >= nodes - readout {
            inputs + rng.draw_below(middle)
        } else {
            rng.draw_below(nodes)
        };
        if source != target {
            pairs.insert((target, source));
        }
    }
    let signed = |(target, source)| Edge {
        source,
        target,
        sign: if rng.draw_below(2) == 1 { 1.0 } else { -1.0 },
    };
    build_graph_with_ports(sizes, pairs.into_iter().map(signed).collect(), seed)
}

/// A graph whose first nodes are the inputs and whose last are read out, with upstream's regions.
pub fn build_graph_with_ports(sizes: &Sizes, edges: Vec<Edge>, seed: i64) -> Graph {
    let Sizes { nodes, inputs, readout, .. } = *sizes;
    let middle = nodes - inputs - readout;
    let association = (3 * middle / 5).max(1);
    let region_sizes =
        [inputs, association, middle - association, readout / 2, readout - readout / 2];
    let regions = region_sizes.into_iter().zip(0..).flat_map(|(size, region)| vec![region; size]);
    Graph {
        edges,
        inputs: (0..inputs as u32).collect(),
        readout: ((nodes - readout) as u32..nodes as u32).collect(),
        regions: regions.collect(),
        seed,
    }
}

/// `numpy.random.default_rng(seed)`, as far as `integers` goes.
struct NumPyRandom {
    generator: Pcg64,
    spare_half: Option<u32>,
}

impl NumPyRandom {
    /// Expands the seed as NumPy's `SeedSequence` does.
    fn new(seed: u64) -> Self {
        let fold = |value: u32| value ^ (value >> 16);
        let hasher = |mut constant: u32, multiplier: u32| {
            move |value: u32| {
                let mixed = value ^ constant;
                constant = constant.wrapping_mul(multiplier);
                fold(mixed.wrapping_mul(constant))
            }
        };
        let mut hash = hasher(0x43b0_d7e5, 0x931e_8875);
        let mut pool = [seed as u32, (seed >> 32) as u32, 0, 0].map(&mut hash);
        for from in 0..4 {
            for to in (0..4).filter(|&to| to != from) {
                let kept = pool[to].wrapping_mul(0xca01_f9dd);
                pool[to] = fold(kept.wrapping_sub(hash(pool[from]).wrapping_mul(0x4973_f715)));
            }
        }
        let mut hash = hasher(0x8b51_f9dd, 0x58f3_8ded);
        let mut wide = || {
            let [a, b, c, d] = pool.map(&mut hash).map(u128::from);
            (a | b << 32) << 64 | c | d << 32
        };
        Self { generator: Pcg64::new(wide(), wide()), spare_half: None }
    }

    fn next_u32(&mut self) -> u32 {
        self.spare_half.take().unwrap_or_else(|| {
            let whole = self.generator.next_u64();
            self.spare_half = Some((whole >> 32) as u32);
            whole as u32
        })
    }

    /// A uniform draw below `bound`, by Lemire's method.
    fn draw_below(&mut self, bound: u32) -> u32 {
        if bound == 1 {
            return 0;
        }
        loop {
            let product = u64::from(self.next_u32()) * u64::from(bound);
            if product as u32 >= bound.wrapping_neg() % bound {
                return (product >> 32) as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::manifest::Checksum;

    fn compute_digests(nodes: usize, edges: usize, inputs: usize, readout: usize) -> [String; 3] {
        let graph = generate_graph(
            &Sizes { nodes, edges, inputs, readout, width: 8, steps: 1 },
            20_260_917,
        );
        let digest = |bytes: &dyn Fn(&Edge) -> Vec<u8>| {
            let bytes: Vec<u8> = graph.edges.iter().flat_map(bytes).collect();
            Checksum::from_reader(&bytes[..]).unwrap().sha256.unwrap()
        };
        [
            digest(&|edge| i64::from(edge.source).to_le_bytes().into()),
            digest(&|edge| i64::from(edge.target).to_le_bytes().into()),
            digest(&|edge| edge.sign.to_le_bytes().into()),
        ]
    }

    #[test]
    fn generated_graphs_match_upstream() {
        assert_eq!(
            compute_digests(2048, 64_000, 256, 320),
            [
                "48e2ab247a863fa4a995bc78995c4b29fc9f0afadd5af1a07eb57d3ff6efa12f",
                "adfc0ee6c33d32dda92c1b0b641ecd3c3dd31f2ecebb9ed4e2345795a92f65b9",
                "ab654fa525454e806b0d65286ac6a3210aa1aa29e9759a3a94953b7f261c0cba",
            ]
        );
        assert_eq!(
            compute_digests(203, 1777, 37, 45),
            [
                "3bd50ecaecbb404e94ba46f46b2ab29f0c14536f5ce70934a63e90d259876cc0",
                "0926892f11a8f7caf6366333228663218a3afae599c7f52ec49f0c0dbb8358f6",
                "47032e14ab0b92051eade1685c5bee66748cc34995e498b4e5d765c37bfd4aaf",
            ]
        );
    }
}
