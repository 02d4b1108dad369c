//! What `doctor` says of the packages that compile while a job runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::gpu::{add_driver, doctor, torch};
use crate::support::{Outcome, Project, Venv, module};

const H100: &[&str] = &["--host", "H100:580"];
const PTXAS: &str = "triton/backends/nvidia/bin/ptxas";

/// A file that is as much of a compiler as `doctor` reads.
fn tool(release: &str) -> Vec<u8> {
    [module("core"), format!("Cuda compilation tools, release {release}, V1").as_bytes()].concat()
}

fn make_executable(venv: &Venv, path: &str, mode: u32) {
    fs::set_permissions(venv.installed(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn with_triton(others: &[Project]) -> Venv {
    let triton =
        Project::new("triton", "3.5.0").holding("triton/__init__.py", "").holding(PTXAS, tool("12.8"));
    let venv = Venv::with(&[&[triton], others].concat());
    make_executable(&venv, PTXAS, 0o755);
    // Not every machine has its Python's headers.
    venv.write("headers/Python.h", "");
    venv
}

fn check(venv: &Venv, variables: &[(&str, &str)], flags: &[&str]) -> Outcome {
    doctor(venv, &[&[("CPATH", "headers")], variables].concat(), flags)
}

#[test]
fn the_level_follows_who_needs_the_compiler() {
    let (missing, torch) = ([("CC", "/none/gcc")], torch("2.9.0", "12.8").requiring("triton"));
    let alone = with_triton(&[]);
    check(&alone, &[], H100).exits(0).says("0 warnings");
    check(&alone, &missing, H100).exits(1).says("Triton cannot compile for the GPU: CC is set to /none/gcc");
    check(&alone, &missing, &[]).exits(0).says("1 warning");

    let for_torch = with_triton(std::slice::from_ref(&torch));
    let report =
        check(&for_torch, &missing, H100).exits(0).says("✓ torch will use the GPU").says("1 warning");
    report.says("! torch.compile will fail, though the rest of torch works").says("    export CC=/");
    for_torch.write("train.py", "import torch\ndef main(): torch.compile(print)");
    check(&for_torch, &missing, &[H100, &["--import", "train.py"]].concat()).exits(1).says("✗ torch.compile");
    for (installer, code) in [("uv", 0), ("pip", 1)] {
        fs::write(for_torch.installed("triton-3.5.0.dist-info/INSTALLER"), installer).unwrap();
        fs::write(for_torch.installed("triton-3.5.0.dist-info/REQUESTED"), "").unwrap();
        check(&for_torch, &missing, H100).exits(code);
    }

    let for_other = with_triton(&[torch, Project::new("kernels", "1").requiring("triton")]);
    check(&for_other, &missing, H100).exits(1).says("1 error, 0 warnings");
}

#[test]
fn a_rare_compiler_is_judged_only_on_request() {
    let (venv, missing) =
        (Venv::with(&[torch("2.9.0", "12.8")]), [("CXX", "none++ -O2"), ("CUDA_HOME", "/none")]);
    check(&venv, &missing, H100).exits(0).says("0 warnings");
    check(&venv, &missing, &[H100, &["--optional-parts"]].concat())
        .exits(0)
        .says("CUDA_HOME is set to /none");
    venv.write("build.py", "def main(): from torch.utils import cpp_extension");
    check(&venv, &missing, &[H100, &["--import", "build.py"]].concat())
        .exits(1)
        .says("leads to no C++ compiler");
}

#[test]
fn the_printed_variables_cure_a_search_that_leads_nowhere() {
    let venv = with_triton(&[]);
    venv.write("file", "");
    for fault in ["PATH=/none", "CC='gcc -O2'", "TRITON_CACHE_DIR=file/cache"] {
        let script = format!(
            "export CPATH=headers HOME=$PWD; unset CC
            doctor=\"$(command -v elfcheck) doctor env --host H100\"
            export {fault}; report=$($doctor) && exit 3; eval \"${{report##*To repair:}}\"; $doctor"
        );
        Outcome::of(&mut venv.bash(&script)).exits(0).says("0 errors, 0 warnings");
    }
}

#[test]
fn a_cache_on_a_noexec_mount_cannot_hold_code() {
    let venv = with_triton(&[]);
    let script = "mkdir c; mount -t tmpfs -o noexec none c; TRITON_HOME=c elfcheck doctor env --host H100";
    let report = Outcome::of(&mut venv.bash(&format!("unshare --map-root-user --mount sh -c '{script}'")));
    report.exits(1).says("is on a noexec mount").says("export TRITON_CACHE_DIR=");
}

#[test]
fn ptxas_is_held_to_each_host() {
    let venv = with_triton(&[]);
    let report = check(&venv, &[], &["--host", "H100:580,GB10:580"]).exits(1).says("fails on GB10:580\n");
    report
        .says("its ptxas is of CUDA 12.8, which has no target for sm_121")
        .says("export TRITON_PTXAS_PATH=");
    venv.write(&format!("{}/ptxas", venv.site), tool("13.0"));
    make_executable(&venv, "ptxas", 0o755);
    let newer = venv.installed("ptxas");
    let newer = [("TRITON_PTXAS_PATH", newer.to_str().unwrap())];
    check(&venv, &newer, &["--host", "GB10:580"]).exits(0);
    check(&venv, &newer, &["--host", "H100:570"]).exits(1).says("does not run on driver 570");
    check(&venv, &[("TRITON_PTXAS_PATH", "/none")], H100).exits(0);

    make_executable(&venv, PTXAS, 0o644);
    check(&venv, &[], H100).exits(1).says("chmod +x");
    fs::remove_file(venv.installed(PTXAS)).unwrap();
    check(&venv, &[], H100).exits(1).says("finds no ptxas").says("--no-deps triton==3.5.0");
}

#[test]
fn an_older_triton_links_the_driver_by_its_bare_name() {
    let venv = with_triton(&[]);
    add_driver(&venv, "driver", 0);
    let machine = [("LD_LIBRARY_PATH", "driver")];
    check(&venv, &machine, &[]).exits(1).says("finds no libcuda.so to link with");
    std::os::unix::fs::symlink("libcuda.so.1", venv.path("driver/libcuda.so")).unwrap();
    check(&venv, &machine, &[]).exits(0);
}

#[test]
fn a_place_that_means_nothing_is_refused() {
    let venv = with_triton(&[]);
    venv.write(
        "data.toml",
        "[[compiler]]\nname = 'a'\nmodule = 'a'\nprojects = 'a'\ncache.places = '{home}/a'",
    );
    check(&venv, &[], &["--package-data", "data.toml"]).exits(2).says("`{home}/a` is not a place");
}
