//! `bearfly train`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bearfly::network::{Model, NetworkKind};
use bearfly::train::{
    FlyNetSettings, HumanSettings, Hyperparameters, LabelSource, PolicyLoss, Preset, Schedule,
    TeacherSettings, Topology, TrainingSettings, train_human_model, train_model,
};
use clap::value_parser;

use super::arguments::create_enum_parser;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Binpack, npz, CSV, JSON lines or PGN files, or directories of them
    #[arg(long, required_unless_present = "teacher", num_args = 1.., value_name = "FILE_OR_DIRECTORY")]
    data: Vec<PathBuf>,
    /// Validate on these files, and train on all of --data [default: hold out a part of --data]
    #[arg(long, num_args = 1.., value_name = "FILE_OR_DIRECTORY")]
    valid: Vec<PathBuf>,
    /// The release directory. Running the same command again resumes an unfinished run there
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace a model, or a checkpoint of other settings, in the directory
    #[arg(long)]
    overwrite: bool,
    /// Start from this model's weights and sizes: a network's name or a path
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// Threads [default: all cores]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Seconds between checkpoints
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    checkpoint_every: u64,
    /// Instead of --data, label fresh self-play positions with this model: a Stockfish .nnue file
    /// or an nnue model
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["data", "valid", "score_scale", "result_weight"])]
    teacher: Option<PathBuf>,
    /// With --teacher, the samples to train on in all epochs together
    #[arg(long, default_value_t = 100_000_000, conflicts_with = "data")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1 << 50))]
    samples: u64,
    /// With --teacher, start most games from these positions
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    book: Option<PathBuf>,
    /// nnue, stockbear, flynet, stockbear-planes or human [default: that of --init]
    #[arg(long, required_unless_present = "init", value_parser = parse_trained_kind)]
    network: Option<TrainedKind>,
    /// For human, the maximum number of moves to train on [default: 600000]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..))]
    positions: Option<u32>,
    /// Passes over the data. With --teacher, the parts into which the run is divided for reports
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=1_000_000))]
    epochs: u32,
    /// Seeds the initial weights and the shuffling
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Positions in each step [default: 1024 to 16384 by network; fewer on little data]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1 << 24))]
    batch_size: Option<u32>,
    /// The peak learning rate [default: 0.006; for nnue 0.0015, lower with --init and for small
    /// batches]
    #[arg(long)]
    rate: Option<f32>,
    /// AdamW's weight decay [default: 0.02 to 0.15 by network]
    #[arg(long)]
    weight_decay: Option<f32>,
    /// How the learning rate changes [default: linear]
    #[arg(long, value_parser = create_enum_parser::<Schedule>())]
    schedule: Option<Schedule>,
    /// Multiplies the data's scores, to bring other units to centipawns (pawns in a CSV)
    #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
    score_scale: f32,
    /// The weight of the game's result in each value, from 0 to 1. The score has the rest
    #[arg(long, default_value_t = 0.0, value_name = "WEIGHT")]
    result_weight: f32,
    /// Memory for shuffling. Larger data is streamed through it
    #[arg(long, default_value_t = 2048, value_name = "MB")]
    #[arg(value_parser = value_parser!(u32).range(1..=200_000))]
    memory: u32,
    /// The accumulator of nnue or stockbear-planes, or the readout layer of flynet [default: 256,
    /// or 512 on a board]
    #[arg(long)]
    width: Option<usize>,
    #[command(flatten)]
    flynet: FlyNetArguments,
}

#[derive(Clone, Copy, Debug)]
enum TrainedKind {
    Network(NetworkKind),
    Human,
}

