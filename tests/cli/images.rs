//! `doctor` on small images: layers, links, platforms, damage and limits.

use serde_json::{Value, json};
use tar::EntryType;

use crate::support::elf::NEEDED;
use crate::support::image::{Layer, Layout, gzip};
use crate::support::{ELFCHECK, Elf, Outcome, Sandbox, items, texts};

const SITE: &str = "opt/venv/lib/python3.12/site-packages";
const PATH: &str = "PATH=/opt/venv/bin:/usr/bin";

/// `import app` loads a library that needs `libdep.so.1`.
fn base_for(elf: Elf) -> Layer {
    let start = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libapp.so'))";
    Layer::default()
        .file("usr/lib/os-release", "ID=debian")
        .link("etc/os-release", "../usr/lib/os-release")
        .link("lib", "usr/lib")
        .file("usr/bin/python3.12", elf.clone().build())
        .link("opt/venv/bin/python3", "/usr/bin/python3.12")
        .file("opt/venv/pyvenv.cfg", "home = /usr/bin")
        .file(&format!("{SITE}/app/__init__.py"), start)
        .file(&format!("{SITE}/app/libapp.so"), elf.with(NEEDED, "libdep.so.1").build())
        .file(&format!("{SITE}/app-1.dist-info/METADATA"), "Name: app\nVersion: 1")
        .file(&format!("{SITE}/app-1.dist-info/RECORD"), "app/__init__.py,,\napp/libapp.so,,")
}

fn base() -> Layer {
    base_for(Elf::default())
}

fn dep(path: &str) -> Layer {
    Layer::default().file(path, Elf::default().build())
}

fn programs(names: &[&str]) -> Layer {
    let with_folder = Layer::default().link("bin", "usr/bin");
    names.iter().fold(with_folder, |layer, name| layer.file(&format!("usr/bin/{name}"), "#!"))
}

fn config(variables: &[&str]) -> Value {
    json!({ "Env": ([&["PATH=/opt/venv/bin"], variables].concat()) })
}

fn image(variables: &[&str], layers: &[Layer]) -> Layout {
    Layout::default().with("amd64", config(variables), layers)
}

fn doctor(bytes: &[u8], flags: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("app.tar", bytes);
    sandbox.json(&[&["doctor", "app.tar"], flags].concat())
}

fn verdict(outcome: &Outcome) -> String {
    assert_ne!(outcome.code, 2, "{}", outcome.stdout);
    texts(&outcome.value()["imports"], "verdict").concat()
}

fn dockerfile(outcome: &Outcome) -> Vec<String> {
    items(&outcome.value()["doctor"]["image"]["dockerfile"])
        .iter()
        .map(|line| line.as_str().unwrap().into())
        .collect()
}

#[test]
fn later_layers_add_hide_and_replace() {
    let (empty, library) = (Layer::default, Elf::default().build());
    let folder = |path| empty().with(EntryType::Directory, path, "", &[]);
    let cases = [
        (empty(), "works"),
        (empty().file("usr/lib/.wh.libdep.so.1", ""), "fails"),
        (empty().file("./usr/.wh.lib", ""), "fails"),
        (empty().file("usr/lib/.wh..wh..opq", ""), "fails"),
        (dep("usr/lib/libdep.so.1").file("usr/lib/.wh..wh..opq", ""), "works"),
        (empty().file("lib/.wh.libdep.so.1", ""), "fails"),
        (folder("lib").file("lib/.wh..wh..opq", ""), "works"),
        (folder("usr/lib"), "works"),
        (empty().file("usr/lib", ""), "fails"),
        (empty().file("usr/lib/libdep.so.1", "text"), "fails"),
        (empty().link("usr/lib/libdep.so.1", "libdep.so.1"), "fails"),
        (dep("opt/real").link("usr/lib/libdep.so.1", "/opt/real"), "works"),
        (dep("opt/real").link("usr/lib/libdep.so.1", "../../../../../opt/real"), "works"),
        (
            empty().file("opt/real", library).with(EntryType::Link, "usr/lib/libdep.so.1", "opt/real", &[]),
            "works",
        ),
    ];
    for (number, (upper, expected)) in cases.into_iter().enumerate() {
        let outcome = doctor(&image(&[], &[base(), dep("usr/lib/libdep.so.1"), upper]).tar(), &[]);
        assert_eq!(verdict(&outcome), expected, "case {number}");
    }
}

