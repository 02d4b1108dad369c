//! Embeds the built-in rules.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    list_rules(&out)
}

fn list_rules(out: &Path) -> Outcome {
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        names.push(format!("rules/{}", entry?.file_name().to_string_lossy()));
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    let entry = |name: &String| {
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),")
    };
    Ok(fs::write(out.join("rules.rs"), format!("&[{}]", names.iter().map(entry).collect::<String>()))?)
}
