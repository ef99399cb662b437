#!/usr/bin/env bash
# Installs what is missing, builds tracedeck, and runs the daemon with a simulated run to look at.
# It stays in the foreground; Ctrl-C stops it.
# usage: deploy/quickstart.sh [options of `tracedeck serve`]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
demo_run=simulated-demo

"$root/deploy/install-packages.sh" build
CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/build" --log-level=WARNING
cmake --build "$root/build" --parallel "$(nproc)" --target tracedeck

# Under sudo the daemon runs as root, and would reject the invoking user's browser.
# --allow-user cannot be combined with --auth or --trusted-network.
if [[ -n ${SUDO_UID:-} && $* != *--auth* && $* != *--trusted-network* &&
    ${TRACEDECK_AUTH:-} != 1 && ${TRACEDECK_TRUSTED_NETWORK:-} != 1 ]]; then
    export TRACEDECK_ALLOW_USER=${TRACEDECK_ALLOW_USER:-$SUDO_UID}
fi

scratch=$(mktemp -d)
mkfifo "$scratch/output"
"$root/build/tracedeck" serve --data "$root/tracedeck-data" "$@" >"$scratch/output" &
daemon=$!
trap 'kill "$daemon" 2>/dev/null && wait "$daemon"; rm -rf "$scratch"' EXIT
trap 'exit 0' INT TERM

# Its first line ends with its URL. If it cannot start, it prints the cause on stderr.
read -r greeting <"$scratch/output"
url=${greeting##* }

request() {
    curl --silent --fail --noproxy '*' --globoff --output /dev/null "$@"
}

if ! request "$url/api/v1/runs/$demo_run"; then
    python3 "$root/tests/simulate/make_run.py" "$scratch/run" \
        --ranks 8 --tp 2 --experts --straggler 5 --clock-error-us 3000
    tar -cf "$scratch/run.tar" -C "$scratch/run" --exclude truth.json .
    request --show-error --upload-file "$scratch/run.tar" "$url/api/v1/runs/$demo_run/files/run.tar?wait=1"
fi

cat <<EOF

tracedeck is running at $url

  A simulated run of 8 ranks, with one straggler:  $url/#/runs/$demo_run
  Your own traces: drop them on the page, or       curl -T trace.json.gz $url/api/v1/runs/my-run/files/

Ctrl-C stops it.
EOF
wait "$daemon"
