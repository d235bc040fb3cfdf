//! Inputs that have broken UCI engines, for every network with `Search` off and on.

use std::fs;
use std::io::Write;

use crate::harness::*;

const AFTER_E4: &str = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1";

#[test]
fn uci_response_matches_the_manual() {
    let mut engine = Engine::spawn_process();
    engine.send_line("xboard\n\u{feff}uci\r");
    let lines = engine.read_until("uciok");
    assert!(
        lines.iter().any(|line| line.starts_with("id name Bearfly "))
            && lines.iter().any(|line| line.starts_with("id author "))
    );
    let declared =
        lines.iter().filter_map(|line| line.strip_prefix("option name ")?.split_once(" type "));
    let declared = declared.filter(|(name, _)| name.starts_with(char::is_uppercase));
    let manual = fs::read_to_string(get_repository_path("docs/uci.md")).unwrap();
    let table = manual.split("## Options").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table
        .lines()
        .filter(|row| row.starts_with("| `"))
        .map(|row| row.split('|').map(|cell| cell.trim().trim_matches('`')).collect::<Vec<_>>());
    let documented: Vec<_> = rows.map(|cells| (cells[1], cells[2])).collect();
    assert_eq!(
        declared
            .map(|(name, rest)| (name, get_field(rest, "default").unwrap_or("")))
            .collect::<Vec<_>>(),
        documented
    );
}

#[test]
fn any_finite_go_gets_one_legal_scored_move() {
    run_in_every_mode(|mut engine| {
        for limits in [
            "wtime 1656 btime -170671 winc 20 binc 2000",
            "wtime -50 btime 1000",
            "wtime 1 btime 1",
            "wtime 250 btime 250 winc 2000 binc 2000",
            "btime 100",
            "nodes 1",
            "nodes 0",
            "movetime 30",
            "movetime -1",
            "depth 0",
            "depth 3 ",
            "depth 300 nodes 500",
            "depth 99999999999999999999999 movetime 20",
            "mate 300 depth 2",
            "mate 1",
            "nodes 5 wtime 10000 btime 10000 movestogo 300",
            "wtime 9223372036854775807 winc 9223372036854775807 movestogo 0 depth 2",
            "searchmoves 0000 depth 2",
            "DEPTH\t2",
            "wtime 100 foo 3 btime 100",
            "depth x",
        ] {
            let answer = engine.run_search(&format!("position startpos\ngo {limits}"));
            answer.assert_legal_output(START);
            assert!(answer.get_last_line().contains(" score cp "), "{limits}: {answer:?}");
        }
        assert_eq!(engine.send_and_sync(""), "");
    });
}

#[test]
fn model_is_named_once_after_each_change() {
    let mut engine = Engine::spawn_process();
    assert_eq!(
        engine.set_option_and_read_notices("Search", "true"),
        "info string model nnue (embedded), mode alpha-beta (Search on)"
    );
    assert!(!engine.run_search("go movetime 50").contains_text("info string"));
    assert_eq!(
        engine.set_option_and_read_notices("Search", "false"),
        "info string model nnue (embedded), mode one ply (Search off)"
    );
    assert!(
        engine
            .set_option_and_read_notices("Network", "flynet")
            .starts_with("info string model flynet (embedded), mode policy")
    );
    assert!(engine.set_option_and_read_notices("Search", "true").contains("mode PUCT"));
}

#[test]
fn unbounded_search_withholds_bestmove_until_stopped() {
    run_in_every_mode(|mut engine| {
        engine.send_line("stop\nponderhit");
        let mate_in_one = "6k1/8/8/8/8/8/r4PPP/6K1 b - - 0 1";
        for (go, release) in [
            ("go infinite ", "stop"),
            ("go infinite depth 1", "stop"),
            ("go ponder wtime 100 btime 100", "stop"),
            ("go ponder wtime 100 btime 100 movetime 20", "ponderhit"),
            ("go movetime 20 ponder", "ponderhit"),
        ] {
            engine.send_line(&format!("position fen {mate_in_one}\n{go}"));
            engine.assert_withholds_bestmove();
            let answer = engine.run_search(release);
            answer.assert_legal_output(mate_in_one);
            assert!(release != "ponderhit" || answer.contains_text(" score "), "{answer:?}");
        }
        engine.run_search("position startpos\ngo depth 300\nstop").assert_legal_output(START);
        engine.run_search("go\nstop").assert_legal_output(START);
    });
}

