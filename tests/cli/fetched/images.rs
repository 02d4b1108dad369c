//! Real images, from `scripts/make-images.sh`. The import under chroot judges `doctor`, on the root that
//! `crane export` makes.

use serde_json::Value;

use crate::support::{Outcome, Sandbox, corpus_wheel, fetch, items};

fn shell(sandbox: &Sandbox, script: &str) -> Outcome {
    let (tools, images) = (fetch("image-tools"), fetch("images"));
    let start = format!("set -e; PATH={}/bin:$PATH; OCI={}/oci", tools.display(), images.display());
    Outcome::of(&mut sandbox.bash(&format!("{start}\n{script}")))
}

/// Has the image as `saved.tar`, `flat.tar` and `root`.
fn saved(tag: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "skopeo --insecure-policy copy --quiet oci:$OCI:{tag} docker-archive:saved.tar:app:1
        crane export - - < saved.tar > flat.tar; mkdir root; tar -xf flat.tar -C root"
    );
    shell(&sandbox, &script).exits(0);
    sandbox
}

fn inside(sandbox: &Sandbox, command: &str) -> Outcome {
    shell(
        sandbox,
        &format!(
            "unshare --map-root-user --root root /usr/bin/env -i \
                 PATH=/opt/venv/bin:/usr/sbin:/usr/bin {command}"
        ),
    )
}

fn layout(tag: &str) -> String {
    format!("{}/oci:{tag}", fetch("images").display())
}

fn cv2(report: &Value) -> &Value {
    &items(&report["imports"]).iter().find(|import| import["module"] == "cv2").unwrap()["verdict"]
}

#[test]
#[ignore = "converts three real images to four forms"]
fn the_verdict_is_that_of_the_real_import_in_every_form() {
    for (tag, missing) in
        [("works", None), ("no-gl", Some("libGL.so.1")), ("deleted", Some("libGLdispatch.so.0"))]
    {
        let sandbox = saved(tag);
        inside(&sandbox, "python3 -c 'import cv2'")
            .exits(missing.is_some().into())
            .says(missing.unwrap_or(""));
        let report = sandbox
            .json(&["doctor", &layout(tag)])
            .exits(missing.is_some().into())
            .says(missing.unwrap_or(""))
            .value();
        assert_eq!(cv2(&report) == "fails", missing.is_some());
        for arguments in [&["saved.tar"][..], &["flat.tar", "/opt/venv"], &["--root", "root", "/opt/venv"]] {
            let other = sandbox.json(&[&["doctor"], arguments].concat()).value();
            for key in ["findings", "checked", "imports", "repair", "skipped", "unreadable"] {
                assert_eq!(other[key], report[key], "{tag} {arguments:?} {key}");
            }
        }
    }
    // The layer that makes `works` of it holds that package.
    Sandbox::new()
        .run(&["doctor", &layout("no-gl")])
        .says("    RUN apt-get update && apt-get install --yes libgl1\n");
}

#[test]
#[ignore = "compresses a real image twice"]
fn layers_in_zstd_and_cranes_own_tar_are_read() {
    let sandbox = saved("no-gl");
    let script = "skopeo --insecure-policy copy --quiet --dest-compress-format zstd \
                 docker-archive:saved.tar oci-archive:zstd.tar
        crane append --new_layer flat.tar --new_tag app --output crane.tar 2> /dev/null";
    shell(&sandbox, script).exits(0);
    for name in ["zstd.tar", "crane.tar"] {
        sandbox.run(&["doctor", name, "/opt/venv"]).exits(1).says("needs libGL.so.1");
    }
}

const START_CUDA: &str =
    r#"python3 -c 'import ctypes; print("result", ctypes.CDLL("libcuda.so.1").cuInit(0))'"#;

#[test]
fn a_stub_is_found_where_the_real_loader_finds_it_and_the_repair_removes_it() {
    let sandbox = saved("stub");
    let report = sandbox.json(&["doctor", "saved.tar"]).exits(1).says("driver-shadowed").value();
    inside(&sandbox, &format!("LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs {START_CUDA}")).says("result 34");
    let variable = report["doctor"]["image"]["dockerfile"][0].as_str().unwrap().strip_prefix("ENV ").unwrap();
    inside(&sandbox, &format!("{variable} {START_CUDA}")).says("cannot open shared object file");

    let stubs = "/usr/local/cuda/lib64/stubs";
    for fault in [
        format!("echo {stubs} > /etc/ld.so.conf.d/cuda.conf"),
        format!("ln -s {stubs}/libcuda.so /usr/local/lib/libcuda.so.1"),
    ] {
        sandbox.json(&["doctor", "--root", "root", "/opt/venv"]).exits(0);
        inside(&sandbox, &format!("sh -c 'mkdir -p /usr/local/lib && {fault} && ldconfig'")).exits(0);
        inside(&sandbox, START_CUDA).says("result 34");
        let report =
            sandbox.json(&["doctor", "--root", "root", "/opt/venv"]).exits(1).says("driver-shadowed").value();
        for line in items(&report["doctor"]["image"]["dockerfile"]) {
            inside(&sandbox, line.as_str().unwrap().strip_prefix("RUN ").unwrap()).exits(0);
        }
        inside(&sandbox, START_CUDA).says("cannot open shared object file");
    }
}

