//! The data and the figures of `datagen`, `train` and `evaluate` do not mislead.

use std::collections::HashSet;
use std::fs;

use bearfly::data::{DataSource, Dataset};

use crate::datagen::run_datagen;
use crate::harness::*;
use crate::training::{TINY_FLYNET, create_workspace, run_train};

#[test]
fn settings_that_cannot_work_are_refused() {
    let (directory, data) = create_workspace();
    run_train(&data, directory.path(), "flynet --steps 2")
        .assert_fails_with(&["no input reaches the readout"]);
    run_datagen(directory.path(), "--option Hash=0")
        .assert_fails_with(&["Hash", "does not accept"]);
    run_datagen(directory.path(), "--sampler leaves --option Network=flynet --option Search=false")
        .assert_fails_with(&["cannot label leaves"]);
}

#[test]
fn manifests_identify_the_teacher_and_the_training_data() {
    let directory = tempfile::tempdir().unwrap();
    let [data, other, model] = ["data", "other", "model"].map(|name| directory.path().join(name));
    run_datagen(&data, "--positions 300").assert_success();
    let shard = data.join("shard-1-000000.binpack");
    assert_eq!(
        read_json(&shard.with_extension("json"))["teacher_sha256"]["program"]
            .as_str()
            .map(str::len),
        Some(64)
    );

    run_train(&data, &model, &format!("{TINY_FLYNET} --epochs 1")).assert_success();
    let config = read_json(&model.join("flynet-config.json"));
    assert!(config["teacher_labels"].as_str().unwrap().starts_with("Bearfly"));
    assert_eq!(config["pretrained_weights_used"], false);
    run_datagen(&other, "--positions 300 --option Network=stockbear").assert_success();
    let is_called_training_data = |path| {
        run_command(&["evaluate", "--model", path_to_str(&model), path_to_str(path)], "")
            .assert_success()
            .stdout
            .contains("training data")
    };
    assert_eq!([&shard, &other].map(|path| is_called_training_data(path)), [true, false]);

    let error = DataSource::open_paths(&[data.clone(), other], 1.0).err().unwrap();
    assert!(format!("{error:#}").contains("another scale"));
    assert_eq!(DataSource::open_paths(&[data, shard], 1.0).unwrap().get_files().len(), 1);
}

#[test]
fn embedded_manifests_name_the_teacher_and_the_commit() {
    for network in NETWORKS {
        let manifest =
            read_json(&get_repository_path(&format!("models/{network}/results/release.json")));
        assert!(manifest["provenance"].as_str().unwrap().contains("model-labelled by Stockfish"));
        assert_eq!(manifest["commit"].as_str().map(str::len), Some(40));
    }
}

#[test]
fn different_seeds_share_few_positions() {
    let [first, second] = [1, 2].map(|seed| {
        let directory = tempfile::tempdir().unwrap();
        run_datagen(directory.path(), &format!("--positions 6000 --seed {seed}")).assert_success();
        read_samples(directory.path())
            .iter()
            .map(|sample| sample.to_board())
            .collect::<HashSet<_>>()
    });
    assert!(first.intersection(&second).count() < 30);
}

#[test]
fn leaves_have_legal_moves_and_declare_that_they_have_no_results() {
    let directory = tempfile::tempdir().unwrap();
    run_datagen(directory.path(), "--sampler leaves --positions 100").assert_success();
    let shard = directory.path().join("shard-1-000000.binpack");
    assert_eq!(read_json(&shard.with_extension("json"))["has_results"], false);
    // Without the manifest, the stored moves are read as another trainer reads them.
    fs::remove_file(shard.with_extension("json")).unwrap();
    assert!(
        read_samples(&shard)
            .iter()
            .all(|sample| sample.to_position().unpack_legal_move(sample.best).is_some())
    );
}

#[test]
fn consecutive_positions_are_held_out_together() {
    let directory = tempfile::tempdir().unwrap();
    run_datagen(directory.path(), "--positions 8000").assert_success();
    let (samples, table) = (read_samples(directory.path()), directory.path().join("games.csv"));
    let rows = samples.iter().map(|sample| format!("{},0.5\n", sample.to_position().to_fen()));
    fs::write(&table, String::from("fen,score\n") + &rows.collect::<String>()).unwrap();
    for path in [table, directory.path().join("shard-1-000000.binpack")] {
        let dataset =
            Dataset::from_source(DataSource::open_paths(&[path], 1.0).unwrap(), false, 1 << 20)
                .unwrap();
        let held_out: HashSet<_> =
            dataset.get_validation_set().iter().map(|sample| sample.to_board()).collect();
        let is_held_out =
            Vec::from_iter(samples.iter().map(|sample| held_out.contains(&sample.to_board())));
        let boundary_count =
            is_held_out.array_windows().filter(|[left, right]| left != right).count();
        assert!(
            held_out.len() > 50 && 10 * boundary_count < held_out.len(),
            "{boundary_count} of {}",
            held_out.len()
        );
    }
}

