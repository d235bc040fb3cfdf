//! The match and tuning scripts, with a mock match runner, and OpenBench's commands.

use crate::harness::*;

/// Runs `script` with a mock runner called `runner`, which prints its arguments and a result.
fn run_with_mock_runner(runner: &str, script: &str) -> CommandOutput {
    let setup = format!(
        r#"printf '#!/bin/sh\necho "$@"; echo "Score of a vs b: 3 - 1 - 0 [0.75] 4"' >{runner}
        chmod +x {runner}; export RUNNER=./{runner} PATH="$REPOSITORY/scripts:$PATH"
        {script}"#
    );
    run_shell(tempfile::tempdir().unwrap().path(), &setup)
}

#[test]
fn match_reads_the_format_and_the_variant_from_the_book() {
    for (name, text, format, is_chess960) in [
        ("960.pgn", START, "epd", false),
        ("a.txt", "bqnbrkrn/pppppppp/8/8/8/8/PPPPPPPP/BQNBRKRN w KQkq -", "epd", true),
        ("b.epd", "[Variant \"Chess960\"]", "pgn", true),
        ("FRC.epd", "1. e4 e5 *", "pgn", false),
    ] {
        let script =
            format!(r#"echo '{text}' >{name}; BOOK={name} match.sh "$BEARFLY" "$BEARFLY""#);
        let arguments = run_with_mock_runner("fastchess", &script).assert_success().stdout;
        assert!(arguments.contains(&format!("format={format}")), "{arguments}");
        assert_eq!(arguments.contains("fischerandom"), is_chess960, "{text}");
    }
}

#[test]
fn match_checks_games_and_makes_paths_absolute() {
    run_with_mock_runner("fastchess", r#"GAMES='2*3' match.sh "$BEARFLY" "$BEARFLY""#)
        .assert_fails_with(&["GAMES must be"]);
    let script =
        r#"match.sh "$BEARFLY,SyzygyPath=a:/b,BookFile=c" "$BEARFLY" | sed "s|$PWD|PWD|g""#;
    let arguments = run_with_mock_runner("fastchess", script).stdout;
    assert!(arguments.contains("option.SyzygyPath=PWD/a:/b option.BookFile=PWD/c"), "{arguments}");
}

#[test]
fn sprt_passes_only_the_parameters_that_the_runner_knows() {
    for (runner, expected) in
        [("fastchess", "beta=0.10 model=logistic -pgnout"), ("cutechess-cli", "beta=0.10 -pgnout")]
    {
        let arguments = run_with_mock_runner(runner, r#"sprt.sh "$BEARFLY" "$BEARFLY""#)
            .assert_success()
            .stdout;
        assert!(arguments.contains(expected), "{arguments}");
    }
}

#[test]
#[ignore = "needs Python"]
fn spsa_keeps_other_values_and_refuses_an_engine_without_tunable_options() {
    let script = r#"printf '#!/bin/sh\necho "option name cpuct type spin"' >engine
        sed -i.old '2i\
[ $# = 0 ] || exec "$BEARFLY" "$@"' engine; chmod +x engine
        echo '{"round": 0, "values": {"cpuct": 1000, "virtual_loss": 123}}' >state.json
        spsa.py puct state.json --engine ./engine --only '^cpuct$' --rounds 1"#;
    let values = run_with_mock_runner("fastchess", script).assert_success().stdout;
    assert!(values.contains("virtual_loss = 123") && !values.contains("cpuct = 1000"), "{values}");
    if !cfg!(feature = "tune") {
        run_with_mock_runner("fastchess", r#"spsa.py puct state.json --engine "$BEARFLY""#)
            .assert_fails_with(&["--features tune"]);
    }
}

#[test]
fn genfens_ignores_extra_arguments() {
    let generate = |command| run_command(&[command, "quit"], "").assert_success().stdout;
    assert_eq!(
        generate("genfens 2 seed 1 book None depth 8 --fast"),
        generate("genfens 2 seed 1 book None")
    );
}
