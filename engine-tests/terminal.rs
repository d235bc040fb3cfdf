//! `bearfly play` and `bearfly analyse`.

use std::fs;

use crate::harness::*;

/// Returns the output, and the saved game.
fn play_input(arguments: &[&str], input: &str) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("game.pgn");
    let arguments = [&["play", "--seed", "1", "--pgn", path_to_str(&path)], arguments].concat();
    let output = run_command(&arguments, input).assert_success().stdout;
    run_command(&arguments, "").assert_fails_with(&["cannot create"]);
    (output, fs::read_to_string(path).unwrap())
}

#[test]
fn play_takes_moves_and_commands_and_saves_the_game() {
    let (output, game) = play_input(&[], "undo\ne5\ne2e4\nundo\nnf3\nresign\n");
    for expected in [
        "no move of yours to undo",
        "cannot play `e5`",
        "1  R  N  B  Q  K  B  .  R",
        "0-1 by resignation",
    ] {
        assert!(output.contains(expected), "{expected} is not in {output}");
    }
    assert!(
        game.contains("\n1. Nf3 ")
            && game.ends_with(" 0-1\n\n")
            && game.contains("[BlackElo \"1500\"]"),
        "{game}"
    );
}

#[test]
fn play_as_black_gives_a_hint_and_announces_the_end() {
    let (output, game) =
        play_input(&["--black", "r5k1/8/8/8/8/8/5PPP/6K1 b - - 0 1"], "hint\nRa1\n");
    assert!(
        output.contains("Hint: Ra1#")
            && output.contains("0-1 by checkmate")
            && output.contains("h  g  f"),
        "{output}"
    );
    assert!(game.contains("[FEN ") && game.contains("1... Ra1# 0-1"), "{game}");
    let (output, game) = play_input(&["--black"], "");
    assert!(output.contains("Bearfly plays 1. ") && game.ends_with(" *\n\n"), "{game}");
}

#[test]
fn analyse_shows_whites_scores_and_lines_in_san() {
    let analyse = |words: &[&str]| {
        run_command(&[&["analyse", "--depth", "3", "--threads", "1"], words].concat(), "")
    };
    for words in
        [&["1.f3 e5 2.g4"][..], &["f2f3", "e7e5", "g2g4"], &[START, "moves", "f3", "e5", "g4"]]
    {
        let output = analyse(words).assert_success().stdout;
        assert_eq!(
            (output.matches("#-1  2... Qh4#\n").count(), output.lines().count()),
            (3, 13),
            "{output}"
        );
    }
    assert!(analyse(&["7k/5Q2/8/8/8/8/8/K7", "b"]).assert_success().stdout.contains("stalemate"));
    analyse(&["e4", "e4"]).assert_fails_with(&["cannot play `e4`"]);
}