#[test]
fn with_ponder_on_a_move_comes_with_a_legal_reply() {
    run_in_every_mode(|mut engine| {
        engine.set_option("Ponder", "true");
        let answer = engine.run_search("go depth 3");
        let reply = get_field(answer.0.last().unwrap(), "ponder").unwrap();
        assert_eq!(
            engine.send_and_sync(&format!(
                "position startpos moves {} {reply}",
                answer.get_best_move()
            )),
            ""
        );
    });
}

#[test]
fn commands_during_a_search_are_kept_in_order() {
    run_in_every_mode(|mut engine| {
        engine.send_line(
            "go ponder wtime 1000 btime 1000\nstop\nposition startpos moves e2e4\ngo movetime 50",
        );
        SearchOutput(engine.read_until("bestmove")).assert_legal_output(START);
        SearchOutput(engine.read_until("bestmove")).assert_legal_output(AFTER_E4);

        engine.send_line("go infinite\nsetoption name MultiPV value 2\nucinewgame\nposition startpos\ngo depth 2");
        SearchOutput(engine.read_until("bestmove")).assert_legal_output(AFTER_E4);
        let second = SearchOutput(engine.read_until("bestmove"));
        second.assert_legal_output(START);
        assert!(second.contains_text("multipv 2"));
        assert_eq!(engine.send_and_sync(""), "");
    });
}

#[test]
fn a_finished_game_has_no_move_but_a_drawn_one_does() {
    run_in_every_mode(|mut engine| {
        engine.send_line(
            "position startpos moves f2f3 e7e5 g2g4 d8h4\ngo ponder wtime 100 btime 100",
        );
        engine.assert_withholds_bestmove();
        #[cfg(target_os = "linux")]
        assert!((0..1000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            engine.is_idle()
        }));
        assert_eq!(engine.run_search("stop").get_best_move(), "0000");
        assert_eq!(
            engine.run_search("position fen 7k/5Q2/8/8/8/8/8/K7 b\ngo depth 3").get_best_move(),
            "0000"
        );
        for drawn in ["8/8/4k3/8/8/4K3/8/8 w - - 0 1", "4k3/8/8/8/8/8/8/R3K3 w - - 150 200"] {
            engine
                .run_search(&format!("position fen {drawn}\ngo depth 3"))
                .assert_legal_output(drawn);
        }
    });
}

#[test]
fn quit_and_the_end_of_input_leave_one_move_for_each_go() {
    run_in_every_mode(|mut engine| {
        engine.send_line("go infinite\nquit");
        assert_eq!(engine.wait_for_exit().get_pv_moves().len(), 1);
    });
    for go in ["go infinite", "go ponder movetime 10", "go"] {
        run_in_every_mode(|mut engine| {
            engine.send_line(go);
            engine.close_input();
            assert_eq!(engine.wait_for_exit().get_pv_moves().len(), 1);
        });
    }
    run_in_every_mode(|mut engine| {
        engine.send_line("position startpos\ngo depth 8");
        engine.close_input();
        let answer = engine.wait_for_exit();
        answer.assert_legal_output(START);
        assert!(
            answer.contains_text("info depth 8 ") || !answer.contains_text("hashfull"),
            "{answer:?}"
        );
    });
}

#[test]
fn a_closed_output_ends_the_engine_with_a_message() {
    let mut child = spawn_command(&[]);
    drop(child.stdout.take());
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"go infinite\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
}

#[test]
fn irregular_positions_are_searched() {
    run_in_every_mode(|mut engine| {
        for (fen, tail) in [
            ("5rk1/2p4p/2p4r/3P4/4p1b1/1Q2NqPp/PP3P1K/R4R2 b - -", " moves"),
            ("4k3/8/8/8/8/8/8/4K2R w KQkq e6 0 0", ""),
            ("4k3/8/3N1N2/8/8/8/8/4K3 b - -", ""),
            ("kBQQQQQQ/BR5Q/Q6Q/Q6Q/Q6Q/Q6Q/Q6Q/QQQQQQQK w - -", ""),
            (
                "qqqqkqqq/qqqqqqqq/qqqqqqqq/qqqqqqqq/QQQQQQQQ/QQQQQQQQ/QQQQQQQQ/QQQQKQQQ w - - 4294967295 4294967295",
                "",
            ),
        ] {
            engine
                .run_search(&format!("position fen {fen}{tail}\ngo nodes 3000"))
                .assert_legal_output(fen);
        }
        engine
            .run_search("position  startpos  moves  e2e4\ngo depth 2")
            .assert_legal_output(AFTER_E4);
    });
}

