//! The Action's check, run as the runner runs it.

use crate::support::elf::NEEDED;
use crate::support::{Elf, Outcome, Project, ROOT, Sandbox, WHEEL, Zip};

/// Runs a script with the variables that `action.yml` gives it, from these inputs.
pub fn step(sandbox: &Sandbox, script: &str, inputs: &[(&str, &str)]) -> std::process::Command {
    let mut command = sandbox
        .bash(&format!("bash --noprofile --norc -eo pipefail \"$GITHUB_ACTION_PATH/action/{script}\""));
    let action = std::fs::read_to_string(format!("{ROOT}/action.yml")).unwrap();
    let mut unused = inputs.len();
    for (variable, input) in
        action.lines().filter_map(|line| line.trim().strip_suffix(" }}")?.split_once(": ${{ inputs."))
    {
        let value = inputs.iter().find(|(name, _)| *name == input).map(|(_, value)| *value);
        unused -= usize::from(value.is_some());
        command.env(variable, value.unwrap_or_default());
    }
    assert_eq!(unused, 0, "action.yml does not pass every input");
    sandbox.write("output", "");
    let files = [
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("GITHUB_PATH", "path"),
        ("RUNNER_TEMP", ""),
    ];
    command.env("GITHUB_ACTION_PATH", ROOT).envs(files.map(|(key, name)| (key, sandbox.path(name))));
    command
}

fn check(sandbox: &Sandbox, inputs: &[(&str, &str)]) -> Outcome {
    Outcome::of(&mut step(sandbox, "check.sh", inputs))
}

#[test]
fn findings_fail_the_step_and_fill_its_outputs() {
    let sandbox = Sandbox::new();
    sandbox.write("my dist/deep/a b.whl", Zip::wheel(&[("demo/ext.so", Elf::faulty().build())]).build());
    sandbox.write("-dash.so", Elf::default().build());
    check(&sandbox, &[("paths", "my dist/**/*.whl\r\n\n  -dash.so\n"), ("sarif-file", "my report.sarif")])
        .exits(1)
        .says("::error title=");
    assert_eq!(sandbox.read("output"), "errors=1\nwarnings=0\n");
    assert!(
        sandbox.read("summary").contains("Checked 2 ELF files")
            && sandbox.read("my report.sarif").contains("a b.whl")
    );
}

#[test]
fn each_input_reaches_elfcheck() {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("my config.toml", "warn = 'absolute-search-path'");
    let lenient = [("paths", "*.whl"), ("config", "my config.toml")];
    let with = |more: &[(&str, &str)]| check(&sandbox, &[&lenient, more].concat());
    with(&[("probe", "false")]).exits(0);
    assert_eq!(sandbox.read("output"), "errors=0\nwarnings=1\n");
    with(&[("fail-on", "warning")]).exits(1);
    with(&[("cuda-major", "13"), ("require-symbols", "one, two\n*.so:three")])
        .exits(1)
        .says("require-symbol two, require-symbol *.so:three");
    with(&[("probe", "true")]).exits(0).says("back end");
    with(&[("probe", "maybe")]).exits(2);
    with(&[("args", "--cudart none\n--require-symbol 'a b:c'")]).says("cudart none, require-symbol a b:c");
    with(&[("args", "--cudart 'none")]).exits(2);
}

#[test]
fn a_glob_that_matches_nothing_fails_the_step() {
    let sandbox = Sandbox::with_faulty_wheel();
    check(&sandbox, &[("paths", "*.whl\ndist/*.whl")]).exits(2).says("dist/*.whl");
    check(&sandbox, &[("paths", " ")]).exits(2).says("The paths input is empty");
}

#[test]
fn inputs_never_become_shell_code() {
    let sandbox = Sandbox::with_faulty_wheel();
    for input in
        ["paths", "cuda-major", "require-symbols", "config", "probe", "fail-on", "sarif-file", "args"]
    {
        let hostile = (input, "$(touch ran) `touch ran`; touch ran\n::error::forged ##[error]");
        let outcome = check(&sandbox, &[hostile, ("paths", WHEEL)][..if input == "paths" { 1 } else { 2 }]);
        let log = outcome.stdout + &outcome.stderr;
        assert!(outcome.code != 0 && !sandbox.path("ran").exists(), "{input}");
        assert!(
            !log.contains("##[") && log.lines().all(|line| !line.trim_start().starts_with("::error::forged")),
            "{input}: {log}"
        );
    }
}

#[test]
fn the_with_input_names_neighbours() {
    let sandbox = Sandbox::new();
    sandbox.wheel(&[("demo/ext.so", Elf::default().with(NEEDED, "libdep.so.1").build())]);
    let neighbour = Project::new("dep", "2.0").holding("dep/libdep.so.2", Elf::default().build());
    sandbox.write("other wheels/dep.whl", neighbour.wheel());
    check(&sandbox, &[("paths", WHEEL)]).exits(0);
    check(&sandbox, &[("paths", WHEEL), ("with", "other wheels/*.whl\n")]).exits(1).says("needed-missing");
    check(&sandbox, &[("paths", WHEEL), ("with", "absent/*.whl")]).exits(2).says("Nothing matches absent");
}

#[test]
fn the_inputs_about_gpus_and_python_reach_elfcheck() {
    let sandbox = Sandbox::with_faulty_wheel();
    let inputs = [("paths", WHEEL), ("cuda-arch", "80\n90, 120\n"), ("cuda-driver", "12.2")];
    check(&sandbox, &inputs).says("against cuda-arch 80,90,120, cuda-driver 535");
    check(&sandbox, &[("paths", WHEEL), ("hosts", "H100:580\nRTX 4090:550\n")]).says("H100:580,RTX 4090:550");
    check(&sandbox, &[("paths", WHEEL), ("rocm-arch", "gfx942;gfx950\ngfx1100")])
        .says("rocm-arch gfx942,gfx950,gfx1100");
    check(&sandbox, &[("paths", WHEEL), ("probe", "true"), ("python", "./my python")])
        .says("--python ./my python");
}

#[test]
fn a_baseline_spares_old_faults_and_puts_the_changes_in_the_step_summary() {
    let sandbox = Sandbox::new();
    let pack = |name, folder, elf: Elf| {
        Project::new(name, "1.0").holding("pkg/ext.so", elf.build()).pack(&sandbox, folder)
    };
    for name in ["one", "two"] {
        pack(name, "last release", Elf::faulty().with(NEEDED, "libcudart.so.12"));
        pack(name, "dist", Elf::faulty().with(NEEDED, "libcudart.so.12"));
    }
    let inputs = [("paths", "dist/*.whl"), ("baseline", "last release/*.whl")];
    check(&sandbox, &inputs).exits(0).says("4 as before");
    pack("two", "dist", Elf::faulty().with(NEEDED, "libcudart.so.13"));
    check(&sandbox, &inputs).exits(1).says("title=elfcheck release-runtime-changed");
    assert_eq!(sandbox.read("output"), "errors=1\nwarnings=1\n");
    let summary = sandbox.read("summary");
    assert!(
        summary.contains("| CUDA runtime | 12 (shared) to 13 (shared) |")
            && summary.contains("| Driver | 580 or later"),
        "{summary}"
    );
    check(&sandbox, &[inputs[0], ("baseline", "absent/*.whl")]).exits(2).says("Nothing matches");
}
