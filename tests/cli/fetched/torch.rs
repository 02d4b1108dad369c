//! Holds the index of torch's releases to the real wheels.

use super::reports::path;
use crate::support::{Sandbox, items};

/// Every published extension of torch in the listings, with the releases that its imports resolve on.
const EXTENSIONS: [(&str, &str); 12] = [
    ("{torchaudio-2.8.0}", "2.8"),
    ("{torchaudio-2.11.0}", "2.11 2.16"),
    ("{torchaudio-2.11.1}", "2.13 2.16"),
    ("{torchcodec-0.10.0}", "2.10"),
    ("{torchcodec-0.11.0}", "2.11 2.16"),
    ("{torchcodec-1.0.0}", "2.11 2.16"),
    ("{torchvision-0.15.2}", "2.0"),
    ("{torchvision-0.23.0}", "2.8 2.9"),
    ("{torchvision-0.26.0}", "2.11"),
    ("{xformers-0.0.32.post2}", "2.8"),
    ("{xformers-0.0.35}", "2.10 2.16"),
    ("{vllm-0.9.2}", "2.7"),
];

#[test]
#[ignore = "downloads two more releases of PyTorch, and vLLM"]
fn the_index_agrees_with_each_real_torch() {
    let sandbox = Sandbox::new();
    let wheels = Vec::from_iter(EXTENSIONS.iter().map(|(wheel, _)| path(wheel)));
    let run = |words: &[&str]| {
        sandbox.json(&Vec::from_iter(words.iter().copied().chain(wheels.iter().map(String::as_str))))
    };
    let summaries = run(&["summary"]).value();
    let resolving = Vec::from_iter(items(&summaries["inputs"]).iter().map(|input| {
        Vec::from_iter(
            items(&input["needs"]["torch_range"]["resolves_on"]).iter().map(|each| each.as_str().unwrap()),
        )
    }));
    for ((wheel, ends), resolving) in EXTENSIONS.iter().zip(&resolving) {
        let ends = [ends.split(' ').next(), ends.split(' ').next_back()];
        assert_eq!([resolving.first().copied(), resolving.last().copied()], ends, "{wheel}");
    }
    for release in ["2.10", "2.11", "2.16"] {
        let report = run(&["--with", &path(&format!("{{torch-{release}.0}}"))]).value();
        for (wheel, resolving) in wheels.iter().zip(&resolving) {
            let is_undefined = items(&report["findings"]).iter().any(|each| {
                each["input"] == **wheel
                    && each["rule"] == "symbol-undefined"
                    && each["message"]
                        .as_str()
                        .unwrap()
                        .contains(&format!("torch {release}.0 does not define"))
            });
            assert_eq!(resolving.contains(&release), !is_undefined, "{wheel} on {release}");
        }
    }
}
