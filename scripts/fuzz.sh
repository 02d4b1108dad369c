#!/usr/bin/env bash
# Usage: fuzz.sh elf|fix|fatbin|input|environment|image|python|rules [SECONDS]
# Seeds the target, and runs it. It needs cargo-fuzz.
set -euo pipefail

cd "$(dirname "$0")/.."
tools=$(scripts/fetch.py tools)
export PATH=$tools/bin:$PATH
CUDA=$tools/cuda
seeds=$PWD/.fuzz/corpus/$1
mkdir -p "$seeds"
# shellcheck source=fixtures/common/build.sh
. fixtures/common/build.sh

case $1 in
  elf | fix)
    small=('-Wl,-z,noseparate-code,-z,max-page-size=4096' "-Wl,-rpath,\$ORIGIN/../lib:/build::lib")
    for rule in underlinked hook-symbol-missing stub-dlopen hook-family-incomplete; do
      SOURCE=fixtures/$rule/faulty.c
      lib "$seeds/$rule.so" "${small[@]}" -Wl,-soname,libcudart.so.12,--default-symver "$CUDA/lib/libcudart.so.13"
    done
    SOURCE=fixtures/torch-cxx11-abi/faulty.c cxx_lib "$seeds/torch.so" "${small[@]}" -s
    SOURCE=fixtures/glibc-too-new/faulty.c
    libc_lib "$seeds/glibc.so" "${small[@]}" -Wl,--hash-style=sysv
    SOURCE=fixtures/underlinked/faulty.c
    cross x86 "$seeds/i686.so" -s
    cross s390x "$seeds/s390x.so" -s
    ;;
  fatbin)
    for mode in none speed size; do
      "$CUDA/bin/nvcc" -fatbin -arch=sm_90a "--compress-mode=$mode" -Xfatbin -compress-all fixtures/common/kernel.cu -o "$seeds/$mode"
    done
    for flag in --compress=false --compress; do
      "$(scripts/fetch.py bundler)/bin/clang-offload-bundler" --type=bc "$flag" --output "$seeds/hip$flag" \
        --targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a --input /dev/null --input LICENSE
    done
    ;;
  input)
    for method in STORED DEFLATED BZIP2 LZMA; do
      python3 -c "import sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w', zipfile.ZIP_$method) as wheel:
    wheel.writestr('a-1.dist-info/METADATA', 'Name: a\nRequires-Dist: torch\n')
    wheel.writestr('a-1.data/platlib/a.py', 'import ctypes\ntry:\n import _a\n' * 9)" "$seeds/$method"
    done
    head -c 4096 /etc/ld.so.cache > "$seeds/cache"
    printf 'import ctypes\nname = "libcuda.so"\ntry:\n import _a\nctypes.CDLL(name)\n' > "$seeds/script"
    printf '"a,b.so",sha256=AA,1\n' > "$seeds/record"
    printf 'cuda-toolkit[cudart]~=12.4,!=12.5.*; python_version < "3.12" or extra == "a"\n' > "$seeds/marker"
    printf 'a; "x" in os_name and ("3.9" ~= python_version or sys_platform not in "b")\n' > "$seeds/inverted"
    printf 'torch @ file:///torch-2.8.0%%2Bcu128-py3-none-any.whl\nnvidia-cuda-runtime===13\n' > "$seeds/link"
    ;;
  environment)
    printf 'home = ./base/bin\ninclude-system-site-packages = true\n' > "$seeds/venv"
    printf '{"name": "a", "version": "1", "files": ["lib/liba.so.1"]}' > "$seeds/conda"
    printf '# a\nimport a\n../../..\n' > "$seeds/pth"
    printf "MAPPING = {'a': '%s/src', 'b': '%s/scripts/fetch'}\n" "$PWD" "$PWD" > "$seeds/setuptools"
    printf '\ninstall(\n "a",\n "%s/src",\n)' "$PWD" > "$seeds/meson"
    printf 'Name: a\nTag: cp312.py3-abi3-linux_x86_64\nRequires-Python: >=3.9,\n <4\n' > "$seeds/headers"
    printf '"../a,b.so",sha256=AA=,1\n' > "$seeds/record"
    ;;
  image)
    work=$(mktemp -d) SOURCE=$PWD/fixtures/driver-excluded/sound.c
    mkdir -p "$work"/{pkg,root/etc/ld.so.conf.d,root/cuda/compat} && cd "$work/pkg"
    printf 'include ld.so.conf.d/*.conf\n/cuda/compat # a\n' | tee ../root/etc/ld.so.conf.d/a.conf > ../root/etc/ld.so.conf
    lib ../root/cuda/compat/libcuda.so.535.1 -s -Wl,-z,noseparate-code && ln -s /cuda/compat ../root/lib && touch ../root/.wh.a
    image LD_LIBRARY_PATH=/lib NVIDIA_REQUIRE_CUDA='cuda>=12'
    cp ../image.tar ../saved/layer.tar "$seeds" && gzip -c ../saved/layer.tar > "$seeds/gzip"
    echo 'cuda>=12.8 brand=tesla,driver>=535.1,arch!=9.0' > "$seeds/requirement"
    cd "$OLDPWD" && rm -r "$work"
    ;;
  python)
    printf 'import sys\nfrom .b import *\ntry:\n  f(X)\nexcept (OSError, E) as e:\n  raise\nelse:\n  from . import gone\n\0' > "$seeds/calls"
    printf 'import os, ctypes\nX = [f"{os.name}", 1]\ndef f(a, b=1):\n  for c in a:\n    if c or b < 2: break\n  return ctypes.CDLL(__file__ + a[:1])\n' >> "$seeds/calls"
    for script in scripts/*.py; do { head -n 60 "$script" && printf '\0'; } > "$seeds/$(basename "$script")"; done
    ;;
  rules) cp rules/*.toml examples/*.toml tests/formats/1/*.toml "$seeds" ;;
esac
# The address sanitizer needs a nightly compiler. Overflow checks and debug assertions are on without it.
cargo fuzz run --fuzz-dir .fuzz --sanitizer none --debug-assertions "$1" -- "-max_total_time=${2:-600}" -timeout=10 -rss_limit_mb=1024 -print_final_stats=1
