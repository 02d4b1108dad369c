//! The releases of torch that a wheel fits, with no torch at hand. The symbols are real ones.

use crate::support::elf::NEEDED;
use crate::support::venv::{IMPORTS_C, module_with};
use crate::support::{Elf, Outcome, Project, Sandbox, Venv};

const FROM_2_10: &str = "torch_library_impl";
const FROM_2_13: &str = "torch_new_stable_ivalue";
const ONLY_2_10: &str = "_ZN2at4cuda10clear_flagEv";
const IN_2_8_AND_2_9: &str = "_ZN3c106IValueC1IdEENS_7complexIT_EE";
const OLD_STRING_ABI: &str = "_ZN3c105ErrorC2ENS_14SourceLocationESs";
const NOWHERE: &str = "_ZN3c104warnEi";

fn importing(names: &[&str]) -> Elf {
    Elf { imports: names.iter().map(ToString::to_string).collect(), ..Elf::default() }
        .with(NEEDED, "libc10.so")
}

fn project(version: &str, file: Elf, requirements: &[&str]) -> Project {
    let project = Project::new("demo", version).holding("demo/ext.so", file.build());
    requirements.iter().fold(project, |project, line| project.requiring(line))
}

fn run(command: &str, project: Project) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.json(&[command, &project.pack(&sandbox, "dist")])
}

fn check(file: Elf, requirements: &[&str]) -> Outcome {
    run("check", project("1.0", file, requirements))
}

#[test]
fn the_advised_requirement_ends_the_error() {
    for (name, given, advised) in [
        (FROM_2_13, "torch>=2.11", "torch>=2.13"),
        (FROM_2_13, "torch", "torch>=2.13"),
        (FROM_2_13, "torch[opt]>=2.11,<3,!=2.12.0,!=2.14.0", "torch[opt]>=2.13,!=2.14.0,<3"),
        (FROM_2_13, "torch==2.11.*", "torch>=2.13"),
        (ONLY_2_10, "torch>=2.10", "torch==2.10.*"),
        (ONLY_2_10, "torch==2.11.0", "torch==2.10.*"),
        (IN_2_8_AND_2_9, "torch>=2.9", "torch==2.9.*"),
    ] {
        check(importing(&[name]), &[given]).exits(1).says(&format!("Write Requires-Dist: {advised}\""));
        check(importing(&[name]), &[advised]).finds(&[]);
    }
}

#[test]
fn a_cxx_extension_is_never_advised_a_range() {
    for requirement in ["torch", "torch>=2.8,<2.10"] {
        let help = check(importing(&[IN_2_8_AND_2_9]), &[requirement]).column("help");
        assert!(!help.is_empty() && help.iter().all(|text| text.ends_with(": torch==2.8.*, torch==2.9.*")));
    }
}

#[test]
fn a_wheel_without_a_requirement_is_told_the_one_that_fits() {
    check(importing(&[ONLY_2_10]), &[]).exits(0).says("Requires-Dist: torch==2.10.*");
    check(importing(&[FROM_2_10]), &[]).exits(0).says("Requires-Dist: torch>=2.10");
    check(importing(&[FROM_2_10]), &["torchvision>=0.25"]).finds(&[]);
}

#[test]
fn only_releases_that_an_installer_can_choose_count() {
    let wheel = |tag| project("1.0", importing(&["aoti_torch_get_dim"]), &["torch>=2.0"]).tagged(tag);
    run("check", wheel("cp311-cp311-linux_x86_64")).exits(1).says("admits torch 2.0 to 2.2");
    run("check", wheel("cp313-cp313-linux_x86_64")).finds(&[]);
    check(importing(&["torch_from_blob"]), &["torch>2.10"]).finds(&[]);
    check(importing(&[FROM_2_13]), &["torch>=2.13", "torch==2.2.2; sys_platform == 'darwin'"]).finds(&[]);
}

#[test]
fn of_builds_for_several_releases_any_one_will_do() {
    let wheel = |second| {
        Project::new("demo", "1.0")
            .holding("demo/torch29/ext.so", importing(&[IN_2_8_AND_2_9]).build())
            .holding(second, importing(&[ONLY_2_10]).build())
            .requiring("torch>=2.9,<2.11")
    };
    run("check", wheel("demo/torch210/ext.so")).finds(&["torch-unpinned"]);
    run("check", wheel("demo/other.so")).exits(0).says("No default build of torch has all");
}

#[test]
fn what_the_index_cannot_be_sure_of_is_a_warning() {
    let gone_with_2_9 = "_ZNK3c106SymInt6sym_neERKS0_";
    for (names, requirements) in [
        (&[OLD_STRING_ABI, FROM_2_10][..], &["torch==2.10.*"][..]),
        (&[gone_with_2_9], &["torch==2.9.0"]),
        (&[FROM_2_13], &["torch>=2.11", "torchvision>=0.28"]),
    ] {
        check(importing(names), requirements).exits(0).finds(&["torch-range"]);
    }
    check(importing(&[gone_with_2_9]), &["torch==2.9.1"]).exits(1);
    check(importing(&[OLD_STRING_ABI]), &["torch==2.7.*"]).exits(1).says("the other std::string ABI");
}

#[test]
fn another_machine_build_or_release_is_named_as_not_known() {
    let arm =
        project("1.0", Elf { is_aarch64: true, ..importing(&[FROM_2_13, NOWHERE]) }, &["torch==2.11.*"]);
    let plain = |requirement| project("1.0", importing(&[FROM_2_13, NOWHERE]), &[requirement]);
    for (wheel, reason) in [
        (arm.tagged("py3-none-linux_aarch64"), "the files are for aarch64"),
        (plain("torch==2.11.0+cpu"), "torch==2.11.0+cpu admits none"),
        (plain("torch==2.99.*"), "torch==2.99.* admits none"),
        (
            project("1.0", importing(&[NOWHERE]).with(NEEDED, "libc10_hip.so"), &["torch==2.11.*"]),
            "libc10_hip.so",
        ),
    ] {
        let report = run("check", wheel.clone()).exits(0).finds(&[]).says(reason).value();
        assert_eq!(report["skipped"][0]["kind"], "unknown-torch");
        run("summary", wheel).says("Not known: ").says(reason);
    }
}