fn parse_trained_kind(name: &str) -> Result<TrainedKind> {
    if name == "human" { Ok(TrainedKind::Human) } else { name.parse().map(TrainedKind::Network) }
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "FlyNet")]
struct FlyNetArguments {
    /// Whose defaults to use for the loss, initialisation and optimiser [default: bearfly]
    #[arg(long, value_parser = create_enum_parser::<Preset>())]
    recipe: Option<Preset>,
    /// How the graph is laid out [default: random]
    #[arg(long, value_parser = create_enum_parser::<Topology>())]
    wiring: Option<Topology>,
    /// Nodes in the graph [default: 2048, or 3968 on a board]
    #[arg(long)]
    nodes: Option<usize>,
    /// Edges in the graph [default: 64000]
    #[arg(long)]
    edges: Option<usize>,
    /// Input nodes [default: 256, or 1536 on a board]
    #[arg(long)]
    inputs: Option<usize>,
    /// Readout nodes [default: 320, or 384 on a board]
    #[arg(long)]
    readout: Option<usize>,
    /// Steps of the recurrence [default: 6]
    #[arg(long)]
    steps: Option<usize>,
    /// Seeds the graph [default: 20260917]
    #[arg(long, value_parser = value_parser!(i64).range(0..))]
    graph_seed: Option<i64>,
    /// What the policy's loss ranges over [default: legal]
    #[arg(long, value_parser = create_enum_parser::<PolicyLoss>())]
    policy_loss: Option<PolicyLoss>,
    /// The weight of the value's squared error [default: 4]
    #[arg(long)]
    value_weight: Option<f32>,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let FlyNetArguments {
        recipe,
        wiring,
        nodes,
        edges,
        inputs,
        readout,
        steps,
        graph_seed,
        policy_loss,
        value_weight,
    } = arguments.flynet;
    let network = match (arguments.network, &arguments.init) {
        (Some(TrainedKind::Human), _) => return train_human(arguments),
        (Some(TrainedKind::Network(network)), _) => network,
        (None, model) => {
            Model::load_by_name(model.as_deref().context("--network or --init is required")?)?
                .network
                .get_kind()
        }
    };
    ensure!(arguments.positions.is_none(), "--positions applies only to --network human");
    let choices = Hyperparameters {
        network,
        result_weight: arguments.result_weight,
        epochs: arguments.epochs,
        seed: arguments.seed,
        batch_size: arguments.batch_size,
        learning_rate: arguments.rate,
        weight_decay: arguments.weight_decay,
        schedule: arguments.schedule,
        score_scale: arguments.score_scale,
        memory_megabytes: arguments.memory,
        width: arguments.width,
        flynet: FlyNetSettings {
            preset: recipe,
            wiring,
            nodes,
            edges,
            inputs,
            readout,
            steps,
            graph_seed,
            policy_loss,
            value_weight,
        },
    };
    let labels = match arguments.teacher {
        Some(model) => LabelSource::TeacherNetwork(TeacherSettings {
            model,
            samples: arguments.samples,
            book: arguments.book,
        }),
        None => LabelSource::Files { training: arguments.data, validation: arguments.valid },
    };
    train_model(&TrainingSettings {
        labels,
        output_directory: arguments.out,
        overwrite: arguments.overwrite,
        initial_model: arguments.init,
        thread_count: arguments.threads.unwrap_or(0),
        checkpoint_interval: Duration::from_secs(arguments.checkpoint_every),
        hyperparameters: choices,
    })
}

fn train_human(arguments: Arguments) -> Result<()> {
    for (flags, is_given) in [
        ("--init", arguments.init.is_some()),
        ("--teacher", arguments.teacher.is_some()),
        ("--schedule", arguments.schedule.is_some()),
        ("--width", arguments.width.is_some()),
        ("--score-scale", arguments.score_scale != 1.0),
        ("--result-weight", arguments.result_weight != 0.0),
        ("FlyNet's flags", arguments.flynet != FlyNetArguments::default()),
    ] {
        ensure!(!is_given, "{flags} cannot be used with --network human");
    }
    train_human_model(&HumanSettings {
        training_files: arguments.data,
        validation_files: arguments.valid,
        output_directory: arguments.out,
        overwrite: arguments.overwrite,
        thread_count: arguments.threads.unwrap_or(0),
        max_positions: arguments.positions.unwrap_or(600_000) as usize,
        epochs: arguments.epochs,
        seed: arguments.seed,
        batch_size: arguments.batch_size.unwrap_or(1024) as usize,
        learning_rate: arguments.rate.unwrap_or(0.004),
        weight_decay: arguments.weight_decay.unwrap_or(0.3),
    })
}
