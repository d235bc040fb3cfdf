use proptest::prelude::*;

use super::*;
use crate::game::Position;
use crate::game::testing::create_seeded_config;

const BOARD: &str = "4k3/8/8/8/8/8/8/4K2R w K -";

fn parse_records(text: &[u8]) -> Vec<Record> {
    read_records(text, None).collect()
}

/// Each record's FEN, or its line and error.
fn read_fens(text: impl AsRef<[u8]>) -> Vec<String> {
    let displayed = |Record { line, content }| {
        content.map_or_else(|error| format!("{line}: {error:#}"), |(position, _)| position.to_fen())
    };
    parse_records(text.as_ref()).into_iter().map(displayed).collect()
}

fn parse_last_record(text: &str) -> (Position, Annotation) {
    parse_records(text.as_bytes()).pop().unwrap().content.unwrap()
}

#[test]
fn counters_come_from_fields_or_operations() {
    for (tail, counters) in [
        ("", "0 1"),
        (" 7 30", "7 30"),
        (" 7 30 bm Rh8+; id \"x\";", "7 30"),
        (" bm Rh8+; hmvc 7; fmvn 30;", "7 30"),
        (" fmvn 30;", "0 30"),
        (" c0 \"a; hmvc 9;\";", "0 1"),
        ("; bm Rh8 +; id x;\0", "0 1"),
        (" - bm Rh8+;", "0 1"),
        (" 7 30;D1 15", "7 30"),
    ] {
        assert_eq!(read_fens(format!("{BOARD}{tail}")), [format!("{BOARD} {counters}")], "{tail}");
    }
    assert!(read_fens(format!("{BOARD} -3 30"))[0].starts_with("1: bad FEN"));
}

#[test]
fn best_moves_are_read_from_irregular_operations() {
    for tail in [
        " bm Rh8+ O-O;",
        " - bm Rh8+, e1g1;",
        " ; bm Rh8 + 0-0 ; id x",
        " bm Rh8 O-O id \"a1\";",
        " id \"a\" bm Rh8 O-O;",
        " BM Rh8 O-O;",
    ] {
        let (position, Annotation::Operations(operations)) =
            parse_last_record(&format!("{BOARD}{tail}"))
        else {
            panic!("{tail}")
        };
        let expected = ["h1h8", "e1g1"].map(|uci| position.parse_uci_move(uci).unwrap());
        assert_eq!(operations.parse_moves("bm", &position).unwrap(), expected, "{tail}");
    }
}

