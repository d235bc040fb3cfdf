//! The import rules of docs/architecture.md, checked on the parsed source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree};

const LAYERS: [&str; 12] = [
    "platform", "game", "formats", "backend", "network", "search", "engine", "uci", "data",
    "train", "analysis", "cli",
];
/// The paths that the layers from `game` to `uci` must reach through `platform`.
const PLATFORM_PATHS: [&str; 6] =
    ["std::fs", "std::thread", "std::time::Instant", "std::time::SystemTime", "memmap2", "rayon"];

type ItemPath = Vec<String>;

/// The paths that one file names outside its tests.
#[derive(Default)]
struct Module {
    /// Paths that the file itself uses.
    imports: Vec<ItemPath>,
    /// Paths in a `pub use`, which make no dependency of their own.
    reexports: Vec<ItemPath>,
}

fn flatten_use_tree(tree: &UseTree, prefix: &[String]) -> Vec<ItemPath> {
    let append = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten_use_tree(&path.tree, &append(&path.ident)),
        UseTree::Name(name) => vec![append(&name.ident)],
        UseTree::Rename(rename) => vec![append(&rename.ident)],
        UseTree::Glob(_) => vec![[prefix, &["*".into()]].concat()],
        UseTree::Group(group) => {
            group.items.iter().flat_map(|item| flatten_use_tree(item, prefix)).collect()
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if module.ident == "tests" => {}
            Item::Use(item) if matches!(item.vis, syn::Visibility::Inherited) => {
                self.imports.extend(flatten_use_tree(&item.tree, &[]));
            }
            Item::Use(item) => self.reexports.extend(flatten_use_tree(&item.tree, &[])),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.imports
                .push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn read_modules(directory: &Path, parent: &[String]) -> BTreeMap<ItemPath, Module> {
    let mut modules = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = [parent, &[name.into()]].concat();
        if path.is_dir() {
            modules.extend(read_modules(&path, &child));
        } else if path.extension().unwrap() == "rs"
            && !["tests", "testing", "lib", "main"].contains(&name)
        {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            modules.insert(if name == "mod" { parent.into() } else { child }, module);
        }
    }
    modules
}

fn read_crate() -> BTreeMap<ItemPath, Module> {
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[])
}

/// Returns the module that defines `path`, as named in `scope`, or `None` for another crate's item.
fn resolve_path(
    modules: &BTreeMap<ItemPath, Module>,
    scope: &[String],
    path: &[String],
) -> Option<ItemPath> {
    let (first, rest) = path.split_first()?;
    let mut current = match first.as_str() {
        "crate" | "bearfly" => Vec::new(),
        "super" => scope[..scope.len() - 1].to_vec(),
        _ => modules.get_key_value(&[scope, &path[..1]].concat())?.0.clone(),
    };
    for name in rest {
        let child = [&current[..], std::slice::from_ref(name)].concat();
        if name == "super" {
            current.pop();
        } else if modules.contains_key(&child) {
            current = child;
        } else {
            let Module { reexports, imports } = &modules[&current];
            let mut forwarded = reexports.iter().chain(imports);
            let target = forwarded
                .find(|path| path.last() == Some(name))
                .or(reexports.iter().find(|path| path.ends_with(&["*".into()])));
            let target = target
                .filter(|_| name != "*")
                .and_then(|path| resolve_path(modules, &current, path));
            return target.or(Some(current));
        }
    }
    Some(current)
}

fn list_dependencies(modules: &BTreeMap<ItemPath, Module>) -> BTreeSet<(ItemPath, ItemPath)> {
    let list_targets = |(scope, module): (&ItemPath, &Module)| -> Vec<_> {
        let targets = module.imports.iter().filter_map(|path| resolve_path(modules, scope, path));
        targets.filter(|target| target != scope).map(|target| (scope.clone(), target)).collect()
    };
    modules.iter().flat_map(list_targets).collect()
}

#[test]
fn no_layer_imports_a_higher_layer() {
    let get_rank = |path: &ItemPath| LAYERS.iter().position(|&layer| layer == path[0]).unwrap();
    let dependencies = list_dependencies(&read_crate());
    assert!(dependencies.len() > 500, "only {} dependencies were resolved", dependencies.len());
    for (source, target) in &dependencies {
        assert!(get_rank(target) <= get_rank(source), "{source:?} imports {target:?}");
    }
}

#[test]
fn no_directory_has_an_import_cycle() {
    // An edge connects the two files or subdirectories at which the paths diverge.
    let to_siblings = |(source, target): (ItemPath, ItemPath)| {
        let depth =
            1 + source.iter().zip(&target).take_while(|(left, right)| left == right).count();
        [source, target].map(|path| {
            let mut path = [path, vec!["mod".into()]].concat();
            path.truncate(depth);
            path.join("/")
        })
    };
    let mut edges: BTreeSet<_> =
        list_dependencies(&read_crate()).into_iter().map(to_siblings).collect();
    loop {
        let [sources, targets] =
            [0, 1].map(|end| BTreeSet::from_iter(edges.iter().map(|edge| edge[end].clone())));
        let edge_count = edges.len();
        edges.retain(|[source, target]| targets.contains(source) && sources.contains(target));
        if edges.len() == edge_count {
            break;
        }
    }
    assert!(edges.is_empty(), "import cycles: {edges:?}");
}

#[test]
fn only_cli_uses_clap_and_the_engine_uses_the_system_through_platform() {
    for (scope, module) in read_crate() {
        let is_portable = LAYERS[1..8].contains(&scope[0].as_str());
        // Binpacks exist only with the `tools` feature.
        let is_portable = is_portable && !scope.contains(&"binpack".into());
        for path in module.imports.iter().map(|path| path.join("::")) {
            assert!(scope[0] == "cli" || !path.starts_with("clap"), "{scope:?} uses {path}");
            let is_system = PLATFORM_PATHS.iter().any(|prefix| path.starts_with(prefix));
            assert!(!is_portable || !is_system, "{scope:?} uses {path}");
        }
    }
}
