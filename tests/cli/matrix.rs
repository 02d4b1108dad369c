//! A release as a whole: its labels, and the wheel that differs from its siblings.

use crate::support::elf::NEEDED;
use crate::support::{Elf, Outcome, Project, Sandbox, items, texts};

/// Each a path, and the libraries that the file needs.
type Members<'a> = &'a [(&'a str, &'a [&'a str])];

fn needing(names: &[&str]) -> Vec<u8> {
    names.iter().fold(Elf::default(), |elf, name| elf.with(NEEDED, name)).build()
}

fn pack(sandbox: &Sandbox, folder: &str, version: &str, tag: &str, members: Members) -> String {
    let project = Project::new("ext", version).tagged(tag);
    members.iter().fold(project, |all, (path, names)| all.holding(path, needing(names))).pack(sandbox, folder)
}

fn tag(python: u32) -> String {
    format!("cp3{python}-cp3{python}-manylinux_2_28_x86_64")
}

fn messages(outcome: &Outcome, rule: &str) -> Vec<String> {
    let all = outcome.column("rule").into_iter().zip(outcome.column("message"));
    all.filter(|(own, _)| own == rule).map(|(_, message)| message).collect()
}

const CUDA_12: &[&str] = &["libcudart.so.12"];
const CUDA_13: &[&str] = &["libcudart.so.13"];
const HIP_7: &[&str] = &["libamdhip64.so.7"];

#[test]
fn the_odd_wheel_is_named_once_with_its_difference() {
    let cases: [(Members, &str); 6] = [
        (&[("ext/_C.so", &[])], "lacks CUDA code"),
        (&[], "lacks CUDA code"),
        (&[("ext/_C.so", CUDA_12)], "uses CUDA 12 in place of CUDA 13"),
        (&[("ext/_C.so", CUDA_13), ("ext/_D.so", &[])], "has ext/_D.so"),
        (&[("ext/_C.so", &["libcudart.so.13", "libmpi.so.40"])], "needs libmpi.so.40"),
        (&[("ext/_C.so", &["libcudart.so.13", "libamdhip64.so.7"])], "has ROCm code"),
    ];
    for (members, difference) in cases {
        let sandbox = Sandbox::new();
        for python in [11, 13] {
            pack(&sandbox, "dist", "1.0", &tag(python), &[("ext/_C.so", CUDA_13)]);
        }
        let odd = pack(&sandbox, "dist", "1.0", &tag(12), members);
        let text = format!("the cp312 wheel {difference}, unlike the x86_64 wheels for cp311, cp313");
        assert_eq!(messages(&sandbox.json(&["dist"]), "sibling-differs"), [text.as_str()]);
        assert_eq!(texts(&sandbox.json(&["summary", "dist"]).value()["differences"], "input"), [odd]);
        let table = sandbox.run(&["summary", "dist"]).exits(0).says(&text).stdout;
        let marked = Vec::from_iter(table.lines().take(4).map(|line| line.contains("(!)")));
        assert_eq!(marked, [false, false, true, false], "{table}");
        sandbox.run(&["summary", "--format=markdown", "dist"]).says("| Wheel | Python | Machine | CUDA |");
        sandbox.run(&["init"]).exits(0).says(&text);
    }
}

#[test]
fn other_versions_variants_and_pythons_names_are_no_differences() {
    let sandbox = Sandbox::new();
    pack(&sandbox, "dist", "1.0+cu128", &tag(12), &[("ext/_C.so", CUDA_12)]);
    pack(&sandbox, "dist", "1.0+cpu", &tag(12), &[("ext/_C.so", &[])]);
    pack(&sandbox, "dist", "1.0", &format!("{}-cu130", tag(12)), &[("ext/_C.so", CUDA_13)]);
    pack(&sandbox, "dist", "1.0", "py3-none-any", &[]);
    for python in [12, 13] {
        let (path, name) = (format!("ext/libusd_py3{python}.so"), format!("libboost_python3{python}.so.1"));
        pack(&sandbox, "dist", "1.0", &tag(python), &[(&path, &[&name])]);
    }
    // The wheel before auditwheel copied the library in.
    pack(&sandbox, "dist", "1.0", "cp312-cp312-linux_x86_64", &[("ext/libusd_py312.so", &["libz9.so"])]);
    sandbox.json(&["dist"]).finds(&["needed-undeclared"]);
}

#[test]
fn across_machines_only_what_could_be_there_is_missed() {
    let x86: [(&str, &[&str]); 4] =
        [("e/cuda.so", CUDA_13), ("e/plain.so", &[]), ("e/hip.so", HIP_7), ("e/fast_avx2.so", &[])];
    let cases: [(Members, &[&str]); 3] = [
        (&[("e/cuda.so", CUDA_12), ("e/plain.so", &["libarmpl.so"])], &[]),
        (
            &[("e/cuda.so", CUDA_13)],
            &["the aarch64 wheel lacks e/plain.so, unlike the x86_64 wheel for \
                     cp312"],
        ),
        (&[("e/plain.so", &[])], &["the aarch64 wheel lacks CUDA code, unlike the x86_64 wheel for cp312"]),
    ];
    for (arm, expected) in cases {
        let sandbox = Sandbox::new();
        pack(&sandbox, "dist", "1.0", &tag(12), &x86);
        pack(&sandbox, "dist", "1.0", &tag(12).replace("x86_64", "aarch64"), arm);
        pack(&sandbox, "dist", "1.0", "cp312-cp312-musllinux_1_2_x86_64", &[x86[1], x86[3]]);
        assert_eq!(messages(&sandbox.json(&["dist"]), "sibling-differs"), expected);
    }
}

#[test]
fn a_label_is_held_to_the_files() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &str, Members, Option<&str>); 12] = [
        ("ext", "1+cu128", &[("a.so", CUDA_13)], Some("built for CUDA 13")),
        ("ext", "1+cu128", &[("a.so", &["libcublas.so.13"])], Some("built for CUDA 13")),
        ("ext", "1+cu128", &[("a.so", &[])], Some("no file uses CUDA")),
        ("ext", "1+cu128", &[("a.so", HIP_7)], Some("built for ROCm 7")),
        ("ext", "1+cu128", &[("a.so", &["libtorch_cuda.so"])], None),
        ("ext", "1+cu128", &[("a12.so", CUDA_12), ("a13.so", CUDA_13)], None),
        ("ext-cu12", "1", &[("a.so", CUDA_13)], Some("built for CUDA 13")),
        ("ext-cu12", "1", &[("a.so", &[])], None),
        ("ext", "1+cpu", &[("a.so", CUDA_13)], Some("built for CUDA 13")),
        ("ext", "1+cpu", &[("a_cpu.so", &[]), ("a_cuda13.so", CUDA_13)], None),
        ("ext", "1+rocm6.4", &[("a.so", HIP_7)], Some("built for ROCm 7")),
        ("ext", "1+rocm7.1", &[("a.so", HIP_7)], None),
    ];
    for (name, version, members, expected) in cases {
        let project = members
            .iter()
            .fold(Project::new(name, version), |all, (path, names)| all.holding(path, needing(names)));
        let found = messages(&sandbox.json(&[&project.pack(&sandbox, ".")]), "label-mismatch");
        assert_eq!(found.len(), usize::from(expected.is_some()), "{name} {version}: {found:?}");
        assert!(expected.is_none_or(|words| found[0].ends_with(words)), "{found:?}");
    }
    // Publishers rename the file and leave METADATA alone.
    for name in ["ext-1+cu128-py3-none-linux_x86_64.whl", "ext-1%2Bcu128-py3-none-linux_x86_64.whl"] {
        sandbox.write(name, Project::new("ext", "1").holding("a.so", needing(CUDA_13)).wheel());
        sandbox.run(&[name]).exits(1).says("the name says cu128");
    }
}

