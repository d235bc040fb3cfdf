//! `predict`, `describe`, `evaluate` and `bench`.

use std::io::Write;
use std::path::Path;

use bearfly::analysis::bench;
use bearfly::backend::Kernels;
use bearfly::network::{Model, NetworkKind};
use serde_json::Value;

use crate::harness::*;

/// Any change in how the search plays changes these.
const BENCH_NODES: u64 = 1_558_588;
const SHALLOW_BENCH_NODES: [(NetworkKind, u64); 2] =
    [(NetworkKind::StockbearPlanes, 147_214), (NetworkKind::Nnue, 141_591)];

fn parse_json_lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn bench_has_one_signature_on_every_backend() {
    for (kind, expected_nodes) in SHALLOW_BENCH_NODES {
        let network = Model::load_embedded(kind).unwrap().network;
        for kernels in Kernels::list_available() {
            let (nodes, _) = bench::run_searches(kernels, &network, 7).unwrap();
            assert_eq!(nodes, expected_nodes, "{kind} on {}", kernels.get_name());
        }
    }
    let output = run_command(&["bench"], "").assert_success().stdout;
    assert!(output.contains(&format!("\n{BENCH_NODES} nodes ")), "{output}");
}

#[test]
fn white_takes_the_highest_score_and_black_the_lowest() {
    let fens = run_command(&["bench", "--list"], "").assert_success().stdout;
    for network in ["stockbear", "stockbear-planes", "nnue"] {
        let predict = |fens: &str| {
            parse_json_lines(
                &run_command(&["predict", "--json", "--model", network], fens)
                    .assert_success()
                    .stdout,
            )
        };
        let (mut engine, mut after_best, mut promised) =
            (Engine::spawn_configured(network, false), String::new(), Vec::new());
        for row in predict(&fens) {
            let (fen, best) = (row["fen"].as_str().unwrap(), row["best"].as_str().unwrap());
            let (sign, score) = (
                if fen.contains(" w ") { 1.0 } else { -1.0 },
                row["moves"][best].as_f64().unwrap(),
            );
            assert!(
                row["moves"]
                    .as_object()
                    .unwrap()
                    .values()
                    .all(|other| sign * other.as_f64().unwrap() <= sign * score)
            );
            let answer = engine.run_search(&format!("position fen {fen}\ngo depth 9"));
            assert_eq!(answer.get_best_move(), best);
            assert!(
                (get_field(answer.get_last_line(), "cp").unwrap().parse::<f64>().unwrap()
                    - 100.0 * sign * score)
                    .abs()
                    < 0.51
            );
            let board = engine.send_and_sync(&format!("position fen {fen} moves {best}\nd"));
            after_best += &format!(
                "{}\n",
                board.lines().find_map(|line| line.strip_prefix("Fen: ")).unwrap()
            );
            promised.push(score);
        }
        for (row, promised) in predict(&after_best).iter().zip(promised) {
            assert!((row["output"].as_f64().unwrap() - promised).abs() < 1e-3);
        }
    }
}

#[test]
fn legacy_turn_scores_white_to_move_as_black_to_move() {
    let output = |flags: &[&str], turn| {
        let arguments = [&["predict", "--json", "--model", "stockbear"], flags].concat();
        parse_json_lines(
            &run_command(&arguments, &START.replace(" w ", turn)).assert_success().stdout,
        )[0]["output"]
            .clone()
    };
    assert_eq!(output(&["--legacy-turn"], " w "), output(&[], " b "));
    assert_ne!(output(&[], " w "), output(&[], " b "));
}

#[test]
fn predict_reports_invalid_lines_and_continues() {
    let input = format!(
        "{START}\nnonsense\n7k/5Q2/8/8/8/8/8/K7 b - - bm none;\n4k3/8/8/8/8/8/8/1R3KR1 w KQ -\n"
    );
    for network in NETWORKS {
        let arguments = ["predict", "--json", "--model", network, "no-such-file", "-"];
        let rows = parse_json_lines(
            &run_command(&arguments, &input)
                .assert_fails_with(&["standard input:2", "nonsense", "no-such-file"])
                .stdout,
        );
        assert_eq!(
            (rows.len(), &rows[0]["fen"], &rows[1]["best"]),
            (3, &START.into(), &Value::Null)
        );
        assert!(rows[2]["moves"]["f1b1"].is_number());
        let table = run_command(&["predict", "--model", network], START).assert_success().stdout;
        assert!(
            table.lines().nth(1).unwrap().starts_with(rows[0]["best"].as_str().unwrap()),
            "{table}"
        );
    }
}

