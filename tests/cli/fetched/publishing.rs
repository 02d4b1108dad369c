//! The examples that stand for projects' own scripts, and hooks, on published wheels and on copies with a
//! fault.

use super::reports::path;
use crate::support::{Outcome, ROOT, Sandbox, WHEEL, fetch};

/// Runs a script in the unpacked wheel, and packs that again with a RECORD to match.
fn changed(sandbox: &Sandbox, wheel: &str, script: &str) -> String {
    let wheel_tool = format!("{}/bin/python3 -m wheel", fetch("tools").display());
    let all = format!(
        "rm -rf un out && mkdir out && {wheel_tool} unpack -d un {} && \
         (cd un/* && {script}) && {wheel_tool} pack -d out un/*",
        path(wheel)
    );
    sandbox.build(
        "int _ZN3c104Half4fromEv(void); int _ZN3cub6kernelEv(void) { return _ZN3c104Half4fromEv(); }",
        &all,
    );
    "out".into()
}

fn example(sandbox: &Sandbox, name: &str, input: &str) -> Outcome {
    sandbox.json(&["--config", &format!("{ROOT}/examples/{name}.toml"), input])
}

/// Gives a symbol another name of its length, in these files.
fn rename(symbol: &str, files: &str) -> String {
    format!("sed -i 's/{symbol}\\x00/{}X\\x00/g' {files}", &symbol[..symbol.len() - 1])
}

#[test]
fn rapids_example_finds_a_leaked_symbol() {
    let (sandbox, wheel) = (Sandbox::new(), "{librmm_cu12-26.10.0}");
    example(&sandbox, "rapids", &path(wheel)).exits(0);
    let copy = changed(&sandbox, wheel, "lib librmm/lib64/libleaky.so");
    example(&sandbox, "rapids", &copy).exits(1).says("exports `cub::kernel()`");
}

#[test]
fn torch_memory_savers_example_finds_a_lost_swapped_or_patched_library() {
    let (sandbox, wheel) = (Sandbox::new(), "{torch_memory_saver-0.0.10}");
    let check = |input: &str| example(&sandbox, "torch-memory-saver", input);
    check(&path(wheel)).exits(0);
    for (script, rule) in [
        ("rm *_torch_cu13*", "member-missing"),
        ("cp *_torch_cu13* *_torch.abi3.so", "cuda-runtime-major"),
        (&rename("tms_pause", "*_cu13*.so"), "python-symbol-missing"),
    ] {
        assert!(check(&changed(&sandbox, wheel, script)).column("rule").contains(&rule.into()), "{rule}");
    }
    let patch = format!(
        "import zipfile; old = zipfile.ZipFile('{}'); new = zipfile.ZipFile('{WHEEL}', 'w')\n\
         for name in old.namelist(): \
         new.writestr(name, old.read(name).replace(b'logger', b'LOGGER'))\nnew.close()",
        path(wheel)
    );
    Outcome::of(&mut sandbox.tools_python(&patch)).exits(0);
    check(WHEEL).exits(1).says("RECORD does not have the hash of");
}

#[test]
#[ignore = "reads two wheels of vLLM"]
fn vllms_example_finds_an_unported_extension_and_growth() {
    let (sandbox, wheel) = (Sandbox::new(), "{vllm-0.36.0}");
    example(&sandbox, "vllm", &path(wheel)).exits(0);
    example(&sandbox, "vllm", &path("{vllm-0.9.2}")).exits(1).says("torch-unstable-abi");
    let copy = changed(&sandbox, wheel, "lib vllm/_new.so && head -c 300M /dev/urandom > vllm/weights.bin");
    example(&sandbox, "vllm", &copy)
        .exits(1)
        .says("torch-unstable-abi")
        .says("Its largest members are vllm/weights.bin");
}

#[test]
fn a_hook_that_comfy_aimdo_loses_fails_the_check_the_config_and_the_diff() {
    let (sandbox, wheel) = (Sandbox::new(), "{comfy_aimdo-0.6.2}");
    let copy = changed(&sandbox, wheel, &rename("free_fn", "comfy_aimdo/*.so"));
    sandbox.run(&[&copy]).exits(1).says("does not export free_fn, which comfy_aimdo/torch.py");
    sandbox.run(&["diff", &path(wheel), &copy]).exits(1).says("no longer exports free_fn");
    sandbox.run(&["init", &path(wheel)]).exits(0).says("\"free_fn\"");
    sandbox.run(&[&copy]).exits(1).says("the required symbol free_fn");
}

#[test]
#[ignore = "packs bitsandbytes again"]
fn a_name_is_followed_through_the_wrapper_of_bitsandbytes() {
    let sandbox = Sandbox::new();
    let copy = changed(
        &sandbox,
        "{bitsandbytes-0.48.2}",
        &rename("clion32bit_grad_fp32", "bitsandbytes/*cuda126.so"),
    );
    let report =
        sandbox.run(&[&copy]).says("libbitsandbytes_cuda126.so").says("does not export clion32bit_grad_fp32");
    assert!(!report.stdout.contains("setup.py"), "{}", report.stdout);
}

#[test]
fn a_wrong_runtime_is_neither_advised_nor_pinned() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir pkg && cd pkg && kernel "$COMMON/kernel.cu" &&
                    lib ext.so ../kernel.o "$RUNTIMES/libcudart.so.11.0""#;
    sandbox.build("", script);
    sandbox.pack(WHEEL, &[]);
    assert!(!sandbox.run(&[WHEEL]).exits(1).says("cuda-toolkit-mismatch").stdout.contains("runtime-cu11"));
    assert!(!sandbox.run(&["init", WHEEL]).exits(0).says("cuda-major = 13").stdout.contains("libcudart"));
}