#[test]
fn every_form_gives_the_same_verdict_and_nothing_of_the_host_counts() {
    let sandbox = Sandbox::new();
    let host = sandbox.path("host").display().to_string();
    sandbox.write("host/libdep.so.1", Elf::default().build());
    let root = base()
        .link("usr/lib/libdep.so.1", &format!("{host}/libdep.so.1"))
        .link("usr/lib64", &format!("../../../..{host}"));
    let layout = image(&[&format!("LD_LIBRARY_PATH={host}")], std::slice::from_ref(&root)).tar();
    for (name, bytes) in [
        ("oci.tar", &layout),
        ("oci.tgz", &gzip(&layout)),
        ("flat.tar", &root.tar()),
        ("flat", &gzip(&root.tar())),
    ] {
        sandbox.write(name, bytes);
    }
    Outcome::of(&mut sandbox.bash("mkdir oci root tmp; tar -xf oci.tar -C oci; tar -xf flat.tar -C root"))
        .exits(0);
    let before = sandbox.files("");
    for arguments in [
        "oci.tar",
        "oci.tgz",
        "oci",
        "flat.tar /opt/venv",
        "flat /opt/venv",
        "--root root /opt/venv",
        "root /opt/venv",
        "root/opt/venv",
    ] {
        let mut command = sandbox.command(ELFCHECK);
        command.args(["doctor", "--format=json"]).args(arguments.split(' '));
        let outcome = Outcome::of(command.env("LD_LIBRARY_PATH", &host).env("TMPDIR", sandbox.path("tmp")));
        assert_eq!(verdict(&outcome.exits(1).says("needs libdep.so.1")), "fails", "{arguments}");
    }
    assert!(before == sandbox.files(""));
}

#[test]
fn no_name_in_a_layer_reaches_the_host() {
    let sandbox = Sandbox::new();
    sandbox.write("host/kept", "kept");
    let host = sandbox.path("host").display().to_string();
    let hostile = Layer::default()
        .file(&format!("../../../../..{host}/climbed.py"), "x")
        .file(&format!("{host}/absolute.py"), "x")
        .link("door", &host)
        .file("door/through.py", "x");
    sandbox
        .write("app.tar", image(&[], &[base(), hostile, Layer::default().file("door/.wh.kept", "")]).tar());
    sandbox.json(&["doctor", "app.tar"]).exits(1);
    assert_eq!(sandbox.files("host"), [("kept".into(), b"kept".into())]);
    let linked = Layer::default().with(EntryType::Link, "etc/a", &format!("{host}/kept"), &[]);
    doctor(&image(&[], &[base(), linked]).tar(), &[]).exits(2).says("/etc/a is a hard link to");
}

#[test]
fn deep_paths_cost_only_their_length() {
    let deep = |layer: Layer, number| layer.file(&format!("d{number}/{}f", "a/".repeat(2000)), "");
    let sandbox = Sandbox::new();
    sandbox.write("app.tar", image(&[], &[base(), (0..100).fold(Layer::default(), deep)]).tar());
    let capped = "ulimit -v 1048576 -t 60 && exec elfcheck doctor app.tar --jobs 2";
    Outcome::of(&mut sandbox.bash(capped)).exits(1).says("needs libdep.so.1");
}

#[test]
fn the_images_variables_count() {
    let layers = [base(), dep("srv/lib/libdep.so.1")];
    assert_eq!(verdict(&doctor(&image(&[], &layers).tar(), &[])), "fails");
    let mut relative = config(&["LD_LIBRARY_PATH=lib"]);
    relative["WorkingDir"] = "/srv".into();
    assert_eq!(verdict(&doctor(&Layout::default().with("amd64", relative, &layers).tar(), &[])), "works");
}

