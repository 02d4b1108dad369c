//! `doctor` and this machine's driver: which file it asks, and what it makes of one that does not start.

use crate::support::gpu::{add_driver, doctor};
use crate::support::venv::{IMPORTS_C, app};
use crate::support::{Outcome, Project, Venv, fetch, module};

fn with_gpu_package() -> Venv {
    let library = Project::new("collective", "1").holding("collective/libnccl.so.2", module("sound"));
    Venv::with(&[app(IMPORTS_C, "sound"), library])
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

#[test]
fn a_preloaded_driver_is_the_one_that_jobs_get() {
    let venv = with_gpu_package();
    add_driver(&venv, "real", 0);
    add_driver(&venv, "stubs", 34);
    let variables = [("LD_LIBRARY_PATH", "real"), ("LD_PRELOAD", "stubs/libcuda.so.1")];
    doctor(&venv, &variables, &[]).exits(1).says("link stub").says("unset LD_PRELOAD");
}

#[test]
fn hardware_without_a_driver_is_an_error() {
    let venv = with_gpu_package();
    let on_machine = |flags: &str| {
        let script = format!("mount --bind bus /sys/bus && elfcheck doctor env {flags}");
        Outcome::of(&mut venv.bash(&format!("unshare --map-root-user --mount sh -c '{script}'")))
    };
    venv.write("bus/pci/devices/0/vendor", "0x10de\n");
    // The sound chip of a graphics card.
    venv.write("bus/pci/devices/0/class", "0x040300\n");
    on_machine("").exits(0);
    venv.write("bus/pci/devices/0/class", "0x030200\n");
    on_machine("").exits(1).says("no driver is found").says("Install NVIDIA's driver");
    on_machine("--host H100:580").exits(0);
    std::os::unix::fs::symlink("../../drivers/vfio-pci", venv.path("bus/pci/devices/0/driver")).unwrap();
    on_machine("").exits(0);
}
