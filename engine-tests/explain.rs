//! `bearfly explain`.

use crate::harness::*;

/// The texts that follow a marker.
fn find_texts_after<'a>(picture: &'a str, marker: &str) -> Vec<&'a str> {
    let text = |rest: &'a str| rest.split_once('>').unwrap().1.split_once('<').unwrap().0;
    picture.split(marker).skip(1).map(text).collect()
}

#[test]
fn the_picture_has_an_arrow_for_each_best_move() {
    for network in NETWORKS {
        let arrows = |fen| {
            run_command(&["explain", "--model", network, fen], "")
                .assert_success()
                .stdout
                .matches("<path")
                .count()
        };
        assert_eq!(
            [START, "7k/8/8/8/8/8/8/K5R1 b", "7k/5Q2/8/8/8/8/8/K7 b"].map(arrows),
            [5, 1, 0]
        );
    }
    run_command(&["explain", "nonsense"], "").assert_fails_with(&["bad FEN"]);
}

#[test]
fn diagram_shows_piece_values_or_node_activity() {
    let picture = run_command(&["explain", "3qk3/p7/8/8/8/8/P7/3QK3", "w", "-", "-"], "")
        .assert_success()
        .stdout;
    let piece_values: Vec<f32> =
        find_texts_after(&picture, "#7a1010").iter().map(|text| text.parse().unwrap()).collect();
    assert!(
        matches!(piece_values[..], [queen, pawn, _, black_queen] if queen > pawn && black_queen > 3.0),
        "{piece_values:?}"
    );
    let picture = run_command(&["explain", "--model", "flynet"], "").assert_success().stdout;
    assert!(
        picture.contains(">hidden<")
            && picture.contains("<title>e4: ")
            && !picture.contains("optic")
    );
    assert_eq!(picture.matches("#e8820c").count(), 3 * 3 + 64);
    let random_graph =
        run_command(&["explain", "--model", path_to_str(&get_small_flynet_path())], "");
    assert_eq!(random_graph.assert_success().stdout.matches("#e8820c").count(), 3 * 4);
}

#[test]
#[cfg(unix)]
fn model_path_is_escaped() {
    let directory = tempfile::tempdir().unwrap();
    let model = directory.path().join("<script>&");
    std::os::unix::fs::symlink(get_small_flynet_path(), &model).unwrap();
    let picture =
        run_command(&["explain", "--model", path_to_str(&model)], "").assert_success().stdout;
    assert!(picture.contains("&lt;script&gt;&amp;") && !picture.contains("<script"));
}

#[test]
fn search_lists_a_mate_in_one_first() {
    for flags in
        [&[][..], &["--model", "flynet", "--nodes", "200"], &["--model", "nnue", "--depth", "2"]]
    {
        let arguments = [&["explain", "6k1/5ppp/8/8/8/8/8/Rn5K w"], flags].concat();
        let picture = run_command(&arguments, "").assert_success().stdout;
        assert_eq!(find_texts_after(&picture, r#"y="25""#)[..2], ["Ra8#", "#1"]);
    }
}