#[test]
fn encodings_and_line_endings_do_not_change_records() {
    for clean in [
        format!("{BOARD} id \"Échecs\";\n{BOARD}\n"),
        format!("name,fen,score\n\"É, \"\"x\"\"\ny\",{BOARD},1\nz,{BOARD},2\n"),
        "[White \"É\"]\n[Black \"B\"]\n1. e4 {a\n[%clk 1]} e5\n2. Nf3 *\n".into(),
    ] {
        let text = format!("\u{feff}\r\n{}", clean.replace('\n', " \r\n\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1: Vec<u8> = clean.chars().map(|c| c as u8).collect();
        assert!(
            read_fens(&clean).len() >= 2 && read_fens(&clean).iter().all(|fen| !fen.contains(':'))
        );
        for bytes in [text.as_bytes(), &utf16, &latin1, text.replace('\n', "").as_bytes()] {
            assert_eq!(read_fens(bytes), read_fens(&clean));
        }
    }
}

fn get_label(text: &str) -> Option<ScoreLabel> {
    match parse_last_record(text).1 {
        Annotation::Label(score, ..) => score,
        _ => None,
    }
}

#[test]
fn game_gives_its_mainline_up_to_an_error() {
    let fens = read_fens("1. e4 e5 2. Nf3");
    assert_eq!((fens.len(), &fens[0]), (4, &Position::default().to_fen()));
    assert_eq!(read_fens("1. e4 e5 2. Nf3 Ke3 3. d4")[..4], fens);
    assert_eq!(
        read_fens(format!("[FEN \"{BOARD} 3 9\"]\n9. Rh2 Z0 10. -- *"))[3],
        "4k3/8/8/8/8/8/7R/4K3 b - - 6 10"
    );
}

#[test]
fn text_after_a_fen_is_read_or_rejected() {
    assert_eq!(
        read_fens(format!("{BOARD} 0 1 moves h1h2 Ke7")),
        ["8/4k3/8/8/8/8/7R/4K3 w - - 2 2"]
    );
    assert_eq!(read_fens(format!("\"{BOARD} 0 1\"")), read_fens(BOARD));
    for (tail, cause) in [
        (" 135", "may be a score"),
        (" 0 1 35", "not an EPD opcode"),
        (" 0 1 | 35", "expected `FEN |"),
        (" moves h1h9", "not a move"),
    ] {
        assert!(read_fens(format!("{BOARD}{tail}"))[0].contains(cause), "{tail}");
    }
    for separator in [" 0 1 ", " id x; ", " bm Rh8 "] {
        assert_eq!(
            read_fens(format!("\n{BOARD} id 1;\n{BOARD}{separator}{BOARD}"))[1],
            "3: the line has a second FEN"
        );
    }
    assert_eq!(read_fens(format!("{{\"fen\": \"{BOARD}\"}}")), read_fens(BOARD));
    assert!(
        read_fens(BOARD.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())[0]
            .contains("UTF-16")
    );
}

#[test]
fn score_columns_and_units_are_recognised() {
    use ScoreLabel::*;
    for (text, expected) in [
        (format!("{BOARD},-1.5"), Some(Unlabelled(-1.5))),
        (format!("sep=;\nScore;FEN\n−1,5;\"{BOARD}\""), Some(Unlabelled(-1.5))),
        (format!("\tfen\tscore\n0\t{BOARD}\t-1.5"), Some(Unlabelled(-1.5))),
        (format!("fen,pawns\n{BOARD},999"), Some(Centipawns(99_900.0))),
        (format!("FEN,Evaluation\n{BOARD},+56"), Some(Centipawns(56.0))),
        (format!("FEN,Evaluation\n{BOARD},#-1"), Some(Mate(shakmaty::Color::Black, 1))),
        (format!("fen,cp,mate\n{BOARD},,3"), Some(Mate(shakmaty::Color::White, 3))),
        (format!("eval,fen\n#-1,{BOARD}"), Some(Mate(shakmaty::Color::Black, 1))),
        (format!("{BOARD} 0 1 | 35 | 1.0"), Some(Centipawns(35.0))),
        (format!("{BOARD} 0 1 [1.0] -35"), Some(Centipawns(-35.0))),
        (format!("# fen,result\n{BOARD},1"), None),
        (format!("1,{BOARD}"), None),
        (format!("#-1,{BOARD}"), None),
        (format!("fen,score\n{BOARD},"), None),
    ] {
        assert_eq!(get_label(&text), expected, "{text}");
    }
    let black = shakmaty::Color::Black;
    assert!(
        Unlabelled(-120.0)
            .to_centipawns(black, 1.0)
            .unwrap_err()
            .to_string()
            .contains("implausible")
    );
    assert_eq!(Unlabelled(-128.0).to_centipawns(black, 0.25).unwrap(), 3200.0);
}

#[test]
fn title_is_skipped_only_above_a_header() {
    let count_errors = |text: String| {
        read_records(text.as_bytes(), Some(TextFormat::Csv))
            .filter(|record| record.content.is_err())
            .count()
    };
    assert_eq!(count_errors(format!("My positions; 2026\n\nfen,score\n{BOARD},1")), 0);
    assert_eq!(count_errors(format!("board,result\n{BOARD},1")), 1);
}

#[test]
fn tables_hold_puzzles_or_labelled_moves() {
    let row = format!("{BOARD},h1h8 e8e7,1500");
    for table in [
        row.clone(),
        format!("1500.0,h1h8 e8e7,{BOARD}"),
        format!("id,{row},80,fork"),
        format!("FEN,Moves,Rating\n{row}"),
    ] {
        std::assert_matches!(
            parse_last_record(&table).1,
            Annotation::Puzzle { rating: Some(1500), .. },
            "{table}"
        );
    }
    std::assert_matches!(
        parse_last_record(&format!("fen,moves\n{BOARD},Rh8+")).1,
        Annotation::Label(None, Some(_), _)
    );
}

#[test]
fn table_error_has_its_line_and_later_rows_are_read() {
    let actual = read_fens(format!(
        "fen,score,note\n{BOARD},1,5,x\n{BOARD},x\n{BOARD},2,\"stray\n{BOARD},2,12\"\n{BOARD},2,\"a\nb\"\n\"{BOARD},2"
    ));
    let expected = [
        "2: more than 3 columns",
        "3: the score `x`",
        "4: a quote is never",
        BOARD,
        BOARD,
        "8: a quote is never",
    ];
    assert!(
        actual.len() == 6
            && actual.iter().zip(expected).all(|(actual, prefix)| actual.starts_with(prefix)),
        "{actual:?}"
    );
}

#[test]
fn overlong_line_is_rejected_and_the_next_is_read() {
    for header in ["", "fen\n"] {
        let actual = read_fens(format!(
            "{header}{BOARD} {}\n{BOARD}\n",
            "x".repeat(3 * crate::formats::MAX_LINE_BYTES)
        ));
        assert!(actual[0].contains(": the line is longer") && actual[1].starts_with(BOARD));
    }
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn epd_error_affects_one_line(noise in prop::collection::vec(9..=255u8, 0..60)) {
        let padding = [b'\n'; 512];
let bytes = [BOARD.as_bytes(), &padding, BOARD.as_bytes(), b" ", &noise, b"\n", BOARD.as_bytes()];
        prop_assert_eq!(read_fens(bytes.concat()).pop(), Some(format!("{BOARD} 0 1")));
    }

    #[test]
    fn pgn_error_affects_one_game(noise in r#"(e4|e5|Nf3|O-O|--|1-0|[0-9\[\]{}();%"$.\n ]|\PC){0,40}"#) {
        let actual = read_fens(format!("[Event \"a\"]\n{noise}\n[Event \"b\"]\n1. d4 *"));
        // A stray `[` before the second game may be one of its tags, damaged.
prop_assert!(actual.ends_with(&read_fens("1. d4")) || actual[actual.len() - 1].ends_with("is not a tag"), "{actual:?}");
    }
}
