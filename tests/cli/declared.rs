//! What `Requires-Dist` explains, and the rules about it.

use crate::support::elf::{NEEDED, RPATH, RUNPATH};
use crate::support::{Elf, Member, Outcome, Sandbox, WHEEL, Zip, items};

fn check(file: Elf, requirements: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("pkg/ext.so", file.build());
    sandbox.pack(WHEEL, requirements);
    sandbox.json(&[WHEEL])
}

fn needing(name: &str) -> Elf {
    Elf::default().with(NEEDED, name)
}

#[test]
fn a_specifier_decides_what_is_explained() {
    check(needing("libcudart.so.12"), &["torch==2.8.0+cu128"]).finds(&[]);
    check(needing("libcudart.so.13"), &["torch==2.8.0+cu128"]).finds(&["needed-undeclared"]);
}

#[test]
fn a_search_path_into_a_dependencys_folder_explains_a_library() {
    let file = || needing("libz3.so.4.15").with(RUNPATH, "$ORIGIN/../z3/lib");
    check(file(), &["z3-solver"]).finds(&[]);
    check(file(), &["cvc5-solver"]).finds(&["needed-undeclared"]);
    check(needing("libz3.so.4.15").with(RUNPATH, "$ORIGIN"), &["pkg-utils"]).finds(&["needed-undeclared"]);
}

#[test]
fn a_requirement_that_is_not_valid_is_named() {
    let outcome = check(needing("libc10.so"), &["torch >= 2.x.*"]).exits(0).finds(&["needed-undeclared"]);
    assert_eq!(outcome.value()["skipped"][0]["kind"], "bad-requirement");
    outcome.says("`torch >= 2.x.*` is ignored");
}

#[test]
fn rules_get_the_specifiers_as_a_table() {
    let sandbox = Sandbox::new();
    sandbox.write("pkg/ext.so", Elf::default().build());
    sandbox.pack(WHEEL, &["cuda-toolkit[cudart]>=12.4,<13", "torch==2.8.0+cpu", "six; extra == 'old'"]);
    let expected = serde_json::json!([
        { "name": "cuda-toolkit", "extras": ["cudart"], "specifier": ">=12.4,<13", "lower": "12.4",
          "upper": "13", "build": null, "pins-minor": false, "toolkit-majors": [12], "replacement": null },
        { "name": "torch", "extras": [], "specifier": "==2.8.0+cpu", "lower": "2.8.0",
          "upper": "2.8.0", "build": "cpu", "pins-minor": true, "toolkit-majors": [], "replacement": null },
    ]);
    assert_eq!(sandbox.json(&["inspect", WHEEL]).value()["inputs"][0]["dependency"], expected);
}

#[test]
fn a_requirement_is_too_loose_when_a_version_that_exists_lacks_the_library() {
    let paths = "$ORIGIN/../nvidia/cu13/lib:$ORIGIN/../nvidia/cuda_runtime/lib:$ORIGIN/../nvidia/cudnn/lib";
    for (library, requirements, tighter) in [
        ("libcudart.so.13", &["cuda-toolkit[cudart]>=12"][..], Some("cuda-toolkit[cudart]>=13,<14")),
        ("libcudart.so.12", &["cuda-toolkit[cudart]>=12"], Some("cuda-toolkit[cudart]>=12,<13")),
        ("libcudnn.so.9", &["nvidia-cudnn-cu12"], Some("nvidia-cudnn-cu12>=9,<10")),
        ("libcudnn.so.8", &["nvidia-cudnn-cu12>=8.9"], Some("nvidia-cudnn-cu12>=8,<9")),
        ("libcudart.so.13", &["cuda-toolkit[cudart]>=13"], None),
        ("libcudart.so.13", &["cuda-toolkit[cudart]>=12", "nvidia-cuda-runtime"], None),
        ("libcudart.so.12", &["cuda-toolkit[cudart]>=12", "cuda-toolkit<13"], None),
        ("libcudnn.so.9", &["nvidia-cudnn-cu13"], None),
        ("libcudart.so.12", &["torch"], None),
    ] {
        let outcome = check(needing(library).with(RUNPATH, paths), requirements);
        match tighter {
            Some(tighter) => {
                outcome.finds(&["dependency-too-loose"]).says(&format!("Require {tighter}."));
                check(needing(library).with(RUNPATH, paths), &[tighter]).finds(&[])
            }
            None => outcome.finds(&[]),
        };
    }
}

#[test]
fn a_dependency_is_reached_by_a_search_path_or_by_an_earlier_load() {
    let cublas = || needing("libcublas.so.12");
    let with_member = |name: &str, content: &[u8]| {
        let sandbox = Sandbox::new();
        sandbox.write("pkg/lib/libcore.so", cublas().build());
        sandbox.write(name, content);
        sandbox.pack(WHEEL, &["nvidia-cublas-cu12"]);
        sandbox.json(&[WHEEL])
    };
    let paths = "$ORIGIN/lib:$ORIGIN/../nvidia/cublas/lib";
    let unreachable = ["dependency-unreachable"];
    with_member("pkg/a.py", b"import ctypes").finds(&unreachable).says("`$ORIGIN/../../nvidia/cublas/lib`");
    for load in [
        "import ctypes; ctypes.CDLL(folder / 'libcublas.so.12')",
        "import ctypes; ctypes.CDLL(f'{folder}/libcublas.so.12')",
        "from cuda import pathfinder; pathfinder.load_nvidia_dynamic_lib('cublas')",
    ] {
        with_member("pkg/__init__.py", load.as_bytes()).finds(&[]);
        with_member("pkg/__init__.py", load.replace("cublas", "cufft").as_bytes())
            .exits(0)
            .finds(&unreachable);
        with_member("pkg/never_imported.py", load.as_bytes()).exits(0).finds(&unreachable);
    }
    with_member("pkg/ext.so", &needing("libcore.so").with(RPATH, paths).build()).finds(&[]);
    with_member("pkg/ext.so", &needing("libcore.so").with(RUNPATH, paths).build()).finds(&unreachable);
    with_member("pkg/ext.so", &cublas().with(NEEDED, "libcore.so").with(RUNPATH, paths).build()).finds(&[]);
    check(cublas(), &["nvidia-cublas-cu12", "torch"]).finds(&[]);
}

