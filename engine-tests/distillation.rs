//! `bearfly train --teacher`, and `bearfly sample`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use crate::harness::*;

fn build_arguments<'a>(output_directory: &'a Path, flags: &'a str) -> Vec<&'a str> {
    let fixed = ["train", "--network", "nnue", "--out", path_to_str(output_directory)];
    fixed.into_iter().chain(flags.split_whitespace()).collect()
}

fn read_training_receipt(directory: &Path) -> Value {
    fs::read_to_string(directory.join("results/training.json")).unwrap().parse().unwrap()
}

#[test]
fn killed_run_resumes_to_the_same_model_and_learns_from_its_teacher() {
    let directory = tempfile::tempdir().unwrap();
    let (uninterrupted, killed) =
        (directory.path().join("uninterrupted"), directory.path().join("killed"));
    let flags =
        "--teacher nnue --samples 120000 --epochs 3 --width 128 --batch-size 2048 --threads 2";
    run_command(&build_arguments(&uninterrupted, flags), "").assert_success();
    let manifest = read_training_receipt(&uninterrupted);
    let get_loss = |epoch: usize| manifest["history"][epoch]["train_loss"].as_f64().unwrap();
    assert!(get_loss(2) < 0.7 * get_loss(0), "{}", manifest["history"]);
    assert_eq!(manifest["teacher"]["model"]["sha256"], manifest["teacher"]["player_sha256"]);

    let mut child =
        spawn_command(&build_arguments(&killed, &format!("{flags} --checkpoint-every 0")));
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("epoch 1")));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        run_command(&build_arguments(&killed, flags), "")
            .assert_success()
            .stderr
            .contains("resuming")
    );
    let [expected, actual] =
        [&uninterrupted, &killed].map(|path| fs::read(path.join("model.safetensors")).unwrap());
    assert!(expected == actual);
    assert!(
        run_command(&["describe", path_to_str(&killed)], "")
            .assert_success()
            .stdout
            .contains("model-labelled by nnue")
    );
}

#[test]
fn invalid_distillation_settings_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    for (flags, cause) in [
        ("--teacher flynet", "--teacher is a flynet model"),
        ("--teacher missing.nnue", "no such file"),
        ("--teacher nnue --book missing.epd", "missing.epd"),
        ("--teacher nnue --width 100", "multiple of 128"),
        ("--teacher nnue --batch-size 40000", "at most 32768"),
    ] {
        run_command(&build_arguments(directory.path(), flags), "").assert_fails_with(&[cause]);
    }
}

#[test]
fn sample_writes_records_with_one_king_for_each_side() {
    let output = spawn_command(&["sample", "--chunks", "1"]).wait_with_output().unwrap();
    let records: Vec<[u64; 4]> = bytemuck::pod_collect_to_vec(&output.stdout);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(0), 32 << 16));
    let mut own_king_ranks = [0; 8];
    for [_, bit_1, bit_2, opponent] in records {
        let kings = bit_1 & bit_2;
        assert_eq!([(kings & opponent).count_ones(), (kings & !opponent).count_ones()], [1, 1]);
        own_king_ranks[(kings & !opponent).ilog2() as usize / 8] += 1;
    }
    // The side to move plays up the board, whichever colour it has.
    assert!(own_king_ranks[0] > 5 * own_king_ranks[7], "{own_king_ranks:?}");
}

#[test]
fn sample_policy_writes_the_files_labels_or_searched_tactics() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("game.pgn");
    std::fs::write(&path, "1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0\n\n".repeat(20)).unwrap();
    let read_records = |flags: &[&str]| -> Vec<[u8; 160]> {
        let command = spawn_command(&[&["sample-policy", path_to_str(&path)], flags].concat());
        bytemuck::pod_collect_to_vec(&command.wait_with_output().unwrap().stdout)
    };
    assert_eq!(read_records(&[]).len(), 7 * 20);
    let records = read_records(&["--search", "1"]);
    let is_mating_tactic = |record: &&[u8; 160]| {
        let best_move = bearfly::network::flynet::decode_action(
            u16::from_le_bytes([record[56], record[57]]).into(),
        );
        record[38] == 1 && record[40..42] == [255, 0] && best_move.unwrap().to_string() == "h5f7"
    };
    assert!(records.iter().filter(is_mating_tactic).count() > 1);
    assert!(records.iter().any(|record| record[38] == 0 && record[41] > 0));
}
