//! Exact rules of both tree searches, followed by those of alpha-beta alone.

use std::fs;

use crate::harness::*;

fn run_with_each_network(check: impl Fn(Engine)) {
    NETWORKS.into_iter().for_each(|network| check(Engine::spawn_configured(network, true)));
}

#[test]
fn a_third_repetition_is_a_draw() {
    run_with_each_network(|mut engine| {
        let winning =
            "position fen 7k/8/8/8/8/8/R7/K7 b - - 0 1 moves h8g8 a2b2 g8h8 b2a2 h8g8 a2b2 g8h8";
        assert_ne!(engine.run_search(&format!("{winning}\ngo depth 8")).get_best_move(), "b2a2");
        for (moves, repeat) in [
            ("g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1", "f6g8"),
            // The first occurrence follows a double push that cannot be captured.
            ("e2e4 g8f6 g1f3 f6g8 f3g1 g8f6 g1f3 f6g8", "f3g1"),
        ] {
            let answer = engine.run_search(&format!(
                "position startpos moves {moves}\ngo depth 4 searchmoves {repeat}"
            ));
            assert!(
                answer.get_last_line().contains("score cp 0 ")
                    && answer.get_last_line().ends_with(&format!(" pv {repeat}")),
                "{answer:?}"
            );
        }
    });
}

#[test]
fn a_second_occurrence_in_the_game_is_not_yet_a_draw() {
    let position = "position fen 7k/8/8/8/8/8/R7/K7 b - - 0 1 moves h8g8 a2b2 g8h8";
    for network in ["stockbear-planes", "flynet"] {
        let mut engine = Engine::spawn_configured(network, true);
        // A tree that began two plies earlier counted it as one.
        engine.run_search("position fen 7k/8/8/8/8/8/R7/K7 b - - 0 1\ngo depth 10");
        let answer = engine.run_search(&format!("{position}\ngo depth 6 searchmoves b2a2"));
        assert!(answer.get_number("cp") > 100, "{answer:?}");
    }
}

#[test]
fn mates_have_their_distance_and_sign() {
    run_with_each_network(|mut engine| {
        for (fen, moves) in [
            ("6k1/8/8/8/8/8/r4PPP/6K1 b - - 0 1", 1),
            ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", 1),
            ("7k/8/5K2/8/8/8/8/R7 w - - 0 1", 2),
            ("7k/8/6K1/8/8/8/8/R7 b - - 0 1", -1),
            ("5r1k/6pp/7N/3Q4/8/8/8/K7 w - - 0 1", 2),
        ] {
            let answer = engine.run_search(&format!("position fen {fen}\ngo depth 12"));
            answer.assert_legal_output(fen);
            assert_eq!(answer.get_mate_moves(), Some(moves), "{fen}");
        }
        let losing = "3K4/8/3k4/8/3r4/8/8/8 w - - 0 1";
        let answer = engine.run_search(&format!("position fen {losing}\ngo depth 18"));
        answer.assert_legal_output(losing);
        assert!(answer.get_mate_moves().is_some_and(|moves| moves < 0), "{answer:?}");
    });
}

#[test]
fn fifty_moves_and_bare_material_are_draws() {
    run_with_each_network(|mut engine| {
        for fen in ["7k/8/5K2/8/8/8/8/R7 w - - 98 80", "8/8/4k3/8/8/4KB2/8/8 w - - 0 1"] {
            engine.run_search("position fen 7k/8/5K2/8/8/8/8/R7 w - - 0 1\ngo depth 8");
            let answer = engine.run_search(&format!("position fen {fen}\ngo depth 8"));
            assert!(answer.get_last_line().contains("score cp 0 "), "{answer:?}");
        }
    });
}

#[test]
fn fortresses_score_near_zero() {
    let mut engine = Engine::spawn_configured("nnue", true);
    for fen in [
        "4k3/8/p3b3/8/8/8/8/K7 w",
        "8/7k/B7/7P/8/8/3K4/8 w",
        "8/1K1k2p1/6Pp/7P/6B1/8/8/8 b",
        "6k1/6p1/5r2/8/8/3Q4/4K3/8 w",
        "8/Pk6/8/8/8/3K4/5B2/8 w",
    ] {
        let answer = engine.run_search(&format!("position fen {fen}\ngo nodes 100000"));
        assert!(
            answer.get_number("cp").abs() <= 60 && answer.get_number("depth") >= 12,
            "{answer:?}"
        );
    }
}

#[test]
fn a_search_ends_when_the_tree_cannot_grow() {
    run_with_each_network(|mut engine| {
        for fen in ["8/8/4k3/8/8/4K3/8/8 w - - 0 1", "6k1/8/8/8/8/8/r4PPP/6K1 b - - 0 1"] {
            for depth in [4, 300] {
                engine
                    .run_search(&format!("position fen {fen}\ngo depth {depth}"))
                    .assert_legal_output(fen);
            }
        }
    });
}