#[test]
fn a_rocm_build_of_torch_supplies_its_own_hip() {
    let sandbox = Sandbox::new();
    for (version, torch, rules) in [
        ("1", "torch==2.11.0+rocm7.1", &[][..]),
        ("1+rocm7.1", "torch==2.11.*", &[]),
        ("1", "torch==2.8.0+rocm6.4", &["needed-undeclared"]),
        ("1", "torch==2.11.*", &["needed-undeclared"]),
    ] {
        let project = Project::new("ext", version).requiring(torch).holding("a.so", needing(HIP_7));
        sandbox.json(&[&project.pack(&sandbox, ".")]).finds(rules);
    }
}

#[test]
fn init_holds_each_variant_of_the_next_release() {
    let sandbox = Sandbox::new();
    let release = |version: &str, of_cu128| {
        for python in [12, 13] {
            pack(&sandbox, version, &format!("{version}+cu128"), &tag(python), &[("a.so", of_cu128)]);
            pack(&sandbox, version, &format!("{version}+cu130"), &tag(python), &[("a.so", CUDA_13)]);
            pack(&sandbox, version, &format!("{version}+cpu"), &tag(python), &[("a.so", &[])]);
        }
    };
    [("1.0", CUDA_12), ("1.1", CUDA_12), ("1.2", CUDA_13)]
        .into_iter()
        .for_each(|(version, names)| release(version, names));
    sandbox
        .run(&["init", "1.0"])
        .exits(0)
        .says("wheel = \"*cu128*.whl\"\ncuda-major = 12")
        .says("0 errors and 0 warnings");
    assert_eq!(sandbox.read("elfcheck.toml").matches("[[override]]").count(), 2);
    sandbox.json(&["1.1"]).finds(&[]);
    assert_eq!(messages(&sandbox.json(&["1.2"]), "cuda-runtime-major").len(), 2);
}

