//! The folders of this crate import one way, and its files form no large ring.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// From the bottom up. A file may import from its own folder and from those before it.
/// The first stands for the files that are in no folder.
const LAYERS: [&str; 11] = [
    "",
    "contract",
    "adapter",
    "memory",
    "lease",
    "lock",
    "partition",
    "fenced",
    "task",
    "transfer",
    "blocking",
];
const LARGEST_RING: usize = 3;

/// A path from the crate's root.
type Segments = Vec<String>;

#[test]
fn the_source_keeps_its_layers() {
    let mut sources = Vec::new();
    read_folder(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")), "", &mut sources);
    assert!(sources.len() > LAYERS.len());
    assert_eq!(faults(&sources), [""; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    let with = |source: &str| {
        let files = [
            ("lib.rs", "pub use lock::top::Top;"),
            ("lock/top.rs", "pub struct Top; use crate::lease::a::A;"),
            ("lease/a.rs", &format!("pub struct A; {source}")),
            ("lease/b.rs", "pub struct B; use super::a::A;"),
            ("lease/c.rs", "pub struct C; use super::b::B;"),
            ("lease/d.rs", "pub struct D; use super::c::C;"),
        ];
        faults(&files.map(|(file, source)| (file.to_owned(), source.to_owned()))).concat()
    };
    assert_eq!(with("use super::c::C; #[cfg(test)] mod tests { use super::*; }"), "");
    for (source, fault) in [
        ("use crate::lock::{top::{self}};", "a higher layer"),
        ("fn f() { crate::lock::top::Top::new(); }", "a higher layer"),
        ("fn f() { vec![crate::lock::top::Top]; }", "a higher layer"),
        ("use super::super::lock::top::*;", "a higher layer"),
        ("pub use crate::lock::top::Top;", "a higher layer"),
        ("use crate::Top;", "the module that defines it"),
        ("use crate::*;", "the module that defines it"),
        ("use super::d::D as Other;", "a ring of 4 files"),
    ] {
        assert!(with(source).contains(fault), "{source} gives {:?}", with(source));
    }
    assert!(faults(&[("new/x.rs".to_owned(), String::new())]).concat().contains("LAYERS"));
}

fn read_folder(folder: &Path, prefix: &str, sources: &mut Vec<(String, String)>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_folder(&entry.path(), &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.push((name, std::fs::read_to_string(entry.path()).unwrap()));
        }
    }
}

fn faults(sources: &[(String, String)]) -> Vec<String> {
    let modules = BTreeMap::from_iter(sources.iter().map(|(file, source)| {
        let module = Module::parse(file, source);
        (module.path.clone(), module)
    }));
    let (mut faults, mut imports) = (Vec::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
    for module in modules.values() {
        let file = &module.file;
        if module.layer().is_none() {
            faults.push(format!("{file} is in a new folder: add that to LAYERS"));
        }
        for import in &module.imports {
            let found = (0..=import.len()).rev().find_map(|at| modules.get(&import[..at]));
            let (Some(from), text) = (found, import.join("::")) else { continue };
            let item = import.get(from.path.len());
            if from.file != *file && item.is_some_and(|item| !from.defines(item)) {
                faults.push(format!("{file}: import {text} from the module that defines it"));
            } else if from.layer() > module.layer() {
                faults.push(format!("{file} imports {text} from a higher layer"));
            }
            imports.entry(file).or_default().insert(&from.file);
        }
    }
    let too_large = rings(&imports).into_iter().filter(|ring| ring.len() > LARGEST_RING);
    faults.extend(too_large.map(|ring| format!("a ring of {} files: {ring:?}", ring.len())));
    faults
}

/// The sets of files in which each imports every other, directly or not.
fn rings<'a>(imports: &BTreeMap<&'a str, BTreeSet<&'a str>>) -> BTreeSet<BTreeSet<&'a str>> {
    let reach = |file: &'a str| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![file]);
        while let Some(file) = next.pop() {
            if reached.insert(file) {
                next.extend(imports.get(file).into_iter().flatten());
            }
        }
        reached
    };
    let ring = |file| reach(file).into_iter().filter(|to| reach(to).contains(file)).collect();
    imports.keys().copied().map(ring).collect()
}

struct Module {
    file: String,
    path: Segments,
    re_exports: BTreeSet<String>,
    /// Every path into this crate that its code names. Links in docs do not count.
    imports: BTreeSet<Segments>,
}

impl Module {
    fn parse(file: &str, source: &str) -> Self {
        let folders = file.trim_end_matches(".rs").split('/');
        let path =
            folders.filter(|part| !["lib", "mod"].contains(part)).map(String::from).collect();
        let (re_exports, imports) = Default::default();
        let mut module = Self { file: file.to_owned(), path, re_exports, imports };
        // These two give the public paths. Nothing in the crate may import through them.
        let gives_public_paths = ["lib.rs", "adapter/mod.rs"].contains(&file);
        for item in &syn::parse_file(source).unwrap().items {
            if let Item::Use(import) = item
                && !matches!(import.vis, Visibility::Inherited)
            {
                let paths = flatten(&import.tree).into_iter();
                module.re_exports.extend(paths.filter_map(|mut path| path.pop()));
                if gives_public_paths {
                    continue;
                }
            }
            module.visit_item(item);
        }
        module
    }

    fn layer(&self) -> Option<usize> {
        let folder = self.file.split_once('/').map_or("", |(folder, _)| folder);
        LAYERS.iter().position(|layer| *layer == folder)
    }

    fn defines(&self, item: &str) -> bool {
        !self.re_exports.contains(item) && (item != "*" || self.re_exports.is_empty())
    }

    fn note(&mut self, path: Segments) {
        let ups = path.iter().take_while(|segment| *segment == "super").count();
        if path.first().is_some_and(|first| first == "crate") {
            self.imports.insert(path[1..].to_vec());
        } else if ups > 0 {
            self.imports.insert([&self.path[..self.path.len() - ups], &path[ups..]].concat());
        }
    }

    /// A macro's arguments are bare tokens, with a space between any two.
    fn note_paths_in(&mut self, tokens: &str) {
        let joined = tokens.replace(" :: ", "::");
        for word in joined.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':')) {
            if word.contains("::") {
                self.note(word.split("::").map(String::from).collect());
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, inner: &syn::ItemMod) {
        self.path.push(inner.ident.to_string());
        visit::visit_item_mod(self, inner);
        self.path.pop();
    }

    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        flatten(&import.tree).into_iter().for_each(|path| self.note(path));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.note_paths_in(&call.tokens.to_string());
    }

    /// `pub(crate)` and `pub(super)` import nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn flatten(tree: &UseTree) -> Vec<Segments> {
    match tree {
        UseTree::Path(path) => {
            let prepend = |rest| [vec![path.ident.to_string()], rest].concat();
            flatten(&path.tree).into_iter().map(prepend).collect()
        }
        UseTree::Name(name) if name.ident == "self" => vec![Vec::new()],
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Glob(_) => vec![vec!["*".to_owned()]],
        UseTree::Group(group) => group.items.iter().flat_map(flatten).collect(),
    }
}
