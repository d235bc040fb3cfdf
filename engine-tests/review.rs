//! `bearfly review`.

use std::fs;

use bearfly::formats::pgn::PgnReader;
use bearfly::formats::read_numbered_lines;
use bearfly::game::{Game, Note};

use crate::harness::*;

const GAME: &str = r#"[White "<b>Ann</b>"]
[Black "Bob"]
[BlackElo "900"]
[Variant "Standard"]
[Result "1-0"]

1. e4! { </script> [%clk 0:03:00] } (1. d4 d5 (1... Nf6)) e5 2. Bc4 Nc6 3. Qh5 Nf6 4. Qxf7# 1-0

"#;

fn read_games(text: &str) -> Vec<Game> {
    PgnReader::new(read_numbered_lines(text.as_bytes())).map(|game| game.unwrap().1).collect()
}

fn review_games(flags: &[&str], input: &str) -> String {
    run_command(&[&["review", "--nodes", "3000"], flags].concat(), input).assert_success().stdout
}

#[test]
fn review_keeps_the_game_and_explains_its_blunder() {
    let output = review_games(&[], GAME);
    let (original, reviewed) = (read_games(GAME).remove(0), read_games(&output).remove(0));
    assert_eq!((&reviewed.tags, reviewed.get_moves()), (&original.tags, original.get_moves()));
    assert!(original.notes.iter().all(|note| reviewed.notes.contains(note)), "{output}");
    assert_eq!(output.matches("[%eval ").count(), 6);
    let notes =
        Vec::from_iter(reviewed.notes.iter().filter(|note| note.0 == 6).map(|note| &note.1));
    let [Note::Glyph(4), Note::Comment(comment), Note::Variation(_)] = notes[..] else {
        panic!("{output}")
    };
    assert!(
        comment.starts_with("[%eval #1] Blunder. It allows mate in 1: 4. Qxf7#. About"),
        "{comment}"
    );
    assert!(comment.contains("% of players rated 900 would find"), "{comment}");
    assert_eq!(review_games(&["--threads", "1"], GAME), output);
    assert_eq!(read_games(&review_games(&[], &output))[0].notes.len(), reviewed.notes.len());
}

#[test]
fn player_selects_games_and_moves() {
    let other_game = "[White \"Cy\"]\n[Result \"*\"]\n\n1. f3 e5 2. g4 *\n\n";
    let games = format!("{other_game}{GAME}");
    let output = review_games(&["--player", "bob"], &games);
    assert!(output.starts_with(other_game) && output.contains("$4"), "{output}");
    assert!(!review_games(&["--player", "<b>Ann</b>"], &games).contains("$4"));
    run_command(&["review", "--player", "Dee"], &games).assert_fails_with(&["no game", "Dee"]);
}

#[test]
fn bad_game_is_reported_and_the_others_are_reviewed() {
    let output = run_command(
        &["review", "--depth", "2"],
        &format!("1. e4 Ke3 *\n\n1. e4 -- 2. d4 *\n\n{GAME}"),
    );
    assert_eq!(read_games(&output.stdout).len(), 2);
    output.assert_fails_with(&[":1", "Ke3"]);
    let long_comments = format!("{{ {} }}\n", "x".repeat(1000)).repeat(1100);
    run_command(&["review"], &format!("1. e4 {long_comments} *"))
        .assert_fails_with(&["exceed the limit"]);
}

#[test]
fn page_escapes_text_and_replaces_only_an_earlier_page() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("review.html");
    for _ in 0..2 {
        review_games(&["--html", path_to_str(&path)], GAME);
    }
    let page = fs::read_to_string(&path).unwrap();
    assert!(page.contains("&lt;b&gt;Ann") && !page.contains("<b>") && !page.contains("%clk"));
    assert_eq!((page.matches("</script>").count(), page.matches(" data-fen=").count()), (1, 8));
    fs::write(&path, GAME).unwrap();
    run_command(&["review", "--html", path_to_str(&path)], GAME)
        .assert_fails_with(&["not an earlier review"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), GAME);
}
