//! Loading model directories that are valid but irregular, or corrupt.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::path::Path;

use bearfly::network::Model;
use rand::prelude::*;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

const WEIGHTS: &str = "flynet.safetensors";
const GRAPH: &str = "flynet-graph.npz";
const CONFIG: &str = "flynet-config.json";
const MANIFEST: &str = "results/release.json";

pub struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

type Tensors = BTreeMap<String, Tensor>;

/// Rewrites a weights file, without its metadata.
pub fn edit_tensors(path: &Path, edit: impl FnOnce(&mut Tensors)) {
    let bytes = fs::read(path).unwrap();
    let owned = |(name, view): (String, TensorView)| {
        (
            name,
            Tensor { dtype: view.dtype(), shape: view.shape().into(), bytes: view.data().into() },
        )
    };
    let mut tensors =
        SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter().map(owned).collect();
    edit(&mut tensors);
    let views = tensors.iter().map(|(name, tensor)| {
        (name, TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes).unwrap())
    });
    fs::write(path, safetensors::serialize(views, None).unwrap()).unwrap();
}

/// Rewrites one array of the graph's archive.
fn edit_array(directory: &Path, array: &str, edit: impl Fn(&mut Vec<u8>)) {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(fs::read(directory.join(GRAPH)).unwrap())).unwrap();
    let mut writer = zip::ZipWriter::new(File::create(directory.join(GRAPH)).unwrap());
    for name in [
        "edge_source",
        "edge_target",
        "edge_sign",
        "input_nodes",
        "readout_nodes",
        "regions",
        "node_count",
        "seed",
    ] {
        let mut bytes = Vec::new();
        archive.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
        if name == array {
            edit(&mut bytes);
        }
        writer.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(&bytes).unwrap();
    }
    writer.finish().unwrap();
}

/// Where an array's values start.
const NPY_HEADER: usize = 128;

fn overwrite_bytes(bytes: &mut [u8], at: usize, new: &[u8]) {
    bytes[at..][..new.len()].copy_from_slice(new);
}

fn set_shape(bytes: &mut [u8], shape: &str) {
    let at = bytes.windows(8).position(|window| window == b"'shape':").unwrap();
    overwrite_bytes(bytes, at + 8, format!("{:40}", format!("{shape}}}")).as_bytes());
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut value);
    fs::write(path, value.to_string()).unwrap();
}

/// The small FlyNet without its manifest, so that edits get past the checksums.
pub fn copy_without_manifest() -> TempDir {
    let copy = copy_model(&get_small_flynet_path());
    fs::remove_file(copy.path().join(MANIFEST)).unwrap();
    copy
}

fn predict_with_model(model: &Path) -> String {
    run_command(&["predict", "--json", "--model", path_to_str(model)], START)
        .assert_success()
        .stdout
}

#[test]
fn optional_files_may_be_absent_or_resaved() {
    let (expected, copy) = (predict_with_model(&get_small_flynet_path()), copy_without_manifest());
    let config = fs::read_to_string(copy.path().join(CONFIG)).unwrap();
    fs::write(copy.path().join(CONFIG), format!("\u{feff}{}", config.replace('\n', "\r\n")))
        .unwrap();
    assert_eq!(predict_with_model(copy.path()), expected);
    for file in [CONFIG, "flynet-graph.json"] {
        fs::remove_file(copy.path().join(file)).unwrap();
        assert_eq!(predict_with_model(&copy.path().join(WEIGHTS)), expected);
    }
}

#[test]
#[cfg(unix)]
fn symlinked_hub_snapshot_loads_and_is_verified() {
    let cache = copy_model(&get_small_flynet_path());
    edit_json(&cache.path().join(MANIFEST), |manifest| {
        *manifest = json!({ "artifacts": manifest["files"], "architecture": manifest["config"], "provenance": { "teacher": "Stockfish" } });
    });
    let snapshot = cache.path().join("snapshot");
    fs::create_dir_all(snapshot.join("results")).unwrap();
    for (index, file) in [WEIGHTS, GRAPH, CONFIG, MANIFEST].into_iter().enumerate() {
        let blob = cache.path().join(format!("blob{index}"));
        fs::rename(cache.path().join(file), &blob).unwrap();
        std::os::unix::fs::symlink(blob, snapshot.join(file)).unwrap();
    }
    let description = run_command(&["describe", path_to_str(&snapshot.join(WEIGHTS))], "")
        .assert_success()
        .stdout;
    assert!(
        description.contains(&format!("verified for {WEIGHTS}, {GRAPH}, {CONFIG}"))
            && description.contains("Stockfish"),
        "{description}"
    );
    edit_json(&snapshot.join(CONFIG), |_| {});
    run_command(&["describe", path_to_str(&snapshot)], "")
        .assert_fails_with(&[CONFIG, "wrong checksum"]);
}

#[test]
fn edge_signs_in_the_weights_file_override_the_graph() {
    let copy = copy_without_manifest();
    edit_array(copy.path(), "edge_sign", |bytes| {
        bytes[NPY_HEADER..].chunks_mut(4).for_each(|sign| sign[3] ^= 0x80)
    });
    assert_eq!(predict_with_model(copy.path()), predict_with_model(&get_small_flynet_path()));
}