#[test]
fn a_flag_chooses_among_platforms_and_each_is_judged_as_its_own_machine() {
    let arm = Elf { is_aarch64: true, ..Elf::default() };
    let library =
        |folder: &str| Layer::default().file(&format!("usr/lib/{folder}-linux-gnu/libdep.so.1"), arm.build());
    let both = image(&[], &[base(), library("x86_64")])
        .with("arm64", config(&[]), &[base_for(arm.clone()), library("aarch64")])
        .tar();
    doctor(&both, &[]).exits(2).says("several images: linux/amd64, linux/arm64. Choose one with --platform");
    doctor(&both, &["--platform", "linux/s390x"]).exits(2).says("no such image");
    for (platform, expected) in [("linux/arm64/v8", "works"), ("aarch64", "works"), ("linux/amd64", "fails")]
    {
        assert_eq!(verdict(&doctor(&both, &["--platform", platform])), expected, "{platform}");
    }
}

#[test]
fn the_python_on_the_path_is_checked_and_the_others_are_named() {
    let other = Layer::default()
        .link("srv/tools/bin/python", "/usr/bin/python3.12")
        .file("srv/tools/pyvenv.cfg", "home = /usr/bin")
        .file("srv/tools/lib/python3.12/site-packages/tool.py", "");
    let layers = [base(), other];
    let report = doctor(&image(&[], &layers).tar(), &[]).exits(1).value();
    assert_eq!(report["doctor"]["image"]["other_environments"], json!(["/srv/tools"]));
    doctor(&image(&[], &layers).tar(), &["/srv/tools"]).exits(0).says("not checked: /opt/venv");
    doctor(&image(&[], &layers).tar(), &["/absent"]).exits(2).says("no Python environment at /absent");
    doctor(&image(&["PATH=/bin"], &layers).tar(), &[])
        .exits(2)
        .says("no Python on its PATH")
        .says("/opt/venv, /srv/tools");
    let without = [base(), Layer::default().file("usr/bin/.wh.python3.12", "")];
    doctor(&image(&[], &without).tar(), &[]).exits(2).says("a link to a Python that the image does not have");
    doctor(&image(&[], &layers).tar(), &["--probe"]).exits(2).says("an environment of this machine");
}

#[test]
fn a_package_that_lost_its_library_is_reinstalled_as_root() {
    let recorded = programs(&["sh", "apt-get"])
        .file("var/lib/dpkg/info/libdep1:amd64.list", "/usr/lib\n/usr/lib/libdep.so.1\n");
    let mut config = config(&[PATH]);
    config["User"] = "app".into();
    let outcome = doctor(&Layout::default().with("amd64", config, &[base(), recorded]).tar(), &[]).exits(1);
    let install = "RUN apt-get update && apt-get install --yes --reinstall libdep1:amd64";
    assert_eq!(dockerfile(&outcome), ["USER root", install, "USER app"]);
}

#[test]
fn dockerfile_lines_use_only_programs_that_the_image_has_or_gets() {
    let metadata = "Name: app\nVersion: 1\nRequires-Dist: dep";
    let lines = |layer: Layer| {
        let layer = layer.file(&format!("{SITE}/app-1.dist-info/METADATA"), metadata);
        dockerfile(&doctor(&image(&[PATH], &[base(), layer]).tar(), &[]).exits(1))
    };
    let (copy, uv) = ("COPY --from=astral/uv:latest /uv /usr/local/bin/uv", "pip install --python");
    let install = format!("{uv} /opt/venv/bin/python3 dep app==1");
    assert_eq!(lines(programs(&["sh", "uv"])), [format!("RUN uv {install}")]);
    assert_eq!(lines(programs(&["sh"])), [copy.into(), format!("RUN /usr/local/bin/uv {install}")]);
    let words = Vec::from_iter(["/usr/local/bin/uv"].into_iter().chain(install.split(' ')));
    assert_eq!(lines(programs(&[])), [copy.into(), format!("RUN {}", json!(words))]);
    let pip = programs(&["sh"])
        .file(&format!("{SITE}/pip-25.dist-info/METADATA"), "Name: pip\nVersion: 25")
        .file(&format!("{SITE}/pip-25.dist-info/RECORD"), "");
    assert_eq!(lines(pip), ["RUN /opt/venv/bin/python3 -m pip install dep app==1 pip==25"]);

    let recorded = programs(&["sh"]).file("var/lib/dpkg/info/libdep1.list", "/usr/lib/libdep.so.1\n");
    let without_apt = doctor(&image(&[PATH], &[base(), recorded]).tar(), &[]).exits(1);
    assert!(dockerfile(&without_apt.says("the image has no apt-get")).is_empty());
}

