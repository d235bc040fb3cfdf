//! `bearfly evaluate`.

use std::fs;

use serde_json::Value;

use crate::harness::*;

const BACK_RANK: &str = "6k1/5ppp/8/8/8/8/8/R3K3 w - -";

/// The first dataset's columns.
fn get_model_reports(flags: &str, data: &str, input: &str) -> Value {
    let arguments: Vec<_> =
        ["evaluate", "--json", data].into_iter().chain(flags.split_whitespace()).collect();
    let report: Value =
        serde_json::from_str(&run_command(&arguments, input).assert_success().stdout).unwrap();
    report["datasets"][0]["models"].clone()
}

/// A figure's value, and how many observations it has.
#[track_caller]
fn get_metric(column: &Value, name: &str) -> (f64, u64) {
    let [low, value, high] =
        ["low", "value", "high"].map(|key| column["figures"][name][key].as_f64().expect(name));
    assert!(low <= value + 1e-9 && value <= high + 1e-9);
    (value, column["figures"][name]["count"].as_u64().unwrap())
}

#[test]
fn suites_are_scored_by_best_moves_points_and_mates() {
    let tasks =
        ["bm Ra8#;", "bm Ra7;", "am Ra8;", "am Ra7;", "c0 \"Ra7=10, Ra8=4\";", "bm #1;", "dm -3;"];
    let suite = tasks.map(|task| format!("{BACK_RANK} {task}\n")).concat();
    for column in get_model_reports("--depth 4 --model flynet --model stockbear", "-", &suite)
        .as_array()
        .unwrap()
    {
        assert_eq!(get_metric(column, "solved"), (0.5, 4));
        assert_eq!(get_metric(column, "points"), (0.4, 1));
        assert_eq!(get_metric(column, "mates_as_fast"), (0.5, 2));
        assert_eq!(get_metric(column, "latency_p99").1, 7);
    }
}

#[test]
fn a_puzzle_needs_its_whole_solution_or_any_mate() {
    let puzzles = "5r1k/p5pp/7N/3Q4/8/8/8/K7 b - - 0 1,a7a6 d5g8 f8g8 h6f7,1450
        7k/8/6K1/8/8/8/8/RR6 b - - 0 1,h8g8 a1a8,610
        7k/8/6K1/8/8/8/8/RR6 b - - 0 1,h8g8 b1b8,620
        4k3/8/8/3q4/8/8/3Q4/K7 b - - 0 1,e8e7 d2d5 e7f6 d5f5,1500";
    let column = &get_model_reports("--depth 8", "-", puzzles)[0];
    assert_eq!(get_metric(column, "puzzles"), (0.75, 4));
    assert_eq!(get_metric(column, "puzzles_mate_in_one"), (1.0, 2));
    assert_eq!(get_metric(column, "puzzles_mate_in_two"), (1.0, 1));
    let band = &column["puzzles_by_rating"][1];
    assert_eq!((&band["from"], &band["solved"]["value"]), (&1400.into(), &0.5.into()));
}

#[test]
fn scores_are_compared_beside_a_material_count() {
    let table = format!("fen,score\n{BACK_RANK},5\n{},1\n", BACK_RANK.replace(" w ", " b "));
    let material = &get_model_reports("", "-", &table)[1];
    assert_eq!(get_metric(material, "centipawn_mae"), (200.0, 2));
    assert_eq!(get_metric(material, "centipawn_rmse").0, 50_000f64.sqrt());
}

#[test]
fn a_teacher_finds_more_loss_in_random_moves_than_in_a_search() {
    let fens = run_command(&["bench", "--list"], "").assert_success().stdout
        + "4k3/8/8/8/8/8/PP6/1R3KR1 w KQ -";
    let flags = format!(
        "--model stockbear-planes --model random --depth 5 --teacher-depth 5 --teacher {BINARY}"
    );
    let actual = get_model_reports(&flags, "-", &fens);
    let [search, random] = [0, 1].map(|index| get_metric(&actual[index], "centipawn_loss"));
    assert!(search.0 < 20.0 && random.0 > 100.0 && random.1 == 49, "{search:?} {random:?}");
}

