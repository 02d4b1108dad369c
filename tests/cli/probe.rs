//! The embedded probe, in simulation. `scripts/gpu_agreement.py` holds it to the same answers on a GPU.

use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use crate::support::elf::NEEDED;
use crate::support::{ELFCHECK, Elf, Outcome, ROOT, Sandbox, Venv, WHEEL, corpus_wheel, fetch, items, texts};

const SIMULATED: [&str; 3] = ["--probe", "--probe-backend", "simulated"];

fn probe(sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
    sandbox.json(&[&SIMULATED, arguments].concat())
}

fn with_recipe(recipe: &str, wheel: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("recipe.toml", recipe);
    probe(&sandbox, &["--config", "recipe.toml", wheel])
}

fn aimdo_recipe(version: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/comfy-aimdo-{}.toml", &version[..3])).unwrap()
}

#[test]
fn fetched_comfy_aimdo_gets_the_answers_measured_on_a_gpu() {
    let bypassed = ["cudaMalloc host-first", "cudaMallocAsync host-first"];
    for (version, expected) in
        [("0.1.8", &[][..]), ("0.2.0", &bypassed), ("0.2.12", &bypassed), ("0.3.0", &[]), ("0.6.2", &[])]
    {
        let outcome = with_recipe(&aimdo_recipe(version), &corpus_wheel(&format!("comfy_aimdo-{version}")));
        assert_eq!(outcome.column("subject"), expected, "{version}");
        let runs = outcome.exits((!expected.is_empty()).into()).value()["probes"][0]["runs"].take();
        assert!(items(&runs).len() == 2 && items(&runs).iter().all(|run| run["rounds"] == 3), "{runs}");
    }
}

#[test]
fn fetched_comfy_aimdo_misses_expandable_segments_and_gains_from_preloading() {
    let recipe = aimdo_recipe("0.6").replace("hooks = [", "hooks = ['expandable-segments', ");
    let subjects = with_recipe(&recipe, &corpus_wheel("comfy_aimdo-0.6.2")).column("subject");
    assert_eq!(subjects, ["expandable-segments host-first", "expandable-segments library-first"]);
    with_recipe(&aimdo_recipe("0.2").replace("\"global\"", "'preload'"), &corpus_wheel("comfy_aimdo-0.2.12"))
        .exits(0);
}

