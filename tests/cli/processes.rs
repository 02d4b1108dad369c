//! `doctor --pid`, and `doctor` in a notebook's cell.

use std::fs;
use std::process::Command;

use crate::support::process::Waiting;
use crate::support::venv::{IMPORTS_C, app, core};
use crate::support::{ELFCHECK, Outcome, Project, Sandbox, Venv, fetch, module};

fn python(venv: &Venv) -> Command {
    venv.command("env/bin/python")
}

fn doctor(process: &Waiting) -> Outcome {
    Sandbox::new().run(&["doctor", "--pid", &process.pid])
}

#[test]
fn a_process_is_judged_with_its_own_interpreter_and_variables() {
    let venv = Venv::with(&[app(IMPORTS_C, "needs-core")]);
    venv.write("system/libcore.so.1", module("core"));
    doctor(&Waiting::python(python(&venv), "")).exits(1).says("import app fails");
    let mut command = venv.command("python");
    command.env("PATH", venv.path("env/bin")).env("LD_LIBRARY_PATH", "system");
    doctor(&Waiting::python(command, "import app")).exits(0).says("✓ 1 package imports");
}

#[test]
fn a_process_that_left_its_folder_is_known_by_its_libraries() {
    let venv = Venv::with(&[app(IMPORTS_C, "sound")]);
    let process = Waiting::python(python(&venv), "import app, os; os.chdir('/')");
    doctor(&process)
        .exits(0)
        .says(&format!("{} was checked", venv.path("env").canonicalize().unwrap().display()));
}

#[test]
fn a_process_with_its_own_mounts_is_judged_on_those() {
    let venv = Venv::with(&[app(IMPORTS_C, "finds-core"), core("1", "core")]);
    let hide = format!("mount -t tmpfs none {}/core/lib; exec env/bin/python \"$@\"", venv.site);
    let mut command = venv.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &hide, "-"]);
    doctor(&Waiting::python(command, ""))
        .exits(1)
        .says("import app fails")
        .says("run these in its container");
    venv.run(&["doctor", "env"]).exits(0);
}

#[test]
fn what_is_mapped_is_held_to_the_packages() {
    let venv = Venv::with(&[app(IMPORTS_C, "finds-core"), Project::new("core", "1")]);
    let both = core("1", "core")
        .holding("core/_D.abi3.so", module("sound"))
        .holding("core/__init__.py", "from . import _D");
    both.install(&venv, &venv.site);
    venv.write("system/libcore.so.1", module("core"));
    let process = Waiting::python(python(&venv), "import core, app");
    doctor(&process).exits(0).says("0 warnings");
    fs::remove_file(venv.installed("app/_C.abi3.so")).unwrap();
    fs::write(venv.installed("app/_C.abi3.so"), module("finds-core")).unwrap();
    doctor(&process).exits(0).says("replaced or deleted on disk").says("app/_C.abi3.so");

    let process =
        Waiting::python(python(&venv), "import ctypes; ctypes.CDLL('system/libcore.so.1'); import core, app");
    doctor(&process).exits(0).says("system/libcore.so.1 in place of the copy of core 1");
}

#[test]
fn fetched_stub_that_is_mapped_is_an_error() {
    let (venv, stub) = (Venv::with(&[]), fetch("nvidia").join("targets/x86_64-linux/lib/stubs/libcuda.so"));
    let process = Waiting::python(python(&venv), &format!("import ctypes; ctypes.CDLL({stub:?})"));
    doctor(&process).exits(1).says("link stub");
}

#[test]
fn what_is_no_running_python_is_refused() {
    let (sandbox, own) = (Sandbox::new(), std::process::id().to_string());
    sandbox.run(&["doctor", "--pid", &own]).exits(2).says("which is no Python");
    sandbox.run(&["doctor", "--pid", "99999999"]).exits(2).says("no such process");
    sandbox.run(&["doctor", "--pid", &own, "--probe"]).exits(2).says("only reads");
}

#[test]
fn a_notebooks_cell_checks_the_kernels_environment() {
    let cell = format!("import os\nos.system('{ELFCHECK} doctor; true')");
    let launcher = |name| Project::new(name, "1").holding(&format!("{name}.py"), &cell);
    let kernel = Venv::with(&[app(IMPORTS_C, "broken"), launcher("ipykernel_launcher"), launcher("script")]);
    let server = Venv::with(&[app(IMPORTS_C, "sound")]);
    let run = |name| Outcome::of(python(&kernel).args(["-m", name]).env("VIRTUAL_ENV", server.path("env")));
    run("ipykernel_launcher").says("import app fails");
    run("script").says("✓ 1 package imports");
}
