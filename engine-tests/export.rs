//! `bearfly export`, the documents of a release, and checkpoints as models.

use crate::data_commands::{read_json_output, run_in_workspace};
use crate::harness::*;
use crate::training::TINY_FLYNET;

#[test]
fn exported_model_predicts_like_the_embedded_one() {
    for network in NETWORKS {
        let description = &read_json_output(&format!(
            "bearfly export {network} --out a
            cmp <(bearfly predict --json --model {network} games.pgn) <(bearfly predict --json --model a games.pgn)
            grep -q '^- {network}$' a/README.md; grep -q positions a/results/metrics.json
            bearfly describe --json a"
        ))[0];
        assert_eq!(description["network"], network);
        assert!(description["details"]["architecture"].is_string() || network == "flynet");
        assert!(description["verified_files"][0].as_str().unwrap().ends_with(".safetensors"));
        assert!(
            description["provenance"].as_str().unwrap().contains("Originally: Trained by Bearfly")
        );
    }
}

#[test]
fn edited_weights_load_only_after_an_export_that_keeps_an_edited_card() {
    let setup = "bearfly export stockbear --out a; echo mine >> a/README.md
        printf '\\1' | dd of=a/model.safetensors bs=1 seek=$(($(wc -c < a/model.safetensors) - 4)) conv=notrunc";
    run_in_workspace(&format!("{setup}; bearfly describe a"))
        .assert_fails_with(&["wrong checksum", "bearfly export"]);
    run_in_workspace(&format!("{setup}; bearfly export a --out a"))
        .assert_fails_with(&["--overwrite"]);
    run_in_workspace(&format!("{setup}; bearfly export nnue --out a --overwrite"))
        .assert_fails_with(&["not part of a release"]);
    let output = read_json_output(&format!(
        "{setup}; bearfly export a --out a --overwrite; grep -q mine a/README.md
        bearfly describe --json a; cat a/results/metrics.json"
    ));
    assert!(output[0]["provenance"].as_str().unwrap().contains("after edits to model.safetensors"));
    assert!(output[1]["validation"].is_null());
}

#[test]
fn fine_tuning_takes_the_network_from_its_parent_and_names_it() {
    let description = &read_json_output(
        "bearfly export stockbear --out models/parent
        bearfly train --init models/parent --data flynet.npz --epochs 1 --out child; bearfly describe --json child",
    )[0];
    assert!(
        description["provenance"].as_str().unwrap().contains("from the model parent (SHA-256 ")
    );
}

#[test]
fn checkpoint_is_a_model_while_its_run_goes_on() {
    for network in ["stockbear", TINY_FLYNET] {
        let rows = read_json_output(&format!(
            "\"$BEARFLY\" train --network {network} --data flynet.npz --epochs 1000000 --checkpoint-every 0 --out run &
            trap 'kill $!' EXIT
            until [ -f run/training.checkpoint ]; do kill -0 $!; sleep 0.05; done
            for model in run run/training.checkpoint; do bearfly predict --json --model $model '{START}'; done
            bearfly export run --out release; bearfly describe --json release"
        ));
        assert!(rows[..2].iter().all(|row| row["best"].is_string()));
        assert!(network.starts_with(rows[2]["network"].as_str().unwrap()));
    }
}
