use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;
use crate::formats::{MAX_LINE_BYTES, read_numbered_lines};
use crate::game::Game;
use crate::game::testing::generate_random_positions;

const FEN: &str = "4k3/pppppppp/8/8/8/8/PPPPPPPP/4K1R1 w K - 0 1";
const BEFORE_CASTLING: &str = "1. e4 e5 2. Nf3 Nf6 3. Bc4 Bc5";

fn read_games(text: &str) -> Vec<Result<Game, String>> {
    let games = PgnReader::new(read_numbered_lines(text.as_bytes()));
    games
        .map(|game| {
            game.map(|(_, game)| game).map_err(|error| format!("{}: {:#}", error.line, error.cause))
        })
        .collect()
}

/// Returns each game's final FEN, or its error.
fn read_final_fens(text: &str) -> Vec<String> {
    let to_fen = |game: Game| game.get_position().to_fen();
    read_games(text).into_iter().map(|game| game.map_or_else(|error| error, to_fen)).collect()
}

fn create_random_games(count: usize) -> Vec<Game> {
    let rng = &mut Pcg64::seed_from_u64(1);
    let create_game = |(index, position)| {
        let mut game = Game::new(if index % 2 == 0 { position } else { Default::default() });
        game.tags = vec![("White".into(), "A \"B\"] \\ É".into()), ("Result".into(), "1-0".into())];
        for ply in 0..rng.random_range(0..60) {
            if rng.random_bool(0.1) {
                let comment = ["[%clk 1] 1. e4 (", "} 0-1", "", "% ;"].choose(rng).unwrap();
                game.notes.push((ply, crate::game::Note::Comment(comment.to_string())));
            }
            let Some(&mv) = game.get_position().list_legal_moves().choose(rng) else { break };
            if rng.random_bool(0.97) || game.make_null_move().is_none() {
                game.make_move(mv);
            }
        }
        game
    };
    generate_random_positions(40, 7 * count)
        .into_iter()
        .step_by(7)
        .enumerate()
        .map(create_game)
        .collect()
}

#[test]
fn written_games_read_back_unchanged() {
    let games = create_random_games(300);
    let actual_games = read_games(&games.iter().map(format_game).collect::<String>());
    assert_eq!(actual_games.len(), games.len());
    for (actual, expected) in actual_games.into_iter().map(Result::unwrap).zip(games) {
        assert_eq!(
            actual.get_initial_position().to_fen(),
            expected.get_initial_position().to_fen()
        );
        assert_eq!((actual.get_moves(), &actual.notes), (expected.get_moves(), &expected.notes));
        assert_eq!(actual.tags[..2], expected.tags);
    }
}

/// A deleted or replaced token can leave another valid game, which no reader can detect. So the
/// corruption is a foreign character in any token, or the loss of a move that a number follows.
#[test]
fn game_with_one_corrupt_token_is_unchanged_or_rejected() {
    let rng = &mut Pcg64::seed_from_u64(2);
    for mut game in create_random_games(150) {
        game.notes.clear();
        let text = format_game(&game);
        let tokens: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
        for index in 0..tokens.len() {
            let mut token: Vec<char> = tokens[index].chars().collect();
            let is_move = !token[0].is_ascii_digit() && tokens[..index].contains(&"\n");
            if is_move && index + 5 < tokens.len() && rng.random() {
                token.clear();
            } else {
                let foreign = *['z', 'é', '&', '"', '[', ']', '{', '}', '(', ')', '\u{fffd}']
                    .choose(rng)
                    .unwrap();
                token.insert(rng.random_range(0..token.len()), foreign);
            }
            let corrupted =
                [tokens[..index].concat(), String::from_iter(token), tokens[index + 1..].concat()]
                    .concat();
            let games = read_games(&corrupted);
            if games.iter().all(Result::is_ok) {
                let actual: Vec<_> = games
                    .iter()
                    .flatten()
                    .map(|game| (game.get_initial_position().to_fen(), game.get_moves()))
                    .collect();
                assert_eq!(
                    actual,
                    [(game.get_initial_position().to_fen(), game.get_moves())],
                    "{corrupted}"
                );
            }
        }
    }
}

#[test]
fn irregular_text_gives_the_intended_games() {
    let castled = format!("{BEFORE_CASTLING} 4. O-O O-O *");
    let from_fen = format!("[FEN \"{FEN}\"]\n1. e4 *");
    for (text, expected) in [
        (
            format!("[White \"Ann \"Rook\" Lee\"]\n[Event \"12\" clock\"]\n{from_fen}"),
            &from_fen[..],
        ),
        (format!("[Site \"C:\\\"]\n[ FEN \"{FEN}\" ]\n1. e4"), &from_fen),
        (format!("[Variant \"Fischer Random\"]{from_fen}"), &from_fen),
        (format!("{BEFORE_CASTLING} 4. О-О O\u{2011}O"), &castled),
        (format!("{BEFORE_CASTLING} 4. OO 0-0 *"), &castled),
        (format!("[Result \"0-0\"]\n{BEFORE_CASTLING} 4. 0-0 0-0 0-0"), &castled),
        (
            "[Result \"0-0\"]\n1. e4 e5 0-0\n\n[Event \"b\"]\n1. d4 d5".into(),
            "1. e4 e5 * 1. d4 d5 *",
        ),
        ("1. e4 e5\n\n1. d4 d5".into(), "1. e4 e5 * 1. d4 d5 *"),
        ("1. e4\n1. d4".into(), "1. e4 * 1. d4 *"),
        ("1. e4 e5 1–0 1. d4 d5 ½—½".into(), "1. e4 e5 * 1. d4 d5 *"),
        ("[Event \"a\"] 1. e4 e5 1-0 [Event \"b\"] 1. d4 d5 0-1".into(), "1. e4 e5 * 1. d4 d5 *"),
        (
            "1. e4 a6 2. e5 d5 3. exd6ep * 1.e4 a6 2.e5 d5 3.exd6e.p. *".into(),
            &"1. e4 a6 2. e5 d5 3. exd6 * ".repeat(2),
        ),
        (
            "1.e4!?$1 (1. d4 (1. c4 1-0) d5) 1…e5 +- ; Nc3\n%Nc3\n2 Nf3± 2. ... Nc6 1-0 {end}"
                .into(),
            "1. e4 e5 2. Nf3 Nc6",
        ),
        ("[Variant \"Odds Chess\"]\n\n[Date \"?\"]\n\ne2e4\n\ne7e5 g1f3".into(), "1. e4 e5 2. Nf3"),
    ] {
        let expected = read_final_fens(expected);
        assert!(expected.iter().all(|fen| !fen.contains(':')), "{expected:?}");
        assert_eq!(read_final_fens(&text), expected, "{text}");
    }
}

