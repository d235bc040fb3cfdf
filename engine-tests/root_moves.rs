//! Positions in which the rules, the limits or an earlier search decide the move and its report.

use crate::harness::*;

const SEARCH_NETWORKS: [&str; 2] = ["nnue", "flynet"];

fn search_position(network: &str, fen: &str, limits: &str) -> SearchOutput {
    let output = Engine::spawn_configured(network, true)
        .run_search(&format!("position fen {fen}\ngo {limits}"));
    output.assert_legal_output(fen);
    output
}

#[test]
fn go_mate_finds_the_shortest_mate_for_either_side() {
    for network in ["nnue", "stockbear-planes", "flynet"] {
        let win = search_position(network, "8/4p3/7R/n7/rp6/kp5Q/8/1K6 w", "mate 3");
        assert_eq!((win.get_mate_moves(), win.get_best_move()), (Some(3), "h6d6"), "{network}");
        let loss = search_position(
            network,
            "K1R5/1P1r1n2/1p4N1/2R1p2r/1BpkBp1N/1bp2Q2/2P2P2/1n2b3 b",
            "mate 2",
        );
        assert_eq!(loss.get_mate_moves(), Some(-2), "{network}");
    }
}

#[test]
fn go_mate_4_continues_until_a_mate_or_stop() {
    let output = search_position("nnue", "4b3/8/1p1N2pn/1P1B4/kB6/P2Kp3/8/8 w", "mate 4");
    assert_eq!(output.get_mate_moves(), Some(4));
    let mut engine = Engine::spawn_process();
    engine.send_line("position fen 8/5k2/5p2/8/8/2P5/2K5/8 w\ngo mate 4");
    engine.read_until("info depth 21 ");
    assert_eq!(engine.run_search("stop").get_mate_moves(), None);
}

#[test]
fn two_knights_score_as_a_draw() {
    for network in SEARCH_NETWORKS {
        let output = search_position(network, "8/8/8/4k3/3b4/8/2NKN3/8 w", "nodes 2000");
        assert!(output.get_number("cp").abs() < 60, "{output:?}");
    }
}

#[test]
fn visits_forced_by_searchmoves_are_not_reused() {
    let mut engine = Engine::spawn_configured("flynet", true);
    engine
        .run_search("position startpos moves e2e4 e7e5 d1h5 b8c6\ngo nodes 5000 searchmoves h5f7");
    assert_ne!(engine.run_search("go nodes 2000").get_best_move(), "h5f7");
}

#[test]
fn move_at_the_fifty_move_limit_holds_if_play_continues() {
    for (network, clock) in itertools::iproduct!(SEARCH_NETWORKS, [99, 100, 120]) {
        let output = search_position(
            network,
            &format!("4kr2/8/8/8/8/8/8/3RK3 b - - {clock} 90"),
            "nodes 1000",
        );
        assert_eq!(output.get_number("cp"), 0);
        assert_ne!(output.get_best_move(), "f8f1");
        let capture = search_position(
            network,
            &format!("4k3/8/8/8/8/8/3r4/3QK3 w - - {clock} 90"),
            "nodes 1000",
        );
        assert!(capture.get_best_move().ends_with("d2"), "{capture:?}");
    }
}

#[test]
fn puct_evaluates_a_board_full_of_rooks() {
    let fen = "krrrrrrr/rrrrrrrr/rrrrrrrr/rrrrrrrr/RRRRRRRR/RRRRRRRR/RRRRRRRR/RRRRRRRK w";
    assert_eq!(search_position("flynet", fen, "nodes 200").get_number("nodes"), 200);
}

#[test]
fn move_that_draws_by_rule_has_a_certain_draw_in_wdl() {
    run_in_every_mode(|mut engine| {
        engine.set_option("UCI_ShowWDL", "true");
        for commands in [
            "position startpos moves g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1\ngo nodes 50 searchmoves f6g8",
            "position fen 4kr2/8/8/8/8/8/8/3RK3 b - - 99 90\ngo nodes 50",
        ] {
            let output = engine.run_search(commands);
            assert!(output.get_last_line().contains(" wdl 0 1000 0 "), "{output:?}");
        }
    });
}

#[test]
fn interrupted_multipv_lines_are_sorted() {
    let mut engine = Engine::spawn_process();
    engine.set_option("MultiPV", "5");
    for nodes in (500..20_000).step_by(613) {
        let output = engine.run_search(&format!("ucinewgame\ngo nodes {nodes}"));
        let get_score = |line| get_field(line, "cp").unwrap().parse::<i32>().unwrap();
        assert!(output.get_scored_lines().rev().take(5).map(get_score).is_sorted(), "{output:#?}");
        output.assert_legal_output(START);
    }
}
