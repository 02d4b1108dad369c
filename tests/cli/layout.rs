//! The source against the map in `docs/code.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::ROOT;

/// `src/a/mod.rs` and `src/a.rs` are both `["a"]`.
type Module = Vec<String>;

fn rust_files(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(ROOT).join(folder);
    let paths = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let named = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap().strip_suffix(".rs")?.to_string();
        Some((name, fs::read_to_string(&path).unwrap()))
    };
    paths.filter_map(named).collect()
}

/// Every `a::b::c` outside comments and unit tests, with `{}` groups spelled out.
fn paths_in(source: &str) -> Vec<Vec<String>> {
    let code = source.split("#[cfg(test)]").next().unwrap();
    let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join(" ");
    let (mut paths, mut prefixes, mut path) = (Vec::new(), vec![Vec::new()], Vec::new());
    let mut rest = code.as_str();
    while let Some(next) = rest.chars().next() {
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        if length > 0 {
            path.push(rest[..length].to_string());
            rest = &rest[length..];
        } else if let Some(group) = rest.strip_prefix("::{") {
            prefixes.push([prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat());
            rest = group;
        } else if let Some(further) = rest.strip_prefix("::") {
            rest = further;
        } else {
            paths.push([prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat());
            if next == '}' && prefixes.len() > 1 {
                prefixes.pop();
            }
            rest = &rest[next.len_utf8()..];
        }
    }
    paths.retain(|path| path.len() > 1);
    paths
}

/// For each file, the files that it names.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let module = |name: &str| name.trim_end_matches("/mod").split('/').map(String::from).collect::<Module>();
    let sources: BTreeMap<_, _> =
        rust_files("src").into_iter().map(|(name, text)| (module(&name), text)).collect();
    let target = |from: &Module, path: Vec<String>| {
        let is_child = sources.contains_key(&[from, &path[..1]].concat());
        let mut target = match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "super" => [&from[..from.len() - 1], &path[1..]].concat(),
            "self" => [from, &path[1..]].concat(),
            _ if is_child => [from, &path[..]].concat(),
            _ => return None,
        };
        while !sources.contains_key(&target) {
            target.pop()?;
        }
        Some(target).filter(|target| target != from)
    };
    let of = |(from, text): (&Module, &String)| {
        (from.clone(), paths_in(text).into_iter().filter_map(|path| target(from, path)).collect())
    };
    sources.iter().map(of).collect()
}

/// The row of each module in the table of `docs/code.md` that has this heading.
fn rows_under(heading: &str) -> BTreeMap<String, usize> {
    let page = fs::read_to_string(format!("{ROOT}/docs/code.md")).unwrap();
    let table = page.split_once(&format!("| {heading} |")).unwrap().1;
    let mut rows = BTreeMap::new();
    for (row, line) in table.lines().take_while(|line| !line.is_empty()).skip(2).enumerate() {
        for name in line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2) {
            rows.insert(name.trim_end_matches(".rs").trim_end_matches('/').to_string(), row);
        }
    }
    rows
}

#[test]
fn a_module_imports_only_from_rows_below_its_own() {
    for folder in ["src", "lint", "engine", "read", "probe"] {
        let parent = &Vec::from_iter((folder != "src").then(|| folder.to_string()))[..];
        let heading = &format!("In `{folder}/`");
        let (rows, imports) = (rows_under(heading), imports());
        let part = |module: &Module| module.strip_prefix(parent)?.first().cloned();
        let parts: BTreeSet<_> = imports.keys().filter_map(part).collect();
        assert_eq!(parts, rows.keys().cloned().collect());
        let mut crossings = 0;
        for (from, targets) in &imports {
            for (a, b) in targets.iter().filter_map(|target| part(from).zip(part(target))) {
                assert!(a == b || rows[&a] < rows[&b], "{from:?} imports {b}");
                crossings += usize::from(a != b);
            }
        }
        assert!(crossings > rows.len(), "{crossings}");
    }
}

#[test]
fn no_files_import_each_other_even_through_others() {
    let mut left = imports();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 400);
    loop {
        let known = left.clone();
        let is_imported = |module| known.values().any(|targets| targets.contains(module));
        let stays = known
            .iter()
            .filter(|(from, to)| is_imported(*from) && to.iter().any(|to| known.contains_key(to)));
        left = stays.map(|(from, to)| (from.clone(), to.clone())).collect();
        if left.len() == known.len() {
            break;
        }
    }
    assert!(left.is_empty(), "in a circle: {:?}", left.keys());
}

#[test]
fn the_loader_knows_no_vendor() {
    for (name, text) in rust_files("src/engine/loader") {
        assert!(!["cuda", "nvidia", "torch"].iter().any(|word| text.to_lowercase().contains(word)), "{name}");
    }
}

/// rustfmt leaves a whole statement alone when one line of it cannot fit.
#[test]
fn every_line_fits_rustfmts_width() {
    let mut long = Vec::new();
    for (name, text) in ["src", "tests", "benches"].into_iter().flat_map(rust_files) {
        let numbered = text.lines().zip(1..).filter(|(line, _)| line.chars().count() > 110);
        long.extend(numbered.map(|(_, number)| format!("{name}.rs:{number}")));
    }
    assert_eq!(long, [""; 0]);
}

#[test]
fn no_two_types_have_one_name() {
    let mut files = BTreeMap::<String, Vec<String>>::new();
    for (file, text) in rust_files("src") {
        for line in text.split("#[cfg(test)]").next().unwrap().lines() {
            let mut words = line.split([' ', '<', '(', ';', ':']).skip_while(|word| *word == "pub");
            if let (Some("struct" | "enum" | "trait" | "type"), Some(name)) = (words.next(), words.next()) {
                files.entry(name.into()).or_default().push(file.clone());
            }
        }
    }
    assert!(files.len() > 400);
    files.retain(|_, files| files.len() > 1);
    assert_eq!(files, BTreeMap::new());
}
