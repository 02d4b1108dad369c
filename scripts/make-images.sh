#!/usr/bin/env bash
# Usage: make-images.sh FOLDER
# Makes FOLDER/oci, a layout of real images: this machine's distribution, with Python and OpenCV's wheel in a venv.
# Its tags are no-gl, works, deleted and stub. It needs no engine and no root.
set -euo pipefail

fetch=$(dirname "$(realpath "$0")")/fetch.py
pip=$("$fetch" tools)/bin/pip stubs=$("$fetch" nvidia)/targets/x86_64-linux/lib/stubs
rm -rf "$1" && mkdir -p "$1"/{lists,cache/archives}/partial && cd "$1" && touch status
apt=(apt-get -qq -y "-oDir::State::Lists=$PWD/lists" "-oDir::Cache=$PWD/cache" "-oDir::State::Status=$PWD/status")
root=bundle/rootfs

unpack() { for deb in "$@"; do dpkg --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$root" && rm "$deb"; done; }
inside() { unshare --map-root-user --root "$root" "$@"; }
commit() { inside /sbin/ldconfig && ./umoci repack --refresh-bundle --image "oci:$1" bundle; }

"${apt[@]}" update
"${apt[@]}" download umoci && dpkg --fsys-tarfile umoci_*.deb | tar -xO ./usr/bin/umoci > umoci && chmod +x umoci && rm umoci_*.deb
./umoci init --layout oci && ./umoci new --image oci:base
./umoci config --image oci:base --config.env PATH=/opt/venv/bin:/usr/sbin:/usr/bin
./umoci unpack --rootless --image oci:base bundle

for folder in bin sbin lib lib64; do mkdir -p "$root/usr/$folder" && ln -s "usr/$folder" "$root/$folder"; done
"${apt[@]}" install --download-only --no-install-recommends \
  apt base-files libc-bin dash coreutils sed python3 libglib2.0-0 libx11-6 libstdc++6
unpack cache/archives/*.deb
commit base

inside /usr/bin/python3 -B -m venv --without-pip /opt/venv
site=$(echo "$root"/opt/venv/lib/python3.*/site-packages)
version=$(basename "$(dirname "$site")")
"$pip" install --quiet --no-compile --only-binary :all: --python-version "${version#python}" --target "$site" \
  opencv-python==5.1.0.95 numpy==2.2.6
commit no-gl

"${apt[@]}" download libgl1 libglvnd0 libglx0 && unpack ./*.deb
commit works

mv "$root"/usr/lib/*/libGLdispatch.so* .
commit deleted

mv libGLdispatch.so* "$root"/usr/lib/x86_64-linux-gnu
mkdir -p "$root/usr/local/cuda-13.2/lib64/stubs" && ln -s /usr/local/cuda-13.2 "$root/usr/local/cuda"
cp "$stubs/libcuda.so" "$root/usr/local/cuda-13.2/lib64/stubs" && ln -s libcuda.so "$root/usr/local/cuda-13.2/lib64/stubs/libcuda.so.1"
commit stub
./umoci config --image oci:stub --config.env LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs:/usr/local/lib
./umoci remove --image oci:base && ./umoci gc --layout oci
chmod -R u+rwX bundle && rm -rf bundle cache lists status