#[test]
fn spaced_ellipsis_is_for_black_and_tags_alone_are_a_game() {
    assert_eq!(read_final_fens("1. ... e4 *"), ["1: `1...` is for Black, but White is to move"]);
    let game = read_games("[Event \"forfeit\"]\n1-0").remove(0).unwrap();
    assert_eq!((game.get_moves().len(), game.get_tag("Result")), (0, Some("1-0")));
    assert_eq!(
        read_games("[Event \"unplayed\"]").remove(0).unwrap().get_tag("Event"),
        Some("unplayed")
    );
}

#[test]
fn standard_variant_drops_a_stale_castling_right() {
    let is_chess960 =
        |tag| read_games(&format!("{tag}[FEN \"{FEN}\"] *")).remove(0).unwrap().is_chess960();
    assert!(
        is_chess960("")
            && !is_chess960("[Variant \"Standard\"]")
            && !is_chess960("[Variant \"Classical\"]")
    );
}

#[test]
fn error_has_its_line_and_the_next_game_is_read() {
    let long_game = "Nf3 Nf6 Ng1 Ng8\n".repeat(5001);
    let long_line = format!("1. e4\n{}\n2. Nf3 *", "e5 ".repeat(MAX_LINE_BYTES));
    for (game, expected) in [
        ("1. e4\ne5 2. Ke3 Nc6 *", "4: cannot play `Ke3`"),
        ("1. e4\nSf6 2. e5 *", "4: `Sf6` is not a move"),
        ("1. e4 resigns", "3: `resigns` is not a move"),
        ("1. e4 (1. Zz9) e5", "3: `Zz9` is not a move"),
        ("1. e4 e5 3. Nf3", "3: the move number is 3, expected 2"),
        ("1. e4 e5 2... Nf3", "3: `2...` is for Black"),
        ("1. e4\n{ open", "4: a comment is never closed"),
        ("1. e4 ( 1. d4", "1: a variation is never closed"),
        ("1. e4 ) e5", "3: `)` closes no variation"),
        ("[FEN 8/8]\n[Site \"x\"]\n1. e4 *", "3: `[FEN 8/8]` is not a tag"),
        ("[SetUp \"1\"]\n1. e4 *", "1: the SetUp tag is 1"),
        ("[Variant \"Capahouse960\"]\n1. e4 *", "1: the variant `Capahouse960` is not chess"),
        ("[FEN \"4k3/8/8/8/8/8/8/4K3[Qq] w - - 0 1\"]\n*", "1: bad FEN"),
        ("[FEN \"4k3/8/8/8/8/8/8/4K3 w - - 3+3 0 1\"]\n*", "1: bad FEN"),
        (&long_game, "5003: the game is longer"),
        (&long_line, "4: the line is longer"),
    ] {
        let actual = read_final_fens(&format!("[Event \"a\"]\n\n{game}\n[Event \"b\"]\n1. d4 *"));
        assert!(actual.len() == 2 && actual[0].starts_with(expected), "{actual:?}");
        assert_eq!(actual[1..], read_final_fens("1. d4"));
    }
}

#[test]
fn text_that_is_not_pgn_is_an_error() {
    for text in ["<html><body>Not found</body></html>", "{\"fen\": \"x\"}\n", "1\0.\0 \0e\x004\0"] {
        std::assert_matches!(read_games(text)[..], [Err(_)], "{text}");
    }
    assert!(read_games("\n").is_empty());
}

#[test]
fn annotations_survive_reading_and_writing() {
    let text = "[Variant \"Standard\"]\n\n{Start} 1. e4!? $14 {A\nB} (1. d4?! {C} d5 (1... ♞f6 ∞) 2. c4) \
        (1. c4) e5 ± 2. Qh5 Nc6 3. Qxf7+?? → *";
    let expected = "[Variant \"Standard\"] [Result \"*\"]  { Start } 1. e4 $5 $14 { A B } \
        ( 1. d4 $6 { C } d5 ( 1... Nf6 $13 ) 2. c4 ) ( 1. c4 ) 1... e5 $16 2. Qh5 Nc6 \
        3. Qxf7+ $4 { → } *  ";
    let written = format_game(&read_games(text).remove(0).unwrap());
    assert_eq!(written.replace('\n', " "), expected);
    assert_eq!(format_game(&read_games(&written).remove(0).unwrap()), written);
}