#[test]
fn go_mate_stops_at_the_mate_or_proves_there_is_none() {
    run_with_each_network(|mut engine| {
        let smothered = "position fen 5r1k/6pp/7N/3Q4/8/8/8/K7 w - - 0 1";
        assert_eq!(engine.run_search(&format!("{smothered}\ngo mate 2")).get_best_move(), "d5g8");
        assert_eq!(engine.run_search("position startpos\ngo mate 2").get_mate_moves(), None);
    });
}

#[test]
fn search_state_persists_until_new_game_or_model_change() {
    let mut engine = Engine::spawn_process();
    let nodes = |engine: &mut Engine| {
        get_field(engine.run_search("go depth 9").get_last_line(), "nodes").unwrap().to_owned()
    };
    let recomputed = nodes(&mut engine);
    engine.send_and_sync("setoption name Hash value 16\nsetoption name Network value nnue\nsetoption name Threads value 1");
    assert_ne!(nodes(&mut engine), recomputed);
    for forget in
        ["ucinewgame", "setoption name Clear Hash", "setoption name ModelPath value models/nnue"]
    {
        engine.send_and_sync(forget);
        assert_eq!(nodes(&mut engine), recomputed, "{forget}");
    }
}

#[test]
fn a_node_limit_is_exact_and_a_stopped_search_is_sound() {
    let (mut engine, fens) =
        (Engine::spawn_process(), run_command(&["bench", "--list"], "").assert_success().stdout);
    for (fen, nodes) in fens.lines().zip((5000..).step_by(777)) {
        let answer = engine.run_search(&format!("position fen {fen}\ngo nodes {nodes}"));
        answer.assert_legal_output(fen);
        let searched: u32 = get_field(answer.get_last_line(), "nodes").unwrap().parse().unwrap();
        assert!(
            searched == nodes || answer.contains_text("depth 200 "),
            "{searched} nodes for {nodes}"
        );
    }
    engine.set_option("Threads", "3");
    engine.set_option("MultiPV", "3");
    for fen in fens.lines() {
        engine.run_search(&format!("position fen {fen}\ngo nodes 9000")).assert_legal_output(fen);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn hash_allocation_failure_is_reported() {
    let script =
        r#"ulimit -v 2000000; printf 'setoption name Hash value 4000\ngo depth 3\n' | "$0""#;
    let output = std::process::Command::new("sh").args(["-c", script, BINARY]).output().unwrap();
    let answer =
        SearchOutput(String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect());
    assert!(answer.contains_text("Hash stays at 16 MB: cannot allocate 4000 MB"), "{answer:?}");
    answer.assert_legal_output(START);
}

#[test]
#[ignore = "needs the shared data"]
fn no_mate_is_claimed_without_its_line_or_for_the_wrong_side() {
    let (mut engine, mut actual) = (Engine::spawn_process(), 0);
    for suite in ["classic280", "matetrack-sample"] {
        for record in fs::read_to_string(get_shared_path(&format!("suites/mates/{suite}.epd")))
            .unwrap()
            .lines()
        {
            let (fen, rest) = record.split_once(" bm #").unwrap();
            let known: i32 = rest.split(';').next().unwrap().trim().parse().unwrap();
            if known.abs() > 6 {
                continue;
            }
            let answer =
                engine.run_search(&format!("ucinewgame\nposition fen {fen}\ngo nodes 50000"));
            answer.assert_legal_output(fen);
            if let Some(claimed) = answer.get_mate_moves() {
                assert!(
                    claimed.signum() == known.signum() && claimed.abs() >= known.abs(),
                    "{record}: {claimed}"
                );
                actual += 1;
            }
        }
    }
    assert!(actual > 20);
}

#[test]
#[ignore = "needs the shared data"]
fn null_move_search_detects_zugzwang() {
    let mut engine = Engine::spawn_configured("stockbear-planes", true);
    for record in fs::read_to_string(get_shared_path("suites/epd/zugzwang.epd")).unwrap().lines() {
        let (fen, rest) = record.split_once(" bm ").unwrap();
        let position =
            bearfly::formats::parse_fen(fen, bearfly::formats::Castling::Detect).unwrap();
        let solution: shakmaty::san::SanPlus =
            rest.split(';').next().unwrap().trim().parse().unwrap();
        let solution = solution.san.to_move(position.as_chess()).unwrap();
        // Only one of them needs the long search.
        let solved = [3_000_000, 12_000_000].into_iter().any(|nodes| {
            let answer =
                engine.run_search(&format!("ucinewgame\nposition fen {fen}\ngo nodes {nodes}"));
            position.parse_uci_move(answer.get_best_move()).unwrap() == solution
        });
        assert!(solved, "{record}");
    }
}

#[test]
#[ignore = "needs the shared data"]
fn the_archived_checkpoint_searches_and_finds_mates() {
    let mut engine = Engine::spawn_process();
    engine.set_option("ModelPath", path_to_str(&get_shared_path("models/stockbear-archived")));
    let answer = engine.run_search("go depth 6");
    assert!(answer.contains_text(" raw ") && !answer.contains_text("score"));
    assert_eq!(
        engine
            .run_search("position fen 5r1k/6pp/7N/3Q4/8/8/8/K7 w - - 0 1\ngo depth 8")
            .get_mate_moves(),
        Some(2)
    );
}