#[test]
fn invalid_position_is_reported_and_not_replaced() {
    let overlong = format!("startpos moves{}", " g1f3 g8f6 f3g1 f6g8".repeat(60_000));
    run_in_every_mode(|mut engine| {
        for (position, cause) in [
            ("startpos moves e2e4 e2e4", "illegal move e2e4"),
            ("startpos moves e2e4 0000 d2d4", "illegal move 0000"),
            ("startpos moves e2e4 pawn", "`pawn` is not a move"),
            ("startpos e2e4", "expected `startpos`"),
            ("fen 4k3/8/8/8/8/8/4R3/4K3 w - -", "opposite check"),
            ("fen 8/8/8/8/8/8/8/4K3 w - -", "missing king"),
            ("fen nonsense", "bad FEN `nonsense`"),
            (&overlong, "longer than the limit"),
        ] {
            assert!(
                engine
                    .send_and_sync(&format!("position startpos\nposition {position}"))
                    .contains(cause),
                "{cause}"
            );
            let answer = engine.run_search("go depth 2");
            assert!(answer.get_best_move() == "0000" && answer.contains_text(cause), "{answer:?}");
        }
        engine.run_search("position startpos\ngo depth 2").assert_legal_output(START);
    });
}

#[test]
fn invalid_command_is_reported_and_has_no_effect() {
    let mut engine = Engine::spawn_configured("stockbear", false);
    for (command, cause) in [
        ("dance", "unknown command `dance`"),
        ("setoption Hash 5", "expected `setoption name"),
        ("setoption name Colour value red", "no option `Colour`"),
        (
            "setoption name MultiPV value 0",
            "MultiPV is unchanged: `0` is not a whole number from 1",
        ),
        ("setoption name Hash value lots", "`lots`"),
        ("setoption name Search value maybe", "`maybe` is not true or false"),
        ("setoption name Network value bear", "`bear` is not one of"),
        ("setoption name Debug Log File value /no/such/directory/log", "cannot open the log file"),
        ("go perft 0", "depth from 1"),
    ] {
        let said = engine.send_and_sync(command);
        assert!(said.starts_with("info string") && said.contains(cause), "{said}");
    }
    assert_eq!(engine.run_search("go depth 5").get_scored_lines().count(), 1);
}

