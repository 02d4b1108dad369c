//! Tables about an input and its files as wholes.

use std::collections::BTreeSet;

use super::{Mark, View};
use crate::model::FileId;
use crate::scan::cuda::Identity;
use crate::support::choice::Choice;
use crate::support::pattern::file_name;

table! {
    INPUT = "input" per Input, "The wheel, folder or single file being checked. It has one row.";
    for (package, wheel) in |view, _| [(view.known.subject.package(), &view.known.subject.package().wheel)];
    {
        "name": Text = file_name(&package.name), "Its file name";
        "kind": Text["wheel", "folder", "file"] = package.kind.name(), "What it is";
        "distribution": Text = wheel.distribution.as_ref(), "A wheel's project name";
        "platforms": Texts = wheel.platforms(), "A wheel's platform tags";
        "machines": Texts = wheel.machines(), "The machines that those tags name";
        "libc": Text["glibc", "musl"] = view.links.loader.libc.name(), "Whose loader is modelled";
        "glibc": Version = wheel.glibc().map(|(major, minor)| format!("{major}.{minor}")), "The glibc of the oldest manylinux tag";
        "dependencies": Texts = view.known.subject.dependencies().iter().map(|dependency| &dependency.name).collect::<Vec<_>>(), "The declared dependencies that apply on the wheel's platform";
    }
}

table! {
    EXPECT = "expect" per Input, "The expectations in force, absent where not set. It has one row.";
    for expect in |view, _| [view.expect];
    {
        "cuda-major": Integer = expect.cuda_major.map(|major| major.0), "`--cuda-major`";
        "cudart": Text["shared", "static", "none"] = expect.cudart.map(|linkage| linkage.name()), "`--cudart`";
        "cuda-arch": Integers = expect.cuda_arch.iter().map(|gpu| gpu.0).collect::<Vec<_>>(), "`--cuda-arch`";
        "torch-cxx11-abi": Integer = expect.torch_cxx11_abi.map(|abi| abi.0), "`--torch-cxx11-abi`";
    }
}

table! {
    FILE = "file" per File, "An ELF file.";
    for (file, elf, code) in |view, index| {
        let file = view.file(index);
        [(file, &file.elf, file.cuda.device_code.as_ref())]
    };
    {
        "path": Text = &file.path, "Its path in the input";
        "name": Text = file_name(&file.path), "Its file name";
        "kind": Text["shared-library", "executable", "static-executable", "object", "debug-info", "device-code", "other"] = elf.kind.name(), "What it is";
        "machine": Text = &elf.machine, "As wheel tags name it: `x86_64`, `aarch64`, ...";
        "bits": Integer = u32::from(elf.bits), "32 or 64";
        "byte-order": Text["little", "big"] = if elf.little_endian { "little" } else { "big" }, "Its byte order";
        "soname": Text = elf.soname.as_ref(), "DT_SONAME";
        "interpreter": Text = elf.interpreter.as_ref(), "PT_INTERP";
        "root": Bool = view.links.loader.is_root(index), "No other file of the input loads it, or it is an extension module";
        "python-extension": Bool = elf.is_python_extension, "It exports a module's entry point";
        "imports-dlopen": Bool = elf.imports("dlopen") || elf.imports("dlmopen"), "It can open libraries by name";
        "section-headers": Bool = elf.sections.is_some(), "It has usable section headers";
        "stack": Text["executable", "not-executable", "unmarked"] = match elf.executable_stack {
            Some(true) => "executable",
            Some(false) => "not-executable",
            None => "unmarked",
        }, "What PT_GNU_STACK asks for";
        "alignment": Integer = elf.alignment, "The largest page size that all its load segments allow";
        "namesakes": Texts = namesakes(view, index), "Other files with its SONAME and machine, and different content";
        "nvidia": Text["runtime", "driver", "stub"] = file.cuda.identity.map(Identity::name), "Which of NVIDIA's files it is";
        "loaded-runtime-majors": Integers = view.links.loaded_runtime_majors[index].clone(), "The majors of the shared runtimes that it needs, itself or through bundled libraries";
        "loaded-runtime-count": Integer = view.links.loaded_runtime_majors[index].len(), "How many those are";
        "toolkits": Texts = code.map(|code| code.toolkits.iter().map(ToString::to_string).collect::<Vec<_>>()), "The nvcc versions that built its device code";
        "toolkit-majors": Integers = code.map(|code| code.toolkits.iter().map(|version| version.major).collect::<BTreeSet<_>>()), "Their majors";
        "toolkit-count": Integer = code.map(|code| code.toolkits.iter().map(|version| version.major).collect::<BTreeSet<_>>().len()), "How many majors those are";
        "targets": Texts = code.and_then(|code| code.targets.as_ref()).map(|targets| targets.iter().map(ToString::to_string).collect::<Vec<_>>()), "Its runnable device code: `sm_90` is a cubin, `compute_90` is PTX";
        "gpus": Integers = code.and_then(|code| code.gpus()), "The GPUs that those run on";
    }
}

table! {
    DEFECT = "defect" per File, "Damage for which the loader would refuse the file.";
    for defect in |view, index| &view.file(index).elf.defects;
    mark Mark::new("damage", defect.kind.name());
    {
        "kind": Text["misaligned-segment", "table-outside-segments", "missing-table", "bad-string-offset", "version-need-without-library"] = defect.kind.name(), "The kind of damage";
        "detail": Text = &defect.detail, "What exactly is wrong";
    }
}

fn namesakes<'a>(view: &View<'a>, index: FileId) -> Vec<&'a String> {
    const LISTED: usize = 32;
    let file = view.file(index);
    let others = file
        .elf
        .soname
        .iter()
        .flat_map(|soname| view.links.loader.with_soname(soname))
        .map(|&other| view.file(other));
    let differs =
        others.filter(|other| other.fingerprint != file.fingerprint && other.elf.machine == file.elf.machine);
    differs.take(LISTED).map(|other| &other.path).collect()
}
