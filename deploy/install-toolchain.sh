#!/usr/bin/env bash
# Installs GCC 16, CMake 4.4 and Node.js 26 from conda-forge, for a system whose own are older, such as
# Debian 12. It needs micromamba, but not root. Afterwards, put PREFIX/path at the front of PATH.
# usage: deploy/install-toolchain.sh PREFIX
set -euo pipefail

if (($# != 1)); then
    echo "usage: $0 PREFIX" >&2
    exit 2
fi
if ! command -v micromamba >/dev/null; then
    echo "$0 needs micromamba: see https://mamba.readthedocs.io" >&2
    exit 1
fi

prefix=$(realpath --canonicalize-missing "$1")
platform=$([ "$(uname -m)" = aarch64 ] && echo linux-aarch64 || echo linux-64)
micromamba create -y -q -p "$prefix/gcc" --override-channels -c conda-forge "gcc_impl_$platform=16"
# An environment of their own keeps their libraries off the compiler's search path.
micromamba create -y -q -p "$prefix/tools" --override-channels -c conda-forge cmake=4.4 nodejs=26

mkdir -p "$prefix/path"
ln -sf "$prefix"/tools/bin/{cmake,cpack,ctest,node,npm,npx} "$prefix/path"
# --sysroot=/ selects the system's headers and libraries instead of conda-forge's.
for name in cc gcc; do
    printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' "$prefix/gcc/bin/$(uname -m)-conda-linux-gnu-gcc" \
        >"$prefix/path/$name"
    chmod +x "$prefix/path/$name"
done
echo "export PATH=\"$prefix/path:\$PATH\""
