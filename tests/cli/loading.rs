//! Wheels that fail on import, each beside its sound twin.

use crate::support::dlopen::Opener;
use crate::support::elf::NEEDED;
use crate::support::{Elf, Outcome, Sandbox, Zip, texts};

pub const INIT: &str = "void *PyInit_ext(void) { return 0; }\n";
pub const TAG: &str = "cp311-abi3-manylinux_2_36_x86_64";

pub fn calling(function: &str) -> String {
    format!("int {function}(); void *PyInit_ext(void) {{ return (void *)(long){function}(); }}")
}

/// Runs the script in the package's folder.
pub fn built(source: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build(source, &format!("mkdir pkg && cd pkg\n{script}"));
    sandbox
}

fn check(sandbox: &Sandbox, tag: &str, requirements: &[&str]) -> Outcome {
    let wheel = format!("demo-1.0-{tag}.whl");
    sandbox.pack(&wheel, requirements);
    sandbox.json(&[&wheel])
}

/// Each finding as `level:rule`, with repeats dropped.
fn verdict(outcome: &Outcome) -> String {
    let levels = outcome.column("level").into_iter().zip(outcome.column("rule"));
    let mut words: Vec<_> = levels.map(|(level, rule)| format!("{level}:{rule}")).collect();
    words.dedup();
    words.join(" ")
}

pub fn verdict_of(sandbox: &Sandbox, tag: &str) -> String {
    verdict(&check(sandbox, tag, &[]))
}

