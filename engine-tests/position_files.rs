//! The kinds of input that `predict` reads. `src/formats` tests the text formats themselves.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::datagen::run_datagen;
use crate::harness::*;

#[test]
fn compressed_pgn_reads_like_plain_pgn_and_other_binary_files_are_named() {
    let (directory, pgn) = (tempfile::tempdir().unwrap(), b"1. e4 e5 2. Nf3 *\n");
    let predict = |name, bytes: &[u8]| {
        let path = directory.path().join(name);
        fs::write(&path, bytes).unwrap();
        run_command(&["predict", path_to_str(&path)], "")
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(pgn).unwrap();
    let (gzip, expected) = (gzip.finish().unwrap(), predict("a.pgn", pgn).assert_success().stdout);
    assert_eq!(predict("a.pgn.gz", &gzip).assert_success().stdout, expected);
    assert_eq!(
        predict("a.pgn.zst", &zstd::encode_all(&pgn[..], 1).unwrap()).assert_success().stdout,
        expected
    );
    predict("cut.pgn.gz", &gzip[..gzip.len() - 6]).assert_fails_with(&["cut.pgn.gz"]);
    predict("b.pgn", &gzip).assert_fails_with(&["b.pgn", "binary"]);
}

#[test]
fn predict_reads_a_binpack_and_a_fen_argument() {
    let directory = tempfile::tempdir().unwrap();
    run_datagen(directory.path(), "--positions 30").assert_success();
    let shard = directory.path().join("shard-1-000000.binpack");
    assert_eq!(
        run_command(&["predict", "--json", path_to_str(&shard)], "")
            .assert_success()
            .stdout
            .lines()
            .count(),
        30
    );
    assert_eq!(
        run_command(&["predict", START], "").assert_success().stdout,
        run_command(&["predict"], START).stdout
    );
}

#[test]
fn predict_answers_each_line_of_a_pipe_before_the_next() {
    let mut child = spawn_command(&["predict", "--json"]);
    let (mut input, mut rows) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for fen in [START, "7k/8/8/8/8/8/8/K5R1 b - - 0 1"] {
        writeln!(input, "{fen}").unwrap();
        assert!(rows.next().unwrap().unwrap().contains(fen));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn predict_names_the_end_of_the_game_and_the_side() {
    for (network, side) in [("nnue", "White"), ("flynet", "side to move")] {
        let table = run_command(&["predict", "--model", network], "7k/5Q2/8/8/8/8/8/K7 b").stdout;
        assert!(
            table.contains(side) && table.contains("stalemate") && !table.contains('+'),
            "{table}"
        );
    }
}

#[test]
fn fen_with_typographic_dashes_is_read() {
    assert_eq!(
        run_command(&["predict"], &START.replace('-', "–")).assert_success().stdout,
        run_command(&["predict"], START).stdout
    );
}
