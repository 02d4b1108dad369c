//! Whole releases, published and built with real compilers.

use crate::support::{Outcome, Project, Sandbox, corpus_wheel, fetch, items};

fn findings(outcome: &Outcome, rule: &str, key: &str) -> Vec<String> {
    let all = outcome.column("rule").into_iter().zip(outcome.column(key));
    all.filter(|(own, _)| own == rule).map(|(_, value)| value).collect()
}

#[test]
#[ignore = "reads every wheel of three groups, the large ones too"]
fn published_releases_are_alike_and_true_to_their_names() {
    let [matrix, corpus, reports] =
        ["matrix", "corpus", "reports"].map(|group| fetch(group).display().to_string());
    let outcome = Sandbox::new().json(&[&matrix, &corpus, &reports]);
    assert!(items(&outcome.value()["checked"]).len() > 70);
    for rule in ["sibling-differs", "label-mismatch"] {
        assert_eq!(findings(&outcome, rule, "message"), [""; 0]);
    }
}

#[test]
fn init_keeps_the_gpu_that_only_one_machine_has() {
    let sandbox = Sandbox::new();
    let wheels = format!("{} {}/torchvision*", corpus_wheel("torchvision"), fetch("matrix").display());
    Outcome::of(&mut sandbox.bash(&format!("elfcheck init {wheels}"))).exits(0);
    assert!(sandbox.read("elfcheck.toml").contains("wheel = \"*x86_64*.whl\"\ncuda-arch = [75, 80,"));
    let outcome =
        Outcome::of(&mut sandbox.bash(&format!("elfcheck --format json {wheels}"))).says("cuda-arch 75,80");
    assert_eq!(findings(&outcome, "cuda-arch-missing", "message"), [""; 0]);
}

#[test]
fn a_lost_gpu_and_another_minor_are_seen_in_real_kernels() {
    let sandbox = Sandbox::new();
    let both = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    for (python, flags) in [(12, both), (13, "-gencode arch=compute_80,code=sm_80")] {
        sandbox.build(
            "",
            &format!(
                "mkdir -p w; cd w; kernel $COMMON/kernel.cu {flags}; lib ../a.so \
                     ../kernel.o $CUDA/lib/libcudart.so.13"
            ),
        );
        let project =
            Project::new("ext", "1.0+cu131").tagged(&format!("cp3{python}-cp3{python}-linux_x86_64"));
        project.holding("a.so", std::fs::read(sandbox.path("a.so")).unwrap()).pack(&sandbox, "dist");
    }
    let outcome = sandbox.json(&["dist"]).says("the name says cu131, and the files are built for CUDA 13.0");
    assert_eq!(findings(&outcome, "label-mismatch", "level"), ["warning"; 2]);
    assert_eq!(
        findings(&outcome, "sibling-differs", "message"),
        ["the cp313 wheel does not run on sm_90, unlike the linux_x86_64 wheel for cp312"]
    );
    sandbox.run(&["summary", "dist"]).says("sm_80 to sm_89 (!)");
    sandbox.run(&["init"]).says("wheel = \"*-cp312-cp312*.whl\"\ncuda-arch = [80, 86, 88, 89, 90]");
}

#[test]
fn labels_about_torch_are_held_to_a_published_extension() {
    let sandbox = Sandbox::new();
    for (label, wrong) in
        [("cu130torch2.11cxx11abiTRUE", &[][..]), ("pt28cu130cxx11abiFALSE", &["pt28", "cxx11abiFALSE"])]
    {
        let name = format!("torchvision-0.26.0+{label}-cp312-cp312-manylinux_2_28_x86_64.whl");
        std::os::unix::fs::symlink(corpus_wheel("torchvision"), sandbox.path(&name)).unwrap();
        assert_eq!(findings(&sandbox.json(&[&name]), "label-mismatch", "subject"), wrong);
    }
}
