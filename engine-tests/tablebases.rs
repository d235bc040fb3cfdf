//! Syzygy tables, in both tree searches.

use std::fs;

use crate::harness::*;

fn spawn_with_tablebases(network: &str) -> Engine {
    let mut engine = Engine::spawn_configured(network, true);
    let directories = std::env::join_paths([
        get_shared_path("suites/no-such-directory"),
        get_shared_path("suites/syzygy"),
    ]);
    let said =
        engine.set_option_and_read_notices("SyzygyPath", directories.unwrap().to_str().unwrap());
    assert!(
        said.contains("no-such-directory") && said.contains("found 70 tablebase files"),
        "{said}"
    );
    engine
}

/// 2, 0 or -2, as the suite writes results.
fn get_wdl_result(answer: &SearchOutput) -> i64 {
    2 * answer.get_mate_moves().map_or_else(|| answer.get_number("cp"), i64::from).signum()
}

#[test]
fn missing_or_corrupt_tablebase_is_reported() {
    let (directory, fen) = (tempfile::tempdir().unwrap(), "8/8/8/4k3/8/8/8/KR6 w - - 0 1");
    fs::write(directory.path().join("KRvK.rtbw"), [7; 208]).unwrap();
    fs::write(directory.path().join("KQvK.rtbw"), [7; 100]).unwrap();
    for network in ["stockbear-planes", "flynet"] {
        let mut engine = Engine::spawn_configured(network, true);
        assert!(
            engine
                .set_option("SyzygyPath", "./syzygy/")
                .contains("cannot read the tablebase directory ./syzygy/")
        );
        assert!(
            engine
                .set_option("SyzygyPath", path_to_str(directory.path()))
                .contains("KQvK.rtbw: unexpected file size")
        );
        let answer = engine.run_search(&format!("position fen {fen}\ngo depth 5"));
        assert!(
            answer.contains_text("KRvK is damaged") && answer.get_number("cp") > 100,
            "{answer:?}"
        );
        answer.assert_legal_output(fen);
        assert!(!engine.run_search("go depth 5").contains_text("damaged"));
    }
}