/// The layer is compressed, so only parts of the large files are kept.
#[test]
#[ignore = "makes two images with a large wheel and the driver"]
fn device_code_is_held_to_the_hosts_and_a_compat_package_raises_their_driver() {
    let sandbox = Sandbox::new();
    let script = format!(
        "skopeo --insecure-policy copy --quiet oci:$OCI:works docker-archive:saved.tar; crane export - - < \
         saved.tar > flat.tar
        site=$(tar -tf flat.tar | grep -m1 -o 'opt/venv/.*/site-packages')
        mkdir -p app/$site compat/usr/local/cuda/compat
        unzip -q {} -d app/$site; tar -cf app.tar -C app opt
        cp -P {}/cuda-compat/libcuda.so* compat/usr/local/cuda/compat; tar -cf compat.tar -C compat usr
        crane append -f flat.tar -f app.tar -t app -o plain 2> /dev/null
        crane append -f flat.tar -f app.tar -f compat.tar -t app -o with-compat 2> /dev/null",
        corpus_wheel("comfy_kitchen-0.2.7"),
        fetch("nvidia").display(),
    );
    shell(&sandbox, &script).exits(0);
    let has = |image, gpu, driver, rule: &str| {
        let outcome =
            sandbox.json(&["doctor", image, "/opt/venv", "--cuda-arch", gpu, "--cuda-driver", driver]);
        outcome.column("rule").contains(&rule.into())
    };
    assert!(
        has("plain", "70", "580", "cuda-arch-missing") && !has("plain", "90", "580", "cuda-arch-missing")
    );
    assert!(
        has("plain", "90", "535", "cuda-driver-too-old")
            && has("with-compat", "90", "550", "cuda-driver-too-old")
    );
    assert!(!has("with-compat", "90", "535", "cuda-driver-too-old"));
}

/// The image has no package lists and no network, so this machine's apt fetches what the line names.
#[test]
#[ignore = "installs Triton and a compiler in a real image"]
fn tritons_build_works_after_the_dockerfile_line() {
    let sandbox = saved("works");
    let script = format!(
        r#"site=$(echo root/opt/venv/lib/python3.*/site-packages); version=$(basename "$(dirname "$site")")
        {}/bin/pip install -q --no-compile --only-binary :all: --python-version "${{version#python}}" \
            --target "$site" triton==3.6.0
        mkdir -p root/tmp root/root root/dev; touch root/dev/null"#,
        fetch("tools").display()
    );
    shell(&sandbox, &script).exits(0);
    let doctor = || sandbox.json(&["doctor", "--root", "root", "/opt/venv", "--host", "H100:580"]);
    let build = || {
        let stub = fetch("nvidia").join("targets/x86_64-linux/lib/stubs/libcuda.so");
        sandbox.write("root/driver/libcuda.so.1", std::fs::read(stub).unwrap());
        let code = "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()";
        inside(&sandbox, &format!("HOME=/root LD_LIBRARY_PATH=/driver python3 -Bc '{code}'"))
    };
    build().exits(1).says("Failed to find C compiler");

    let report = doctor().exits(1).finds(&["run-time-compiler"]).value();
    let line = report["doctor"]["image"]["dockerfile"][0].as_str().unwrap();
    let packages = line.strip_prefix("RUN apt-get update && apt-get install --yes ").unwrap();
    let script = format!(
        r#"mkdir -p lists/partial cache/archives/partial; touch status
        apt="apt-get -qq -y -oDir::State::Lists=$PWD/lists -oDir::Cache=$PWD/cache"
        $apt update; $apt -oDir::State::Status=$PWD/status install -d --no-install-recommends {packages}
        for deb in cache/archives/*.deb; do
            dpkg --fsys-tarfile $deb | tar -x --keep-directory-symlink -C root
        done"#
    );
    shell(&sandbox, &script).exits(0);
    build().exits(0);
    doctor().exits(0);
}