#[test]
fn diff_pairs_by_variant() {
    let sandbox = Sandbox::new();
    let builds = [("cpu", &[][..]), ("cu126", CUDA_12), ("cu130", CUDA_13), ("rocm7.1", HIP_7)];
    for (label, names) in builds {
        pack(&sandbox, "old", &format!("1.0+g1a.{label}"), &tag(12), &[("a.so", names)]);
        pack(
            &sandbox,
            "new",
            &format!("1.1+g2b.{}", label.replace("126", "128")),
            &tag(12),
            &[("a.so", names)],
        );
    }
    let report = sandbox.json(&["diff", "old", "new"]).finds(&[]).value();
    let comparisons = items(&report["diff"]["comparisons"]);
    assert!(comparisons.len() == 4 && comparisons.iter().all(|each| items(&each["changes"]).is_empty()));

    // A first labelled release is compared only where the old wheel had that CUDA.
    pack(&sandbox, "plain", "0.9", &tag(12), &[("a.so", CUDA_12)]);
    let report = sandbox.json(&["diff", "plain", "new", "--ignore", "needed-undeclared"]).finds(&[]).value();
    assert_eq!(
        texts(&report["diff"]["comparisons"], "new"),
        [format!("new/ext-1.1+g2b.cu128-{}.whl", tag(12))]
    );

    let [six, seven] = ["6", "7"].map(|major| {
        pack(&sandbox, ".", major, &tag(12), &[("a.so", &[&format!("libamdhip64.so.{major}")])])
    });
    sandbox.json(&["diff", &six, &seven]).finds(&["release-runtime-changed"]).says("ROCm went from 6 to 7");
}

#[test]
fn a_tag_that_pypi_refuses_gets_one_note() {
    let sandbox = Sandbox::new();
    for python in ["cp312-cp312", "cp313-cp313"] {
        pack(&sandbox, "dist", "1.0", &format!("{python}-linux_x86_64"), &[("a.so", &[])]);
    }
    let report = sandbox.run(&["dist", "--fail-on=warning"]).exits(0).stdout;
    assert_eq!(report.matches("note: PyPI refuses the tag linux_x86_64").count(), 1, "{report}");
    let repaired = pack(&sandbox, "wheelhouse", "1.0", &tag(12), &[("a.so", &[])]);
    assert!(items(&sandbox.json(&[&repaired]).value()["notes"]).is_empty());
}
