//! Rarer reasons for which the loader or Python refuses a file, each held to the real one.

use crate::loading::{INIT, TAG, built, calling, verdict_of};
use crate::support::dlopen::Opener;
use crate::support::{Outcome, Sandbox, fetch};

fn loads(sandbox: &Sandbox) -> bool {
    Opener::all()[0].open(&sandbox.path("pkg/ext.so")).code == 0
}

#[test]
fn a_copy_relocation_needs_its_symbol() {
    for (shipped, expected) in [("datum", ""), ("other", "error:symbol-undefined")] {
        let script = format!(
            r"library() {{ echo int $1 = 0\; | cc -shared -x c - -o libd.so -Wl,-soname,libd.so; }}
            library datum; cc -fno-PIC -no-pie $SOURCE libd.so -o run '-Wl,-rpath,$ORIGIN'; library {shipped}"
        );
        let sandbox = built("extern int datum; int main(void) { return datum; }", &script);
        assert_eq!(Outcome::of(&mut sandbox.bash("pkg/run")).code == 0, expected.is_empty());
        assert_eq!(verdict_of(&sandbox, TAG), expected);
    }
}

/// gold defines the base version, which is named after the SONAME, in a library that needs any.
#[test]
fn a_library_with_only_its_base_version_lacks_every_other() {
    for (version, expected) in [("V1", "error:symbol-undefined"), ("libv.so", "")] {
        let script = format!(
            r"library() {{ echo 'int getpid(); int f() {{ return getpid(); }}' |
                cc -shared -fPIC -x c - -o libv.so -Wl,-soname,libv.so $1; }}
            echo '{version} {{ global: f; }};' > ../map; library -Wl,--version-script=../map
            lib ext.so libv.so '-Wl,-rpath,$ORIGIN'; library -fuse-ld=gold"
        );
        let sandbox = built(&calling("f"), &script);
        assert_eq!((loads(&sandbox), verdict_of(&sandbox, TAG).as_str()), (expected.is_empty(), expected));
    }
}

#[test]
fn fetched_lld_packs_relocations_in_ways_that_the_loader_refuses() {
    let source = "int getpid(); __attribute__((constructor)) static void start(void) { getpid(); }";
    for (flag, expected) in [
        ("-z,pack-relative-relocs", ""),
        ("--pack-dyn-relocs=relr", "error:elf-damaged"),
        ("--pack-dyn-relocs=android", "error:elf-damaged"),
        ("--pack-dyn-relocs=relr,--use-android-relr-tags", "error:elf-damaged"),
    ] {
        let sandbox = built(source, &format!("libc_lib ext.so -B $LINKERS -fuse-ld=lld -Wl,{flag}"));
        assert_eq!(
            (loads(&sandbox), verdict_of(&sandbox, TAG).as_str()),
            (expected.is_empty(), expected),
            "{flag}"
        );
    }
    // Without libc among its needs, a glibc that has DT_RELR asks for no version.
    let sandbox =
        built("static int a; int *p = &a;", "lib ext.so -B $LINKERS -fuse-ld=lld -Wl,--pack-dyn-relocs=relr");
    assert_eq!((loads(&sandbox), verdict_of(&sandbox, TAG).as_str()), (true, ""));
    assert_eq!(verdict_of(&sandbox, "py3-none-manylinux_2_28_x86_64"), "error:glibc-too-new");
}

#[test]
fn an_import_without_a_version_does_not_get_one_that_glibc_keeps_for_old_files() {
    let with_version = r#"__asm__(".symver __pow_finite, __pow_finite@GLIBC_2.15");"#;
    for (source, expected) in
        [(calling("__pow_finite"), "error:symbol-undefined"), (calling("__pow_finite") + with_version, "")]
    {
        let sandbox = built(&source, "lib ext.so -lm");
        assert_eq!((loads(&sandbox), verdict_of(&sandbox, TAG).as_str()), (expected.is_empty(), expected));
    }
}

#[test]
fn a_name_that_starts_with_py_is_pythons_unless_the_table_covers_that_python() {
    for (function, python, expected) in [
        ("PyArray_API", "cp311-abi3", "error:symbol-undefined"),
        ("PyArray_API", "cp314-cp314t", "error:symbol-undefined"),
        ("PyFrame_New", "cp312-cp312", ""),
        ("PyObject_CallNoArgs", "cp39-abi3", ""),
        ("PyNew_Function", "cp330-cp330", ""),
        ("PyString_AsString", "cp27-cp27mu", ""),
        ("PyPyLong_FromLong", "pp310-pypy310_pp73", ""),
    ] {
        let sandbox = built(&calling(function), "lib ext.so");
        assert_eq!(verdict_of(&sandbox, &format!("{python}-linux_x86_64")), expected, "{function} {python}");
    }
}

#[test]
fn fetched_pythons_import_exactly_the_stable_suffixes_that_pass() {
    for release in ["3.12", "3.14t", "3.15"] {
        let sandbox = Sandbox::new();
        let mut python =
            sandbox.command(fetch(&format!("cpython-{release}")).join(format!("bin/python{release}")));
        let code = "import _imp; print(*_imp.extension_suffixes())";
        let imported = Outcome::of(python.args(["-S", "-c", code])).exits(0).stdout;
        let abi = format!("cp{}", release.replace('.', ""));
        let tag = format!("{}-{abi}-linux_x86_64", abi.trim_end_matches('t'));
        for suffix in ["abi3", "abi3t", "abi3-x86_64-linux-gnu", "abi3t-x86_64-linux-gnu"] {
            let passes = verdict_of(&built(INIT, &format!("lib ext.{suffix}.so")), &tag).is_empty();
            assert_eq!(passes, imported.contains(&format!(".{suffix}.so")), "{release} {suffix}");
        }
    }
}

#[test]
fn an_abi3t_tag_promises_the_free_threaded_builds() {
    for (suffix, python, expected) in [
        ("abi3t", "cp315-abi3.abi3t", ""),
        ("abi3", "cp315-abi3.abi3t", "error:extension-tag"),
        ("cpython-315t-x86_64-linux-gnu", "cp315-abi3t", "error:extension-tag"),
        ("abi3t", "cp310-abi3", "error:extension-tag"),
    ] {
        let sandbox = built(INIT, &format!("lib ext.{suffix}.so"));
        assert_eq!(verdict_of(&sandbox, &format!("{python}-linux_x86_64")), expected, "{suffix} {python}");
    }
}
