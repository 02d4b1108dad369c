//! Ordinary oddities get the clean file's verdict.

use crate::support::elf::{NEEDED, RPATH, RUNPATH, SONAME, without_section_headers};
use crate::support::{Elf, Member, Method, Outcome, Sandbox, WHEEL, Zip};

const FAULT: &[&str] = &["absolute-search-path"];

#[test]
fn every_way_of_packing_gets_one_verdict() {
    let sandbox = Sandbox::new();
    // Large enough that its tables are read back through saved decoder states.
    let exports = (0..60_000).map(|number| format!("function_{number}")).collect();
    let library = Elf { exports, body: vec![7; 2 << 20], ..Elf::faulty() }.build();
    for method in [Method::Stored, Method::Deflate, Method::Bzip2] {
        let members = vec![
            Member::packed("demo/", b"", Method::Stored, 0),
            Member::packed("demo/größe-库.so", &library, method, 1),
        ];
        for (zip64, descriptors) in [(false, false), (true, false), (false, true), (true, true)] {
            let zip = Zip { members: members.clone(), zip64, descriptors, comment: b"built by CI".into() };
            sandbox.write(WHEEL, zip.with_metadata(WHEEL, &[]).build());
            let outcome = sandbox.json(&[WHEEL, "--require-symbol", "function_59999"]).exits(1).finds(FAULT);
            assert_eq!(outcome.column("file"), ["demo/größe-库.so"]);
        }
    }
}

#[test]
fn origin_is_judged_on_the_installed_layout() {
    let sandbox = Sandbox::new();
    let needing = |path| Elf::default().with(NEEDED, "libfoo.so").with(RUNPATH, path).build();
    sandbox.wheel(&[
        ("demo-1.0.data/platlib/demo/ext.so", needing("$ORIGIN/../demo.libs")),
        ("demo-1.0.data/scripts/tool", needing("$ORIGIN/../lib/python3.12/site-packages/demo.libs")),
        ("demo.libs/libfoo.so", Elf::default().build()),
    ]);
    sandbox.json(&[WHEEL]).finds(&[]);
}

#[test]
fn a_renamed_download_takes_its_tags_and_dependencies_from_its_metadata() {
    let sandbox = Sandbox::new();
    let members = vec![
        Member::new("demo/ext.so", Elf::default().with(NEEDED, "libc10.so").build()),
        Member::new(
            "demo-1.0.dist-info/METADATA",
            "Name: demo\r\nRequires-Dist: torch\r\n\r\nRequires-Dist: prose\r\n",
        ),
        Member::new(
            "demo-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\r\nTag: py3-none-manylinux_2_28_aarch64\r\n",
        ),
    ];
    for name in [
        "pkg (1).whl",
        "demo-1.0-py3-none-manylinux_2_28_aarch64 (1).whl",
        "DEMO.WHL",
        "demo.zip",
        "download",
    ] {
        sandbox.write(name, Zip { members: members.clone(), ..Zip::default() }.build());
        sandbox.json(&[name]).exits(1).finds(&["record-mismatch", "wrong-architecture"]);
    }
}

#[test]
fn of_members_with_one_name_the_last_is_judged() {
    let sandbox = Sandbox::new();
    let (faulty, sound) = (Elf::faulty().build(), Elf::default().build());
    sandbox.wheel(&[("demo/ext.so", faulty.clone()), ("demo/ext.so", sound.clone())]);
    sandbox.json(&[WHEEL]).exits(0).says("the one that pip installs");
    sandbox.wheel(&[("demo/ext.so", sound.clone()), ("demo/ext.so", faulty.clone())]);
    sandbox.json(&[WHEEL]).finds(FAULT);
    sandbox.wheel(&[("demo-1.0.data/platlib/demo/ext.so", faulty), ("demo/ext.so", sound)]);
    sandbox.json(&[WHEEL]).finds(FAULT);
}

