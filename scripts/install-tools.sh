# shellcheck shell=bash
# Installs what the tests and benchmarks need. Tools that Debian lacks go to ORION_TEST_TOOLS, pinned.
export ORION_TEST_TOOLS=${ORION_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/orion-test-tools}

need bwrap=bubblewrap ip=iproute2 unshare=util-linux mount ps=procps curl tmux shellcheck /usr/bin/node=nodejs /usr/bin/npm=npm \
    /usr/bin/pip3=python3-pip /usr/share/doc/python3-venv=python3-venv
need c++=g++ git-lfs gdb openssl make sccache chromium /usr/sbin/squid=squid /usr/lib/postgresql=postgresql /usr/bin/go=golang-go mvn=maven gradle
need /usr/sbin/dockerd=docker.io /usr/sbin/sshd=openssh-server ssh=openssh-client mmdebstrap apt-ftparchive=apt-utils jq iptables
need /usr/lib/cni/bridge=containernetworking-plugins docker-registry conntrack containerd

# Runs the rest of the arguments to fill $ORION_TEST_TOOLS/NAME, unless the same arguments have already.
provide() {
    local dir=$ORION_TEST_TOOLS/$1
    shift
    [ "$(cat "$dir/.made-by" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing into $dir" >&2
    rm -rf "$dir" 2>/dev/null || as_root rm -rf "$dir"
    "$@" "$dir" >/dev/null
    echo "$*" >"$dir/.made-by"
}

conda_packages() {
    command -v micromamba >/dev/null || { echo "Install micromamba, which fetches ${*:1:$#-1} from conda-forge" >&2 && exit 1; }
    micromamba create --quiet --yes --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

npm_packages() {
    PATH=$ORION_TEST_TOOLS/node/bin:$PATH npm install --global --no-fund --no-audit --prefix "${*: -1}" "${@:1:$#-1}"
}

pip_package() {
    /usr/bin/python3 -m venv "$2"
    "$2/bin/pip" install --quiet "$1"
}

# The first argument makes a change of the script or the agents count as a change of the arguments.
lab_images() {
    mkdir -p "${*: -1}"
    as_root scripts/make-lab-images "$ORION_TEST_TOOLS" "${@:2}"
}

# Pi needs a newer Node than Debian has.
provide node conda_packages nodejs=22
provide kubernetes conda_packages kubernetes-{server,node,client}=1.34 etcd
provide actionlint conda_packages actionlint
provide agents npm_packages @anthropic-ai/claude-code@2.1.358 @earendil-works/pi-coding-agent@1.10.0 @openai/codex@0.177.3
provide managers npm_packages pnpm@10 yarn@1
provide linters npm_packages typescript@5 oxlint@1 @types/node@22
provide uv pip_package 'uv==0.*'
provide images lab_images "$(cat scripts/make-lab-images "$ORION_TEST_TOOLS/agents/.made-by" | cksum)" \
    "$(<crates/mission/image/packages)" hello chromium libnss3-tools bubblewrap

cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt

# The tests lend this machine's own rustup to a made-up user.
ln -sfn "$(rustup show home)" "$ORION_TEST_TOOLS/rustup"
ln -sfn "$(dirname "$(command -v rustup)")" "$ORION_TEST_TOOLS/cargo-bin"