#[test]
#[cfg(unix)]
fn page_escapes_names_and_invalid_records_are_skipped() {
    let directory = tempfile::tempdir().unwrap();
    let (data, out) = (directory.path().join("<script>&.csv"), directory.path().join("out"));
    fs::write(&data, format!("{BACK_RANK},2\nnonsense,1\n{START},0.2\n")).unwrap();
    let arguments = [
        "evaluate",
        "--model",
        "flynet",
        "--out",
        path_to_str(&out),
        path_to_str(&data),
        "missing.pgn",
    ];
    let table =
        run_command(&arguments, "").assert_fails_with(&["&.csv:2: bad FEN", "missing.pgn"]).stdout;
    assert!(table.contains("2 positions") && table.contains("material count"), "{table}");
    let page = fs::read_to_string(out.join("evaluation.html")).unwrap();
    assert!(page.contains("&lt;script&gt;&amp;.csv") && !page.contains("<script"));
    assert_eq!(page.matches("<svg").count(), 4, "two of predictions and two of training");
    run_command(&arguments, "").assert_fails_with(&["evaluation.json exists", "--overwrite"]);
}

#[test]
#[ignore = "needs the shared data"]
fn evaluate_reproduces_the_corpus_figures() {
    let check = |model: &str, data: &str, expected: &[(&str, f64, f64)]| {
        let legacy = if model.ends_with("archived") { " --legacy-turn" } else { "" };
        let flags = format!(
            "--model {}{legacy}",
            path_to_str(&get_shared_path(&format!("models/{model}")))
        );
        let actual = get_model_reports(&flags, path_to_str(&get_shared_path(data)), "");
        for &(name, published, tolerance) in expected {
            let (value, _) = get_metric(&actual[0], name);
            assert!((value - published).abs() <= tolerance, "{model}: {name} is {value}");
        }
    };
    let (valid, playouts, last_digit) =
        ("corpus/valid.binpack", "corpus/playout-valid.binpack", 0.001);
    check(
        "flynet-reference",
        valid,
        &[("top1", 0.307, last_digit), ("value_mae", 0.160, last_digit)],
    );
    check("flynet-reference", playouts, &[("top1", 0.423, last_digit)]);
    check(
        "flynet-upstream-recipe",
        valid,
        &[("top1", 0.137, last_digit), ("value_mae", 0.422, last_digit)],
    );
    check(
        "flynet-upstream-recipe",
        playouts,
        &[("top1", 0.303, last_digit), ("unmasked_top1", 0.246, last_digit)],
    );
    check(
        "stockbear-reference",
        valid,
        &[("value_mae", 0.269, last_digit), ("centipawn_mae", 153.0, 1.0)],
    );
    check(
        "stockbear-archived",
        "models/stockbear-archived/evals.csv",
        &[("pearson", -0.009, last_digit), ("spearman", 0.009, last_digit)],
    );
    // The published figure is from another sample of puzzles.
    check("flynet-reference", "suites/puzzles/lichess-puzzles.csv", &[("puzzles", 0.211, 0.02)]);
}

#[test]
#[ignore = "needs the shared data"]
fn every_record_of_every_shared_suite_has_a_task() {
    for entry in get_shared_path("suites/epd").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let records = fs::read(&path)
            .unwrap()
            .split(|&byte| byte == b'\n')
            .filter(|line| line.len() > 9)
            .count();
        let column = &get_model_reports("", path_to_str(&path), "")[0];
        assert_eq!(get_metric(column, "solved").1, records as u64, "{path:?}");
        assert!(!path.ends_with("sts1-15.epd") || get_metric(column, "points").1 == 1500);
    }
}
