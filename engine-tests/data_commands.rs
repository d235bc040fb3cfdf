//! `bearfly data`, and the formats that it shares with `train`, `predict` and `evaluate`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

/// Both styles of score, both castlings, en passant, a promotion, a mate and an unfinished game.
const GAMES: &str = r#"[Result "1-0"]

1. e4 {[%eval 0.3]} a6 {[%eval 0.81]} 2. e5 d5 3. exd6 Nc6 4. dxc7 Bg4 5. cxd8=N Rxd8 6. Nf3 e6
7. Be2 Ra8 8. O-O {+4.25/12 0.1s} Be7 {-M6/20} 1-0

[FEN "r3k3/8/8/8/8/8/8/4K3 b q - 120 300"]

300... O-O-O {[%eval #-9]} 301. Ke2 *
"#;

/// Runs `script` in a directory that has `games.pgn` and `flynet.npz`, with `bearfly` as a command.
pub fn run_in_workspace(script: &str) -> CommandOutput {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("games.pgn"), GAMES).unwrap();
    fs::copy(
        get_small_flynet_path().join("flynet-dataset.npz"),
        directory.path().join("flynet.npz"),
    )
    .unwrap();
    run_shell(directory.path(), &format!("bearfly() {{ \"$BEARFLY\" \"$@\"; }}\n{script}"))
}

pub fn read_json_output(script: &str) -> Vec<Value> {
    let output = run_in_workspace(script).assert_success().stdout;
    serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect()
}

#[test]
fn pgn_rows_have_the_move_the_result_and_the_adjacent_score() {
    let rows = read_json_output("bearfly data convert games.pgn --out a.jsonl; cat a.jsonl");
    assert_eq!(rows.len(), 18);
    assert_eq!(rows[0], json!({ "fen": START, "move": "e2e4", "result": "1-0" }));
    let scores =
        Vec::from_iter((0..18).filter_map(|index| Some((index, rows[index]["cp"].as_i64()?))));
    assert_eq!(scores, [(1, 30), (2, 81), (14, 425), (15, 31_994), (17, -31_982)]);
    assert_eq!((&rows[16]["move"], &rows[16]["result"]), (&json!("e8c8"), &Value::Null));
}

#[test]
fn conversion_there_and_back_keeps_every_shared_field() {
    run_in_workspace(
        "bearfly data convert games.pgn --out a.csv
        for format in jsonl tsv csv.gz jsonl.zst; do
            bearfly data convert a.csv --out b.$format
            bearfly data convert b.$format --out back.csv --overwrite
            cmp a.csv back.csv
        done
        bearfly data convert a.csv --out a.binpack
        bearfly data convert a.binpack --out back.csv --overwrite
        sed 's/,$/,1\\/2-1\\/2/' a.csv | cmp - back.csv

        bearfly data relabel games.pgn --keep-moves --model stockbear-planes --out c.csv
        bearfly data convert c.csv --out c.npz
        bearfly data convert c.npz --out d.binpack
        bearfly data convert d.binpack --out d.csv
        cmp <(head -n 17 c.csv | cut -d, -f1-3) <(head -n 17 d.csv | cut -d, -f1-3)
        cmp <(cut -d, -f1,3 c.csv) <(cut -d, -f1,3 d.csv)

        bearfly data convert flynet.npz --out e.npz
        cmp <(bearfly data show flynet.npz --rows 999) <(bearfly data show e.npz --rows 999)",
    )
    .assert_success();
}

#[test]
fn binpack_keeps_consecutive_rows_with_and_without_moves() {
    run_in_workspace(
        "bearfly data convert games.pgn --out a.csv
        awk -F, -v OFS=, 'NR % 3 == 0 { $3 = \"\" } NR < 18' a.csv > b.csv
        bearfly data convert b.csv --out b.binpack
        bearfly data convert b.binpack --out c.csv
        cmp <(cut -d, -f2- b.csv) <(cut -d, -f2- c.csv)
        cmp <(cut -d' ' -f1-3 b.csv) <(cut -d' ' -f1-3 c.csv)",
    )
    .assert_success();
}

#[test]
fn stats_count_duplicates_scores_phases_and_results() {
    let summary = &read_json_output("bearfly data stats --json games.pgn games.pgn")[0];
    let get_count = |table: &str, label: &str| {
        summary[table].as_array().unwrap().iter().find(|bin| bin["label"] == label).unwrap()["count"].clone()
    };
    assert_eq!(
        ["positions", "duplicates", "with_score", "noisy_moves"].map(|key| summary[key].clone()),
        [36, 18, 10, 8]
    );
    let bins = [
        ("scores", "mated"),
        ("scores", "-100 to -26"),
        ("pieces", "2 to 4"),
        ("results", "1-0"),
        ("results", "unknown"),
    ];
    assert_eq!(bins.map(|(table, label)| get_count(table, label)), [4, 2, 4, 32, 4]);
    let table = run_in_workspace("bearfly data stats games.pgn").assert_success().stdout;
    assert!(
        table.lines().any(|line| line.split_whitespace().eq(["with", "a", "score", "5", "27.8%"])),
        "{table}"
    );
}

#[test]
fn show_prints_the_requested_rows() {
    let output =
        run_in_workspace("bearfly data show games.pgn --skip 14 --rows 1").assert_success().stdout;
    assert_eq!(output.lines().count(), 2);
    assert!(
        output.lines().last().unwrap().split_whitespace().take(4).eq(["15", "425", "O-O", "1-0"]),
        "{output}"
    );
}

#[test]
fn relabel_uses_a_search_or_an_engine_and_keeps_the_order() {
    for flags in ["--depth 4", "--engine $BEARFLY --option Hash=1 --nodes 500"] {
        let rows = read_json_output(&format!(
            "printf '%s\\n' fen,cp,result '6k1/8/8/8/8/8/r4PPP/6K1 b,5,0-1' '6k1/8/8/8/8/8/5PPP/r5K1 w,5,0-1' > a.csv
            bearfly data relabel a.csv {flags} --out a.jsonl; cat a.jsonl"
        ));
        let fields =
            Vec::from_iter(rows.iter().map(|row| json!([row["cp"], row["move"], row["result"]])));
        assert_eq!(
            fields,
            [json!([-31_999, "a2a1", "0-1"]), json!([-32_000, null, "0-1"])],
            "{flags}"
        );
    }
    run_in_workspace(
        "for threads in 1 2; do bearfly data relabel flynet.npz --nodes 50 --threads $threads --out $threads.csv; done
        cmp 1.csv 2.csv",
    )
    .assert_success();
}

#[test]
fn failed_conversion_names_the_cause_and_keeps_existing_files() {
    for (arguments, expected) in [
        ("games.pgn --out flynet.npz", "--overwrite"),
        ("games.pgn --out flynet.npz --overwrite", "data relabel"),
        ("games.pgn --out a.txt", ".binpack, .npz"),
        ("missing.csv --out a.csv", "missing.csv"),
    ] {
        let script = format!(
            "cp flynet.npz copy; ! bearfly data convert {arguments}; cmp flynet.npz copy; ls -A | xargs"
        );
        let output = run_in_workspace(&script).assert_success();
        assert!(output.stderr.contains(expected), "{}", output.stderr);
        assert_eq!(output.stdout, "copy flynet.npz games.pgn\n");
    }
    let script = format!(
        "printf '%s\\n' '{{\"fen\":\"{START}\"}}' '{{' > a.jsonl; bearfly data convert a.jsonl --out a.csv"
    );
    run_in_workspace(&script).assert_fails_with(&["a.jsonl: line 2", "wrote 1 positions"]);
}

#[test]
fn receipt_applies_only_to_its_own_file_among_those_with_its_stem() {
    let setup = "cp \"$REPOSITORY\"/engine-tests/fixtures/flynet-small/flynet-dataset.* .";
    run_in_workspace(&format!(
        "{setup}; bearfly data convert flynet-dataset.npz --out flynet-dataset.csv
        bearfly data convert flynet-dataset.csv --out a.csv"
    ))
    .assert_success();
    run_in_workspace(&format!(
        "{setup}; bearfly data convert flynet.npz --overwrite --out flynet-dataset.npz"
    ))
    .assert_fails_with(&["flynet-dataset.json holds a checksum"]);
}

#[test]
fn training_reads_pgn_blends_results_and_validates_on_its_own_file() {
    let records = read_json_output(
        "for weight in 0 1; do
            bearfly train --network stockbear --epochs 1 --rate 0 --data games.pgn --result-weight $weight --out $weight
            cat $weight/results/training.json
        done
        printf '\\n1. d4 d5 2. c4 0-1\\n' >> games.pgn
        bearfly train --network stockbear --epochs 1 --data games.pgn --valid flynet.npz --out valid
        cat valid/results/training.json",
    );
    assert!(records[0]["history"][0]["train_loss"] != records[1]["history"][0]["train_loss"]);
    assert_eq!(
        [&records[2]["dataset"]["samples"], &records[2]["final_validation"]["positions"]],
        [5 + 3, 600]
    );
    for (flags, expected) in [
        ("--valid flynet.npz", "also in --data"),
        ("--result-weight 0.5", "no position has a game result"),
    ] {
        run_in_workspace(&format!(
            "bearfly train --network stockbear --data flynet.npz {flags} --out a"
        ))
        .assert_fails_with(&[expected]);
    }
}

#[test]
fn prediction_identifies_its_record() {
    let rows = read_json_output(&format!(
        "echo '{START} id \"a b\";' > a.epd; bearfly predict --json a.epd games.pgn"
    ));
    assert_eq!((&rows[0]["id"], rows[0].get("game")), (&json!("a b"), None));
    let origins = [1, 17, 18]
        .map(|index| json!([rows[index]["game"], rows[index]["ply"], rows[index]["played"]]));
    assert_eq!(origins, [json!([1, 0, "e2e4"]), json!([1, 16, null]), json!([2, 0, "e8c8"])]);
}

#[test]
fn paired_difference_is_the_difference_of_the_means_and_zero_for_one_model() {
    let report = &read_json_output(
        "bearfly evaluate --json --model nnue --model stockbear --model nnue flynet.npz",
    )[0];
    let (models, differences) =
        (&report["datasets"][0]["models"], &report["datasets"][0]["differences"]);
    let get_figure = |column: &Value, key: &str| column["figures"]["top1"][key].as_f64().unwrap();
    let expected = get_figure(&models[1], "value") - get_figure(&models[0], "value");
    assert!((get_figure(&differences[0], "value") - expected).abs() < 1e-9);
    assert!(
        get_figure(&differences[0], "low") < expected
            && expected < get_figure(&differences[0], "high")
    );
    assert_eq!(["low", "high"].map(|key| get_figure(&differences[1], key)), [0.0; 2]);
    assert_eq!(differences.as_array().unwrap().len(), 2);
}