#[test]
fn an_undefined_import_is_an_error_unless_something_may_define_it() {
    const LIBRARY: &str = "echo 'int launch;' | cc -shared -x c - -o libother.so";
    const GLOBAL: &str = "echo 'ctypes.CDLL(path, ctypes.RTLD_GLOBAL)' > __init__.py";
    for (script, expected) in [
        ("lib ext.so", "error:symbol-undefined"),
        (r#"lib ext.so "$(outside libcuda.so.1)""#, "error:symbol-undefined"),
        (&format!("lib ext.so && {LIBRARY}"), "warning:symbol-undefined"),
        (&format!("lib ext.so && {GLOBAL}"), "warning:symbol-undefined"),
        (r#"lib ext.so "$(outside libmpi.so.40)""#, "warning:needed-undeclared"),
        (r#"lib ext.so "$(outside libGL.so.1)""#, ""),
    ] {
        assert_eq!(verdict_of(&built(&calling("launch"), script), TAG), expected, "{script}");
    }
    let sandbox = built("int launch(); int start(void) { return launch(); }", "lib plugin.so");
    assert_eq!(verdict(&sandbox.json(&["pkg/plugin.so"])), "warning:symbol-undefined");
    assert_eq!(verdict(&built(&calling("launch"), "lib ext.so").json(&["pkg"])), "error:symbol-undefined");
}

#[test]
fn undefined_names_are_demangled_and_counted_once_for_a_file() {
    let source = "void a(int), b(), c(), d(), e(); void f() { a(1); b(); c(); d(); e(); }";
    let outcome = check(&built(source, "cxx_lib ext.so"), TAG, &[]);
    assert_eq!(outcome.column("message"), ["imports a(int), b(), c() and 2 more, which nothing defines"]);
}

#[test]
fn the_systems_symbols_are_those_of_the_wheels_libc() {
    for (function, platform, expected) in [
        ("cos", "manylinux_2_17", ""),
        ("pthread_create", "manylinux_2_17", ""),
        ("getrandom", "manylinux_2_28", ""),
        ("getrandom", "manylinux_2_17", "error:symbol-undefined"),
        ("shm_open", "manylinux_2_28", "error:underlinked"),
        ("shm_open", "manylinux_2_34", ""),
        ("shm_open", "musllinux_1_2", ""),
        ("_Znwm", "manylinux_2_28", "error:underlinked"),
        ("backtrace", "manylinux_2_28", ""),
        ("backtrace", "musllinux_1_2", "error:symbol-undefined"),
    ] {
        let sandbox = built(&calling(function), "lib ext.so -fno-builtin");
        assert_eq!(
            verdict_of(&sandbox, &format!("py3-none-{platform}_x86_64")),
            expected,
            "{function} {platform}"
        );
    }
}

#[test]
fn a_forgotten_library_is_an_error_unless_something_may_load_it_first() {
    let sandbox = built(&calling("cudaFree"), "lib ext.so");
    assert_eq!(verdict_of(&sandbox, TAG), "error:underlinked");
    assert_eq!(verdict(&check(&sandbox, TAG, &["torch"])), "warning:underlinked");
    sandbox.write("pkg/__init__.py", "ctypes.CDLL('libcudart.so.12', ctypes.RTLD_GLOBAL)");
    assert_eq!(verdict_of(&sandbox, TAG), "warning:underlinked");
}

#[test]
fn a_module_that_is_no_library_is_an_error_even_alone_in_its_wheel() {
    for (script, expected) in [
        (": > ext.abi3.so", "an empty file"),
        ("echo 'version https://git-lfs.github.com/spec/v1' > _C.so", "a Git LFS pointer"),
        ("cc -c $SOURCE -o ext.abi3.so", "an object file"),
        ("lib ../a.so -g && objcopy --only-keep-debug ../a.so ext.abi3.so", "debug information"),
        (r"printf '\xcf\xfa\xed\xfe%028d' 0 > ext.cpython-311-darwin.so", "Mach-O"),
    ] {
        let outcome =
            check(&built(INIT, script), TAG, &[]).exits(1).finds(&["extension-unloadable"]).says(expected);
        assert!(
            outcome.column("file")[0].starts_with("pkg/")
                && texts(&outcome.value()["skipped"], "kind").is_empty()
        );
    }
    let sandbox = built(INIT, "lib ext.abi3.so && : > ext.so && : > libempty.so && echo words > notes.so");
    assert_eq!(texts(&check(&sandbox, TAG, &[]).finds(&[]).value()["skipped"], "kind"), ["not-elf"; 3]);
}

#[test]
fn a_modules_name_must_serve_every_python_of_the_tag() {
    const OWN: &str = "lib ext.cpython-311-x86_64-linux-gnu.so";
    for (script, python, expected) in [
        (OWN, "cp311-cp311", ""),
        (OWN, "cp312-cp312", "error:extension-tag"),
        (OWN, "cp311-abi3", "error:extension-tag"),
        (OWN, "py3-none", "error:extension-tag"),
        ("lib ext.cpython-313-x86_64-linux-gnu.so", "cp313-cp313t", "error:extension-tag"),
        ("lib ext.pypy310-pp73-x86_64-linux-gnu.so", "pp310-pypy310_pp73", ""),
        (&format!("{OWN} && lib ext.abi3.so"), "cp311-abi3", ""),
        (&format!("{OWN} && : > ext.py"), "cp311-abi3", "warning:extension-tag"),
        (
            &format!("{OWN} && printf 'try:\\n  from . import ext\\nexcept ImportError: pass' > a.py"),
            "cp311-abi3",
            "warning:extension-tag",
        ),
    ] {
        assert_eq!(
            verdict_of(&built(INIT, script), &format!("{python}-linux_x86_64")),
            expected,
            "{script} {python}"
        );
    }
    let sandbox = built(INIT, OWN);
    let module = std::fs::read(sandbox.path("pkg/ext.cpython-311-x86_64-linux-gnu.so")).unwrap();
    let mut wheel = Zip::wheel(&[("pkg/ext.cpython-311-x86_64-linux-gnu.so", module)]);
    wheel.members[1] =
        crate::support::Member::new(&wheel.members[1].name, "Requires-Python: >=3.11.2, <3.12");
    sandbox.write("bounded.whl", wheel.build());
    sandbox.json(&["bounded.whl"]).finds(&[]);
}

#[test]
fn an_abi3_wheel_keeps_to_the_stable_abi_of_its_tag() {
    for (function, expected) in [
        ("PyLong_FromLong", ""),
        ("PyObject_VectorcallMethod", "error:abi3-violation"),
        ("_PyLong_New", "warning:abi3-violation"),
    ] {
        let sandbox = built(&calling(function), "lib ext.abi3.so");
        assert_eq!(verdict_of(&sandbox, TAG), expected, "{function}");
        assert_eq!(verdict_of(&sandbox, "cp311-cp311-linux_x86_64"), "", "{function}");
    }
}

/// An extension that needs each of these versions from a system library.
fn needing_versions(library: &str, versions: &[&str]) -> Sandbox {
    let numbered = || versions.iter().enumerate();
    let script: String = numbered().map(|(at, version)| format!("{version} {{ global: f{at}; }};")).collect();
    let definitions: String = numbered().map(|(at, _)| format!("int f{at};")).collect();
    let uses: String = numbered().map(|(at, _)| format!("extern int f{at}; int *p{at} = &f{at};")).collect();
    let link = format!("-Wl,-soname,{library},--version-script=../map -o ../system.so");
    built(
        &(uses + INIT),
        &format!(
            "echo '{script}' > ../map; echo '{definitions}' | cc -shared -nostdlib -x c - {link}
        lib ext.so ../system.so"
        ),
    )
}

#[test]
fn a_version_must_be_in_the_oldest_policy() {
    for (library, version, glibc, expected) in [
        ("libc.so.6", "GLIBC_ABI_DT_RELR", "2_36", ""),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", "2_35", "error:glibc-too-new"),
        ("libc.so.6", "GLIBC_ABI_GNU2_TLS", "2_36", "error:glibc-too-new"),
        ("libc.so.6", "GLIBC_PRIVATE", "2_36", "error:glibc-too-new"),
        ("libc.so.6", "GLIBC_2.2.5", "2_5", ""),
        ("libstdc++.so.6", "CXXABI_1.3.11", "2_28", ""),
        ("libstdc++.so.6", "CXXABI_1.3.13", "2_28", "error:policy-too-new"),
        ("libgcc_s.so.1", "GCC_12.0.0", "2_34", "error:policy-too-new"),
        ("libz.so.1", "ZLIB_1.2.9", "2_17", "error:policy-too-new"),
        ("libatomic.so.1", "LIBATOMIC_1.0", "2_17", "error:policy-too-new"),
        ("libstdc++.so.6", "GLIBCXX_3.4.99", "2_99", ""),
    ] {
        let tag = format!("py3-none-manylinux_{glibc}_x86_64");
        assert_eq!(verdict_of(&needing_versions(library, &[version]), &tag), expected, "{version} {glibc}");
    }
    let sandbox = built(&calling("uncompress2"), r#"lib ext.so "$(outside libz.so.1)""#);
    assert_eq!(verdict_of(&sandbox, "py3-none-manylinux_2_28_x86_64"), "error:policy-too-new");
    assert_eq!(verdict_of(&sandbox, "py3-none-manylinux_2_34_x86_64"), "");
}

#[test]
fn the_highest_glibc_leads() {
    let sandbox = needing_versions("libc.so.6", &["GLIBC_2.9", "GLIBC_2.34", "GLIBC_2.14"]);
    let outcome = check(&sandbox, "py3-none-manylinux1_x86_64", &[]);
    assert_eq!(outcome.column("subject"), ["GLIBC_2.34", "GLIBC_2.14", "GLIBC_2.9"]);
}

#[test]
fn a_file_for_the_other_libc_is_an_error() {
    for (needed, platform) in [("libc.musl-x86_64.so.1", "manylinux_2_28"), ("libc.so.6", "musllinux_1_2")] {
        let sandbox = Sandbox::new();
        sandbox.write("pkg/ext.so", Elf::default().with(NEEDED, needed).build());
        let outcome = check(&sandbox, &format!("py3-none-{platform}_x86_64"), &[]).exits(1);
        outcome.says(&format!("needs {needed}, but the wheel is tagged for"));
    }
}

#[test]
fn flags_and_static_tls_are_errors_exactly_where_the_loader_refuses_them() {
    const EXTERN: &str = r#"#ifdef OWNER
        __thread char block[8192];
        #else
        extern __thread char block[] __attribute__((tls_model("initial-exec")));
        void *PyInit_ext(void) { return block; }
        #endif"#;
    let tls = |size| {
        let model = r#"__attribute__((tls_model("initial-exec")))"#;
        format!("static __thread char block[{size}] {model}; void *PyInit_ext(void) {{ return block; }}")
    };
    let beside = r"lib ext.so libother.so '-Wl,-rpath,$ORIGIN'";
    let mut refusals = 0;
    for opener in Opener::all() {
        for (source, script, rule) in [
            (tls(120), "lib ext.so", "static-tls"),
            (tls(1664), "lib ext.so", "static-tls"),
            (tls(1728), "lib ext.so", "static-tls"),
            (EXTERN.into(), &format!("lib libother.so -DOWNER && {beside}"), "static-tls"),
            (INIT.into(), "lib ext.so -Wl,-z,nodlopen", "elf-damaged"),
            (
                INIT.into(),
                &format!("lib libother.so -DPyInit_ext=f -Wl,-z,nodlopen && {beside}"),
                "elf-damaged",
            ),
            (
                INIT.into(),
                r"lib ext.so && printf '\t' | dd of=ext.so bs=1 seek=7 conv=notrunc",
                "elf-damaged",
            ),
        ] {
            let sandbox = built(&source, script);
            let is_refused = opener.open(&sandbox.path("pkg/ext.so")).code != 0;
            let expected = if is_refused { format!("error:{rule}") } else { String::new() };
            assert_eq!(verdict_of(&sandbox, &format!("py3-none-{}", opener.platform)), expected, "{script}");
            refusals += usize::from(is_refused);
        }
    }
    assert!(refusals >= 5);
}

#[test]
fn a_version_need_on_libc_loads_without_its_dt_needed() {
    for (library, version, expected) in
        [("libc.so.6", "GLIBC_2.2.5", ""), ("libz.so.1", "ZLIB_1.2.0", "error:elf-damaged")]
    {
        let sandbox = needing_versions(library, &[version]);
        let mut file = std::fs::read(sandbox.path("pkg/ext.so")).unwrap();
        let headers = goblin::elf::Elf::parse(&file).unwrap().program_headers;
        let first_entry = headers.iter().find(|header| header.p_type == 2).unwrap().p_offset as usize;
        // DT_NEEDED becomes DT_DEBUG.
        assert_eq!(std::mem::replace(&mut file[first_entry], 21), 1);
        sandbox.write("pkg/ext.so", file);
        assert_eq!(verdict_of(&sandbox, TAG), expected);
    }
}

#[test]
fn code_that_uses_avx2_unasked_is_a_warning() {
    let source = r#"void add(void) { __asm__("vpaddd %ymm0, %ymm1, %ymm2"); }"#;
    assert_eq!(verdict_of(&built(source, "lib ext.so -Wa,-mx86-used-note=yes"), TAG), "warning:cpu-level");
    let for_new_cpus =
        "mkdir -p glibc-hwcaps/x86-64-v3 && lib glibc-hwcaps/x86-64-v3/liba.so -Wl,-z,x86-64-v3";
    assert_eq!(verdict_of(&built(source, for_new_cpus), TAG), "");
}

#[test]
fn flush_to_zero_counts_however_an_initialiser_sets_it() {
    let set = |bits| format!("__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | {bits});");
    let restored = "int old = __builtin_ia32_stmxcsr(); __builtin_ia32_ldmxcsr(old | 0x8040); \
                    volatile float x = 1; x *= x; __builtin_ia32_ldmxcsr(old);";
    for (linkage, body, flags, expected) in [
        ("static", set("0x8040"), "", "error:fast-math"),
        ("", set("0x8000"), "-fcf-protection", "error:fast-math"),
        ("static", set("0x8040"), "-mavx", "warning:cpu-level error:fast-math"),
        ("static", set("0x1f80"), "", ""),
        ("static", restored.into(), "", ""),
    ] {
        let source = format!("__attribute__((constructor)) {linkage} void start(void) {{ {body} }}");
        assert_eq!(
            verdict_of(&built(&source, &format!("lib ext.so -O2 {flags}")), TAG),
            expected,
            "{body} {flags}"
        );
    }
}

/// The words are those of GCC's `crtfastmath.o`.
#[test]
fn fetched_compiler_shows_flush_to_zero_on_aarch64() {
    for (attribute, expected) in [("constructor", "error:fast-math"), ("used", "")] {
        let code = r#"__asm__(".inst 0x52a02000, 0xd51b4400, 0xd65f03c0");"#;
        let source = format!("__attribute__(({attribute})) static void start(void) {{ {code} }}");
        assert_eq!(verdict_of(&built(&source, "cross aarch64 ext.so"), "py3-none-linux_aarch64"), expected);
    }
}

#[test]
fn a_bare_name_is_a_warning_where_it_is_tried_first_or_alone() {
    let opening = |names: &[&str]| {
        let calls: Vec<_> = names.iter().map(|name| format!("dlopen(\"{name}\", 2)")).collect();
        built(
            &format!("void *dlopen(char *, int); void *f(void) {{ return {}; }}", calls.join(" ?: ")),
            "lib ext.so",
        )
    };
    for (names, expected) in [
        (&["libcuda.so", "libcuda.so.1"][..], "warning:stub-dlopen"),
        (&["libcuda.so.1", "libcuda.so"], ""),
        (&["libcudart.so"], "warning:stub-dlopen"),
        (&["libcudart.so", "libcudart.so.12"], ""),
    ] {
        assert_eq!(verdict_of(&opening(names), TAG), expected, "{names:?}");
    }
    let pure = built("", r#"echo 'import ctypes; ctypes.CDLL("libcuda.so")' > driver.py"#);
    assert_eq!(check(&pure, "py3-none-any", &[]).finds(&["stub-dlopen"]).column("file"), ["pkg/driver.py"]);
}

#[test]
fn an_opened_member_is_reached_by_an_inherited_rpath_only() {
    let source = r#"void *dlopen(char *, int); void *open_part(void) { return dlopen("libpart.so.1", 2); }"#;
    for (tags, expected) in
        [("--disable-new-dtags", ""), ("--enable-new-dtags", "warning:dlopen-unreachable")]
    {
        let script = format!(
            r#"cp "$(outside libpart.so.1)" . && lib libmiddle.so
               echo | cc -shared -nostdlib -x c - -x none -o ext.so -Wl,--no-as-needed,{tags} libmiddle.so \
                   '-Wl,-rpath,$ORIGIN'"#
        );
        assert_eq!(verdict_of(&built(source, &script), TAG), expected);
    }
}
