//! The published networks' recorded outputs, on every backend and instruction set.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bearfly::backend::Kernels;
use bearfly::formats::{Castling, parse_fen};
use bearfly::game::Position;
use bearfly::network::{Model, flynet};
use bearfly::search::Predictor;
use serde_json::Value;

use crate::harness::*;

const FLYNET_TOLERANCE: f64 = 1e-4;
const STOCKBEAR_TOLERANCE: f64 = 0.002;

fn read_recorded_rows(directory: &Path) -> (Vec<Value>, Vec<Position>) {
    let lines = fs::read_to_string(directory.join("expected.jsonl")).unwrap();
    let rows: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let position = |row: &Value| {
        let mut position = parse_fen(row["fen"].as_str().unwrap(), Castling::Detect).unwrap();
        for mv in row["moves"].as_array().into_iter().flatten() {
            position.make_move(position.parse_uci_move(mv.as_str().unwrap()).unwrap());
        }
        position
    };
    let positions: Vec<_> = rows.iter().map(position).collect();
    assert_eq!(positions.len(), 300);
    (rows, positions)
}

#[track_caller]
fn assert_near(actual: f32, expected: &Value, tolerance: f64, row: &Value) {
    assert!(
        (f64::from(actual) - expected.as_f64().unwrap()).abs() <= tolerance,
        "{actual} is not {expected} in {}",
        row["fen"]
    );
}

/// Checks each row's prediction one position at a time, and in batches that leave lanes idle.
fn check_predictions(
    directory: &Path,
    has_legacy_turn: bool,
    check: impl Fn(&Value, &[(String, f32)], f32),
) {
    let (mut model, (rows, positions)) =
        (Model::load_from_path(directory).unwrap(), read_recorded_rows(directory));
    model.network.set_legacy_turn(has_legacy_turn);
    for kernels in Kernels::list_available() {
        let mut predictor = Predictor::new(kernels);
        for batch in [1, 18, 41] {
            println!("{} in batches of {batch}", kernels.get_name());
            let predictions = positions
                .chunks(batch)
                .flat_map(|batch| predictor.predict_batch(&model.network, batch));
            for ((row, position), prediction) in rows.iter().zip(&positions).zip(predictions) {
                let (output, moves) =
                    (prediction.evaluation.get_number(), prediction.list_move_numbers());
                let named: Vec<_> = moves
                    .iter()
                    .map(|(mv, number)| {
                        (mv.to_uci(position.get_castling_mode()).to_string(), *number)
                    })
                    .collect();
                check(row, &named, output);
            }
        }
    }
}

fn check_flynet(directory: &Path) {
    check_predictions(directory, false, |row, moves, value| {
        assert_near(value, &row["value"], FLYNET_TOLERANCE, row);
        assert_eq!(
            (moves.len(), &*moves[0].0),
            (row["logits"].as_object().unwrap().len(), row["best"].as_str().unwrap())
        );
        moves
            .iter()
            .for_each(|(mv, logit)| assert_near(*logit, &row["logits"][mv], FLYNET_TOLERANCE, row));
    });
}

#[test]
fn the_small_flynet_matches_upstream() {
    check_flynet(&get_small_flynet_path());
}

#[test]
fn flynets_features_match_upstream() {
    let (rows, positions) = read_recorded_rows(&get_small_flynet_path());
    for (row, position) in rows.iter().zip(&positions).take(20) {
        let features: BTreeMap<_, _> = flynet::compute_features(position)
            .iter()
            .map(|input| (input.row.to_string(), input.scale))
            .collect();
        assert_eq!(features, serde_json::from_value(row["features"].clone()).unwrap());
    }
}

#[test]
fn flynet_plays_upstreams_moves_through_uci() {
    let mut engine = Engine::spawn_configured("flynet", false);
    engine.set_option("ModelPath", path_to_str(&get_small_flynet_path()));
    for row in read_recorded_rows(&get_small_flynet_path()).0 {
        let moves: Vec<_> =
            row["moves"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let answer = engine.run_search(&format!(
            "position fen {} moves {}\ngo depth 1",
            row["fen"].as_str().unwrap(),
            moves.join(" ")
        ));
        assert_eq!(answer.get_best_move(), row["best"]);
    }
}

#[test]
fn tied_logits_go_to_the_greatest_move() {
    let model = crate::bad_models::copy_without_manifest();
    crate::bad_models::edit_tensors(&model.path().join("flynet.safetensors"), |tensors| {
        tensors
            .iter_mut()
            .filter(|(name, _)| name.starts_with("policy"))
            .for_each(|(_, tensor)| tensor.bytes.fill(0));
    });
    let mut engine = Engine::spawn_configured("flynet", false);
    engine.set_option("ModelPath", path_to_str(model.path()));
    assert_eq!(engine.run_search("go depth 1").get_best_move(), "h2h4");
    assert_eq!(
        engine.run_search("position fen 8/7P/8/8/8/8/8/K1k5 w\ngo depth 1").get_best_move(),
        "h7h8r"
    );
}

#[test]
#[ignore = "needs the shared data"]
fn the_reference_flynet_matches_upstream() {
    check_flynet(&get_shared_path("models/flynet-reference"));
}

#[test]
fn small_stockbear_matches_an_independent_forward_pass() {
    check_stockbear(&crate::harness::get_repository_path("engine-tests/fixtures/stockbear-small"));
}

#[test]
#[ignore = "needs the shared data"]
fn archived_stockbear_matches_the_original() {
    check_stockbear(&get_shared_path("models/stockbear-archived"));
}

/// Checks both turn modes against `expected.jsonl` in `directory`, directly and through UCI.
fn check_stockbear(directory: &Path) {
    for (has_legacy_turn, suffix) in [(true, "legacy"), (false, "turn")] {
        let key = |name: &str| format!("{name}_{suffix}");
        check_predictions(directory, has_legacy_turn, |row, moves, score| {
            assert_near(score, &row[key("score")], STOCKBEAR_TOLERANCE, row);
            assert_eq!(moves[0].0, row[key("move")]);
            if let [(_, best), (_, second), ..] = moves {
                assert_near((best - second).abs(), &row[key("margin")], STOCKBEAR_TOLERANCE, row);
            }
        });
        let mut engine = Engine::spawn_configured("flynet", false);
        engine.set_option("ModelPath", path_to_str(directory));
        engine.set_option("LegacyTurn", &has_legacy_turn.to_string());
        for row in read_recorded_rows(directory).0 {
            assert_eq!(
                engine
                    .run_search(&format!(
                        "position fen {}\ngo depth 1",
                        row["fen"].as_str().unwrap()
                    ))
                    .get_best_move(),
                row[key("move")]
            );
        }
    }
}
