//! `elfcheck diff`

use crate::support::elf::{NEEDED, RUNPATH};
use crate::support::{Elf, Project, Sandbox, WHEEL, items, texts};

fn pack(sandbox: &Sandbox, folder: &str, tag: &str, files: &[(&str, &Elf)]) -> String {
    let project =
        Project::new("demo", if folder == "old" { "1.0" } else { "2.0" }).tagged(tag).requiring("torch");
    files.iter().fold(project, |all, (path, elf)| all.holding(path, elf.build())).pack(sandbox, folder)
}

fn on_cuda(major: u32) -> Elf {
    Elf::default().with(NEEDED, format!("libcudart.so.{major}")).with(NEEDED, format!("libcublas.so.{major}"))
}

const TAG: &str = "py3-none-linux_x86_64";

#[test]
fn an_input_against_itself_has_no_change_whatever_its_faults() {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("build/ext.so", Elf::faulty().build());
    for input in [WHEEL, "build", "build/ext.so"] {
        sandbox
            .run(&["diff", input, input])
            .exits(0)
            .says("Nothing changed")
            .says("0 new errors, 0 new warnings, 1 as before");
    }
    sandbox.write("renamed.so", Elf::faulty().build());
    sandbox.run(&["diff", "build/ext.so", "renamed.so"]).exits(0).says("Nothing changed");
}

#[test]
fn only_new_findings_count_across_hashes_versions_and_tags() {
    let sandbox = Sandbox::new();
    let path = |list: &str| Elf::default().with(RUNPATH, list);
    let old = pack(
        &sandbox,
        "old",
        TAG,
        &[
            ("a/_C.cpython-311-x86_64-linux-gnu.so", &path("/run_77/cuda-12.8/lib:lib")),
            ("a.libs/libx-0123abcd.so.1", &path("/x")),
        ],
    );
    let new = pack(
        &sandbox,
        "new",
        TAG,
        &[("a/_C.abi3.so", &path("/run_108/cuda-13.0/lib")), ("a.libs/libx-99ffee00.so.2", &path("/x:/y"))],
    );
    let outcome = sandbox.json(&["diff", &old, &new]).exits(1);
    assert_eq!(outcome.column("subject"), ["/y"]);
    let diff = &outcome.value()["diff"];
    assert_eq!(
        (texts(&diff["gone"], "rule"), diff["unchanged"].as_u64()),
        (vec!["cwd-search-path".into()], Some(2))
    );
    sandbox
        .run(&["diff", &old, &new])
        .says("Findings that are gone")
        .says("1 new error, 0 new warnings, 2 as before, 1 gone");
    sandbox.run(&["diff", &old, &new, "--ignore", "absolute-search-path"]).exits(0);
}

#[test]
fn a_new_major_is_one_error_and_a_further_one_is_none() {
    let (sandbox, twelve, thirteen) = (Sandbox::new(), on_cuda(12), on_cuda(13));
    let old = pack(&sandbox, "old", TAG, &[("a/lib_cu12.so", &twelve), ("a/ext.so", &twelve)]);
    let diff = |files: &[(&str, &Elf)], flags: &[&str]| {
        sandbox.json(&[&["diff", &old, &pack(&sandbox, "new", TAG, files)], flags].concat())
    };
    let moved = [("a/lib_cu13.so", &thirteen), ("a/ext.so", &thirteen)];
    diff(&moved, &[]).exits(1).finds(&["release-runtime-changed", "release-floor-raised"]);
    diff(&moved, &["--warn", "release-runtime-changed"]).exits(0);
    diff(&[("a/lib_cu12.so", &twelve), ("a/lib_cu13.so", &thirteen), ("a/ext.so", &twelve)], &[])
        .finds(&["release-library-added"])
        .exits(0);
    assert!(
        diff(&[("a/lib_cu12.so", &twelve), ("a/ext.so", &thirteen)], &[])
            .exits(1)
            .column("file")
            .contains(&"a/ext.so".into())
    );
    diff(&[("a/ext.so", &Elf::default())], &[]).exits(1).says("fallen back to CPU");
    sandbox.write("elfcheck.toml", "ignore = 'release-runtime-changed'");
    assert!(items(&sandbox.json(&[&old]).value()["notices"]).is_empty());
}