#[test]
fn wheels_for_other_systems_are_named_and_skipped() {
    let sandbox = Sandbox::new();
    for (name, system) in [
        ("demo-1.0-cp312-cp312-win_amd64.whl", "a Windows"),
        ("demo-1.0-cp312-abi3-macosx_14_0_arm64.whl", "a macOS"),
        ("demo-1.0-cp313-cp313-android_24_x86_64.whl", "an Android"),
    ] {
        sandbox.write(name, Zip::wheel(&[("demo/ext.so", b"\xcf\xfa\xed\xfe".into())]).build());
        sandbox.run(&[name]).exits(0).says(&format!("{system} wheel"));
    }
}

#[test]
fn stripping_and_garbage_section_headers_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int hook(void) { return 1; }",
        "libc_lib full.so -g -Wl,-rpath,/build/lib && strip full.so -o stripped.so",
    );
    let mut garbage = std::fs::read(sandbox.path("stripped.so")).unwrap();
    sandbox.write("headless.so", without_section_headers(garbage.clone()));
    garbage[40..48].fill(0x7f);
    sandbox.write("garbage.so", garbage);
    for name in ["full.so", "stripped.so", "headless.so", "garbage.so"] {
        sandbox.json(&[name, "--require-symbol", "hook"]).exits(1).finds(FAULT);
    }
}

#[test]
fn files_that_are_never_loaded_get_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int main(void) { return 0; }",
        "mkdir pkg && libc_lib full.so -g -Wl,-rpath,/build/lib &&
         objcopy --only-keep-debug full.so pkg/ext.so.debug
         cc -c source.c -o pkg/main.o && cc -static source.c -o pkg/static &&
         cc -static-pie source.c -o pkg/static-pie",
    );
    sandbox.pack(WHEEL, &[]);
    sandbox.json(&[WHEEL]).exits(0).finds(&[]);
    let kinds =
        crate::support::texts(&sandbox.json(&["inspect", WHEEL]).value()["inputs"][0]["files"], "kind");
    assert_eq!(kinds, ["debug-info", "object", "static-executable", "static-executable"]);
}

#[test]
fn fetched_every_class_and_byte_order_is_read() {
    let sandbox = Sandbox::new();
    let source = "int cuInit(int); int hook(void) { return cuInit(0); }";
    for (machine, flags) in [
        ("x86", ""),
        ("powerpc64", ""),
        ("s390x", "-Wl,--hash-style=gnu"),
        ("s390x", "-Wl,--hash-style=sysv"),
        ("aarch64", ""),
    ] {
        sandbox.build(source, &format!("cross {machine} {machine}.so -Wl,-rpath,/build/lib {flags}"));
        sandbox
            .json(&[&format!("{machine}.so"), "--require-symbol", "hook"])
            .finds(&["absolute-search-path", "underlinked"]);
    }
}

#[test]
fn imports_are_found_in_a_file_that_exports_nothing() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int cuInit(int); int start(void) { return cuInit(0); }",
        "lib ext.so -fvisibility=hidden -Wl,--hash-style=gnu",
    );
    sandbox.json(&["ext.so"]).finds(&["underlinked"]);
}

#[test]
fn a_path_may_be_latin_1() {
    let sandbox = Sandbox::new();
    sandbox.write("sound.so", Elf::default().with(RUNPATH, b"$ORIGIN/caf\xe9").build());
    sandbox.write("faulty.so", Elf::default().with(RUNPATH, b"/caf\xe9").build());
    assert_eq!(sandbox.json(&["sound.so", "faulty.so"]).column("subject"), ["/café"]);
}

#[test]
fn rpath_is_dead_beside_runpath() {
    let sandbox = Sandbox::new();
    sandbox.write("ext.so", Elf::default().with(RPATH, "/build/lib:.").with(RUNPATH, "").build());
    assert_eq!(sandbox.json(&["ext.so"]).exits(0).column("level"), ["warning"]);
}

