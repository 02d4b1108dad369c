//! Embeds the built-in rules and the packages' data, and builds the shared objects that the probe carries.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Outcome = Result<(), Box<dyn Error>>;

const RUNTIMES: [(&str, &str); 3] =
    [("11", "libcudart.so.11.0"), ("12", "libcudart.so.12"), ("13", "libcudart.so.13")];

fn main() -> Outcome {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=data/packages");
    println!("cargo::rerun-if-changed=probe");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    list("rules", &out.join("rules.rs"))?;
    fs::write(out.join("rule_conditions.rs"), format!("&{:?}", rule_conditions()?))?;
    list("data/packages", &out.join("packages.rs"))?;
    build_probe(&out)
}

fn toml_files(folder: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(format!("{folder}/{}", entry?.file_name().to_string_lossy()));
    }
    names.retain(|name| name.ends_with(".toml"));
    names.sort();
    Ok(names)
}

/// Each rule without its wording, its manual and its cases, which are most of its text. Every run loads
/// these, and loads a whole rule only once it has a finding.
fn rule_conditions() -> Result<Vec<String>, Box<dyn Error>> {
    let mut rules = Vec::new();
    for name in toml_files("rules")? {
        let mut rule: toml::Table = fs::read_to_string(name)?.parse()?;
        strip_wording(&mut rule);
        let further = rule.get_mut("also").and_then(toml::Value::as_array_mut).into_iter().flatten();
        further.filter_map(toml::Value::as_table_mut).for_each(strip_wording);
        rules.push(rule.to_string());
    }
    Ok(rules)
}

fn strip_wording(rule: &mut toml::Table) {
    for key in ["help", "build-help", "docs", "way-out", "variant", "symptoms", "case", "warn-where"] {
        rule.remove(key);
    }
    rule.insert("message".into(), "".into());
}

/// Writes the name and text of each TOML file in a folder, as a Rust expression.
fn list(folder: &str, output: &Path) -> Outcome {
    let names = toml_files(folder)?;
    let entry = |name: &String| {
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),")
    };
    Ok(fs::write(output, format!("&[{}]", names.iter().map(entry).collect::<String>()))?)
}

fn build_probe(out: &Path) -> Outcome {
    let simulated = |name: &str, section: &str, soname: &str, further: &[&str]| {
        let exports = out.join(format!("{name}-exports.h"));
        fs::write(&exports, exports_of(section)?)?;
        let (include, soname) =
            (format!("-DEXPORTS=\"{}\"", exports.display()), format!("-Wl,-soname,{soname}"));
        // -Bsymbolic: as in NVIDIA's files, interposing a name leaves the library's own uses of it alone.
        link(
            &out.join(name),
            &[&[&include, &soname, "-Wl,-Bsymbolic", "probe/simulated/exports.c"], further].concat(),
        )
    };
    simulated(
        "driver.so",
        "driver",
        "libcuda.so.1",
        &["probe/simulated/driver.c", "probe/simulated/ledger.c"],
    )?;
    for (major, soname) in RUNTIMES {
        let (runtime, define) = (format!("runtime-{major}.so"), format!("-DMAJOR={major}"));
        let versions = out.join(format!("runtime-{major}.map"));
        fs::write(&versions, format!("{soname} {{ global: cuda*; __cuda*; local: *; }};"))?;
        let script = format!("-Wl,--version-script={}", versions.display());
        simulated(&runtime, major, soname, &[&define, &script, "probe/simulated/runtime.c", "-ldl"])?;
        // Lazy binding leaves the GOT writable, as PyTorch's is.
        let host = [&define, "-O2", "-Wl,-z,lazy", "probe/host.c", &out.join(runtime).to_string_lossy()]
            .map(String::from);
        link(&out.join(format!("host-{major}.so")), &host.each_ref().map(String::as_str))?;
    }
    Ok(())
}

/// An `EXPORT(name)` line for each name under a heading of `exports.txt` that lists `section`.
fn exports_of(section: &str) -> Result<String, Box<dyn Error>> {
    let (mut header, mut wanted) = (String::new(), false);
    for line in fs::read_to_string("probe/simulated/exports.txt")?.lines() {
        if let Some(heading) = line.strip_prefix('[') {
            wanted = heading.trim_end_matches(']').split(' ').any(|name| name == section);
        } else if wanted {
            header.extend(line.split_whitespace().map(|name| format!("EXPORT({name})\n")));
        }
    }
    Ok(header)
}

fn link(output: &Path, arguments: &[&str]) -> Outcome {
    let mut command =
        cc::Build::new().opt_level(0).debug(false).pic(true).warnings(false).try_get_compiler()?.to_command();
    command.args(["-shared", "-s", "-Wall", "-fno-sanitize=all", "-Wl,-z,noexecstack"]);
    command.arg("-o").arg(output).args(arguments);
    let result = command.output()?;
    let complaints = String::from_utf8_lossy(&result.stderr);
    if !result.status.success() {
        return Err(format!("{command:?} failed:\n{complaints}").into());
    }
    complaints.lines().for_each(|line| println!("cargo::warning={line}"));
    Ok(())
}
