//! `bearfly train`, from data to a model that plays.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::datagen::run_datagen;
use crate::harness::*;

pub const TINY_FLYNET: &str =
    "flynet --nodes 96 --edges 900 --inputs 24 --readout 24 --width 24 --steps 3";
const TINY_BOARD: &str = "flynet --wiring board --nodes 256 --inputs 128 --readout 64 --width 64";
const CHECKPOINT: &str = "training.checkpoint";

pub fn build_arguments<'a>(data: &'a Path, out: &'a Path, flags: &'a str) -> Vec<&'a str> {
    ["train", "--data", path_to_str(data), "--out", path_to_str(out), "--network"]
        .into_iter()
        .chain(flags.split_whitespace())
        .collect()
}

pub fn run_train(data: &Path, out: &Path, flags: &str) -> CommandOutput {
    run_command(&build_arguments(data, out, flags), "")
}

pub fn create_workspace() -> (TempDir, PathBuf) {
    (tempfile::tempdir().unwrap(), get_small_flynet_path().join("flynet-dataset.npz"))
}

fn read_losses(release: &Path) -> Vec<f64> {
    read_json(&release.join("results/training.json"))["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|epoch| epoch["train_loss"].as_f64().unwrap())
        .collect()
}

fn read_manifest(release: &Path) -> String {
    fs::read_to_string(release.join("results/release.json")).unwrap()
}

#[test]
fn each_network_trains_and_plays_a_legal_move() {
    let (directory, _) = create_workspace();
    let data = directory.path().join("data");
    run_datagen(&data, "--shards 2 --positions 2000").assert_success();
    let upstream = format!("{TINY_FLYNET} --recipe upstream --rate 0.01");
    for (index, network) in [
        "stockbear",
        "stockbear-planes --width 40",
        "nnue --width 128 --batch-size 256",
        TINY_FLYNET,
        TINY_BOARD,
        &upstream,
    ]
    .into_iter()
    .enumerate()
    {
        let (out, tuned) = (
            directory.path().join(format!("model{index}")),
            directory.path().join(format!("tuned{index}")),
        );
        run_train(&data, &out, &format!("{network} --epochs 8")).assert_success();
        let fell = read_losses(&out);
        assert!(fell[7] < 0.85 * fell[0], "{network}: {fell:?}");
        assert!(!out.join(CHECKPOINT).exists());

        let (mut engine, name) = (Engine::spawn_process(), network.split(' ').next().unwrap());
        assert!(
            engine
                .set_option_and_read_notices("ModelPath", path_to_str(&out))
                .contains(&format!("model {name} ("))
        );
        engine.run_search("go depth 3").assert_legal_output(START);

        let config = if network == upstream { "--recipe upstream" } else { "" };
        // The default rate of nnue is already one for fine-tuning.
        let rate = if name == "nnue" { "" } else { "--rate 0.0001" };
        run_train(
            &data,
            &tuned,
            &format!("{name} {config} --epochs 1 {rate} --init {}", path_to_str(&out)),
        )
        .assert_success();
        assert!(read_losses(&tuned)[0] < 1.05 * fell[7], "{network} did not start from its model");
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_weights() {
    let (directory, data) = create_workspace();
    let (whole, killed) = (directory.path().join("whole"), directory.path().join("killed"));
    let flags = format!("{TINY_BOARD} --epochs 20 --threads 2");
    run_train(&data, &whole, &flags).assert_success();

    let mut child =
        spawn_command(&build_arguments(&data, &killed, &format!("{flags} --checkpoint-every 0")));
    let mut progress =
        std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(progress.any(|line| line.unwrap().starts_with("epoch 2")));
    child.kill().unwrap();
    child.wait().unwrap();
    run_train(&data, &killed, &format!("{flags} --seed 2")).assert_fails_with(&["other settings"]);
    assert!(run_train(&data, &killed, &flags).assert_success().stderr.contains("resuming"));
    assert_eq!(read_manifest(&killed), read_manifest(&whole));
}

#[test]
fn output_directory_is_replaced_only_with_overwrite() {
    let (directory, data) = create_workspace();
    run_train(&data, directory.path(), "stockbear --epochs 1").assert_success();
    let before = read_manifest(directory.path());
    run_train(&data, directory.path(), "stockbear --epochs 2")
        .assert_fails_with(&["already exists", "--overwrite"]);
    assert_eq!(read_manifest(directory.path()), before);
    run_train(&data, directory.path(), &format!("{TINY_FLYNET} --epochs 1 --overwrite"))
        .assert_success();
    assert!(
        run_command(&["describe", path_to_str(directory.path())], "")
            .assert_success()
            .stdout
            .contains("96 nodes")
    );
}

#[test]
fn a_loss_that_is_not_finite_ends_the_run_and_keeps_the_checkpoint() {
    let (directory, data) = create_workspace();
    run_train(&data, directory.path(), "stockbear --rate 1e30 --checkpoint-every 0")
        .assert_fails_with(&["finite", "checkpoint is kept"]);
    let bytes = fs::read(directory.path().join(CHECKPOINT)).unwrap();
    let saved = bearfly::network::tensors::TensorFile::parse_bytes(CHECKPOINT, &bytes).unwrap();
    // Only the initial weights have produced a finite loss.
    let weights = saved.read_values::<f32>("weights.0", &[6500]).unwrap();
    assert!(
        weights.iter().all(|weight| weight.abs() < 1.0)
            && weights.iter().any(|&weight| weight != 0.0)
    );
    assert!(!directory.path().join("model.safetensors").exists());
}

#[test]
fn corrupt_data_error_names_the_cause() {
    let (directory, npz) = create_workspace();
    let mut flipped = fs::read(&npz).unwrap();
    flipped[5000] ^= 1;
    for (name, bytes, cause) in [
        ("cut.npz", &fs::read(&npz).unwrap()[..9000], "truncated"),
        ("flipped.npz", &flipped, "flipped.npz"),
        ("cut.binpack", b"BINP\xff\0\0\0abc", "truncated"),
        ("text.binpack", b"hello, world", "not a binpack"),
        ("empty.binpack", b"", "the file is empty"),
        ("score.csv", format!("fen,score\n{START},1\n{START},lots\n").as_bytes(), "line 3"),
        ("cut.csv", format!("fen,score\n{START},1\nrnbq").as_bytes(), "line 3"),
        ("notes.txt", b"hello", "line 1: bad FEN"),
    ] {
        let (data, out) = (directory.path().join(name), directory.path().join("out"));
        fs::write(&data, bytes).unwrap();
        run_train(&data, &out, "stockbear").assert_fails_with(&[name, cause]);
        assert!(!out.exists());
    }
}

#[test]
fn impossible_settings_are_refused() {
    let (directory, data) = create_workspace();
    for (flags, cause) in [
        ("flynet --nodes 100", "leave none between"),
        ("flynet --steps 33", "outside the limits"),
        ("flynet --wiring board --width 100", "multiple of 64"),
        ("flynet --wiring board --edges 100", "decides"),
        ("flynet --nodes 20 --inputs 4 --readout 4 --edges 400", "do not fit"),
        ("stockbear --nodes 100", "do not apply"),
        ("stockbear --init flynet", "is a flynet model"),
        ("stockbear --rate nan", "--rate"),
    ] {
        run_train(&data, directory.path(), flags).assert_fails_with(&[cause]);
    }
}

#[test]
fn csv_scores_are_pawns_for_white_in_any_dialect() {
    let directory = tempfile::tempdir().unwrap();
    let (path, black) = (directory.path().join("scores.csv"), START.replace(" w ", " b "));
    for table in [
        format!("fen,score\n{START},1.5\n{black},1.5\n"),
        format!("fen\tscore\r{START}\t1.5\r{black}\t1.5\r"),
        format!("{START},+1.5\n{black},1.50"),
        format!("\u{feff}Score;id;FEN\r\n1,5;a;\"{START}\"\r\n;;\r\n 1,5 ;b;{black}\r\n"),
    ] {
        fs::write(&path, table).unwrap();
        let values: Vec<_> = read_samples(&path).iter().map(|sample| sample.value).collect();
        assert_eq!(values, [150.0, -150.0].map(bearfly::network::centipawns_to_value));
    }
}

#[test]
fn upstreams_dataset_gives_upstreams_features_back() {
    let path = get_small_flynet_path().join("flynet-dataset.npz");
    let stored: ndarray::Array2<f32> = ndarray_npy::NpzReader::new(fs::File::open(&path).unwrap())
        .unwrap()
        .by_name("features")
        .unwrap();
    let samples = read_samples(&get_small_flynet_path());
    assert_eq!(samples.len(), stored.nrows());
    for (sample, row) in samples.iter().zip(stored.rows()) {
        let mut dense = [0.0; 851];
        for input in bearfly::network::flynet::compute_features(&sample.to_position()) {
            dense[input.row as usize] = input.scale;
        }
        assert_eq!(row.to_vec(), dense);
    }
}

#[test]
fn upstreams_half_precision_shards_read_like_its_dataset() {
    let (directory, dataset) = create_workspace();
    let mut source = ndarray_npy::NpzReader::new(fs::File::open(&dataset).unwrap()).unwrap();
    let mut halved = |name| -> Vec<u16> {
        let floats: ndarray::ArrayD<f32> = source.by_name(name).unwrap();
        floats.iter().map(|&value| half::f16::from_f32(value).to_bits()).collect()
    };
    let (features, values) = (halved("features"), halved("values"));
    let actions: ndarray::Array1<i64> = source.by_name("action_indices").unwrap();
    let actions = actions.iter().map(|&action| action as u16).collect();
    let mut shard =
        zip::ZipWriter::new(fs::File::create(directory.path().join("shard-000000.npz")).unwrap());
    for (name, kind, shape, words) in [
        ("features", "<f2", "600, 851", features),
        ("values", "<f2", "600,", values),
        ("action_indices", "<u2", "600,", actions),
    ] {
        let header = format!(
            "{:117}\n",
            format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}")
        );
        shard.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        let bytes =
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), bytemuck::cast_slice(&words)].concat();
        std::io::Write::write_all(&mut shard, &bytes).unwrap();
    }
    shard.finish().unwrap();

    let manifest = |complete| {
        format!(r#"{{"complete": {complete}, "shards": [{{"file": "shard-000000.npz"}}]}}"#)
    };
    fs::write(directory.path().join("manifest.json"), manifest(false)).unwrap();
    run_command(&["evaluate", path_to_str(directory.path())], "")
        .assert_fails_with(&["not complete"]);
    fs::write(directory.path().join("manifest.json"), manifest(true)).unwrap();
    let (halved, whole) = (read_samples(directory.path()), read_samples(&dataset));
    assert_eq!(halved.len(), 600);
    for (halved, whole) in halved.iter().zip(whole) {
        assert_eq!(
            (halved.to_position().to_fen(), halved.best),
            (whole.to_position().to_fen(), whole.best)
        );
        assert!((halved.value - whole.value).abs() < 1e-3);
    }
}