#[test]
fn corrupt_model_error_names_file_and_cause() {
    let refused = |damage: &dyn Fn(&Path), words: &[&str]| {
        let copy = copy_without_manifest();
        damage(copy.path());
        run_command(&["describe", path_to_str(copy.path())], "").assert_fails_with(words);
    };
    let bias = |edit: fn(&mut Tensor), cause| {
        refused(
            &|directory| {
                edit_tensors(&directory.join(WEIGHTS), |tensors| {
                    edit(tensors.get_mut("node_bias").unwrap())
                })
            },
            &[WEIGHTS, "node_bias", cause],
        );
    };
    bias(|tensor| tensor.shape = vec![7, 29], "shape");
    bias(|tensor| tensor.dtype = Dtype::I32, "type");
    bias(|tensor| overwrite_bytes(&mut tensor.bytes, 8, &f32::NAN.to_le_bytes()), "non-finite");
    refused(
        &|directory| {
            edit_tensors(&directory.join(WEIGHTS), |tensors| drop(tensors.remove("node_bias")))
        },
        &[WEIGHTS, "missing"],
    );

    let array = |name, edit: fn(&mut Vec<u8>), cause| {
        refused(&|directory| edit_array(directory, name, edit), &[GRAPH, name, cause])
    };
    array(
        "edge_source",
        |bytes| overwrite_bytes(bytes, NPY_HEADER, &203i64.to_le_bytes()),
        "out of range",
    );
    array(
        "edge_target",
        |bytes| overwrite_bytes(bytes, NPY_HEADER, &(-1i64).to_le_bytes()),
        "out of range",
    );
    array("input_nodes", |bytes| bytes[NPY_HEADER..].fill(0), "repeats");
    array("edge_sign", |bytes| bytes[NPY_HEADER..].fill(0), "other than 1 and -1");
    array("edge_target", |bytes| set_shape(bytes, "(999999999999,)"), "limit");
    array("regions", |bytes| set_shape(bytes, "(999999999999,)"), "limit");
    array("edge_target", |bytes| set_shape(bytes, "(9999999,)"), "truncated");
    array("edge_target", |bytes| set_shape(bytes, &"(".repeat(39)), "not a plain array");

    let config = |key: &'static str, value: Value| {
        refused(
            &|directory| edit_json(&directory.join(CONFIG), |config| config[key] = value.clone()),
            &[CONFIG, key],
        )
    };
    config("steps", json!(6));
    config("features", json!(850));
    config("schema_version", json!("flynet.config/v2"));

    let resize = |file: &'static str, bytes, cause| {
        refused(
            &|directory| {
                File::options()
                    .write(true)
                    .open(directory.join(file))
                    .unwrap()
                    .set_len(bytes)
                    .unwrap()
            },
            &[file, cause],
        );
    };
    resize(WEIGHTS, 50_000, "truncated");
    resize(GRAPH, 3000, "truncated");
    resize(CONFIG, 20 << 20, "over the limit");
    refused(&|directory| fs::remove_file(directory.join(GRAPH)).unwrap(), &[GRAPH, "missing"]);
}

#[test]
fn one_wrong_byte_fails_the_checksum() {
    let copy = copy_model(&get_small_flynet_path());
    let mut bytes = fs::read(copy.path().join(WEIGHTS)).unwrap();
    bytes[100_000] ^= 1;
    fs::write(copy.path().join(WEIGHTS), bytes).unwrap();
    run_command(&["describe", path_to_str(copy.path())], "")
        .assert_fails_with(&[WEIGHTS, "wrong checksum"]);
}

#[test]
fn random_corruption_never_panics() {
    let (rng, mut refusals) = (&mut rand_pcg::Pcg64::seed_from_u64(1), 0);
    let copy = copy_without_manifest();
    for file in [WEIGHTS, GRAPH, CONFIG, "flynet-graph.json", MANIFEST] {
        let (path, whole) =
            (copy.path().join(file), fs::read(get_small_flynet_path().join(file)).unwrap());
        for _ in 0..200 {
            let (at, byte) = (
                rng.random_range(0..whole.len().min(6000)),
                *b"\0\xff019-,:([{\"".choose(rng).unwrap(),
            );
            let mut corrupted = whole.clone();
            corrupted[at] = byte;
            fs::write(&path, if file == GRAPH && at % 2 == 0 { &whole } else { &corrupted })
                .unwrap();
            if file == GRAPH && at % 2 == 0 {
                edit_array(copy.path(), ["regions", "input_nodes", "seed"][at % 3], |bytes| {
                    bytes[at % 71] = byte
                });
            }
            if let Err(error) = Model::load_from_path(copy.path()) {
                assert!(error.to_string().contains(path_to_str(copy.path())), "{error:#}");
                refusals += 1;
            }
        }
        fs::write(&path, whole).unwrap();
    }
    assert!(refusals > 400);
}