#[test]
fn a_hook_counts_whatever_its_name_and_vendored_or_mangled_names_do_not() {
    let sandbox = Sandbox::new();
    let exporting = |names: &[&str]| Elf {
        exports: names.iter().map(|name| name.to_string()).collect(),
        ..Elf::default()
    };
    let old = pack(
        &sandbox,
        "old",
        TAG,
        &[
            ("a/ext.so", &exporting(&["_hook", "_Z1fv", "api"])),
            ("a.libs/libx-0123abcd.so", &exporting(&["x"])),
        ],
    );
    let new = pack(&sandbox, "new", TAG, &[("a/ext.so", &exporting(&["other"]))]);
    assert_eq!(sandbox.json(&["diff", &old, &new]).exits(0).column("subject"), ["api"]);
    let outcome =
        sandbox.json(&["diff", &old, &new, "--require-symbol", "_hook", "--ignore", "hook-symbol-missing"]);
    assert_eq!(outcome.column("subject"), ["_hook", "api"]);
}

#[test]
fn wheels_in_folders_pair_by_name_and_tag() {
    let sandbox = Sandbox::new();
    for (folder, tag, major) in [
        ("old", "cp311-cp311-manylinux2014_x86_64", 12),
        ("old", "cp312-cp312-manylinux2014_x86_64", 13),
        ("old", "cp312-cp312-musllinux_1_2_x86_64", 13),
        ("new", "cp311-cp311-manylinux_2_28_x86_64", 12),
        ("new", "cp312-cp312-manylinux_2_28_x86_64", 13),
        ("new", "cp313-cp313-manylinux_2_28_x86_64", 13),
    ] {
        pack(&sandbox, folder, tag, &[("a/ext.so", &on_cuda(major))]);
    }
    let report = sandbox.json(&["diff", "old", "new"]).exits(0).finds(&[]).value();
    let pythons = |key| {
        Vec::from_iter(
            texts(&report["diff"]["comparisons"], key)
                .iter()
                .map(|name| name.split('-').nth(2).unwrap().to_string()),
        )
    };
    assert_eq!([pythons("old"), pythons("new")], [["cp311", "cp312", "cp312"], ["cp311", "cp312", "cp313"]]);
    assert!(
        texts(&report["skipped"], "kind") == ["unpaired"]
            && texts(&report["skipped"], "input")[0].contains("musl")
    );
    Project::new("stranger", "1.0").holding("b/ext.so", Elf::faulty().build()).pack(&sandbox, "new");
    sandbox.run(&["diff", "old", "new"]).exits(1).says("so all its findings are new");
}

#[test]
fn what_was_not_compared_does_not_pass() {
    let sandbox = Sandbox::new();
    let old = pack(&sandbox, "old", TAG, &[("a/ext.so", &on_cuda(12))]);
    Project::new("stranger", "1.0").holding("b/ext.so", Elf::default().build()).pack(&sandbox, "other");
    let pure = pack(&sandbox, "new", TAG, &[]);
    for (old, new) in [("old", "other"), (&old, &pure), (&pure, &old)] {
        sandbox.run(&["diff", old, new]).exits(2).says("nothing was compared");
    }
    sandbox.run(&["diff", "absent.whl", &old]).exits(2).says("not checked: absent.whl");
}

#[test]
fn the_move_to_the_expected_major_is_no_regression() {
    let sandbox = Sandbox::new();
    let old = pack(&sandbox, "old", TAG, &[("a/ext.so", &on_cuda(12))]);
    let new = pack(&sandbox, "new", TAG, &[("a/ext.so", &on_cuda(13))]);
    sandbox.run(&["diff", &old, &new]).exits(1).says("release-runtime-changed");
    sandbox.run(&["diff", &old, &new, "--cuda-major", "13"]).exits(0);
    sandbox.run(&["diff", &old, &new, "--cuda-major", "12"]).exits(1).says("release-runtime-changed");
}

#[test]
fn fetched_stubs_are_no_interface_and_a_removed_library_is_one_finding() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir old new && lib old/libown.so && lib new/kept.so -fvisibility=hidden &&
                    cp new/kept.so old && cp "$STUBS/libcuda.so" old"#;
    sandbox.build("void a(void) {} void b(void) {} void c(void) {}", script);
    assert_eq!(sandbox.json(&["diff", "old", "new"]).column("message"), ["no longer exports a and 2 more"]);
}
