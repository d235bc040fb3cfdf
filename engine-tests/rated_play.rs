//! Play at a rating, `predict --elo`, and training the human model.

use std::fs;

use serde_json::Value;

use crate::harness::*;

const MATE_IN_ONE: &str = "8/4Kpk1/4b3/3q3p/8/1r6/8/8 b - - 5 76";

fn spawn_with_options(options: &[(&str, &str)]) -> Engine {
    let mut engine = Engine::spawn_process();
    for (name, value) in [("Seed", "1")].iter().chain(options) {
        engine.set_option(name, value);
    }
    engine
}

fn spawn_limited_engine(rating: &str) -> Engine {
    spawn_with_options(&[("UCI_LimitStrength", "true"), ("UCI_Elo", rating)])
}

fn collect_best_moves(engine: &mut Engine, fen: &str, count: usize) -> Vec<String> {
    let choose_move = |_| {
        let output = engine.run_search(&format!("ucinewgame\nposition fen {fen}\ngo nodes 3000"));
        output.assert_legal_output(fen);
        output.get_best_move().to_owned()
    };
    (0..count).map(choose_move).collect()
}

fn predict_rows(arguments: &[&str], input: &str) -> Vec<Value> {
    let output = run_command(&[&["predict", "--json"], arguments].concat(), input).assert_success();
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn openings_vary_as_peoples_do_in_every_mode() {
    run_in_every_mode(|mut engine| {
        engine.send_and_sync(
            "setoption name Seed value 1\nsetoption name UCI_LimitStrength value true",
        );
        let moves = collect_best_moves(&mut engine, START, 40);
        let counts = ["e2e4", "d2d4"].map(|uci| moves.iter().filter(|mv| *mv == uci).count());
        std::assert_matches!(counts, [15..34, 3..20]);
    });
}

#[test]
fn higher_rating_wins() {
    let game = play_game(
        START,
        [&mut spawn_limited_engine("900"), &mut spawn_limited_engine("2600")],
        100_000,
    );
    assert_eq!(game.describe_ending(), Some(("0-1", "checkmate")));
}

#[test]
fn club_player_mates_a_bare_king() {
    let moves = collect_best_moves(&mut spawn_limited_engine("1800"), MATE_IN_ONE, 20);
    let fen_after = |uci: &String| format!("{MATE_IN_ONE} moves {uci}\n");
    let rows = predict_rows(&[], &String::from_iter(moves.iter().map(fen_after)));
    assert!(rows.iter().filter(|row| row["game_over"] == "checkmate").count() >= 18, "{moves:?}");
    let engines = [&mut spawn_limited_engine("1200"), &mut Engine::spawn_process()];
    let game = play_game("8/8/8/4k3/8/8/8/3QK3 w - - 0 1", engines, 5000);
    assert_eq!(game.describe_ending(), Some(("1-0", "checkmate")));
}

#[test]
fn skill_level_and_opponent_select_a_rating() {
    let play_moves = |mut engine: Engine| collect_best_moves(&mut engine, START, 12);
    let (limited, unlimited) =
        (play_moves(spawn_limited_engine("1250")), play_moves(spawn_with_options(&[])));
    assert_ne!(limited, unlimited);
    let opponent = ("UCI_Opponent", "none 1250 human A. N. Other");
    for (options, expected) in [
        (&[("Skill Level", "5")][..], &limited),
        (&[("Skill Level", "20")], &unlimited),
        (&[opponent], &unlimited),
        (&[("MatchOpponent", "true"), opponent], &limited),
        (&[("MatchOpponent", "true"), ("UCI_Opponent", "GM none computer X")], &unlimited),
    ] {
        assert_eq!(&play_moves(spawn_with_options(options)), expected, "{options:?}");
    }
}

#[test]
fn analysis_is_never_limited() {
    for option in [("MultiPV", "3"), ("UCI_AnalyseMode", "true")] {
        let search = |mut engine: Engine| {
            engine.set_option(option.0, option.1);
            let output = engine.run_search("go depth 8");
            (output.get_scored_lines().count(), output.get_number("nodes"))
        };
        assert_eq!(search(spawn_limited_engine("600")), search(Engine::spawn_process()));
    }
    let mut engine = spawn_limited_engine("600");
    engine.send_line("go infinite");
    engine.read_until("info depth 10 ");
    engine.run_search("stop").assert_legal_output(START);
}

#[test]
fn human_timing_waits_until_stop() {
    let mut engine = spawn_with_options(&[("Skill Level", "5"), ("HumanTiming", "true")]);
    engine.send_line("go wtime 900000000 btime 900000000");
    engine.read_until("info depth 1 ");
    engine.assert_withholds_bestmove();
    engine.run_search("stop").assert_legal_output(START);
}

#[test]
fn predicted_probabilities_follow_the_rating_and_the_last_move() {
    let game = "1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0";
    let [weak, strong] = ["800", "2200"].map(|rating| predict_rows(&["--elo", rating], game));
    for row in &weak[..7] {
        let moves = row["moves"].as_object().unwrap();
        let shares = Vec::from_iter(moves.values().map(|share| share.as_f64().unwrap()));
        assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-4);
        assert!(
            shares
                .iter()
                .all(|&share| share <= moves[row["best"].as_str().unwrap()].as_f64().unwrap())
        );
    }
    let get_blunder_share = |rows: &[Value]| rows[5]["moves"]["g8f6"].as_f64().unwrap();
    assert!(get_blunder_share(&weak) > 2.0 * get_blunder_share(&strong));
    assert_eq!((&weak[6]["best"], &weak[7]["best"]), (&"h5f7".into(), &Value::Null));
    let without_history = predict_rows(&["--elo", "800"], weak[5]["fen"].as_str().unwrap());
    assert_ne!(without_history[0]["moves"], weak[5]["moves"]);
    run_command(&["predict", "--elo", "50"], START).assert_fails_with(&["600 to 3200"]);
}