#[test]
#[ignore = "needs the shared data"]
fn every_position_of_the_suite_keeps_its_result() {
    let (suite, mut judge) = (
        fs::read_to_string(get_shared_path("suites/syzygy/expected-wdl-dtz.epd")).unwrap(),
        spawn_with_tablebases("stockbear"),
    );
    for network in NETWORKS {
        let mut engine = spawn_with_tablebases(network);
        for record in suite.lines() {
            let (fen, expected) =
                (record.split_once(" wdl_table").unwrap().0, get_field(record, "wdl").unwrap());
            let expected: i64 = expected.trim_end_matches(';').parse().unwrap();
            let answer = engine.run_search(&format!("position fen {fen}\ngo nodes 300"));
            let reply = judge.run_search(&format!(
                "position fen {fen} moves {}\ngo nodes 1",
                answer.get_best_move()
            ));
            let after = if reply.get_mate_moves() == Some(0) { 2 } else { -get_wdl_result(&reply) };
            assert_eq!([get_wdl_result(&answer), after], [expected; 2], "{network}: {record}");
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn tree_probes_respect_the_fifty_move_rule() {
    for network in NETWORKS {
        let mut engine = spawn_with_tablebases(network);
        let capture =
            engine.run_search("position fen 8/8/4k3/8/2r5/8/8/K1N2B2 w - - 0 1\ngo depth 6");
        assert!(
            capture.get_best_move() == "f1c4"
                && capture.get_number("cp") > 10_000
                && capture.get_number("tbhits") > 0,
            "{capture:?}"
        );
        let too_late =
            engine.run_search("position fen 8/8/4k3/8/8/8/8/K1N2B2 w - - 70 90\ngo depth 4");
        assert_eq!(too_late.get_number("cp"), 0);
        engine.set_option("Search", "false");
        assert!(!engine.run_search("go depth 1").contains_text("tbhits"));
    }
}

#[test]
#[ignore = "needs the shared data"]
fn every_network_mates_with_bishop_and_knight_against_the_best_defence() {
    let mut defender = spawn_with_tablebases("stockbear-planes");
    for network in NETWORKS {
        let end = play_game(
            "8/8/8/4k3/8/8/8/KBN5 w - - 0 1",
            [&mut spawn_with_tablebases(network), &mut defender],
            500,
        );
        assert!(end.get_position().is_checkmate(), "{network}: {}", end.get_position().to_fen());
    }
}

#[test]
#[ignore = "needs the shared data"]
fn mate_is_preferred_to_a_sacrifice_that_resets_the_clock() {
    for (network, moves) in
        itertools::iproduct!(["nnue", "flynet"], ["", "moves a4a3 h8h7 a3a4 h7h8"])
    {
        let commands =
            format!("position fen 7k/8/8/4R1Q1/K7/8/8/8 w - - 32 60 {moves}\ngo nodes 5000");
        assert_eq!(spawn_with_tablebases(network).run_search(&commands).get_mate_moves(), Some(2));
    }
}

#[test]
#[ignore = "needs the shared data"]
fn multipv_lines_are_ranked_by_the_tables() {
    for network in ["nnue", "flynet"] {
        let (mut engine, fen) = (spawn_with_tablebases(network), "8/8/8/4k3/8/8/3PK3/8 w - - 0 1");
        engine.set_option("MultiPV", "4");
        let output = engine.run_search(&format!("position fen {fen}\ngo nodes 3000"));
        let scores = Vec::from_iter(
            output.get_scored_lines().rev().take(4).map(|line| get_field(line, "cp").unwrap()),
        );
        assert_eq!(scores, ["0", "0", "0", "19000"], "{output:#?}");
        output.assert_legal_output(fen);
    }
}

#[test]
#[ignore = "needs the shared data"]
fn wdl_tables_alone_prove_no_win_once_the_clock_runs() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["KBNvK.rtbw", "KBvK.rtbw", "KNvK.rtbw"] {
        fs::copy(get_shared_path("suites/syzygy").join(name), directory.path().join(name)).unwrap();
    }
    let mut engine = Engine::spawn_process();
    engine.set_option("SyzygyPath", path_to_str(directory.path()));
    let scores = [96, 0].map(|clock| {
        engine
            .run_search(&format!(
                "position fen 4k3/8/8/8/8/8/8/4KBN1 w - - {clock} 100\ngo depth 8"
            ))
            .get_number("cp")
    });
    assert_eq!(scores, [0, 19_000]);
}

#[test]
#[ignore = "needs the shared data"]
fn probe_limit_and_probe_depth_reduce_the_probes() {
    let count_hits = |name, value| {
        let mut engine = spawn_with_tablebases("nnue");
        engine.set_option(name, value);
        engine
            .run_search("position fen 8/8/4k3/8/2r5/8/8/K1N2B2 w - - 0 1\ngo depth 2")
            .get_number("tbhits")
    };
    assert!(count_hits("SyzygyProbeLimit", "4") > 0);
    assert_eq!(
        [count_hits("SyzygyProbeLimit", "2"), count_hits("SyzygyProbeDepth", "100")],
        [0, 0]
    );
}

#[test]
#[cfg(unix)]
#[ignore = "needs the shared data"]
fn tables_need_no_open_file_descriptors() {
    let script = r#"ulimit -n 8
        printf 'setoption name SyzygyPath value .\nposition fen 8/1p6/4k3/8/8/3K4/P6P/8 w\ngo depth 18\n' | "$BEARFLY""#;
    let output = run_shell(&get_shared_path("suites/syzygy"), script).assert_success().stdout;
    assert!(output.contains("found 70") && !output.contains("damaged"), "{output}");
}