#[test]
fn each_way_of_hooking_is_judged_by_what_it_sees() {
    let asynchronous = ["cudaMallocAsync host-first", "cudaMallocAsync library-first"];
    let all = ["cudaMalloc host-first", asynchronous[0], "cudaMalloc library-first", asynchronous[1]];
    for (source, flags, load, expected) in [
        ("interpose", "", "preload", &[][..]),
        ("got", "", "local", &[]),
        ("trampoline", "", "local", &[]),
        ("got", "-DDRIVER_ONLY", "local", &all),
        ("interpose", "-DNO_OP", "preload", &all),
        ("interpose", "-DMISS_ASYNC", "preload", &asynchronous),
        ("trampoline", "-DDEVICE_ZERO", "local", &["wrong-device host-first", "wrong-device library-first"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.build(
            &format!("#include \"{ROOT}/fixtures/common/{source}.c\""),
            &format!("mkdir 'a b' && libc_lib 'a b/libhooks.so' {flags}"),
        );
        let recipe = std::fs::read_to_string(format!("{ROOT}/fixtures/common/hooks.toml"))
            .unwrap()
            .replace("global", load);
        let outcome =
            with_recipe(&recipe, sandbox.path("a b").to_str().unwrap()).exits((!expected.is_empty()).into());
        assert_eq!(outcome.column("subject"), expected, "{source} {flags}");
    }
}

/// A library on the runtime, with these bodies for its free and use functions.
fn allocator(free: &str, using: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let source = format!(
        "int cudaMalloc(char **, long), cudaFree(char *), cudaMemset(char *, int, long);
         int cudaSetDevice(int), cudaGraphLaunch(void);
         int get(char **out, long size) {{ return cudaMalloc(out, size); }}
         void put(char *memory) {{ {free}; }}
         void fill(char *memory, long size, int byte) {{ {using}; }}"
    );
    sandbox.build(&source, r#"lib ext.so "$RUNTIMES/libcudart.so.13""#);
    let recipe = "[[recipe]]\nfile = 'ext.so'\nallocate = 'get(&pointer, size) -> status'
                  free = 'put(pointer)'\nuse = 'fill(pointer, size, byte)'";
    with_recipe(recipe, sandbox.path("ext.so").to_str().unwrap())
}

#[test]
fn fetched_the_round_trip_catches_each_misuse_of_memory() {
    let (free, fill) = ("cudaFree(memory)", "cudaMemset(memory, byte, size)");
    allocator(free, fill).exits(0);
    for (free, using, words) in [
        ("cudaFree(memory); cudaFree(memory)", fill, "double free"),
        ("cudaFree(memory + 256)", fill, "foreign pointer"),
        ("", fill, "leaked"),
        (free, "cudaMemset(memory, byte, size - 1)", "1 of 65536 bytes are wrong"),
        (
            free,
            "cudaSetDevice(7)",
            "own work after fill (host-first, simulated): cudaGetLastError returned cudaErrorInvalidDevice",
        ),
    ] {
        allocator(free, using).exits(1).finds(&["probe-round-trip"]).says(words);
    }
}

#[test]
fn fetched_what_is_not_simulated_is_neither_a_fault_nor_a_pass() {
    allocator("cudaFree(memory)", "cudaGraphLaunch()")
        .exits(2)
        .finds(&[])
        .says("cudaGraphLaunch, which is not simulated");
    let sandbox = Sandbox::new();
    sandbox.build(
        "int cudaFree(void *); int start(void) { return cudaFree(0); }",
        r#"libc_lib ext.so "$CUDA/lib/libcudart_static.a""#,
    );
    probe(&sandbox, &["ext.so"]).exits(0);
    sandbox.write("elfcheck.toml", "recipe = { file = 'ext.so', start = 'start() -> status' }");
    probe(&sandbox, &["ext.so"]).exits(2).finds(&[]).says("probe it on a GPU");
}

fn with_constructor(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let includes = "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include \
                    <unistd.h>\n#include <sys/stat.h>\n";
    sandbox.build(
        &format!("{includes}__attribute__((constructor)) static void start(void) {{ {body}; }}"),
        "mkdir pkg tmp && libc_lib pkg/ext.so -w",
    );
    sandbox.pack(WHEEL, &[]);
    sandbox
}

#[test]
fn a_library_cannot_fake_a_pass() {
    for (body, words) in [
        ("exit(0)", "while loading the library (host-first, simulated), exited early with code 0"),
        ("abort()", "SIGABRT"),
        ("for (;;) pause()", "timed out"),
        ("for (;;) puts(\"noise\")", "timed out"),
        (
            "for (int fd = 0; fd < 999; fd++) dprintf(fd, \"\\n{\\\"value\\\": null}\\n\"); _exit(0)",
            "exited early",
        ),
        ("atexit(abort)", "while exiting"),
    ] {
        probe(&with_constructor(body), &[WHEEL, "--probe-timeout", "3"])
            .exits(1)
            .finds(&["probe-crashed"])
            .says(words);
    }
}

/// A constructor that leaves a detached process, whose id it appends to `$PIDS`.
const DAEMON: &str = "int ready[2]; pipe(ready);
    if (!fork()) { setsid(); if (fork()) _exit(0); FILE *pids = fopen(getenv(\"PIDS\"), \"a\");
    fprintf(pids, \"%d\\n\", getpid()); fclose(pids); write(ready[1], \"\", 1); for (;;) pause(); }
    read(ready[0], ready, 1); fclose(fopen(\"litter\", \"w\"));
    mkdir(\"locked\", 0700); fclose(fopen(\"locked/file\", \"w\")); chmod(\"locked\", 0500)";

fn probe_in_private_tmp(sandbox: &Sandbox) -> std::process::Command {
    let mut command = sandbox.command(ELFCHECK);
    command.args(SIMULATED).arg(WHEEL).env("PIDS", sandbox.path("pids")).env("TMPDIR", sandbox.path("tmp"));
    command
}

fn assert_nothing_is_left(sandbox: &Sandbox) {
    let pids = sandbox.read("pids");
    assert!(
        !pids.is_empty() && pids.lines().all(|pid| !std::path::Path::new("/proc").join(pid).exists()),
        "{pids}"
    );
    assert!(sandbox.path("tmp").read_dir().unwrap().next().is_none() && !sandbox.path("litter").exists());
}

#[test]
fn no_process_or_file_is_left_behind() {
    let sandbox = with_constructor(DAEMON);
    let mut command = probe_in_private_tmp(&sandbox);
    // root would remove a read-only folder anyway.
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    // SAFETY: the closure makes one system call, which fails harmlessly for other users.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        })
    };
    Outcome::of(&mut command).exits(0);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn nothing_is_left_behind_after_an_interrupt() {
    ["TERM", "QUIT"].into_iter().for_each(interrupt_with);
}

fn interrupt_with(signal: &str) {
    let sandbox = with_constructor(&format!("{DAEMON}; for (;;) pause()"));
    let mut command = probe_in_private_tmp(&sandbox);
    // A shell ignores SIGQUIT for what it starts in the background, and elfcheck would respect that.
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGQUIT, libc::SIG_DFL);
            Ok(())
        })
    };
    let (mut running, started) = (command.spawn().unwrap(), Instant::now());
    while !std::fs::metadata(sandbox.path("pids")).is_ok_and(|pids| pids.len() > 0)
        && started.elapsed() < Duration::from_secs(60)
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    Outcome::of(sandbox.command("sh").args(["-c", &format!("kill -{signal} {}", running.id())])).exits(0);
    assert_eq!(running.wait().unwrap().code(), None);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn only_the_flag_runs_the_input() {
    let sandbox = with_constructor("abort()");
    sandbox.write("elfcheck.toml", "probe = true");
    sandbox.run(&[WHEEL]).exits(0).says("only the --probe flag");
    sandbox.run(&[WHEEL, "--python", "python3"]).exits(2).says("need --probe");
}

#[test]
fn the_report_names_the_back_end_and_what_it_left_out() {
    let outcome = with_constructor("")
        .run(&["--probe", WHEEL, "--cuda-major", "11", "--ignore", "cuda-runtime-missing"])
        .exits(0);
    outcome
        .says("simulated back end")
        .says("libcudart.so.11.0 is not on the system")
        .says("no function of the library was called")
        .says("could not check kernel launches");
}

#[test]
fn what_cannot_be_probed_here_exits_2_with_the_way_out() {
    let sandbox = Sandbox::new();
    sandbox.write("arm.so", Elf { is_aarch64: true, ..Elf::default() }.build());
    sandbox.write("ext.so", Elf::default().with(NEEDED, "libmpi.so.40").build());
    sandbox.write("mpi/libmpi.so.40", Elf::default().build());
    probe(&sandbox, &["arm.so"]).exits(2).says("probe it on aarch64");
    probe(&sandbox, &["ext.so"]).exits(2).finds(&[]).says("needs libmpi.so.40").says("--library-path");
    probe(&sandbox, &["ext.so", "--library-path", "mpi"]).exits(0);
    probe(&sandbox, &["ext.so", "--library-path", "gone"]).exits(2).says("--library-path gone");
    with_recipe("recipe.file = 'typo.so'", sandbox.path("mpi").to_str().unwrap())
        .exits(2)
        .says("no library matches the recipe");
}

#[test]
fn fetched_runtimes_alone_are_no_gpu() {
    let sandbox = Sandbox::new();
    sandbox.write("mpi/libmpi.so.40", Elf::default().build());
    let mut on_gpu = sandbox.command(ELFCHECK);
    on_gpu
        .args(["--probe", "--probe-backend", "gpu", "mpi", "--library-path"])
        .arg(fetch("runtimes"))
        .env("CUDA_VISIBLE_DEVICES", "");
    Outcome::of(&mut on_gpu).exits(2).says("no GPU is usable").says("--probe-backend simulated");
}

#[test]
fn a_failed_start_up_call_is_a_load_failure() {
    let sandbox = Sandbox::new();
    sandbox.build("_Bool init(int device) { return device == 0; }", "lib ext.so");
    for (call, words) in
        [("init(device) -> bool", "init returned false"), ("absent()", "undefined symbol: absent")]
    {
        sandbox.write("elfcheck.toml", format!("recipe = {{ file = 'ext.so', start = '{call}' }}"));
        probe(&sandbox, &["ext.so"]).finds(&["probe-load-failed"]).says(words);
    }
}

#[test]
fn fetched_a_stub_that_dt_needed_reaches_is_seen_loading() {
    let sandbox = Sandbox::new();
    let build = r#"mkdir pkg && cd pkg && cp "$STUBS/libcuda.so" libcuda.so.1 &&
        lib ext.so libcuda.so.1 '-Wl,-rpath,$ORIGIN'"#;
    sandbox.build("int cuInit(int); int start(void) { return cuInit(0); }", build);
    sandbox.pack(WHEEL, &[]);
    probe(&sandbox, &[WHEEL]).exits(1).finds(&["probe-stub-loaded", "stub-dependency", "stub-shipped"]);
}

#[test]
fn fetched_bindings_are_recorded_against_the_real_runtime() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int cudaFree(void *); int f(void) { return cudaFree(0); }",
        r#"lib ext.so "$RUNTIMES/libcudart.so.13""#,
    );
    let report =
        probe(&sandbox, &["ext.so", "--library-path", fetch("runtimes").to_str().unwrap()]).exits(0).value();
    let real = fetch("runtimes").join("libcudart.so.13").canonicalize().unwrap();
    assert_eq!(texts(&report["probes"][0]["runs"][0]["bindings"], "target"), [real.to_str().unwrap()]);
}

#[test]
fn the_callers_setting_changes_no_verdict_and_is_named_where_it_stops_the_probe() {
    let sandbox = with_constructor("");
    let after =
        |setting: &str, input: &str| {
            Outcome::of(&mut sandbox.bash(&format!(
                "{setting}; exec elfcheck {} --probe-timeout 20 {input}",
                SIMULATED.join(" ")
            )))
        };
    after("trap '' CHLD", WHEEL).exits(0);
    after("ulimit -n 64", WHEEL).exits(0);
    after("ulimit -n 20", WHEEL).exits(2).says("raise `ulimit -n`");
    after(r"cp -r pkg $'caf\xe9'", "caf*").exits(2).says("its path is not valid UTF-8");
    after(r"export TMPDIR=$PWD/$'caf\xe9'", WHEEL).exits(2).says("TMPDIR is not valid UTF-8");
    let noexec = "mount -t tmpfs -o noexec none tmp && TMPDIR=tmp elfcheck --probe";
    if Outcome::of(&mut sandbox.bash("unshare -rm mount -t tmpfs none tmp")).code == 0 {
        Outcome::of(&mut sandbox.bash(&format!("unshare -rm sh -c '{noexec} {WHEEL}'")))
            .exits(2)
            .says("mounted noexec");
    }
}

#[test]
fn a_library_that_closes_descriptors_is_not_said_to_have_exited() {
    let sandbox = with_constructor("for (int fd = 3; fd < 999; fd++) close(fd)");
    probe(&sandbox, &[WHEEL]).exits(2).finds(&[]).says("while loading the library, it closed descriptors");
}

#[test]
fn an_undefined_symbol_is_demangled_and_gets_its_advice() {
    let sandbox = Sandbox::new();
    sandbox
        .build("int _Z10launch_mulPfi(void); int start(void) { return _Z10launch_mulPfi(); }", "lib ext.so");
    (probe(&sandbox, &["ext.so", "--ignore", "symbol-undefined"]).finds(&["probe-load-failed"]))
        .says("it imports launch_mul(float*, int), which nothing defines")
        .says("-Wl,--no-undefined");
}

#[test]
fn the_simulation_gives_the_answers_that_a_gpu_gave() {
    let sandbox = Sandbox::new();
    sandbox.build("", "SOURCE=$COMMON/api_script.c libc_lib api.so");
    let recipe = format!("--config={ROOT}/fixtures/common/api_script.toml");
    for (major, name) in [("11", "11"), ("12", "12-and-13"), ("13", "12-and-13")] {
        let mut command = sandbox.command(ELFCHECK);
        command.env("ANSWERS", sandbox.path(major)).args(SIMULATED).args([
            &recipe,
            "--cuda-major",
            major,
            "api.so",
        ]);
        let report = Outcome::of(&mut command).stdout;
        let real = std::fs::read_to_string(format!("{ROOT}/tests/gpu-answers/runtime-{name}.txt")).unwrap();
        let simulated = sandbox.read(major);
        let differing = real.lines().zip(simulated.lines()).enumerate().find(|(_, (a, b))| a != b);
        assert_eq!((differing, simulated.len()), (None, real.len()), "{major}: {report}");
    }
}

#[test]
fn from_cuda_12_5_on_the_host_looks_functions_up_by_version() {
    let sandbox = Sandbox::new();
    for (flag, bypassed) in [("", false), ("-DOLD_LOOK_UP", true)] {
        sandbox.build("", &format!("SOURCE=$COMMON/entry_point.c libc_lib libhooks.so {flag}"));
        let recipe = format!("--config={ROOT}/fixtures/common/entry_point.toml");
        for (major, expected) in [("11", !bypassed), ("12", bypassed), ("13", bypassed)] {
            let rules = probe(&sandbox, &[&recipe, "--cuda-major", major, "libhooks.so"]).column("rule");
            assert_eq!(rules.contains(&"probe-hook-bypassed".into()), expected, "{flag} {major}");
        }
    }
}

#[test]
fn a_recipe_whose_calls_were_not_made_is_no_pass() {
    let venv = Venv::with(&[]);
    venv.build("long used(void) { return 0; }", "mkdir pkg; lib pkg/libhooks.so");
    venv.pack(WHEEL, &[]);
    let with = |keys: &str, flags: &[&str]| {
        venv.write("elfcheck.toml", format!("[[recipe]]\nfile = 'libhooks.so'\n{keys}"));
        probe(&venv, &[&[WHEEL], flags].concat())
    };
    let (hooks, python) = ("usage = 'used()'\nhooks = 'cudaMalloc'", ["--python", "env/bin/python"]);
    with(hooks, &[]).exits(1);
    with(hooks, &python).exits(2).says("the recipe's calls were not made");
    with("python = 'pass'", &[]).exits(2).says("the recipe's Python did not run");
    with("python = 'pass'", &python).exits(2).says("the recipe's Python did not run");
    with("", &python).exits(0);
}

#[test]
fn a_call_that_bypasses_the_librarys_own_hook_is_explained_and_the_flag_cures_it() {
    let source = format!(
        r#"#include "{ROOT}/fixtures/common/interpose.c"
        uint64_t alloc_fn(size_t size) {{ uint64_t pointer = 0; cudaMalloc(&pointer, size); return pointer; }}
        void free_fn(uint64_t pointer) {{ cudaFree(pointer); }}"#
    );
    let sandbox = Sandbox::new();
    let recipe = "[[recipe]]\nfile = 'libhooks.so'\nallocate = 'alloc_fn(size)'\nfree = 'free_fn(pointer)'\n\
                  usage = 'usage(device)'\norders = ['host-first']";
    sandbox.write("elfcheck.toml", recipe);
    sandbox.build(&source, "libc_lib libhooks.so");
    probe(&sandbox, &["libhooks.so"])
        .exits(1)
        .says("own calls of cudaFree, cudaMalloc go to")
        .says("-Wl,-Bsymbolic-functions");
    sandbox.build(&source, "libc_lib libhooks.so -Wl,-Bsymbolic-functions");
    probe(&sandbox, &["libhooks.so"]).exits(0);
}
