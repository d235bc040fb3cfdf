//! Options and commands that users of Stockfish and Lc0 expect.

use std::fs;

use bearfly::game::Position;

use crate::harness::*;

#[test]
fn informational_messages_wait_for_the_next_search() {
    let mut engine = Engine::spawn_process();
    assert_eq!(engine.set_option("Network", "flynet"), "");
    assert!(engine.run_search("go nodes 1").contains_text("model flynet"));
    assert!(!engine.run_search("go nodes 1").contains_text("model flynet"));
}

#[test]
fn model_error_reaches_standard_error_before_any_search() {
    let output =
        run_command(&[], "uci\nsetoption name ModelPath value no-such-model\nisready\nquit\n");
    assert!(output.stderr.contains("no-such-model") && output.stdout.contains("no-such-model"));
}

#[test]
fn command_line_presets_options() {
    let output = run_command(&["--Threads=2", "--MultiPV=2", "--Move Overhead=5"], "go depth 2\n");
    assert!(output.assert_success().stdout.contains("multipv 2"));
    run_command(&["--Threads=none"], "").assert_fails_with(&["Threads", "none"]);
}

#[test]
fn help_and_flip_are_commands() {
    let mut engine = Engine::spawn_process();
    assert!(engine.send_and_sync("help").contains("go movetime"));
    let board = engine.send_and_sync("position fen r3k3/8/8/8/4P3/8/8/4K3 b q - 0 7\nflip\nd");
    assert!(board.contains("Fen: 4k3/8/8/4p3/8/8/8/R3K3 w Q - 0 7"), "{board}");
}

#[test]
fn long_search_reports_the_current_move() {
    let mut engine = Engine::spawn_process();
    engine.send_line("go infinite");
    let line = engine.read_until("info currmove ").pop().unwrap();
    Position::default().parse_uci_move(get_field(&line, "currmove").unwrap()).unwrap();
    assert!(get_field(&line, "currmovenumber").is_some());
}

#[test]
fn temperature_takes_decimals_and_says_when_it_has_no_effect() {
    let draw_moves = |temperature| {
        let mut engine = Engine::spawn_configured("flynet", false);
        engine.set_option("Seed", "3");
        assert_eq!(engine.set_option("Temperature", temperature), "");
        Vec::from_iter((0..20).map(|_| engine.run_search("go nodes 1").get_best_move().to_owned()))
    };
    assert_eq!(draw_moves("0.9"), draw_moves("90"));
    assert_ne!(draw_moves("0.9"), draw_moves("0.0"));
    assert!(
        Engine::spawn_process()
            .set_option_and_read_notices("Temperature", "50")
            .contains("only with Search off")
    );
}

#[test]
fn move_statistics_show_the_unmodified_policy_in_both_modes() {
    let read_statistics = |search| {
        let mut engine = Engine::spawn_configured("flynet", search);
        engine.set_option("VerboseMoveStats", "true");
        let lines = engine.run_search("position startpos moves e2e4\ngo nodes 300").0;
        let line = lines.iter().rfind(|line| line.starts_with("info string c7c5 ")).unwrap();
        ["(P:", "(V:", "(U:"].map(|key| {
            line.split_once(key)
                .unwrap()
                .1
                .split(['%', ')'])
                .next()
                .unwrap()
                .trim()
                .parse::<f32>()
                .unwrap()
        })
    };
    let (searched, unsearched) = (read_statistics(true), read_statistics(false));
    assert_eq!(searched[..2], unsearched[..2]);
    assert!(searched[2] > 0.0);
    let prediction = Engine::spawn_configured("flynet", false)
        .send_and_sync("position startpos moves e2e4\neval");
    assert!(prediction.contains(&format!("{:.2}%", searched[0])), "{prediction}");
}

#[test]
fn thread_count_is_limited_by_the_cores() {
    let mut engine = Engine::spawn_process();
    assert!(engine.set_option_and_read_notices("Threads", "512").contains("Threads is limited to"));
    engine.run_search("go movetime 100").assert_legal_output(START);
}

#[test]
#[cfg(target_os = "linux")]
fn thread_count_beyond_the_memory_limit_is_refused() {
    let script = r#"ulimit -v 350000; printf 'setoption name Threads value 512\ngo depth 3\n' | MALLOC_ARENA_MAX=1 "$BEARFLY""#;
    let output = run_shell(&get_repository_path(""), script).assert_success().stdout;
    assert!(output.contains("Threads stays at 1") && output.contains("info depth 3"), "{output}");
}

#[test]
fn book_is_not_used_for_analysis_or_to_repeat_a_position() {
    // A Polyglot book of knight moves that return to the start.
    let (mut position, mut entries) = (Position::default(), Vec::new());
    for text in ["g1f3", "g8f6", "f3g1", "f6g8"] {
        let mv = position.parse_uci_move(text).unwrap();
        let packed = (mv.from().unwrap() as u16) << 6 | mv.to() as u16;
        entries.push(
            [
                &position.get_keys().zobrist_key.to_be_bytes()[..],
                &packed.to_be_bytes(),
                &[0, 1, 0, 0, 0, 0],
            ]
            .concat(),
        );
        position.make_move(mv);
    }
    entries.sort();
    let book = tempfile::NamedTempFile::new().unwrap();
    fs::write(&book, entries.concat()).unwrap();
    let uses_book = |commands: &str| {
        let mut engine = Engine::spawn_process();
        engine.set_option("BookFile", path_to_str(book.path()));
        engine.set_option("OwnBook", "true");
        engine.run_search(&format!("{commands}\ngo nodes 100")).contains_text("string book")
    };
    assert!(uses_book("position startpos moves g1f3 g8f6"));
    assert!(!uses_book("position startpos moves g1f3 g8f6 f3g1"));
    assert!(!uses_book("setoption name MultiPV value 3"));
    assert!(!uses_book("setoption name UCI_AnalyseMode value true"));
}