#[test]
fn genfens_takes_openbenchs_arguments_and_repeats_with_its_seed() {
    let fens = |command: &str| run_command(&[command, "quit"], "").assert_success().stdout;
    let first = fens("genfens 5 seed 18446744073709551615 book None ");
    assert_eq!(first, fens("genfens 5 seed 18446744073709551615 book None"));
    assert_ne!(first, fens("genfens 5 seed 1 book None"));
    let from_book = fens("genfens 5 seed 1 book openings/chess960.epd");
    for output in [first, from_book] {
        let positions = output.replace("info string genfens ", "");
        assert_eq!(
            run_command(&["predict", "--json"], &positions).assert_success().stdout.lines().count(),
            5
        );
    }
}

#[test]
fn a_closed_pipe_ends_predict_quietly() {
    let mut child = spawn_command(&["predict", "--json"]);
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(START.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn embedded_models_match_their_directories_and_manifests() {
    for network in NETWORKS {
        let describe = |model: &str| {
            run_command(&["describe", model], "")
                .assert_success()
                .stdout
                .replace(&format!("source        {model}"), "source        embedded")
        };
        let description = describe(network);
        assert!(
            description.contains("verified for") && description.contains("Trained by Bearfly"),
            "{description}"
        );
        assert_eq!(
            description,
            describe(path_to_str(&get_repository_path(&format!("models/{network}"))))
        );
    }
}

#[test]
#[ignore = "needs the shared data"]
fn predict_reads_every_shared_suite() {
    let positions = |path: &Path| {
        run_command(&["predict", path_to_str(path)], "").assert_success().stdout.lines().count() - 1
    };
    let files = |directory| {
        get_shared_path("suites")
            .join(directory)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    for path in ["epd", "mates", "perft", "books", "syzygy", "puzzles"].into_iter().flat_map(files)
    {
        if path.extension().is_some_and(|kind| kind == "epd" || kind == "csv" || kind == "perft") {
            let bytes = std::fs::read(&path).unwrap();
            let is_record = |line: &&[u8]| line.contains(&b'/') && !line.starts_with(b"#");
            assert_eq!(
                positions(&path),
                bytes.split(|&byte| byte == b'\n').filter(is_record).count(),
                "{path:?}"
            );
        }
    }
    assert_eq!(positions(&get_shared_path("suites/books/8moves_v3-2000.pgn")), 2000 * 17);
    // As python-chess counts them.
    assert_eq!(files("pgn").map(|path| positions(&path)).sum::<usize>(), 45_028);
}

#[test]
fn tunables_are_printed_with_defaults_inside_their_ranges() {
    for (search, name) in [("alpha_beta", "reduction_base"), ("puct", "cpuct")] {
        let output = run_command(&["tunables", search], "").assert_success().stdout;
        let rows: Vec<Vec<&str>> = output.lines().map(|line| line.split(", ").collect()).collect();
        assert!(rows.iter().any(|row| row[0] == name), "{output}");
        for row in rows {
            let [default, min, max] = [2, 3, 4].map(|column| row[column].parse::<i32>().unwrap());
            assert!((min..=max).contains(&default), "{row:?}");
        }
    }
}

#[test]
fn rust_log_selects_spans_and_fields() {
    let run_with_filter = |filter| {
        let mut command = std::process::Command::new(crate::harness::BINARY);
        let output =
            command.args(["bench", "--depth", "2"]).env("RUST_LOG", filter).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let (debug_log, info_log) = (run_with_filter("bearfly=debug"), run_with_filter("info"));
    for text in ["load{origin=", "search{network=nnue", "iteration{depth=2", "nodes="] {
        assert!(debug_log.contains(text), "{text}");
    }
    assert!(info_log.contains("search ended") && !info_log.contains("iteration"));
    assert_eq!(run_with_filter(""), "");
}
