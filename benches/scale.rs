//! Whether time grows in proportion, on inputs of the usual size and of ten times that; and the probe's time.

mod measure;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/support"]
mod support {
    pub mod elf;
    pub mod material;
    pub mod scale;
    pub mod zip;
}

use measure::{Cost, median, once};
use support::{material, scale};

const JOINED: &str = "A `none` rule over 10,000 symbols";

fn elfcheck(arguments: &[&str], code: i32) -> Cost {
    let cost = median(
        (0..5)
            .map(|_| once(&[&[env!("CARGO_BIN_EXE_elfcheck"), "--isolated"], arguments].concat()))
            .collect(),
    );
    assert_eq!(cost.code, code, "{arguments:?}");
    cost
}

fn main() {
    measure::serve_if_helper();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("demo-1.0-py3-none-linux_x86_64.whl");
    let rule = folder.path().join("self-join.toml");
    std::fs::write(&rule, scale::SELF_JOIN).unwrap();
    println!("| Input | A tenth | Whole | Growth |\n|---|---|---|---|");
    for (name, build, size) in [
        ("A 5 GiB member", scale::large_member as fn(u64) -> Vec<u8>, 5120),
        ("100,000 members", scale::many_members, 100_000),
        ("2,000 libraries", scale::many_libraries, 2000),
        ("A million symbols", scale::many_symbols, 1_000_000),
        ("4,000 unlinked CUDA imports", scale::many_unlinked_imports, 4000),
        (JOINED, scale::many_symbols, 10_000),
    ] {
        let [tenth, whole] = [size / 10, size].map(|size| {
            std::fs::write(&path, build(size)).unwrap();
            let rules: &[&str] = if name == JOINED { &["--rules", rule.to_str().unwrap()] } else { &[] };
            elfcheck(&[rules, &[path.to_str().unwrap()]].concat(), 1)
        });
        println!("| {name} | {tenth} | {whole} | {:.1} |", whole.seconds / tenth.seconds);
    }
    let (recipe, wheel) = (
        format!("{}/examples/comfy-aimdo-0.6.toml", material::ROOT),
        material::corpus_wheel("comfy_aimdo-0.6.2"),
    );
    let probe = elfcheck(&["--probe", "--probe-backend=simulated", "--config", &recipe, &wheel], 0);
    println!("\nThe simulated probe of comfy-aimdo 0.6.2, in both orders: {probe}");
}
