//! What changes the engine's choice on purpose: a book and a temperature.

use std::collections::BTreeSet;
use std::fs;

use crate::harness::*;

/// A book's entry. The keys below are those that the format's description lists, or python-chess's.
fn encode_book_entry(key: u64, mv: &str, weight: u16) -> Vec<u8> {
    let square = |at: usize| mv[at..at + 2].parse::<shakmaty::Square>().unwrap() as u16;
    let promotion = mv.get(4..5).map_or(0, |role| " nbrq".find(role).unwrap() as u16);
    let bits = square(2) | square(0) << 6 | promotion << 12;
    [&key.to_be_bytes()[..], &bits.to_be_bytes(), &weight.to_be_bytes(), &[0; 4]].concat()
}

fn collect_best_moves(engine: &mut Engine, position: &str, times: usize) -> Vec<String> {
    let mut choose = |_| {
        let answer = engine.run_search(&format!("position fen {position}\ngo nodes 2000"));
        answer.assert_legal_output(position);
        answer.get_best_move().to_owned()
    };
    (0..times).map(&mut choose).collect()
}

fn count_distinct(moves: &[String]) -> usize {
    moves.iter().collect::<BTreeSet<_>>().len()
}

#[test]
fn a_book_is_drawn_from_by_weight_and_its_special_moves_are_decoded() {
    let special = "4k3/1P6/8/8/8/8/8/R3K3 w Q - 0 1";
    let pinned_capturer = "4k3/8/8/K2pP2r/8/8/8/8 w - d6 0 2";
    let start = 0x463b_9618_1691_fc9c;
    let mut entries = [
        encode_book_entry(start, "a2a3", 9),
        encode_book_entry(start, "h2h3", 1),
        encode_book_entry(start, "g2g4", 0),
        encode_book_entry(start, "e2e5", 50),
        encode_book_entry(0x0ad9_9cd4_0070_18ff, "e1a1", 1),
        encode_book_entry(0x0ad9_9cd4_0070_18ff, "b7b8n", 1),
        encode_book_entry(0x2004_29d3_a5ab_9df1, "a5a4", 1),
    ];
    entries.sort();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("my book.bin");
    fs::write(&path, entries.concat()).unwrap();
    run_in_every_mode(|mut engine| {
        engine.send_and_sync(&format!(
            "setoption name Seed value 1\nsetoption name BookFile value {}",
            path_to_str(&path)
        ));
        assert!(!engine.run_search("go depth 2").contains_text("book"));
        engine.set_option("OwnBook", "true");
        let drawn = collect_best_moves(&mut engine, START, 60);
        let count = |mv| drawn.iter().filter(|drawn| *drawn == mv).count();
        assert!(
            count("a2a3") + count("h2h3") == 60 && (1..15).contains(&count("h2h3")),
            "{drawn:?}"
        );
        assert!(
            engine
                .run_search(&format!("position fen {special}\ngo depth 1"))
                .contains_text("book e1c1 1 b7b8n 1")
        );
        assert!(
            engine
                .run_search(&format!("position fen {pinned_capturer}\ngo depth 1"))
                .contains_text("book a5a4 1")
        );
        assert!(!engine.run_search("position startpos\ngo infinite\nstop").contains_text("book"));
    });
}

#[test]
fn invalid_book_is_reported_and_search_continues() {
    let (directory, mut engine) = (tempfile::tempdir().unwrap(), Engine::spawn_process());
    engine.set_option("OwnBook", "true");
    let unsorted = [encode_book_entry(2, "e2e4", 1), encode_book_entry(1, "e2e4", 1)].concat();
    for (index, (bytes, cause)) in
        [(&[][..], "empty"), (&[0; 17], "multiple of 16"), (&unsorted, "out of order")]
            .into_iter()
            .enumerate()
    {
        let path = directory.path().join(index.to_string());
        fs::write(&path, bytes).unwrap();
        assert!(engine.set_option("BookFile", path_to_str(&path)).contains(cause));
        engine.run_search("go depth 2").assert_legal_output(START);
    }
}

#[test]
fn temperature_sampling_is_reproducible_by_seed() {
    for network in NETWORKS {
        let drawn = |temperature: &str, seed: &str| {
            let mut engine = Engine::spawn_configured(network, false);
            engine.set_option("Temperature", temperature);
            engine.set_option("Seed", seed);
            collect_best_moves(&mut engine, START, 40)
        };
        assert_eq!(count_distinct(&drawn("0", "0")), 1);
        assert!(
            count_distinct(&drawn("100", "7")) > 2 && count_distinct(&drawn("100000", "7")) > 12
        );
        assert_eq!(drawn("100", "7"), drawn("100", "7"));
        assert_ne!(drawn("100000", "0"), drawn("100000", "0"));
    }
}
