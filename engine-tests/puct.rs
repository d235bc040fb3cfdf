//! What is particular to FlyNet's tree search.

use crate::harness::*;

fn spawn_puct_engine() -> Engine {
    let mut engine = Engine::spawn_configured("flynet", true);
    engine.set_option("VerboseMoveStats", "true");
    engine
}

/// The visits of each root move at the end of a search, best first.
fn get_root_visits(answer: &SearchOutput, moves: usize) -> Vec<i64> {
    let counts =
        answer.0.iter().rev().filter_map(|line| line.split_once("N:")?.1.split_whitespace().next());
    counts.take(moves).map(|count| count.parse().unwrap()).collect()
}

#[test]
fn nodes_count_this_searchs_evaluations_and_depth_doubles_the_playouts() {
    let mut engine = spawn_puct_engine();
    for nodes in [1, 2, 17, 1000, 1000] {
        assert_eq!(engine.run_search(&format!("go nodes {nodes}")).get_number("nodes"), nodes);
    }
    let answer = engine.run_search("ucinewgame\ngo depth 10");
    let playouts: i64 = get_root_visits(&answer, 20).iter().sum();
    assert!((1024..1200).contains(&playouts) && answer.get_number("depth") == 10, "{answer:?}");
    assert!(answer.get_number("nodes") < playouts, "transpositions are evaluated once");
}

#[test]
fn the_tree_is_reused_after_a_reply_even_one_that_was_not_pondered() {
    let mut engine = spawn_puct_engine();
    let inherited = |engine: &mut Engine, moves: &str| -> i64 {
        let answer = engine.run_search(&format!("position startpos moves {moves}\ngo nodes 1"));
        get_root_visits(&answer, 99).iter().sum()
    };
    engine.run_search("go nodes 3000 searchmoves e2e4");
    assert!(inherited(&mut engine, "e2e4 e7e5") > 20);
    assert!(inherited(&mut engine, "e2e4 c7c5") > 20);
    engine.send_and_sync("ucinewgame");
    assert_eq!(inherited(&mut engine, "e2e4 c7c5"), 0);
}

#[test]
fn search_continues_when_the_tree_is_full() {
    let (mut engine, fens) =
        (spawn_puct_engine(), run_command(&["bench", "--list"], "").assert_success().stdout);
    engine.send_and_sync("setoption name Hash value 1\nsetoption name MultiPV value 3");
    for (fen, threads) in fens.lines().step_by(12).zip(1..) {
        engine.set_option("Threads", &threads.to_string());
        let answer = engine.run_search(&format!("position fen {fen}\ngo nodes 20000"));
        answer.assert_legal_output(fen);
        assert_eq!((answer.get_number("nodes"), answer.get_number("hashfull")), (20_000, 1000));
    }
}

#[test]
fn a_queen_or_a_rook_mates() {
    let (mut hunter, mut hunted) = (spawn_puct_engine(), Engine::spawn_process());
    for fen in ["8/8/8/4k3/8/8/8/KQ6 w - - 0 1", "kr6/8/8/8/4K3/8/8/8 b - - 0 1"] {
        let end = play_game(fen, [&mut hunter, &mut hunted], 2000);
        assert!(end.get_position().is_checkmate(), "{}", end.get_position().to_fen());
    }
}

#[test]
fn mate_in_two_is_found_regardless_of_priors() {
    let mut engine = Engine::spawn_configured("flynet", true);
    // A queen's sacrifice, and a quiet move that leaves Black in zugzwang.
    for (fen, best) in [
        ("5r1k/6pp/7N/3Q4/8/8/8/K7 w - - 0 1", "d5g8"),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", "a1a6"),
    ] {
        let answer = engine.run_search(&format!("position fen {fen}\ngo nodes 1"));
        answer.assert_legal_output(fen);
        assert_eq!((answer.get_best_move(), answer.get_mate_moves()), (best, Some(2)));
    }
}