#[test]
fn musl_skips_what_glibc_takes_from_the_working_directory() {
    let sandbox = Sandbox::new();
    let wheel = Zip::wheel(&[("demo/ext.so", Elf::default().with(RUNPATH, "$ORIGINfoo:").build())]).build();
    for (platform, expected) in [("musllinux_1_2", &[][..]), ("manylinux_2_28", &["cwd-search-path"])] {
        let name = format!("demo-1.0-py3-none-{platform}_x86_64.whl");
        sandbox.write(&name, &wheel);
        sandbox.json(&[&name]).finds(expected);
    }
}

#[test]
fn lzma_members_are_read() {
    let sandbox = Sandbox::new();
    let exports = (0..60_000).map(|number| format!("function_{number}")).collect();
    sandbox.write("ext.so", Elf { exports, ..Elf::faulty() }.build());
    let pack = "import sys, zipfile; zipfile.ZipFile(sys.argv[1], 'w', zipfile.ZIP_LZMA).write('ext.so')";
    Outcome::of(sandbox.command("python3").args(["-c", pack, WHEEL])).exits(0);
    sandbox.json(&[WHEEL, "--require-symbol", "function_59999"]).finds(FAULT);
}

#[test]
fn a_name_may_step_back_inside_the_wheel() {
    let sandbox = Sandbox::new();
    let extension = Elf::default().with(NEEDED, "libfoo.so").with(RUNPATH, "$ORIGIN").build();
    sandbox.wheel(&[("p/a/../m.so", extension), ("p/libfoo.so", Elf::default().build())]);
    sandbox.json(&[WHEEL]).exits(0).finds(&[]);
}

#[test]
fn a_copy_for_a_newer_cpu_is_no_duplicate() {
    let library = |size| Elf { body: vec![0; size], ..Elf::default() }.with(SONAME, "libfoo.so").build();
    for (folder, expected) in [("glibc-hwcaps/x86-64-v3", &[][..]), ("other", &["duplicate-library"])] {
        let sandbox = Sandbox::new();
        sandbox.wheel(&[("demo/libfoo.so", library(8)), (&format!("demo/{folder}/libfoo.so"), library(80))]);
        sandbox.json(&[WHEEL]).finds(expected);
    }
}

#[test]
fn a_python_2_extension_is_told_to_drop_libpython() {
    for (entry, expected) in [("initext", &["libpython-needed"][..]), ("initother", &[])] {
        let sandbox = Sandbox::new();
        let module =
            Elf { exports: vec![entry.into()], ..Elf::default() }.with(NEEDED, "libpython2.7.so.1.0");
        sandbox.wheel(&[("demo/ext.so", module.build())]);
        sandbox.json(&[WHEEL]).finds(expected);
    }
}

#[test]
fn fetched_linker_shows_that_declared_alignment_matters_only_to_older_glibc() {
    for (page_size, glibc, expected) in [(65536, "2_34", 1), (65536, "2_35", 0), (4096, "2_35", 1)] {
        let (sandbox, wheel) = (Sandbox::new(), format!("demo-1.0-py3-none-manylinux_{glibc}_aarch64.whl"));
        sandbox.build(
            "int f(void) { return 1; }",
            &format!("cross aarch64 ext.so -Wl,-z,max-page-size={page_size}"),
        );
        let mut file = std::fs::read(sandbox.path("ext.so")).unwrap();
        let headers = (0..usize::from(file[56])).map(|number| 64 + 56 * number);
        for header in headers.collect::<Vec<_>>() {
            if file[header..header + 4] == [1, 0, 0, 0] {
                file[header + 48..header + 56].copy_from_slice(&4096u64.to_le_bytes());
            }
        }
        sandbox.write(&wheel, Zip::wheel(&[("demo/ext.so", file)]).build());
        sandbox.json(&[&wheel]).exits(expected).finds(&["page-size"][..expected as usize]);
    }
}