#[test]
fn sorted_table_is_shuffled_across_windows_and_other_files_are_named() {
    let directory = tempfile::tempdir().unwrap();
    let rows = (0..1000).map(|index| format!("{START},{}\n", index - 500));
    fs::write(
        directory.path().join("sorted.csv"),
        String::from("fen,cp\n") + &rows.collect::<String>(),
    )
    .unwrap();
    let source = DataSource::open_paths(&[directory.path().into()], 1.0).unwrap();
    let mut window_count = 0;
    Dataset::from_source(source, false, 100)
        .unwrap()
        .for_each_window(&mut rand_pcg::Pcg64::new(1, 1), |window| {
            window_count += 1;
            assert!(
                window.iter().any(|sample| sample.value < -0.5)
                    && window.iter().any(|sample| sample.value > 0.5)
            );
            Ok(())
        })
        .unwrap();
    assert_eq!(window_count, 10);
    fs::write(directory.path().join("games.pgn"), "1. e4 *").unwrap();
    let output =
        run_train(directory.path(), &directory.path().join(".model"), "stockbear --epochs 1");
    assert!(output.assert_success().stderr.contains("games.pgn\" is skipped"));
}

#[test]
fn fine_tuning_releases_the_best_epoch() {
    let directory = tempfile::tempdir().unwrap();
    let [data, out] = ["data", "out"].map(|name| directory.path().join(name));
    run_datagen(&data, "--positions 4000 --option Network=stockbear-planes").assert_success();
    let progress = run_train(
        &data,
        &out,
        "stockbear-planes --init embedded:stockbear-planes --epochs 2 --rate 0.2",
    )
    .assert_success()
    .stderr;
    assert!(
        progress.contains("epoch 0: held out") && progress.contains("releasing epoch 0"),
        "{progress}"
    );
    let predict = |model| run_command(&["predict", "--json", "--model", model], START).stdout;
    assert_eq!(predict(path_to_str(&out)), predict("stockbear-planes"));
}

#[test]
#[cfg(unix)]
fn teacher_output_is_understood_in_any_order_and_a_forced_move_needs_no_score() {
    let directory = tempfile::tempdir().unwrap();
    let generate = |name: &str, fens: &str, sampler: &str, on_go: &str| {
        crate::datagen::write_mock_teacher(&directory.path().join(name), on_go);
        let script = format!(
            r#"printf '{fens}' >book.epd
            "$BEARFLY" datagen --engine ./{name} --out {name}.out --book book.epd --random-plies 0 0 --positions 9 --sampler {sampler}"#
        );
        run_shell(directory.path(), &script).assert_success();
        read_samples(&directory.path().join(format!("{name}.out")))
    };
    let outputs = [
        "echo info score cp 30 pv e2e4 e7e5",
        "echo info pv e2e4 e7e5 score cp 30",
        "echo info score cp 30; echo info pv e2e4 e7e5",
    ];
    for (index, output) in outputs.into_iter().enumerate() {
        let leaf = generate(
            &format!("teacher{index}"),
            START,
            "leaves",
            &format!("{output}; echo bestmove e2e4"),
        )[0];
        assert!(
            leaf.to_position().to_fen().starts_with("rnbqkbnr/pppp1ppp/8/4p3/4P3/")
                && leaf.value > 0.0
        );
    }
    // Only the first answer has no score.
    let on_go =
        "if [ -e forced ]; then echo info score cp 5; else touch forced; fi; echo bestmove h8h7";
    assert_eq!(generate("forced-move", "7k/8/8/8/8/8/8/K5R1 b", "playout", on_go).len(), 9);
}

#[test]
fn files_as_python_writes_them_are_read() {
    let (directory, npz) = create_workspace();
    let describe = |path: &std::path::Path| {
        Vec::from_iter(
            read_samples(path)[..4]
                .iter()
                .map(|sample| (sample.to_board(), sample.best, sample.value)),
        )
    };
    assert_eq!(
        describe(&get_repository_path("engine-tests/fixtures/float64-int32.npz")),
        describe(&npz)
    );

    fs::write(directory.path().join("data.tsv"), format!("\tfen\tscore\n0\t{START}\t0.3\n"))
        .unwrap();
    fs::write(directory.path().join("data.json"), "[1, 2]").unwrap();
    assert_eq!(read_samples(directory.path()).len(), 1);

    let model = copy_model(&get_repository_path("models/stockbear"));
    let manifest = model.path().join("results/release.json");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replacen("null", "NaN", 1))
        .unwrap();
    run_command(&["describe", path_to_str(model.path())], "").assert_success();
}

#[test]
fn stockbear_without_a_unit_gets_a_warning_and_cannot_be_fine_tuned() {
    let (directory, data) = create_workspace();
    let (weights, path) = (
        fs::read(get_repository_path("models/stockbear/model.safetensors")).unwrap(),
        directory.path().join("raw.safetensors"),
    );
    safetensors::serialize_to_file(
        safetensors::SafeTensors::deserialize(&weights).unwrap().tensors(),
        None,
        &path,
    )
    .unwrap();
    let model = path_to_str(&path);
    assert!(run_command(&["predict", "--model", model], START).stderr.contains("pawns_white"));
    assert!(
        Engine::spawn_process()
            .set_option_and_read_notices("ModelPath", model)
            .contains("pawns_white")
    );
    run_train(&data, &directory.path().join("out"), &format!("stockbear --init {model}"))
        .assert_fails_with(&["raw outputs"]);
}
