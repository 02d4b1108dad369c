//! Tables about CUDA runtimes, library names and device code.

use super::Mark;
use crate::scan::cuda::libraries;
use crate::support::choice::Choice;
use crate::support::pattern::file_name;

table! {
    RUNTIME = "runtime" per File, "A CUDA runtime that the file uses, or is.";
    for runtime in |view, index| view.links.runtimes(index);
    mark match (runtime.needed, runtime.version) {
        (Some(name), _) => Mark::new("NEEDED", name),
        (None, Some(version)) => Mark::new("holds", format!("cudart {version}")),
        (None, None) => Mark::new("holds", "cudart"),
    };
    {
        "linkage": Text["shared", "vendored", "static", "itself"] = runtime.linkage.name(), "How the file gets it";
        "needed": Text = runtime.needed, "The DT_NEEDED name of a shared or vendored runtime";
        "major": Integer = runtime.version.map(|version| version.major), "Absent where it cannot be told";
        "version": Version = runtime.version.map(|version| version.to_string()), "The major, and the minor where known";
        "supplier": Text = runtime.version.and_then(|version| {
            view.links.supplier(index, &format!("libcudart.so.{}", version.major))
        }), "A declared dependency that brings a runtime of this major";
    }
}

table! {
    NAME_STRING = "name-string" per File, "The bare name of an NVIDIA library, such as `libcuda.so`, held as a C string.";
    for (found, name, file) in |view, index| {
        let file = view.file(index);
        let bare = file.cuda.name_strings.iter().filter(|found| !found.versioned);
        bare.map(move |found| (found, format!("{}.so", found.stem), file))
    };
    mark Mark::new("string", &name);
    {
        "name": Text = &name, "The string";
        "has-stub": Bool = libraries::by_stem(&found.stem).is_some_and(|library| library.stub), "The toolkit has a link stub of this name";
        "beside-versioned": Bool = file.cuda.name_strings.iter().any(|other| other.versioned && other.stem == found.stem), "The file also holds a versioned name of this library";
        "dynamic-entry": Bool = file.elf.needed.iter().chain(&file.elf.soname).any(|entry| file_name(entry) == name), "It is a DT_NEEDED or the SONAME";
    }
}

table! {
    GPU_COVERAGE = "gpu-coverage" per File, "For a file with device code, each GPU of `--cuda-arch`.";
    for (code, gpu) in |view, index| {
        view.file(index).cuda.device_code.iter().flat_map(|code| view.expect.cuda_arch.iter().map(move |gpu| (code, *gpu)))
    };
    {
        "gpu": Integer = gpu.0, "Such as 90";
        "covered": Bool = code.runs_on(gpu), "A cubin or PTX runs on it; absent where the targets are unknown";
    }
}