#[test]
fn the_action_takes_an_image() {
    let sandbox = Sandbox::new();
    sandbox.write("my app.tar", image(&["NVIDIA_REQUIRE_CUDA=cuda>=13.0"], &[base()]).tar());
    let check = |inputs: &[(&str, &str)]| Outcome::of(&mut crate::action::step(&sandbox, "check.sh", inputs));
    check(&[("image", "my app.tar\n/opt/venv\n"), ("cuda-driver", "535")]).exits(1).says("driver-excluded");
    assert!(
        sandbox.read("output").starts_with("errors=1\n")
            && sandbox.read("summary").contains("import app fails")
    );
    check(&[("image", "my app.tar"), ("paths", "my app.tar")]).exits(2).says("a step of its own");
}

#[test]
fn damage_is_named() {
    let sound = image(&[], &[base(), dep("usr/lib/libdep.so.1")]);
    let changed = |change: fn(&mut Vec<(String, Vec<u8>)>)| {
        let mut layout = sound.clone();
        change(&mut layout.files);
        doctor(&layout.tar(), &[]).exits(2)
    };
    let second = format!("layer 2 of 2, {}", sound.files[1].0);
    changed(|files| drop(files.remove(1))).says(&format!("{second}: it is missing"));
    changed(|files| files[1].1 = gzip(&dep("other").tar())).says(&format!("{second}: its digest is"));
    changed(|files| files[1].1[40] ^= 1).says(&format!("{second}: its digest is"));
    changed(|files| files[1].1.truncate(60)).says(&second);
    changed(|files| files[2].1.push(b' ')).says("its digest is");
    changed(|files| drop(files.remove(3))).says("it is missing");
    for whole in [sound.tar(), base().tar(), gzip(&base().tar())] {
        for length in
            (1..whole.len().saturating_sub(1024).max(whole.len() / 2)).step_by(whole.len() / 23).chain([512])
        {
            let outcome = doctor(&whole[..length.min(whole.len() - 1)], &["/opt/venv"]).exits(2);
            assert!(length < 8 || outcome.stdout.contains("cut short"), "{length}: {}", outcome.stdout);
        }
    }
}

#[test]
fn the_limits_hold_for_all_layers_together() {
    let zeros = |name| Layer::default().file(name, vec![0; 3 << 20]);
    let large = image(&[], &[base(), zeros("a"), zeros("b")]).tar();
    doctor(&large, &["--max-inflated-size", "7M"]).exits(1);
    doctor(&large, &["--max-inflated-size", "5M"]).exits(2).says("--max-inflated-size");
    doctor(&large, &["--max-members", "11"]).exits(2).says("--max-members");
    for length in [5000, 2 << 20] {
        let long = Layer::default().file(&"a/".repeat(length / 2), "");
        doctor(&image(&[], &[base(), long]).tar(), &[]).exits(2).says("past the limit");
    }
}

#[test]
fn the_command_and_then_virtual_env_say_which_python_counts() {
    let system = Layer::default()
        .link("usr/bin/python3", "python3.12")
        .file("usr/lib/python3.12/site-packages/plain.py", "x = 1")
        .link("app/.venv", "/opt/venv");
    let with = |mut config: Value, variables: &[&str]| {
        config["Env"] = json!([&["PATH=/usr/bin"], variables].concat());
        verdict(&doctor(&Layout::default().with("amd64", config, &[base(), system.clone()]).tar(), &[]))
    };
    for config in [
        json!({ "Cmd": ["/opt/venv/bin/python3", "-m", "app"] }),
        json!({ "Entrypoint": ["tini", "--", "/opt/venv/bin/gunicorn"], "Cmd": ["app"] }),
        json!({ "Cmd": ["/bin/sh", "-c", ". /opt/venv/bin/activate && python3 -m app"] }),
        json!({ "Cmd": ["uv", "run", "python3"], "WorkingDir": "/app" }),
    ] {
        assert_eq!(with(config.clone(), &[]), "fails", "{config}");
    }
    assert_eq!(with(json!({ "Cmd": ["bash"] }), &["VIRTUAL_ENV=/opt/venv"]), "fails");
    assert_eq!(with(json!({ "Cmd": ["python3"] }), &["VIRTUAL_ENV=/opt/venv"]), "");
}

