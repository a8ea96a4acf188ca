#!/bin/sh
# Installs what stands in for phones in the tests: `install_rigs.sh FOLDER PYTHON`.
#
# Each rig gets a folder. One that cannot be had on this machine leaves `NAME.log` with the reason instead, and is tried
# again the next time.
set -u
mkdir -p "$1" && cd "$1" || exit
python=$2

wheels() { "$python" -m pip install --quiet --no-deps --only-binary :all: --target site "$@"; }

# An aarch64 Python, unpacked beside the system's packages and not into them.
arm() {
    command -v qemu-aarch64 || { echo "qemu-aarch64 is not installed"; return 1; }
    mkdir -p apt/lists/partial apt/cache/archives/partial && touch apt/status
    options="-qq -oAPT::Architecture=arm64 -oAPT::Architectures::=arm64 -oDebug::NoLocking=1
        -oAPT::Sandbox::User=$(id -un) -oDir::State::lists=$PWD/apt/lists -oDir::State::status=$PWD/apt/status
        -oDir::Cache=$PWD/apt/cache"
    apt-get $options update || return
    apt-get $options install -y --download-only --no-install-recommends python3 libstdc++6 libgomp1 || return
    for package in apt/cache/archives/*.deb; do dpkg -x "$package" root || return; done
    rm -r apt
    version=$(readlink root/usr/bin/python3)
    wheels --python-version "${version#python}" $(printf -- '--platform manylinux_2_%s_aarch64 ' 17 24 27 28) "$@"
}

# A software GPU. Debian 12's is too old for LiteRT. Only the loader goes on the library path.
vulkan() {
    micromamba create --quiet -y -p "$PWD/mesa" -c conda-forge mesa-lavapipe libvulkan-loader || return
    mkdir loader && ln -s ../mesa/lib/libvulkan.so.1 loader/
}

# `rig NAME COMMAND...` runs the command in the rig's folder, unless the same one has made it already.
rig() {
    name=$1
    shift
    [ "$(cat "$name/ready" 2>/dev/null)" = "$*" ] && return
    rm -rf "$name" && mkdir "$name"
    if (cd "$name" && "$@" && echo "$*" >ready) >"$name.log" 2>&1; then
        rm "$name.log"
    else
        echo "The rig $name cannot be had here: $(tail -n 1 "$name.log")" >&2
    fi
}

rig arm arm ncnn==1.0.20261020 numpy==2.2.6
rig vulkan vulkan
rig ncnn-20240410 wheels ncnn==1.0.20240410 numpy==1.26.4
rig ncnn-20241226 wheels ncnn==1.0.20241226
rig ncnn-20250428 wheels ncnn==1.0.20250428
rig ncnn-20250916 wheels ncnn==1.0.20250916
rig ncnn-20260113 wheels ncnn==1.0.20260114
rig ncnn-20260526 wheels ncnn==1.0.20260526
rig ncnn-20261020 wheels ncnn==1.0.20261020
rig tflite-2.14 wheels tflite-runtime==2.14.0 numpy==1.26.4
rig tflite-1.0 wheels ai-edge-litert==1.0.1 numpy==1.26.4
rig tflite-2.1 wheels ai-edge-litert==2.1.0
rig onnx-1.17 wheels onnxruntime==1.17.3 numpy==1.26.4
rig onnx-1.18 wheels onnxruntime==1.18.1 numpy==1.26.4
rig onnx-1.21 wheels onnxruntime==1.21.1
rig onnx-1.23 wheels onnxruntime==1.23.2
rig onnx-1.25 wheels onnxruntime==1.25.1
rig onnx-1.32 wheels onnxruntime==1.32.0
rig webgpu wheels onnxruntime-ep-webgpu==0.4.0
rig qnn wheels onnxruntime-qnn==2.7.0
rig micro wheels tflite-micro==0.dev20261023182759
rig vela wheels ethos-u-vela==5.2.0
rig mediapipe wheels mediapipe==1.5.0 absl-py==2.3.1
