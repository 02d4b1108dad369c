//! Cuts the definitions that cannot matter to an import out of a module's text. They are most of the text,
//! and parsing them would be most of `doctor`'s time.

use memchr::{memchr, memchr2, memmem};

use super::parse::LOADER_CALLS;

/// A longer function is no test of the platform, and builds no path.
const SHORT: usize = 1200;

/// Each such top-level class or function becomes an empty class of its name.
pub fn outline(text: &str) -> String {
    let holds = |text: &str, word: &str| memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    let has_loader = |text: &str| LOADER_CALLS.iter().any(|name| holds(text, name));
    let (starts, may_load) = (statement_starts(text.as_bytes()), has_loader(text));
    let mut kept = String::new();
    for statement in starts.windows(2).map(|bounds| &text[bounds[0]..bounds[1]]) {
        let name = match statement.split_once(' ') {
            Some(("class", rest)) if !(imports_in_body(statement) || may_load && has_loader(statement)) => {
                Some(rest)
            }
            Some(("def", rest))
                if statement.len() > SHORT
                    && !may_load
                    && !holds(statement, "import")
                    && !holds(statement, "load") =>
            {
                Some(rest)
            }
            _ => None,
        };
        match name
            .filter(|_| !holds(statement, "global "))
            .and_then(|rest| rest.split(['(', ':', '[']).next())
        {
            Some(name) => kept.extend(["class ", name, ": pass\n"]),
            None => kept += statement,
        }
    }
    kept
}

/// Whether a class has an import among its own statements, and not only in its methods.
fn imports_in_body(class: &str) -> bool {
    if memmem::find(class.as_bytes(), b"import ").is_none() {
        return false;
    }
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let is_import = |line: &str| {
        let code = line.trim_start();
        code.starts_with("import ") || (code.starts_with("from ") && code.contains(" import "))
    };
    let body = || class.lines().skip(1).filter(|line| !line.trim().is_empty());
    let own = body().map(indentation).find(|width| *width > 0);
    body().any(|line| Some(indentation(line)) == own && is_import(line))
}

/// The offsets of the lines that are not indented and lie outside a string, and of both ends.
fn statement_starts(text: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (vec![0], 0);
    while let Some(skipped) = text
        .get(at..)
        .and_then(|rest| rest.iter().position(|byte| matches!(byte, b'\n' | b'#' | b'"' | b'\'')))
    {
        at += skipped;
        at = match text[at] {
            b'#' => memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length),
            b'\n' => {
                let is_start = text
                    .get(at + 1)
                    .is_some_and(|next| !next.is_ascii_whitespace() && !b"#)]}".contains(next));
                starts.extend(is_start.then_some(at + 1));
                at + 1
            }
            quote => end_of_string(text, at, quote),
        };
    }
    starts.push(text.len());
    starts
}

pub(super) fn end_of_string(text: &[u8], start: usize, quote: u8) -> usize {
    let closing = &[quote; 3][..if text[start..].starts_with(&[quote; 3]) { 3 } else { 1 }];
    let mut at = start + closing.len();
    while let Some(skipped) = text.get(at..).and_then(|rest| memchr2(quote, b'\\', rest)) {
        at += skipped;
        if text[at..].starts_with(closing) {
            return at + closing.len();
        }
        at += if text[at] == quote { 1 } else { 2 };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_definitions_are_cut() {
        let class = "class A(\n  B\n):\n  '''\nimport no\n\\''''\n# it's\n  x = \"#'\"\n";
        assert_eq!(
            outline(&format!("import a\n@b\n{class}import c")),
            "import a\n@b\nclass A: pass\nimport c"
        );
        for kept in [
            "'''\nclass A:\n'''\n",
            "class A:\n  x = CDLL(a)\n",
            "class A:\n  def f():\n    global b\n",
            "def f():\n  pass\n",
        ] {
            assert_eq!(outline(kept), kept);
        }
    }
}