#[test]
fn a_symbol_that_no_release_has_is_a_warning_unless_another_library_may_have_it() {
    for name in [NOWHERE, "aoti_torch_get_nothing"] {
        let file = || importing(&[FROM_2_10, name]);
        check(file(), &["torch==2.11.*"])
            .exits(0)
            .finds(&["symbol-undefined"])
            .says("no default build of torch");
        check(file().with(NEEDED, "libplugin.so"), &["torch==2.11.*", "plugin"]).finds(&[]);
        let own = Elf { exports: vec![name.into()], ..Elf::default() };
        let wheel = project("1.0", file().with(NEEDED, "$ORIGIN/libown.so"), &["torch==2.11.*"]);
        run("check", wheel.holding("demo/libown.so", own.build())).finds(&[]);
    }
}

#[test]
fn another_cuda_is_a_warning_where_only_torch_would_bring_the_library() {
    let file = || importing(&[FROM_2_10]).with(NEEDED, "libcudart.so.12");
    let report = check(file(), &["torch>=2.10"]).exits(0).finds(&["torch-range"]);
    report.says("brings CUDA 13").says("Requires-Dist: torch>=2.10,<2.11");
    check(file(), &["torch>=2.10,<2.11"]).finds(&[]);
    check(file(), &["torch>=2.10", "nvidia-cuda-runtime-cu12"]).finds(&[]);
    run("check", project("1.0+cu128", file(), &["torch>=2.10"])).finds(&[]);
}

#[test]
fn summary_names_the_releases_and_diff_a_narrower_range() {
    for (name, requirement, text) in [
        (FROM_2_13, "torch", "Loads on torch 2.13 and later (stable ABI)"),
        (ONLY_2_10, "torch", "Built for torch 2.10"),
        (IN_2_8_AND_2_9, "torch", "Built for one of torch 2.8 and 2.9"),
        (IN_2_8_AND_2_9, "torch==2.8.0", "Built for torch 2.8"),
    ] {
        let summary = run("summary", project("1.0", importing(&[name]), &[requirement])).value();
        assert_eq!(summary["inputs"][0]["needs"]["torch_range"]["text"], text);
    }
    let sandbox = Sandbox::new();
    let [wide, narrow] = [("1.0", FROM_2_10), ("2.0", FROM_2_13)]
        .map(|(version, name)| project(version, importing(&[name]), &["torch>=2.13"]).pack(&sandbox, "dist"));
    sandbox.json(&["diff", &wide, &narrow]).finds(&["release-floor-raised"]).says("torch 2.13 and later");
    sandbox.json(&["diff", &narrow, &wide]).finds(&[]);
    sandbox.run(&["diff", &narrow, &wide]).says("was torch 2.13 and later, is torch 2.10 and later");
}

#[test]
fn doctor_moves_torch_only_where_that_breaks_nothing_else() {
    let library = module_with("-Wl,-soname,libc10.so -DDEFINES=torch_from_blob");
    let torch = |version| Project::new("torch", version).holding("torch/lib/libc10.so", &library);
    let user = |project: &str, name| {
        let flags = format!("-DIMPORTS={name} \"$(outside libc10.so)\" '-Wl,-rpath,$ORIGIN/../torch/lib'");
        Project::new(project, "1")
            .holding(&format!("{project}/__init__.py"), IMPORTS_C)
            .holding(&format!("{project}/_C.abi3.so"), module_with(&flags))
    };
    let for_cuda_12 = user("app", FROM_2_10)
        .holding("app/libkernels.so", Elf::default().with(NEEDED, "libcudart.so.12").build());
    let pins = Project::new("pins", "1").requiring("torch>=2.11");
    for (projects, built_for, repair) in [
        (vec![torch("2.11.0"), user("app", ONLY_2_10)], "torch 2.10.", "app>1 torch==2.11.0"),
        (vec![torch("2.11.0"), user("app", FROM_2_13)], "torch 2.13 and later", "torch==2.13.* app==1"),
        (
            vec![torch("2.8.0"), for_cuda_12.requiring("torch>=2.10")],
            "torch 2.10 and later",
            "torch==2.10.* app==1",
        ),
        (
            vec![torch("2.11.0"), user("app", ONLY_2_10).requiring("torch==2.10.0")],
            "torch 2.10.",
            "app>1 torch==2.11.0",
        ),
        (
            vec![torch("2.11.0"), user("app", IN_2_8_AND_2_9)],
            "one of torch 2.8 and 2.9",
            "app>1 torch==2.11.0",
        ),
        (vec![torch("2.11.0"), user("app", ONLY_2_10), pins], "torch 2.10.", "app>1 torch==2.11.0 pins==1"),
        (
            vec![torch("2.11.0"), user("app", ONLY_2_10), user("other", "torch_from_blob")],
            "torch 2.10.",
            "app>1 torch==2.11.0 other==1",
        ),
        (
            vec![torch("2.11.0+rocm7.1"), user("app", FROM_2_13)],
            "torch 2.13 and later",
            "app<1 torch==2.11.0+rocm7.1",
        ),
    ] {
        let report = Venv::with(&projects)
            .json(&["doctor", "env"])
            .exits(1)
            .says(&format!("app 1 is built for {built_for}"));
        assert_eq!(report.operands(), repair);
    }
}
