//! AMD's device code, from LLVM's compiler and from published wheels. Nothing here runs on one of AMD's GPUs.

use super::reports::path;
use crate::support::{Outcome, Project, Sandbox, fetch, items};

const LINK: &str = "lib ../ext.so ../hip.o";

fn compiled(targets: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("", &format!("mkdir w; cd w; hip {targets}; {LINK}"));
    sandbox
}

fn lacking(sandbox: &Sandbox, gpus: &str) -> Vec<String> {
    sandbox.json(&["ext.so", "--ignore", "symbol-undefined", "--rocm-arch", gpus]).column("subject")
}

/// The bundler picks the code for a target by the rules that it shares with the runtime.
#[test]
fn features_fit_as_the_bundler_says() {
    let sandbox = compiled("gfx90a:xnack+ gfx942 gfx908:sramecc-");
    let mut refused = 0;
    for processor in ["gfx908", "gfx90a", "gfx942", "gfx950"] {
        for features in [":sramecc+:xnack+", ":sramecc+:xnack-", ":sramecc-:xnack+", ":sramecc-:xnack-"] {
            let script = format!(
                "objcopy -O binary -j .hip_fatbin ext.so bundle && {}/bin/clang-offload-bundler --unbundle \
                 --type=o \
                 --input bundle --output code --targets=hipv4-amdgcn-amd-amdhsa--{processor}{features}",
                fetch("bundler").display()
            );
            let has_code = Outcome::of(&mut sandbox.bash(&script)).code == 0;
            let gpu = format!("{processor}{features}");
            assert_eq!(lacking(&sandbox, &gpu).is_empty(), has_code, "{gpu}");
            refused += usize::from(!has_code);
        }
    }
    assert_eq!(refused, 8);
}

#[test]
fn a_generic_target_keeps_its_gpus_in_init_and_diff() {
    let sandbox = compiled("gfx1200 gfx942");
    sandbox.build("", &format!("mv ext.so old.so; cd w; hip gfx12-generic; {LINK}"));
    assert_eq!(lacking(&sandbox, "gfx1201;GFX1100 gfx12-generic"), ["gfx1100"]);
    assert_eq!(sandbox.json(&["diff", "old.so", "ext.so"]).exits(1).column("subject"), ["gfx942"]);
    sandbox.run(&["init", "ext.so"]).says(r#"rocm-arch = ["gfx1200", "gfx1201"]"#);
    sandbox.run(&["old.so"]).exits(1).says("no device code runs on gfx1201");
    sandbox.run(&["ext.so", "--rocm-arch", "90"]).exits(2).says("write it as gfx942");
}

#[test]
fn code_that_lies_in_kpack_files_is_not_checked() {
    let sandbox = compiled("gfx942");
    let script = "echo x > ref; objcopy --remove-section .hip_fatbin --add-section .rocm_kpack_ref=ref \
                 ext.so 2>&1";
    Outcome::of(&mut sandbox.bash(script)).exits(0);
    sandbox.run(&["ext.so", "--rocm-arch", "gfx942"]).exits(2).says("could not check rocm-arch");
}

#[test]
fn doctor_holds_an_installed_package_to_the_gpu() {
    let sandbox = compiled("gfx942");
    let stubs = "void __hipRegisterFatBinary() {} void __hipRegisterFunction() {} void __hipRegisterVar() {}
        void __hipUnregisterFatBinary() {} void __hipPopCallConfiguration() {} void hipLaunchKernel() {}";
    sandbox.build(stubs, "libc_lib ext.so hip.o");
    let project =
        Project::new("ext", "1.0").holding("ext/libext.so", std::fs::read(sandbox.path("ext.so")).unwrap());
    project.install(&sandbox, "site-packages");
    sandbox.json(&["doctor", "site-packages", "--rocm-arch", "gfx942"]).finds(&[]);
    sandbox
        .json(&["doctor", "site-packages", "--rocm-arch", "gfx1100"])
        .finds(&["rocm-arch-missing"])
        .exits(1);
}

#[test]
fn the_libraries_of_each_rocm_are_those_of_the_table() {
    let facts = Sandbox::new().json(&["inspect", &path("{bitsandbytes-0.49.2}")]).value();
    let builds = items(&facts["inputs"][0]["files"]).iter().filter_map(|file| {
        let major: u64 = file["name"].as_str()?.strip_prefix("libbitsandbytes_rocm")?[..1].parse().ok()?;
        Some((major, &file["rocm-majors"]))
    });
    let builds = Vec::from_iter(builds);
    assert!(builds.len() == 6 && builds.iter().all(|(major, found)| items(found) == [*major]), "{builds:?}");
}
