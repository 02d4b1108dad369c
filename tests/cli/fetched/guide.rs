//! The guide to a PyTorch extension, followed with a real nvcc and PyTorch.

use crate::docs::blocks;
use crate::support::{Outcome, ROOT, Sandbox, fetch};

/// `scripts/gpu_agreement.py` launches the kernel of the same project.
#[test]
#[ignore = "installs PyTorch with NVIDIA's wheels, 5 GB"]
fn the_guides_wheel_is_sound_and_imports() {
    let (sandbox, tools, torch) = (Sandbox::new(), fetch("tools"), fetch("cuda-torch"));
    // NVIDIA's wheels of the toolkit lack the link that -lcudart finds.
    let setup = format!(
        "set -e; cp -r {ROOT}/examples/torch-extension/. .; cp -rs {tools}/cuda/. toolkit
        ln -s libcudart.so.13 toolkit/lib/libcudart.so
        export CUDA_HOME=$PWD/toolkit PATH={torch}/bin:$PATH\n",
        tools = tools.display(),
        torch = torch.display(),
    );
    let steps = blocks("docs/guides/pytorch-extension.md", "sh").concat();
    Outcome::of(&mut sandbox.bash(&(setup + &steps))).exits(0).says("Built for torch 2.11");
    assert!(sandbox.read("elfcheck.toml").contains("cuda-major = 13"));
    sandbox.json(&["wheelhouse", "--with", torch.to_str().unwrap()]).finds(&[]);
}
