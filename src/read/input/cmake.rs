//! What a build tree's `cmake_install.cmake` says that `cmake --install` will do.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const INSTALL_SCRIPT: &str = "cmake_install.cmake";
const PREFIX: &str = "${CMAKE_INSTALL_PREFIX}";

/// One `file(INSTALL …)`.
pub struct InstallCommand {
    /// Absolute, as they were when CMake ran.
    pub sources: Vec<String>,
    /// From the prefix. `None` for a place outside it.
    pub folder: Option<String>,
    pub search_path: Option<SearchPathChange>,
}

pub struct SearchPathChange {
    /// `None` stands for the whole list.
    old: Option<String>,
    new: String,
}

impl SearchPathChange {
    /// `None` where the list is not the one that CMake linked, so that it would stop.
    pub fn apply(&self, list: &str) -> Option<String> {
        let Some(old) = &self.old else { return Some(self.new.clone()) };
        let (before, after) = list.split_once(old.as_str())?;
        let before = if self.new.is_empty() && after.is_empty() {
            before.strip_suffix(':').unwrap_or(before)
        } else {
            before
        };
        Some([before, &self.new, after].concat())
    }
}

pub fn install_commands(script: &str) -> Vec<InstallCommand> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\bfile\(((?:\[=*\[.*?\]=*\]|"(?:[^"\\]|\\.)*"|[^")])*)\)"#).expect("it is valid")
    });
    let mut commands = Vec::new();
    for found in COMMAND.captures_iter(script) {
        let words = words(&found[1]);
        let after =
            |keyword: &'static str| words.iter().skip_while(move |word| *word != keyword).skip(1).cloned();
        let change = |old| Some(SearchPathChange { old, new: after("NEW_RPATH").next().unwrap_or_default() });
        match (words.first().map(String::as_str), commands.last_mut()) {
            (Some("INSTALL"), _) => commands.push(InstallCommand {
                sources: after("FILES").filter(|word| word.starts_with('/')).collect(),
                folder: after("DESTINATION")
                    .next()
                    .and_then(|folder| Some(folder.strip_prefix(PREFIX)?.into())),
                search_path: None,
            }),
            (Some("RPATH_CHANGE"), Some(last)) => last.search_path = change(after("OLD_RPATH").next()),
            (Some("RPATH_SET" | "RPATH_REMOVE"), Some(last)) => last.search_path = change(None),
            _ => {}
        }
    }
    commands
}

fn words(arguments: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""((?:[^"\\]|\\.)*)"|\[=*\[(.*?)\]=*\]|([^\s"]+)"#).expect("it is valid")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").expect("it is valid"));
    let text = |found: Captures| match found.get(1) {
        Some(quoted) => Some(ESCAPE.replace_all(quoted.as_str(), "$1").into()),
        // Newer releases write bracket arguments, which have no escapes.
        None => Some(found.get(2).or(found.get(3))?.as_str().into()),
    };
    WORD.captures_iter(arguments).filter_map(text).collect()
}
