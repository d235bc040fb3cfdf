//! Data generation: teacher-labelled games in shards, each determined by the seed and its index.

mod adjudication;
mod sampler;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use sampler::Sampler;
pub use sampler::{SamplerKind, SamplingSettings};
use serde_json::{Value, json};

use crate::data::inputs::InputReader;
use crate::data::progress::{create_progress_bar, print_above_bar};
use crate::data::random::create_random_stream;
use crate::data::teacher::UciTeacher;
use crate::formats::binpack::BinpackWriter;
use crate::formats::{parse_json, to_json};
use crate::network::manifest::Checksum;
use crate::platform::output::{OutputLock, write_file_atomically};

/// The settings of data generation.
#[derive(Clone, Debug)]
pub struct DatagenSettings {
    /// The directory of the shards.
    pub output_directory: PathBuf,
    /// Determines every shard, together with its index.
    pub seed: u64,
    /// The index of the first shard.
    pub first_shard: u32,
    /// The number of shards.
    pub shard_count: u32,
    /// The number of positions in each shard.
    pub positions_per_shard: u64,
    /// The number of shards generated in parallel, or 0 for one per core.
    pub thread_count: u16,
    /// The program of the teacher, a UCI engine.
    pub teacher: PathBuf,
    /// The teacher's UCI options, as `NAME=VALUE`.
    pub options: Vec<String>,
    /// The teacher's depth limit. With no limit at all, the sampler's default depth applies.
    pub depth: Option<u8>,
    /// The teacher's node limit.
    pub nodes: Option<u64>,
    /// The timeout for one response of the teacher.
    pub timeout: Duration,
    /// The settings of position sampling.
    pub sampling: SamplingSettings,
}

impl DatagenSettings {
    /// Returns the arguments of the teacher's `go` command.
    fn format_limit(&self) -> String {
        let depth = self.depth.or(self.nodes.is_none().then(|| self.sampling.get_default_depth()));
        let limits = [
            depth.map(|depth| format!("depth {depth}")),
            self.nodes.map(|nodes| format!("nodes {nodes}")),
        ];
        limits.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// Generates the shards that are missing from the output directory.
pub fn generate_shards(settings: &DatagenSettings) -> Result<()> {
    let mut inputs = InputReader::default();
    let sampler = Sampler::new(&settings.sampling, &mut inputs)?;
    let end = settings
        .first_shard
        .checked_add(settings.shard_count)
        .context("the shard indices are too large")?;
    fs::create_dir_all(&settings.output_directory)
        .with_context(|| settings.output_directory.display().to_string())?;
    let bar = create_progress_bar(settings.positions_per_shard * u64::from(settings.shard_count))?;
    let run = ShardGenerator { settings, sampler, bar, failed: AtomicBool::new(false) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.thread_count.into()).build()?;
    let result = pool.install(|| {
        (settings.first_shard..end).par_bridge().try_for_each(|index| {
            run.generate_shard(index).inspect_err(|_| run.failed.store(true, Relaxed))
        })
    });
    run.bar.finish_and_clear();
    result.and_then(|()| inputs.check_error_count())
}

struct ShardGenerator<'a> {
    settings: &'a DatagenSettings,
    sampler: Sampler,
    bar: ProgressBar,
    failed: AtomicBool,
}

impl ShardGenerator<'_> {
    fn generate_shard(&self, index: u32) -> Result<()> {
        let settings = self.settings;
        let name = format!("shard-{}-{index:06}.binpack", settings.seed);
        let path = settings.output_directory.join(&name);
        let _lock = OutputLock::acquire(&path)?;
        let mut teacher = UciTeacher::spawn_process(
            &settings.teacher,
            &Vec::from_iter(
                settings.sampling.get_required_option().into_iter().chain(settings.options.clone()),
            ),
            settings.format_limit(),
            settings.timeout,
        )?;
        let mut manifest = json!({
            "schema_version": "bearfly.shard/v1",
            "file": name,
            "teacher": teacher.get_name(),
            "teacher_options": teacher.get_options(),
            "teacher_sha256": teacher.compute_checksums(),
            "limit": settings.format_limit(),
            "sampler": self.sampler.describe_settings(),
            "seed": settings.seed,
            "index": index,
            "positions": settings.positions_per_shard,
            "units": "the teacher's UCI centipawns; a mate is ±(32000 - plies)",
            "point_of_view": "side to move",
        });
        if path.exists() {
            check_finished(&path, &manifest)
                .with_context(|| format!("cannot reuse existing shard {}", path.display()))?;
            self.bar.dec_length(settings.positions_per_shard);
            return Ok(());
        }

        let mut rng = create_random_stream(settings.seed, "shard", [index.into(), 0]);
        let (mut writer, mut count) = (BinpackWriter::new()?, 0);
        while count < settings.positions_per_shard {
            if self.failed.load(Relaxed) {
                return Ok(());
            }
            let (game, winner) = self.sampler.sample_positions(&mut teacher, &mut rng)?;
            for labelled in game.iter().take((settings.positions_per_shard - count) as usize) {
                writer.write_entry(labelled, winner)?;
                count += 1;
                self.bar.inc(1);
            }
        }
        let bytes = writer.into_bytes()?;
        let checksum = Checksum::from_reader(&bytes[..])?;
        manifest["has_results"] = json!(settings.sampling.sampler == SamplerKind::Games);
        manifest["has_teacher_moves"] = json!(settings.sampling.sampler != SamplerKind::Leaves);
        (manifest["bytes"], manifest["sha256"]) = (json!(checksum.bytes), json!(checksum.sha256));
        // The manifest is written first, so that every shard has one.
        write_file_atomically(&path.with_extension("json"), &to_json(&manifest)?)?;
        write_file_atomically(&path, &bytes)?;
        print_above_bar(&self.bar, &format!("wrote {}", path.display()));
        Ok(())
    }
}

/// Returns an error unless the shard at `path` matches its checksum and `expected_settings`.
fn check_finished(path: &Path, expected_settings: &Value) -> Result<()> {
    let manifest = fs::read(path.with_extension("json")).context("its manifest is missing")?;
    let actual_settings: Value = parse_json(&manifest)?;
    for (key, value) in expected_settings.as_object().into_iter().flatten() {
        // Older manifests have no checksum of the teacher.
        ensure!(
            actual_settings.get(key).map_or(key == "teacher_sha256", |actual| actual == value),
            "shard setting `{key}` is {}, expected {value}; change --out or --seed",
            actual_settings[key]
        );
    }
    parse_json::<Checksum>(&manifest)?.verify_match(&Checksum::from_reader(&fs::read(path)?[..])?)
}