#[test]
fn a_python_that_cannot_start_is_the_one_finding() {
    let lacking =
        Layer::default().file("usr/bin/python3.12", Elf::default().with(NEEDED, "libpy.so.1").build());
    doctor(&image(&[], &[base(), lacking]).tar(), &[]).exits(1).finds(&["python-fails"]).says("libpy.so.1");

    let run_as = |user: &str, mode| {
        let closed = Layer::default().with_mode(EntryType::Directory, "usr/bin", "", &[], mode);
        let accounts = closed.file("etc/passwd", "app:x:1000:1000::/home/app:/bin/sh");
        let config = json!({ "Env": [PATH], "User": user });
        doctor(
            &Layout::default().with("amd64", config, &[base(), dep("usr/lib/libdep.so.1"), accounts]).tar(),
            &[],
        )
    };
    for (user, mode) in [("app", 0o700), ("1000", 0o750), ("7:7", 0o750)] {
        run_as(user, mode).exits(1).finds(&["python-fails"]).says("/usr/bin");
    }
    for (user, mode) in [("root", 0o700), ("app", 0o711), ("app:0", 0o750), ("7", 0o750)] {
        run_as(user, mode).exits(0);
    }
}

#[test]
fn debians_python_and_loader_search_only_debians_folders() {
    let debian = dep("usr/lib/x86_64-linux-gnu/libc.so.6");
    let with = |layers: &[Layer]| verdict(&doctor(&image(&[], layers).tar(), &[]));
    assert_eq!(with(&[base(), dep("usr/lib64/libdep.so.1")]), "works");
    assert_eq!(with(&[base(), dep("usr/lib64/libdep.so.1"), debian]), "fails");

    let site = Layer::default().file("usr/local/lib/python3.12/site-packages/plain.py", "x = 1");
    let own = Layer::default().file("usr/lib/python3.12/site.py", "'dist-packages'");
    let flags = ["/usr/bin/python3.12", "--import", "plain"];
    doctor(&image(&[], &[base(), site.clone()]).tar(), &flags).exits(0);
    doctor(&image(&[], &[base(), site, own]).tar(), &flags).exits(2);
}

#[test]
fn a_source_that_is_a_hard_link_from_a_store_is_read() {
    let start = format!("{}\nimport nowhere", "#".repeat(600));
    let store = Layer::default().file("store/1f", start);
    let linked = store.with(EntryType::Link, &format!("{SITE}/app/__init__.py"), "store/1f", &[]);
    doctor(&image(&[], &[base(), linked]).tar(), &[]).exits(1).says("imports nowhere");
}

#[test]
fn a_root_is_read_as_tar_and_zstd_may_write_it() {
    let sandbox = Sandbox::new();
    sandbox.write("base.tar", base().tar());
    sandbox.write("root/usr/lib/libdep.so.1", Elf::default().build());
    let script = "tar -xf base.tar -C root; truncate -s +1M root/usr/lib/libdep.so.1
        tar --sparse --format=pax -cf sparse.tar -C root .; grep -q GNU.sparse.major sparse.tar";
    Outcome::of(&mut sandbox.bash(script)).exits(0);
    let tar = std::fs::read(sandbox.path("sparse.tar")).unwrap();

    let mut long = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long.window_log(28).unwrap();
    std::io::copy(&mut &tar[..], &mut long).unwrap();
    let skippable = [&0x184d_2a50u32.to_le_bytes()[..], &4u32.to_le_bytes(), &[0; 4]].concat();
    let parallel = [skippable, zstd::encode_all(&tar[..], 1).unwrap()].concat();
    for bytes in [gzip(&tar), long.finish().unwrap(), parallel, tar] {
        assert_eq!(verdict(&doctor(&bytes, &["/opt/venv"])), "works");
    }
}

