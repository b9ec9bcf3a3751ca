//! A module imports only those before it, in the order that its crate's row in `docs/architecture.md` gives.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

/// Returns the first name of a path, or of each path in `{…}`.
fn heads(path: &[TokenTree]) -> Vec<String> {
    match path.first() {
        Some(TokenTree::Group(list)) => tokens(list.stream()).split(|it| is(Some(it), ",")).flat_map(heads).collect(),
        first => first.map(ToString::to_string).into_iter().collect(),
    }
}

/// Returns the names that code `depth` modules below the crate's root takes from that root, by `crate::` or `super::`.
/// Doc comments are string literals here, so their links do not count.
fn taken_from_root(code: &[TokenTree], depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for (at, token) in code.iter().enumerate() {
        let back = |steps: usize| at.checked_sub(steps).map(|at| &code[at]);
        let steps = |word| code[at..].chunks(3).take_while(|it| is(it.first(), word) && is(it.get(1), ":")).count();
        if let TokenTree::Group(group) = token {
            names.extend(taken_from_root(&tokens(group.stream()), depth + usize::from(is(back(2), "mod"))));
        } else if steps("crate") == 1 {
            names.extend(heads(&code[at + 3..]));
        } else if steps("super") == depth {
            names.extend(heads(&code[at + 3 * depth..]));
        }
    }
    names
}

/// Returns every name in a path, through all its `{…}`.
fn words(path: &[TokenTree]) -> Vec<String> {
    let of = |token: &TokenTree| match token {
        TokenTree::Group(list) => words(&tokens(list.stream())),
        TokenTree::Ident(name) => vec![name.to_string()],
        _ => Vec::new(),
    };
    path.iter().flat_map(of).collect()
}

/// Lists each import of a later module. `files` has each source by its path below `src`, without `.rs`.
fn violations(order: &[&str], files: &BTreeMap<String, String>) -> BTreeSet<String> {
    let parse = |text: &String| tokens(text.parse().unwrap());
    let layer = |module: &str| order.iter().position(|known| *known == module);
    // The layer of each name that the root re-exports. A glob takes them all.
    let mut reexported = BTreeMap::from([("*".to_owned(), order.len() - 1)]);
    for item in parse(&files["lib"]).split(|token| is(Some(token), ";")) {
        let Some(start) = item.iter().position(|token| is(Some(token), "use")) else { continue };
        let mut path = words(&item[start + 1..]).into_iter().skip_while(|word| word == "crate" || word == "self");
        if let Some(home) = path.next().and_then(|module| layer(&module)) {
            assert!(!is(item.last(), "*"), "lib.rs must name what it takes from `{}`", order[home]);
            reexported.extend(path.map(|name| (name, home)));
        }
    }
    let mut found = BTreeSet::new();
    for (file, text) in files.iter().filter(|(file, _)| *file != "lib") {
        let modules: Vec<_> = file.split('/').filter(|name| *name != "mod").collect();
        let own = layer(modules[0]).unwrap_or_else(|| panic!("the order {order:?} lacks `{}`", modules[0]));
        for name in taken_from_root(&parse(text), modules.len()) {
            if let Some(home) = layer(&name).or(reexported.get(&name).copied()).filter(|&home| home > own) {
                found.insert(format!("{file}.rs takes `{name}` from the later module `{}`", order[home]));
            }
        }
    }
    found
}

fn read_sources(folder: &Path, prefix: &str, files: &mut BTreeMap<String, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = format!("{prefix}{}", path.file_stem().unwrap().display());
        if path.is_dir() {
            read_sources(&path, &format!("{name}/"), files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.insert(name, fs::read_to_string(path).unwrap());
        }
    }
}

/// Checks a crate against the line of the architecture page that has its folder and then `a → b → c`.
fn assert_layered(folder: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let line = page.lines().find(|line| line.contains(&format!("`{folder}`")) && line.contains(" → "));
    let line = line.unwrap_or_else(|| panic!("docs/architecture.md gives no order for `{folder}`"));
    let text: Vec<_> = line.split([' ', '`', ',', '.', ';']).filter(|word| !word.is_empty()).collect();
    let mut order: Vec<_> = text.windows(3).filter(|it| it[1] == "→").flat_map(|it| [it[0], it[2]]).collect();
    order.dedup();
    let mut files = BTreeMap::new();
    read_sources(&root.join(folder).join("src"), "", &mut files);
    for module in &order {
        assert!(files.keys().any(|file| file.split('/').next() == Some(module)), "{folder} has no module `{module}`");
    }
    let found = violations(&order, &files);
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_runtime_imports_one_way() {
    assert_layered("crates/runtime");
}

#[test]
fn the_library_imports_one_way() {
    assert_layered("crates/sumfact");
}

#[test]
fn every_way_to_reach_a_later_module_is_seen() {
    let count = |file: &str, code: &str| {
        let lib = "mod low; mod high; pub use high::{inner::Deep, High as Tall}; pub use low::Low; use other::Error;";
        violations(&["low", "high"], &[("lib".into(), lib.into()), (file.into(), code.into())].into()).len()
    };
    for (file, code) in [
        ("low", "use crate::high::High;"),
        ("low", "use crate::{Error, Low, Tall};"),
        ("low", "use crate::{low::{A, B}, high::{self, C}};"),
        ("low", "use super::Deep;"),
        ("low", "use crate::*;"),
        ("low", "fn f() { assert!(crate::high::g()) }"),
        ("low", "mod tests { use super::super::Tall; }"),
        ("low/child", "use super::super::{Low, Tall};"),
        ("low/mod", "use super::Tall;"),
    ] {
        assert_eq!(count(file, code), 1, "{file}: {code}");
    }
    for (file, code) in [
        ("high", "use crate::{Low, low::A};"),
        ("low", "/// Makes a [`crate::Tall`].\npub(crate) fn high() {} // crate::high"),
        ("low", "mod tests { use super::*; }"),
        ("low/child", "use super::high;"),
    ] {
        assert_eq!(count(file, code), 0, "{file}: {code}");
    }
}
