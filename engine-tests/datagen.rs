//! `bearfly datagen`, with Bearfly itself as the teacher.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::*;

pub fn run_datagen(out: &Path, flags: &str) -> CommandOutput {
    let fixed = ["datagen", "--engine", BINARY, "--depth", "2", "--out", path_to_str(out)];
    run_command(&fixed.into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>(), "")
}

#[test]
fn seed_and_index_determine_a_shard() {
    let (together, alone) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    run_datagen(together.path(), "--seed 7 --shards 3 --positions 400").assert_success();
    run_datagen(alone.path(), "--seed 7 --first-shard 2 --positions 400").assert_success();
    let shard = |directory: &Path, index| {
        fs::read(directory.join(format!("shard-7-00000{index}.binpack"))).unwrap()
    };
    assert_eq!(shard(together.path(), 2), shard(alone.path(), 2));
    assert_ne!(shard(together.path(), 2), shard(together.path(), 1));
    assert_eq!(read_samples(together.path()).len(), 1200);
    let manifest: Value =
        serde_json::from_slice(&fs::read(alone.path().join("shard-7-000002.json")).unwrap())
            .unwrap();
    assert!(
        manifest["teacher"].as_str().unwrap().starts_with("Bearfly 0")
            && manifest["limit"] == "depth 2"
            && manifest["positions"] == 400
    );
}

#[test]
fn rerun_generates_only_missing_shards() {
    let directory = tempfile::tempdir().unwrap();
    let (flags, lost) = (
        "--sampler playout --shards 2 --positions 50",
        directory.path().join("shard-1-000001.binpack"),
    );
    run_datagen(directory.path(), flags).assert_success();
    let mut bytes = fs::read(&lost).unwrap();
    fs::remove_file(&lost).unwrap();
    assert_eq!(
        run_datagen(directory.path(), flags).assert_success().stderr.matches("wrote").count(),
        1
    );
    run_datagen(directory.path(), "--shards 2 --positions 50")
        .assert_fails_with(&["cannot reuse", "sampler"]);
    assert_eq!(fs::read(&lost).unwrap(), bytes);

    bytes[35] ^= 1;
    fs::write(&lost, bytes).unwrap();
    run_command(&["evaluate", path_to_str(directory.path())], "")
        .assert_fails_with(&["shard-1-000001.binpack", "wrong checksum"]);
}

#[test]
fn a_book_supplies_the_openings() {
    let directory = tempfile::tempdir().unwrap();
    let book = directory.path().join("book.epd");
    let flags =
        format!("--book {} --random-plies 0 0 --sampler playout --positions 3", path_to_str(&book));
    fs::write(&book, "4k3/8/8/8/8/8/8/1R3KR1 w KQ -").unwrap();
    run_datagen(directory.path(), &flags).assert_fails_with(&["book.epd:1", "Chess960"]);
    let fen = "4k3/pp6/8/8/8/8/PP6/4K3 b - - 3 40";
    fs::write(&book, fen).unwrap();
    run_datagen(directory.path(), &flags).assert_success();
    let fens: Vec<_> =
        read_samples(directory.path()).iter().map(|sample| sample.to_position().to_fen()).collect();
    assert_eq!(fens, [fen; 3]);

    let (games, out) = (directory.path().join("book.pgn"), directory.path().join("from-games"));
    fs::write(&games, "1. e4 e4 *\n1. d4 d5 2. Nf3 *").unwrap();
    run_datagen(&out, &flags.replace("book.epd", "book.pgn")).assert_fails_with(&["book.pgn:1"]);
    let ends: Vec<_> =
        read_samples(&out).iter().map(|sample| sample.to_position().to_fen()).collect();
    assert_eq!(ends, ["rnbqkbnr/ppp1pppp/8/3p4/3P4/5N2/PPP1PPPP/RNBQKB1R b KQkq - 1 2"; 3]);
}

#[test]
fn leaves_sampler_labels_pv_leaves_for_the_side_to_move() {
    let directory = tempfile::tempdir().unwrap();
    let [book, roots, out] =
        ["book.epd", "roots", "leaves"].map(|name| directory.path().join(name));
    fs::write(&book, "4k3/pppppppp/8/8/8/8/PPPPPPPP/RN1QK3 w - -").unwrap();
    let from = |book| format!("--book {} --random-plies 0 0 --positions 24", path_to_str(book));
    run_datagen(&roots, &format!("--sampler playout {}", from(&book))).assert_success();
    run_datagen(&out, &format!("--sampler leaves {}", from(&roots))).assert_success();
    let samples = read_samples(&out);
    let boards: HashSet<_> = samples[..8].iter().map(|sample| sample.to_board()).collect();
    assert_eq!((samples.len(), boards.len()), (24, 8));
    for sample in samples {
        assert!(
            sample.to_position().unpack_legal_move(sample.best).is_none(),
            "the placeholder is no label"
        );
        assert!(sample.side_to_move.fold_wb(sample.value, -sample.value) > 0.5, "{sample:?}");
    }
}

/// Writes a UCI engine that runs the shell commands `on_go` for each `go`.
#[cfg(unix)]
pub fn write_mock_teacher(path: &Path, on_go: &str) {
    let script = format!(
        "#!/bin/sh\nwhile read c rest; do case $c in uci) echo 'option name MultiPV type spin default 1 min 1 max 9'; echo uciok;; isready) echo readyok;; go) {on_go};; esac; done"
    );
    // Written by another process: a file that this one had open could not be run while a
    // parallel test's child still held a copy of the handle.
    let write = r#"printf %s "$1" > "$0" && chmod +x "$0""#;
    assert!(
        std::process::Command::new("sh")
            .args(["-c", write, path_to_str(path), &script])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[cfg(unix)]
fn teacher_exit_timeout_and_illegal_move_are_errors() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().join("out");
    for (index, (on_go, cause)) in [
        ("exit", "closed its pipe"),
        (":", "timed out"),
        ("yes readyok", "sent over 4096 lines"),
        ("echo bestmove a1a1", "bad move"),
        ("echo bestmove e2e4", "no score"),
    ]
    .into_iter()
    .enumerate()
    {
        let teacher = directory.path().join(format!("teacher{index}"));
        write_mock_teacher(&teacher, on_go);
        let arguments = [
            "datagen",
            "--engine",
            path_to_str(&teacher),
            "--timeout",
            "2",
            "--random-plies",
            "0",
            "0",
            "--out",
            path_to_str(&out),
        ];
        run_command(&arguments, "").assert_fails_with(&["teacher", cause]);
    }
    run_command(&["datagen", "--engine", "no-such-engine", "--out", path_to_str(&out)], "")
        .assert_fails_with(&["cannot start the teacher"]);
    assert_eq!(out.read_dir().unwrap().count(), 0);
}