#[test]
fn a_signature_is_no_image_and_an_empty_index_hides_none() {
    let layout = image(&[], &[base()]);
    let with = |files: &[(&str, Value)]| {
        let mut layout = layout.clone();
        layout
            .files
            .extend(files.iter().map(|(path, content)| (path.to_string(), content.to_string().into())));
        verdict(&doctor(&layout.tar(), &[]))
    };
    let [layer, config, manifest] = [0, 1, 2].map(|index| layout.files[index].0.clone());
    let saved = json!([{ "Config": config, "RepoTags": null, "Layers": [layer] }]);
    assert_eq!(with(&[("index.json", json!({ "manifests": null })), ("manifest.json", saved)]), "fails");

    let entry = |path: &str| {
        let digest = path.replace("blobs/sha256/", "sha256:");
        json!({ "mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest, "size": 1 })
    };
    let mut signature = entry(&config);
    signature["annotations"] = json!({ "io.containerd.manifest.subject": "sha256:00" });
    assert_eq!(with(&[("index.json", json!({ "manifests": [entry(&manifest), signature] }))]), "fails");
}

fn app_needing(library: &str) -> Layer {
    Layer::default().file(&format!("{SITE}/app/libapp.so"), Elf::default().with(NEEDED, library).build())
}

fn with_triton() -> Layer {
    let record = format!("{SITE}/triton-3.6.0.dist-info");
    Layer::default()
        .file(&format!("{SITE}/triton/__init__.py"), "")
        .file(&format!("{SITE}/triton/backends/nvidia/bin/ptxas"), "")
        .file(&format!("{SITE}/triton/backends/nvidia/bin/ptxas-blackwell"), "")
        .file(&format!("{record}/METADATA"), "Name: triton\nVersion: 3.6.0")
        .file(&format!("{record}/RECORD"), "triton/__init__.py,,")
        .file("sbin/ldconfig", "")
}

#[test]
fn a_slim_image_gets_one_line_for_all_that_triton_compiles_with() {
    let layers = [base(), dep("usr/lib/libdep.so.1"), programs(&["sh", "apt-get"]), with_triton()];
    let slim = image(&[PATH], &layers).tar();
    let line = "RUN apt-get update && apt-get install --yes binutils gcc libc6-dev libpython3.12-dev";
    assert_eq!(
        dockerfile(&doctor(&slim, &["--host", "H100:580"]).exits(1).finds(&["run-time-compiler"])),
        [line]
    );
    assert_eq!(dockerfile(&doctor(&slim, &[]).exits(0)), [line]);
}

#[test]
fn a_user_without_a_home_gets_another_cache() {
    let tools = programs(&["gcc", "as", "ld"])
        .file("usr/include/stdlib.h", "")
        .file("usr/include/python3.12/Python.h", "");
    let shared = Layer::default().with_mode(EntryType::Directory, "tmp", "", &[], 0o1777);
    let layers = [base(), dep("usr/lib/libdep.so.1"), tools, shared, with_triton()];
    let check = |variables: &[&str]| {
        let config = json!({ "User": "1000", "Env": variables });
        doctor(&Layout::default().with("amd64", config, &layers).tar(), &["--host", "H100:580"])
    };
    let lines = dockerfile(&check(&[PATH]).exits(1).says("cannot write to its cache in /.triton/cache"));
    check(&[PATH, lines[0].strip_prefix("ENV ").unwrap()]).exits(0);
}

#[test]
fn the_toolkit_makes_the_cache_again_and_repoints_the_drivers_link() {
    let listed = dep("usr/local/lib/libdep.so.1").file("etc/ld.so.conf", "/usr/local/lib");
    let stale = image(&[], &[base(), listed]).tar();
    assert_eq!(verdict(&doctor(&stale, &[])), "fails");
    assert_eq!(verdict(&doctor(&stale, &["--host", "H100:580"])), "works");

    // `docker commit` keeps the files on which the driver was mounted.
    let committed = dep("usr/lib/libdep.so.1")
        .file("usr/lib/libcuda.so.535.104.05", "")
        .link("usr/lib/libcuda.so.1", "libcuda.so.535.104.05");
    doctor(&image(&[], &[base(), app_needing("libcuda.so.1"), committed]).tar(), &[]).exits(0);
}

#[test]
fn a_capability_is_asked_for_where_a_package_links_its_library() {
    let layers = [base(), app_needing("libnvcuvid.so.1"), dep("usr/lib/libdep.so.1")];
    let check =
        |list: &str| doctor(&image(&[&format!("NVIDIA_DRIVER_CAPABILITIES={list}")], &layers).tar(), &[]);
    check("").exits(0).finds(&["driver-excluded"]).says("NVIDIA_DRIVER_CAPABILITIES=compute,utility,video");
    check("compute,utility,video").finds(&[]);
    check("all").finds(&[]);
}
