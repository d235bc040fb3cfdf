//! The `nnue` network and Stockfish's files: recorded outputs, commands and errors.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bearfly::backend::Kernels;
use bearfly::formats::{Castling, parse_fen};
use bearfly::network::Model;
use bearfly::search::{Prediction, Predictor, Score, Wdl};
use serde_json::{Value, json};
use shakmaty::Color;

use crate::harness::*;

const STOCKFISH_NETWORKS: [&str; 3] =
    ["nn-1c0000000000.nnue", "nn-37f18f62d772.nnue", "nn-ad9b42354671.nnue"];

fn get_stockfish_network(file_name: &str) -> PathBuf {
    env::var_os("BEARFLY_NETWORKS")
        .map_or_else(|| get_repository_path("target/stockfish"), PathBuf::from)
        .join(file_name)
}

fn read_rows(path: &Path) -> Vec<Value> {
    let rows: Vec<Value> =
        fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert!(rows.len() >= 200);
    rows
}

/// Checks `row[key]` of each row on every backend and instruction set.
fn check_rows(model: &Path, rows: &[Value], key: &str, select: fn(&Prediction, Color) -> Value) {
    let network = Model::load_from_path(model).unwrap().network;
    for kernels in Kernels::list_available() {
        let mut predictor = Predictor::new(kernels);
        for row in rows {
            let position = parse_fen(row["fen"].as_str().unwrap(), Castling::Detect).unwrap();
            let prediction = predictor.predict_position(&network, &position);
            assert_eq!(
                select(&prediction, position.get_side_to_move()),
                row[key],
                "{} on {}",
                row["fen"],
                kernels.get_name()
            );
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn student_archive_gives_the_recorded_centipawns() {
    let directory = get_shared_path("models/nnue-student");
    let rows = read_rows(&directory.join("expected.jsonl"));
    check_rows(&directory, &rows, "centipawns", |prediction, side_to_move| {
        json!(prediction.evaluation.to_centipawns(side_to_move).unwrap().round() as i32)
    });
}

#[test]
#[ignore = "needs the shared data and Stockfish's networks"]
fn stockfish_networks_give_stockfishs_integers() {
    let rows = read_rows(&get_shared_path("peers/nnue-expected.jsonl"));
    for file_name in STOCKFISH_NETWORKS {
        check_rows(&get_stockfish_network(file_name), &rows, file_name, |prediction, _| {
            json!(prediction.parts)
        });
    }
}

#[test]
#[ignore = "needs the shared data and Stockfish's networks"]
fn commands_and_search_accept_a_stockfish_network() {
    let (file_name, row) =
        (STOCKFISH_NETWORKS[1], &read_rows(&get_shared_path("peers/nnue-expected.jsonl"))[0]);
    let (path, fen) = (get_stockfish_network(file_name), row["fen"].as_str().unwrap());
    let prediction: Value = run_command(&["predict", "--json", "--model", path_to_str(&path)], fen)
        .assert_success()
        .stdout
        .parse()
        .unwrap();
    assert_eq!(prediction["parts"], row[file_name]);
    assert!(
        run_command(&["describe", path_to_str(&path)], "")
            .assert_success()
            .stdout
            .contains("(22528-128)x2")
    );
    assert!(
        run_command(&["explain", "--model", path_to_str(&path)], "")
            .assert_success()
            .stdout
            .contains("<path")
    );

    let mut engine = Engine::spawn_process();
    assert!(
        engine
            .set_option_and_read_notices("ModelPath", path_to_str(&path))
            .contains("model nnue (")
    );
    assert_eq!(
        engine.run_search("position fen 4k3/p7/8/3q4/8/2N5/P7/4K3 w\ngo depth 6").get_best_move(),
        "c3d5"
    );

    let directory = tempfile::tempdir().unwrap();
    let arguments = [
        "train",
        "--network",
        "nnue",
        "--teacher",
        "nnue",
        "--init",
        path_to_str(&path),
        "--out",
        path_to_str(directory.path()),
    ];
    run_command(&arguments, "").assert_fails_with(&["Stockfish network", "cannot be trained"]);
}

#[test]
fn prediction_has_parts_only_for_stockfish_networks() {
    let prediction: Value =
        run_command(&["predict", "--json"], START).assert_success().stdout.parse().unwrap();
    assert!(
        prediction.get("parts").is_none() && prediction["moves"].as_object().unwrap().len() == 20
    );
}

#[test]
fn truncated_and_newer_files_are_reported_with_their_path() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("network.nnue");
    for (header, cause) in [
        ([0x7af3_2f20, 0, 0, 0x7f23_4cb8 ^ 2048], "truncated"),
        ([0x7af3_2f20, 0, 0, 0x8f23_4cb8_u32 ^ 2048], "threat inputs"),
        ([0x7af3_2f21, 0, 0, 0], "version is 0x7af32f21"),
    ] {
        fs::write(&path, bytemuck::cast_slice(&header)).unwrap();
        run_command(&["describe", path_to_str(&path)], "")
            .assert_fails_with(&["network.nnue", cause]);
        let mut engine = Engine::spawn_process();
        assert!(engine.set_option("ModelPath", path_to_str(&path)).contains(cause));
        assert_eq!(engine.run_search("go depth 1").get_best_move(), "0000");
    }
}

#[test]
fn first_search_uses_the_wdl_model_of_its_network() {
    let get_wdl = |network: &str| {
        let mut engine = Engine::spawn_process();
        engine.send_line(&format!(
            "setoption name Network value {network}\nsetoption name UCI_ShowWDL value true"
        ));
        let answer = engine.run_search("go depth 5");
        (answer.get_number("cp") as i32, answer.get_number("wdl") as u16)
    };
    for network in ["nnue", "stockbear-planes"] {
        let (centipawns, wins) = get_wdl(network);
        let parameters =
            &Model::load_by_name(network.as_ref()).unwrap().network.get_calibration().wdl;
        assert_eq!(
            wins,
            Wdl::from_score(Score::from_centipawns(centipawns), 32, parameters).0[0],
            "{network}"
        );
    }
}
