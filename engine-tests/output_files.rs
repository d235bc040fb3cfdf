//! Commands never lose or mix up files.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use bearfly::platform::output::OutputLock;

use crate::datagen::run_datagen;
use crate::harness::*;
use crate::training::{TINY_FLYNET, build_arguments, create_workspace, run_train};

#[test]
fn second_run_on_one_output_is_refused() {
    let (directory, data) = create_workspace();
    let _locks = ["training.checkpoint", "shard-1-000000.binpack"]
        .map(|name| OutputLock::acquire(&directory.path().join(name)).unwrap());
    run_train(&data, directory.path(), "stockbear --overwrite").assert_fails_with(&["locked"]);
    run_datagen(directory.path(), "--positions 10").assert_fails_with(&["locked"]);
    run_datagen(directory.path(), "--positions 10 --first-shard 1").assert_success();
}

#[test]
fn overwrite_replaces_a_whole_release_and_nothing_else() {
    let (directory, data) = create_workspace();
    let (out, foreign) = (directory.path(), directory.path().join("flynet.safetensors"));
    fs::write(&foreign, "not ours").unwrap();
    run_train(&data, out, &format!("{TINY_FLYNET} --epochs 1 --overwrite"))
        .assert_fails_with(&["flynet.safetensors", "not part of a release"]);
    run_train(&data, out, "stockbear --epochs 1 --overwrite").assert_success();
    assert_eq!(fs::read_to_string(&foreign).unwrap(), "not ours");
    fs::remove_file(&foreign).unwrap();
    for (flags, stale) in [(TINY_FLYNET, "model.safetensors"), ("stockbear", "flynet-graph.npz")] {
        run_train(&data, out, &format!("{flags} --epochs 1 --overwrite")).assert_success();
        run_command(&["describe", path_to_str(out)], "").assert_success();
        assert!(!out.join(stale).exists());
    }
}

#[test]
fn killed_run_resumes_with_overwrite_and_another_memory_limit() {
    let (directory, data) = create_workspace();
    let flags = "stockbear --epochs 400 --overwrite --checkpoint-every 0";
    let mut child = spawn_command(&build_arguments(&data, directory.path(), flags));
    let lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.map(Result::unwrap).any(|line| line.starts_with("epoch 3:")));
    child.kill().unwrap();
    child.wait().unwrap();
    let flags = "stockbear --epochs 400 --overwrite --memory 300";
    let progress = run_train(&data, directory.path(), flags).assert_success().stderr;
    assert!(!progress.contains("epoch 1:") && progress.contains("epoch 400:"), "{progress}");
}

#[test]
fn unwritable_output_directory_is_refused_before_training() {
    let (_, data) = create_workspace();
    let output =
        run_train(&data, &data.join("model"), "stockbear").assert_fails_with(&["cannot write"]);
    assert!(!output.stderr.contains("epoch"));
}

#[test]
fn explain_writes_through_links_and_keeps_modes_and_neighbours() {
    let directory = tempfile::tempdir().unwrap();
    let script = r#"touch target private; chmod 600 private; ln -s target link; mkfifo fifo
        echo kept >private.partial
        cat fifo >from-fifo &
        for out in link fifo private /dev/stdout; do "$BEARFLY" explain --out $out; done
        wait; test -L link; test -p fifo"#;
    let picture = run_shell(directory.path(), script).assert_success().stdout;
    let read_file = |name| fs::read_to_string(directory.path().join(name)).unwrap();
    assert!(picture.starts_with("<svg"));
    assert_eq!(
        ["target", "from-fifo", "private", "private.partial"].map(read_file),
        [&picture, &picture, &picture, "kept\n"]
    );
    assert_eq!(
        fs::metadata(directory.path().join("private")).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn evaluate_prints_its_table_before_a_write_error() {
    let (directory, data) = create_workspace();
    fs::create_dir(directory.path().join("evaluation.json")).unwrap();
    let output = run_command(
        &["evaluate", "--overwrite", "--out", path_to_str(directory.path()), path_to_str(&data)],
        "",
    );
    assert!(output.assert_fails_with(&["cannot write"]).stdout.contains("MAE"));
}

#[test]
fn directory_named_like_an_embedded_model_is_ambiguous() {
    let directory = tempfile::tempdir().unwrap();
    let describe = |name| run_shell(directory.path(), &format!(r#""$BEARFLY" describe {name}"#));
    std::os::unix::fs::symlink(get_small_flynet_path(), directory.path().join("flynet")).unwrap();
    describe("flynet").assert_fails_with(&["ambiguous", "./flynet", "embedded:flynet"]);
    assert_ne!(
        describe("./flynet").assert_success().stdout,
        describe("embedded:flynet").assert_success().stdout
    );
}
