//! `elfcheck init`

use crate::support::elf::NEEDED;
use crate::support::{Elf, Sandbox, WHEEL, Zip, corpus_wheel};

fn wheel_needing(names: &[&str], elf: Elf) -> Vec<u8> {
    Zip::wheel(&[("demo/ext.so", names.iter().fold(elf, |elf, name| elf.with(NEEDED, name)).build())]).build()
}

#[test]
fn the_config_accepts_today_and_refuses_a_change() {
    let (sandbox, path) = (Sandbox::new(), format!("dist/{WHEEL}"));
    sandbox.write(&path, wheel_needing(&["libcudart.so.12", "lib[x].so"], Elf::default()));
    sandbox.run(&["init"]).exits(0).says("cuda-major = 12").says("0 errors and 0 warnings");
    sandbox.json(&["dist", "--fail-on", "warning"]).exits(0);
    sandbox.write(&path, wheel_needing(&["libcudart.so.13", "libx.so"], Elf::default()));
    assert_eq!(
        sandbox
            .json(&["dist"])
            .exits(1)
            .finds(&["cuda-runtime-major", "needed-undeclared"])
            .column("rule")
            .len(),
        2
    );
}

#[test]
fn no_error_is_hidden_and_no_major_is_made_up() {
    let sandbox = Sandbox::new();
    sandbox.write("a.whl", wheel_needing(&["libcudart.so.12", "/opt/libx.so"], Elf::faulty()));
    sandbox.write("b.whl", wheel_needing(&["libcudart.so.13"], Elf::default()));
    sandbox
        .run(&["init", "a.whl", "b.whl"])
        .exits(0)
        .says("wheel = \"b.whl\"\ncuda-major = 13")
        .says("2 errors and 0 warnings");
    sandbox.json(&["a.whl", "b.whl"]).finds(&["absolute-search-path", "needed-has-path"]);
}

#[test]
fn nothing_is_overwritten_hidden_or_guessed() {
    for (name, text) in [("elfcheck.toml", "jobs = 1"), ("pyproject.toml", "[tool.elfcheck]")] {
        let sandbox = Sandbox::with_faulty_wheel();
        sandbox.write(name, text);
        sandbox.run(&["init", WHEEL]).exits(2).says(&format!("{name} is the config already"));
        assert!(sandbox.read(name) == text && sandbox.files("").len() == 2);
    }
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.run(&["init"]).exits(2).says("name the wheels");
    sandbox.run(&["init", WHEEL, "absent.whl"]).exits(2).says("no config was written");
    assert_eq!(sandbox.files("").len(), 1);
}

#[test]
fn fetched_cupy_is_green_after_init() {
    let (sandbox, wheel) = (Sandbox::new(), corpus_wheel("cupy_cuda12x"));
    sandbox.run(&["init", &wheel]).exits(0).says("cuda-major = 12").says("cuda-arch = [");
    sandbox.run(&[&wheel, "--fail-on", "warning"]).exits(0).says("0 errors, 0 warnings.");
}
