//! Names from an input, in lines that the reader will copy and run.

use std::collections::BTreeSet;

use super::text::is_invisible;

/// One word of a command. Every printed command gets its words from here.
pub fn for_shell(word: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "+-./_=:,@".contains(character);
    // A report would escape these, and a backtick would end the command's span.
    let is_unprintable = |character: char| is_invisible(character) || character == '`';
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else if word.contains(is_unprintable) || word.contains("##[") {
        let spell =
            |byte: u8| if is_plain(byte.into()) { char::from(byte).into() } else { format!("\\{byte:03o}") };
        format!("$'{}'", String::from_iter::<Vec<String>>(word.bytes().map(spell).collect()))
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A name from an input, so that no program takes it for an option.
pub fn operand(name: &str) -> String {
    if name.starts_with('-') { format!("./{name}") } else { name.into() }
}

pub fn command(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(words.into_iter().map(|word| for_shell(word.as_ref()))).join(" ")
}

/// A TOML string whose glob matches this name alone.
pub fn for_config(name: &str) -> String {
    serde_json::Value::from(glob::Pattern::escape(name)).to_string()
}

/// The lines that set a key to a list of items, which are TOML already.
pub fn config_list(key: &str, items: &BTreeSet<String>) -> Vec<String> {
    const WIDTH: usize = 100;
    let whole = format!("{key} = [{}]", Vec::from_iter(items.iter().map(String::as_str)).join(", "));
    if whole.len() <= WIDTH || items.len() == 1 {
        return vec![whole];
    }
    let mut lines = Vec::<String>::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() < WIDTH) {
            Some(line) => *line += &format!(" {item},"),
            None => lines.push(format!("  {item},")),
        }
    }
    [vec![format!("{key} = [")], lines, vec!["]".into()]].concat()
}
