//! Inputs that are not yet a wheel, and folders of wheels.

use crate::support::{Elf, Outcome, Sandbox, WHEEL, fetch};

const PROJECT: &str = r#"cmake_minimum_required(VERSION 3.18)
project(p C)
add_subdirectory(core)
add_library(ext MODULE ext.c)
target_link_libraries(ext core)
set_target_properties(ext PROPERTIES INSTALL_RPATH "${WANTED}")
install(TARGETS ext DESTINATION "my pkg")
add_executable(test_core ext.c)
target_link_libraries(test_core core)
"#;
const CORE: &str = r#"add_library(core SHARED core.c)
set_target_properties(core PROPERTIES VERSION 1.2 SOVERSION 1)
install(TARGETS core DESTINATION lib)
"#;

#[test]
fn fetched_cmake_installs_what_the_build_tree_was_judged_as() {
    let sandbox = Sandbox::new();
    sandbox.write("CMakeLists.txt", PROJECT);
    sandbox.write("core/CMakeLists.txt", CORE);
    sandbox.write("core/core.c", "int core(void) { return 0; }");
    sandbox.write("ext.c", "int core(void); int main(void) { return core(); }");
    let tools = fetch("conda-back-ends").join("bin");
    for (wanted, code) in [("$ORIGIN/../lib", 0), ("/opt/cuda/lib64:$ORIGIN/../lib", 1), ("lib", 1), ("", 0)]
    {
        let script = format!(
            "rm -rf build moved prefix; export PATH=$PATH:{0}; \
             {0}/cmake -B build -G Ninja -DWANTED='{wanted}' && \
             {0}/cmake --build build && {0}/cmake --install build --prefix prefix && mv build moved",
            tools.display()
        );
        Outcome::of(&mut sandbox.bash(&script)).exits(0);
        let [tree, installed] = ["moved", "prefix"].map(|folder| sandbox.json(&[folder]).exits(code));
        assert_eq!(tree.column("message").len(), installed.column("message").len(), "{}", tree.stdout);
        assert_eq!(tree.column("subject"), installed.column("subject"));
        assert_eq!(tree.says("as `cmake --install` will write").value()["summary"]["fixable"], 0);
    }
}

#[test]
fn loose_files_are_one_input_and_a_link_counts_once() {
    let sandbox = Sandbox::new();
    let script = "mkdir -p out/a out/b && lib out/a/hooks.so && lib out/b/other.so -fvisibility=hidden && \
                  ln -s hooks.so out/a/link.so";
    sandbox.build("void alloc_fn(void) {}", script);
    let check = |name: &str| {
        sandbox.run(&["out/a/link.so", "out/b/other.so", "out/a/hooks.so", "--require-symbol", name])
    };
    check("alloc_fn").exits(0).says("Checked 2 ELF files in 1 input");
    check("other.so:alloc_fn").exits(1).says("b/other.so");
    sandbox.write("out/b/bad.so", Elf::faulty().build());
    sandbox.run(&["out/a/hooks.so", "out/b/bad.so"]).exits(1).says("patchelf --remove-rpath out/b/bad.so");
}

#[test]
fn fix_writes_the_wheels_of_a_folder_into_the_destination() {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("dist/demo-1.0.tar.gz", "sdist");
    std::fs::rename(sandbox.path(WHEEL), sandbox.path(&format!("dist/{WHEEL}"))).unwrap();
    for _ in 0..2 {
        sandbox.run(&["fix", "dist", "-w", "out"]).exits(0);
        assert_eq!(
            Vec::from_iter(sandbox.files("out").into_iter().map(|(name, _)| name)),
            [WHEEL, "demo-1.0.tar.gz"]
        );
    }
}