#[test]
fn model_load_failure_is_reported_without_fallback() {
    let directory = tempfile::tempdir().unwrap();
    let (pointer, other) =
        (directory.path().join("pointer.safetensors"), directory.path().join("other.safetensors"));
    fs::write(&pointer, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
        .unwrap();
    let tensors =
        vec![bearfly::network::tensors::create_tensor("embed\nbestmove", &[1], &[0f32]).unwrap()];
    fs::write(&other, bearfly::network::tensors::serialize_tensors(tensors, None).unwrap())
        .unwrap();
    run_in_every_mode(|mut engine| {
        for (path, cause) in [
            (path_to_str(&pointer), "Git LFS pointer"),
            ("no/such/directory", "no such file or directory"),
            (path_to_str(&other), "another kind of model"),
        ] {
            assert!(engine.set_option("ModelPath", path).contains(cause));
            let answer = engine.run_search("go depth 1");
            assert!(answer.get_best_move() == "0000" && answer.contains_text(cause), "{answer:?}");
        }
        engine.send_bytes(b"setoption name ModelPath value C:\\My Files\\\xc9checs");
        assert!(engine.send_and_sync("").contains("did not arrive as UTF-8"));
        assert!(engine.set_option_and_read_notices("ModelPath", "<empty>").contains("(embedded)"));
        engine.run_search("go depth 1").assert_legal_output(START);
    });
}

#[test]
fn a_model_is_reloaded_only_on_a_change() {
    let (copy, parent) = (copy_model(&get_small_flynet_path()), tempfile::tempdir().unwrap());
    let path = parent.path().join("My  Files value Échecs");
    let mut engine = Engine::spawn_configured("stockbear", false);
    assert!(engine.set_option("ModelPath", path_to_str(&path)).contains("no such file"));
    fs::rename(copy.path(), &path).unwrap();
    assert!(
        engine
            .set_option_and_read_notices("ModelPath", path_to_str(&path))
            .contains(&format!("model flynet ({})", path.display()))
    );
    fs::remove_dir_all(&path).unwrap();
    assert_eq!(
        engine.set_option("ModelPath", path_to_str(&path))
            + &engine.set_option("Search", "false")
            + &engine.set_option("Network", "stockbear-planes"),
        ""
    );
    assert_eq!(engine.run_search("go depth 1").get_best_move(), "e2e4");
}

#[test]
fn searchmoves_multipv_and_wdl_change_the_output() {
    run_in_every_mode(|mut engine| {
        engine.set_option("multipv", "5");
        engine.set_option("UCI_ShowWDL", "true");
        let answer = engine.run_search("go searchmoves a2a3 h2h4 e2e5 g1h3 depth 3");
        answer.assert_legal_output(START);
        assert!(answer.contains_text("illegal move e2e5") && !answer.contains_text("multipv 4"));
        let lines: Vec<_> = answer.get_scored_lines().rev().take(3).collect();
        assert!(
            lines
                .iter()
                .map(|line| get_field(line, "cp").unwrap().parse::<i32>().unwrap())
                .is_sorted()
        );
        let mut moves: Vec<_> = lines.iter().filter_map(|line| get_field(line, "pv")).collect();
        moves.sort_unstable();
        assert_eq!(moves, ["a2a3", "g1h3", "h2h4"]);
        let chances = lines[0].split(' ').skip_while(|&word| word != "wdl").skip(1).take(3);
        assert_eq!(chances.map(|share| share.parse::<u32>().unwrap()).sum::<u32>(), 1000);
    });
}

#[test]
fn castling_notation_follows_the_variant() {
    run_in_every_mode(|mut engine| {
        let castle = |engine: &mut Engine, fen: &str, mv: &str| {
            engine
                .run_search(&format!("position fen {fen}\ngo depth 2 searchmoves {mv}"))
                .get_best_move()
                .to_owned()
        };
        assert_eq!(castle(&mut engine, "4k3/8/8/8/8/8/8/4K2R w K - 0 1", "e1h1"), "e1g1");
        engine.set_option("UCI_Chess960", "true");
        assert_eq!(castle(&mut engine, "4k3/8/8/8/8/8/8/4K2R w H - 0 1", "e1h1"), "e1h1");
        assert_eq!(castle(&mut engine, "4k3/8/8/8/8/8/8/1R3KR1 w KQ - 0 1", "f1g1"), "f1g1");
        assert!(
            engine
                .send_and_sync("position fen 4k3/8/8/8/8/8/8/1R3KR1 w GB - 0 1 moves f1b1\nd")
                .contains("Fen: 4k3/8/8/8/8/8/8/2KR2R1 b - - 1 1")
        );
    });
}

#[test]
fn debug_commands_print_state() {
    let mut engine = Engine::spawn_configured("flynet", false);
    engine.set_option("ModelPath", path_to_str(&get_small_flynet_path()));
    let prediction = engine.send_and_sync("eval");
    assert!(
        prediction.contains("Evaluation: 0.031")
            && prediction.lines().nth(2).unwrap().starts_with("e2e4       5.472"),
        "{prediction}"
    );
    let answer = engine.run_search("go depth 1");
    assert!(
        answer.contains_text("info string policy e2e4 37.1%")
            && answer.contains_text("score cp 12 "),
        "{answer:?}"
    );
    engine.send_line("go perft 3");
    assert_eq!(engine.read_until("Nodes searched").last().unwrap(), "Nodes searched: 8902");
    assert!(engine.send_and_sync("go perft 30\nstop").contains("perft stopped"));
}

#[test]
fn log_file_records_input_and_output() {
    let directory = tempfile::tempdir().unwrap();
    let (path, mut engine) = (directory.path().join("my log.txt"), Engine::spawn_process());
    engine.set_option("Debug Log File", path_to_str(&path));
    engine.run_search("go depth 1");
    engine.set_option("Debug Log File", "");
    engine.run_search("go depth 2");
    let log = fs::read_to_string(path).unwrap();
    assert!(
        log.contains("> go depth 1") && log.contains("< bestmove") && !log.contains("go depth 2"),
        "{log}"
    );
}

#[test]
fn raw_outputs_are_not_reported_as_centipawns() {
    let model = copy_model(&get_repository_path("models/stockbear"));
    fs::remove_dir_all(model.path().join("results")).unwrap();
    crate::bad_models::edit_tensors(&model.path().join("model.safetensors"), |_| {});
    for search in [false, true] {
        let mut engine = Engine::spawn_configured("flynet", search);
        engine.set_option("ModelPath", path_to_str(model.path()));
        let answer = engine.run_search("go depth 4");
        answer.assert_legal_output(START);
        assert!(
            answer.contains_text(" raw ")
                && !answer.contains_text("score")
                && !answer.contains_text("depth"),
            "{answer:?}"
        );
    }
}
