//! `doctor` and this machine's driver: which file it asks, and what it makes of one that does not start.

use crate::support::venv::{IMPORTS_C, app};
use crate::support::{ELFCHECK, Outcome, Project, Venv, fetch, module};

/// An sm_90 GPU with driver 535. Loading it leaves the file `MARK`.
const DRIVER: &str = r#"
#include <stdio.h>
__attribute__((constructor)) static void start(void) { fclose(fopen(MARK, "w")); }
int cuInit(int flags) { return STATUS; }
int cuDriverGetVersion(int *version) { *version = 12020; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 9 : 0; return 0; }
"#;

fn with_gpu_package() -> Venv {
    let library = Project::new("collective", "1").holding("collective/libnccl.so.2", module("sound"));
    Venv::with(&[app(IMPORTS_C, "sound"), library])
}

fn add_driver(venv: &Venv, folder: &str, status: u32) {
    let flags = format!(r#"-DSTATUS={status} "-DMARK=\"$PWD/ran\"""#);
    venv.build(DRIVER, &format!("mkdir -p {folder}; libc_lib {folder}/libcuda.so.1 {flags}"));
}

fn doctor(venv: &Venv, variables: &[(&str, &str)], flags: &[&str]) -> Outcome {
    let mut command = venv.command(ELFCHECK);
    command.env_remove("CUDA_VISIBLE_DEVICES").envs(variables.iter().copied());
    Outcome::of(command.args(["doctor", "env"]).args(flags))
}

#[test]
fn a_driver_that_does_not_start_is_an_error_only_for_gpu_packages() {
    let on_path = ("LD_LIBRARY_PATH", "driver");
    for (status, visible, code, words) in [
        (0, None, 0, "The machine has sm_90"),
        (34, None, 1, "driver/libcuda.so.1 is the CUDA toolkit's link stub"),
        (803, None, 1, "Restart the machine"),
        (999, None, 1, "cuInit returned error 999"),
        (100, None, 1, "driver finds none"),
        (100, Some("7"), 1, "CUDA_VISIBLE_DEVICES=7"),
        (100, Some(""), 0, "hides them all"),
    ] {
        let mut variables = vec![on_path];
        variables.extend(visible.map(|list| ("CUDA_VISIBLE_DEVICES", list)));
        let (venv, plain) = (with_gpu_package(), Venv::with(&[app(IMPORTS_C, "sound")]));
        add_driver(&venv, "driver", status);
        doctor(&venv, &variables, &[]).exits(code).says(words);
        doctor(&venv, &variables, &["--cuda-arch", "90"]).exits((status == 34).into());
        add_driver(&plain, "driver", status);
        doctor(&plain, &variables, &[]).exits(0).says("0 warnings");
    }
    let venv = with_gpu_package();
    venv.write("driver/libcuda.so.1", "");
    doctor(&venv, &[on_path], &[]).exits(1).says("it does not load");
}

#[test]
fn the_printed_command_leads_to_the_driver_that_works() {
    let venv = with_gpu_package();
    add_driver(&venv, "compat", 803);
    add_driver(&venv, "real", 0);
    let report = doctor(&venv, &[("LD_LIBRARY_PATH", "compat:real")], &[]).exits(1).stdout;
    let cure = report.split('`').find(|part| part.starts_with("export ")).unwrap();
    Outcome::of(&mut venv.bash(&format!("{cure}; elfcheck doctor env"))).exits(0).says("has sm_90");
}

#[test]
fn the_driver_is_asked_without_a_temporary_folder() {
    let venv = with_gpu_package();
    add_driver(&venv, "driver", 0);
    doctor(&venv, &[("LD_LIBRARY_PATH", "driver"), ("TMPDIR", "/dev/null/none")], &[]).says("has sm_90");
}

#[test]
fn a_driver_inside_the_environment_runs_only_under_the_flag() {
    let venv = with_gpu_package();
    add_driver(&venv, "env/lib", 0);
    venv.write("outside/other", "");
    std::os::unix::fs::symlink("../env/lib/libcuda.so.1", venv.path("outside/libcuda.so.1")).unwrap();
    for folder in ["env/lib", "outside"] {
        let variables = [("LD_LIBRARY_PATH", folder)];
        doctor(&venv, &variables, &[]).exits(2).says("is part of the environment");
        doctor(&venv, &variables, &["--cuda-arch", "90"]).exits(0);
        assert!(!venv.path("ran").exists());
    }
    doctor(&venv, &[("LD_LIBRARY_PATH", "env/lib")], &["--probe"]).says("has sm_90");
    assert!(venv.path("ran").exists());
}

#[test]
fn fetched_stub_inside_the_environment_is_known_without_running_it() {
    let venv = with_gpu_package();
    let stub = fetch("nvidia").join("targets/x86_64-linux/lib/stubs/libcuda.so");
    venv.write("env/lib/stubs/libcuda.so.1", std::fs::read(stub).unwrap());
    doctor(&venv, &[("LD_LIBRARY_PATH", "env/lib/stubs")], &[]).exits(1).says("link stub");
}