#[test]
fn only_the_cxx_interface_of_torch_needs_a_pin() {
    let importing = |name: &str| Elf { imports: vec![name.into()], ..needing("libc10.so") };
    let unpinned = |name, requirements| {
        check(importing(name), requirements).column("rule").contains(&"torch-unpinned".into())
    };
    assert!(
        unpinned("_ZN3c104warnEi", &[])
            && unpinned("_ZN3c104warnEi", &["torch", "torch==2.8.0; extra == 'a'"])
    );
    assert!(!unpinned("_ZN3c104warnEi", &["torchvision==0.23.0"]));
    assert!(!unpinned("_ZN3c104warnEi", &["torch==2.8.0; extra == 'gpu'"]));
    assert!(!unpinned("aoti_torch_get_dim", &["torch>=2.3"]));
}

fn rules_for(files: &[(&str, Elf)], init: &str, requirements: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, elf)| sandbox.write(&format!("pkg/{path}"), elf.build()));
    sandbox.write("pkg/__init__.py", init);
    sandbox.pack(WHEEL, requirements);
    sandbox.json(&[WHEEL]).column("rule")
}

#[test]
fn a_packages_folder_and_libraries_depend_on_its_version() {
    let (unreachable, undeclared) = (&["dependency-unreachable"][..], &["needed-undeclared"][..]);
    for (requirement, library, folder, expected) in [
        ("nvidia-cusparselt-cu13>=0.9", "libcusparseLt.so.0", "cu13", &[][..]),
        ("nvidia-cusparselt-cu13>=0.9", "libcusparseLt.so.0", "cusparselt", unreachable),
        ("nvidia-cusparselt-cu13<0.9", "libcusparseLt.so.0", "cusparselt", &[]),
        ("nvidia-nvtx-cu12==12.8.*", "libnvToolsExt.so.1", "nvtx", &[]),
        ("nvidia-nvtx-cu12", "libnvToolsExt.so.1", "nvtx", &["dependency-too-loose"]),
        ("nvidia-nvtx-cu12>=12.9", "libnvToolsExt.so.1", "nvtx", undeclared),
    ] {
        let user =
            Elf::default().with(NEEDED, library).with(RUNPATH, format!("$ORIGIN/../nvidia/{folder}/lib"));
        assert_eq!(rules_for(&[("ext.so", user)], "", &[requirement]), expected, "{requirement} {folder}");
    }
}

#[test]
fn a_copy_of_a_framework_counts_where_the_wheel_requires_or_imports_it() {
    for (library, init, requirement, is_found) in [
        ("libtorch_cpu-0123abcd.so", "import torch.nn", "numpy", true),
        ("libc10.so", "", "torchvision", true),
        ("libtensorflow_framework.so.2", "", "tensorflow-cpu", true),
        ("libc10.so", "import tensorflow", "numpy", false),
        ("libtorch_scatter.so", "import torch", "torch", false),
    ] {
        let rules = rules_for(&[(library, Elf::default())], init, &[requirement]);
        assert_eq!(rules.contains(&"torch-vendored".into()), is_found, "{library} {init} {requirement}");
    }
}

#[test]
fn a_copy_of_torch_that_only_a_program_loads_is_sound() {
    let sandbox = Sandbox::new();
    let script = r"mkdir pkg; lib pkg/libc10.so -Wl,-soname,libc10.so
        cc $SOURCE -o pkg/serve -Wl,--no-as-needed pkg/libc10.so '-Wl,-rpath,$ORIGIN'";
    sandbox.build("int main(void) { return 0; }", script);
    sandbox.pack(WHEEL, &["torch"]);
    sandbox.json(&[WHEEL]).finds(&[]);
}

#[test]
fn a_frameworks_library_is_never_advised_to_be_bundled() {
    let sandbox = Sandbox::new();
    sandbox.wheel(&[("pkg/ext.so", Elf::default().with(NEEDED, "libc10.so").build())]);
    let help = sandbox.json(&[WHEEL]).finds(&["needed-undeclared"]).column("help").concat();
    assert!(help.contains("Add torch") && !help.to_lowercase().contains("bundle"), "{help}");
}

#[test]
fn metadata_is_read_however_it_was_saved() {
    for metadata in [
        "\u{feff}Name: demo\r\nRequires-Dist: torch\r\n",
        " Name: demo\nRequires-Dist:\ttorch",
        "License: a\n   \n   b\nRequires-Dist: torch;\n  os_name == 'posix'\n\r\rRequires-Dist: absent >",
    ] {
        let mut wheel = Zip::wheel(&[("pkg/ext.so", Elf::default().with(NEEDED, "libc10.so").build())]);
        wheel.members[1] = Member::new(&wheel.members[1].name, metadata);
        let sandbox = Sandbox::new();
        sandbox.write(WHEEL, wheel.build());
        assert!(
            items(&sandbox.json(&[WHEEL]).exits(0).finds(&[]).value()["skipped"]).is_empty(),
            "{metadata:?}"
        );
    }
}