#[test]
fn trained_model_learns_each_ratings_moves() {
    let directory = tempfile::tempdir().unwrap();
    let [games, model] = ["games.pgn", "model"].map(|name| directory.path().join(name));
    let format_game = |rating, moves| {
        format!(
            "[WhiteElo \"{rating}\"]\n[BlackElo \"{rating}\"]\n\n{moves} Nf3 Nf6 Ng1 Ng8 Nc3 Nc6 Nb1 Nb8 g3 g6 *\n\n"
        )
    };
    fs::write(&games, (format_game(900, "a4 a5") + &format_game(2200, "h4 h5")).repeat(15))
        .unwrap();
    let [games, model] = [&games, &model].map(|path| path_to_str(path));
    let train = |flags: &[&str]| {
        run_command(
            &[&["train", "--network", "human", "--data", games, "--out", model], flags].concat(),
            "",
        )
    };
    train(&["--width", "8"]).assert_fails_with(&["--width"]);
    train(&["--epochs", "25", "--batch-size", "16"]).assert_success();
    train(&[]).assert_fails_with(&["--overwrite"]);
    for (name, expected) in [(model, "30 rated games"), ("human", "98118 rated games")] {
        assert!(run_command(&["describe", name], "").assert_success().stdout.contains(expected));
    }
    for (rating, expected) in [("900", "a2a4"), ("2200", "h2h4")] {
        assert_eq!(
            predict_rows(&["--elo", rating, "--human-model", model], START)[0]["best"],
            expected
        );
    }
    let mut engine = spawn_with_options(&[("HumanModelPath", model), ("Skill Level", "2")]);
    let moves = collect_best_moves(&mut engine, START, 20);
    assert!(moves.iter().filter(|mv| *mv == "a2a4").count() >= 8, "{moves:?}");
    assert!(engine.set_option("HumanModelPath", games).contains("no human model is loaded"));
    assert_eq!(engine.run_search("go depth 1").get_best_move(), "0000");
}
