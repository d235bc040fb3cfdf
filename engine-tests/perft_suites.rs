//! Published move counts, through our own move generator.

use std::fs;

use bearfly::formats::{Castling, parse_fen};
use bearfly::game::count_leaf_nodes;

use crate::harness::*;

/// Checks one published count, unless it is above `max_count`. Returns how many were checked.
fn check_count(fen: &str, depth: &str, count: &str, max_count: u64) -> usize {
    let count: u64 =
        count.trim_matches(|c: char| c.is_whitespace() || c.is_control()).parse().unwrap();
    if count <= max_count {
        let position = parse_fen(fen, Castling::Chess960).unwrap();
        assert_eq!(
            count_leaf_nodes(&position, depth.parse().unwrap(), &|| false),
            Some(count),
            "{fen} at depth {depth}"
        );
    }
    usize::from(count <= max_count)
}

#[test]
fn the_perft_command_counts_castling_en_passant_and_promotion() {
    let kiwipete = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -";
    assert!(
        run_command(&["perft", "4", kiwipete], "")
            .assert_success()
            .stdout
            .contains("Nodes searched: 4085603\n")
    );
    assert!(
        run_command(&["perft"], "").assert_success().stdout.contains("Nodes searched: 4865609\n")
    );
    run_command(&["perft", "2", "8/8"], "").assert_fails_with(&["bad FEN"]);
}

#[test]
#[ignore = "needs the shared data"]
fn the_published_suites_agree() {
    for (suite, max_count) in [
        ("standard", 5_000_000),
        ("chess960", 1_000_000),
        ("special-moves", 5_000_000),
        ("marcel", 100_000),
        ("double-checks", 5_000_000),
        ("en-passant", 300_000),
    ] {
        let mut checked = 0;
        for line in fs::read_to_string(get_shared_path(&format!("suites/perft/{suite}.epd")))
            .unwrap()
            .lines()
        {
            let mut parts = line.split(';');
            let fen = parts.next().unwrap();
            for (depth, count) in
                parts.filter_map(|part| part.trim().strip_prefix('D')?.split_once(' '))
            {
                checked += check_count(fen, depth, count, max_count);
            }
        }
        assert!(checked > 50, "{suite}: {checked}");
    }
    let (mut fen, mut checked) = ("", 0);
    let tricky = fs::read_to_string(get_shared_path("suites/perft/tricky.perft")).unwrap();
    for line in tricky.lines() {
        fen = line.strip_prefix("epd ").unwrap_or(fen);
        if let Some((depth, count)) =
            line.strip_prefix("perft ").and_then(|rest| rest.split_once(' '))
        {
            checked += check_count(fen, depth, count, 5_000_000);
        }
    }
    assert!(checked > 50);
}
