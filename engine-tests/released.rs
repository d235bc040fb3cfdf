//! The models, shards and checkpoints that released versions wrote.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::*;

fn list_releases() -> Vec<PathBuf> {
    let paths =
        fs::read_dir(get_shared_path("released")).unwrap().map(|entry| entry.unwrap().path());
    let releases = Vec::from_iter(paths.filter(|path| path.is_dir()));
    assert!(!releases.is_empty());
    releases
}

#[test]
#[ignore = "needs the shared data"]
fn released_models_give_their_recorded_outputs() {
    for (release, name) in itertools::iproduct!(list_releases(), ["planes", "stockbear", "flynet"])
    {
        let (model, positions) = (release.join(name), release.join("positions.fen"));
        let actual = run_command(
            &["predict", "--json", "--model", path_to_str(&model), path_to_str(&positions)],
            "",
        )
        .assert_success()
        .stdout;
        let expected = fs::read_to_string(release.join(format!("{name}.expected.jsonl"))).unwrap();
        for rows in itertools::zip_eq(actual.lines(), expected.lines()) {
            let [actual, expected] =
                [rows.0, rows.1].map(|row| serde_json::from_str::<Value>(row).unwrap());
            let is_close = |left: &Value, right: &Value| {
                (left.as_f64().unwrap() - right.as_f64().unwrap()).abs() < 1e-4
            };
            assert_eq!([&actual["fen"], &actual["best"]], [&expected["fen"], &expected["best"]]);
            assert!(is_close(&actual["output"], &expected["output"]), "{name}: {actual}");
            for (mv, score) in expected["moves"].as_object().unwrap() {
                assert!(is_close(&actual["moves"][mv], score), "{name}, {mv}: {actual}");
            }
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn released_shards_are_read_whole_and_the_checkpoint_resumes() {
    for release in list_releases() {
        let shards = ["games", "leaves"].map(|name| release.join(name));
        for directory in &shards {
            let manifest = read_json(&directory.join("shard-1-000000.json"));
            assert_eq!(manifest["positions"], read_samples(directory).len());
            run_command(&["evaluate", "--positions", "50", path_to_str(directory)], "")
                .assert_success();
        }
        let copy = copy_model(&release.join("planes-unfinished"));
        let mut arguments = Vec::from_iter(
            "train --network stockbear-planes --width 16 --epochs 3000 --threads 1 --data"
                .split(' '),
        );
        arguments.extend([
            path_to_str(&shards[0]),
            path_to_str(&shards[1]),
            "--out",
            path_to_str(copy.path()),
        ]);
        let mut child = spawn_command(&arguments);
        // The remaining epochs would take minutes, so the run is killed after its first.
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let first_epoch = lines
            .find_map(|line| line.strip_prefix("epoch ")?.split_once(':')?.0.parse::<u32>().ok());
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(first_epoch > Some(1), "{first_epoch:?}");
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs the shared data and the git history"]
fn released_embedded_models_load() {
    for release in list_releases() {
        let script = format!(
            r#"git -C "$REPOSITORY" archive {} models | tar -x
               for model in models/*; do "$BEARFLY" describe "$model"; done"#,
            release.file_name().unwrap().display()
        );
        let descriptions =
            run_shell(tempfile::tempdir().unwrap().path(), &script).assert_success().stdout;
        assert!(descriptions.matches("Trained by Bearfly").count() >= 3, "{descriptions}");
    }
}
