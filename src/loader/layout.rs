//! The installed tree, as far as the input itself supplies it. The checking machine is never consulted.

use std::collections::{HashMap, HashSet};

use crate::model::Distribution;
use crate::support::pattern::{file_name, folder_of};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Elf(usize),
    /// Its installed path, and what it is.
    Other(&'a str, &'static str),
    Unreadable,
}

pub struct Layout<'a> {
    folders: HashSet<&'a str>,
    links: HashMap<&'a str, &'a str>,
    /// For each file name, the folders that hold one.
    by_name: HashMap<&'a str, Vec<(&'a str, Node<'a>)>>,
}

impl<'a> Layout<'a> {
    /// Indexes the files that have one of the `wanted` names.
    pub fn new(facts: &'a Distribution, wanted: &HashSet<&str>) -> Self {
        let package = &facts.package;
        let mut nodes: HashMap<_, _> = facts
            .files
            .iter()
            .enumerate()
            .map(|(index, file)| (file.installed.as_str(), Node::Elf(index)))
            .collect();
        nodes.extend(facts.impostors.iter().map(|(path, what)| (path.as_str(), Node::Other(path, what))));
        nodes.extend(facts.unreadable.iter().map(|path| (path.as_str(), Node::Unreadable)));
        let links: HashMap<_, _> =
            package.links.iter().map(|(link, target)| (link.as_str(), target.as_str())).collect();

        let mut layout = Self { folders: HashSet::from([""]), links, by_name: HashMap::new() };
        let entries =
            package.entries.iter().map(|entry| (entry.installed.as_str(), entry.installed.as_str()));
        for (path, target) in entries.chain(package.links.iter().map(|(link, target)| (&**link, &**target))) {
            let mut folder = folder_of(path);
            while layout.folders.insert(folder) {
                folder = folder_of(folder);
            }
            if wanted.contains(file_name(path)) {
                let node = nodes.get(target).copied().unwrap_or(Node::Other(target, "not an ELF file"));
                layout.by_name.entry(file_name(path)).or_default().push((folder_of(path), node));
            }
        }
        layout
    }

    pub fn named(&self, name: &str) -> &[(&'a str, Node<'a>)] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Follows a path as the kernel does, so `missing/..` fails.
    pub fn folder(&self, path: &str) -> Option<&'a str> {
        path.split('/').try_fold("", |current: &'a str, part| match part {
            "" | "." => Some(current),
            ".." => (!current.is_empty()).then(|| folder_of(current)),
            _ => self.child(current, part).or_else(|| {
                let is_python = current == "lib" && part.starts_with("python3.");
                is_python.then(|| self.child(current, "python3")).flatten()
            }),
        })
    }

    fn child(&self, parent: &str, name: &str) -> Option<&'a str> {
        let path = if parent.is_empty() { name.into() } else { format!("{parent}/{name}") };
        self.folders.get(self.links.get(&*path).copied().unwrap_or(&path)).copied()
    }
}

/// Removes `.` and `..` from a path that may leave the input.
pub fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
