#!/bin/bash
# Installs what is missing on Debian 12, builds Tare into build/, and then does what was asked.
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
    echo "Usage: cmake/setup.sh build | demo | test [CTEST-OPTION...] | lint | bench [SUITE [NAME...]]" >&2
    exit 2
}

llvm=${TARE_LLVM:-19}
other_llvm=$((llvm == 19 ? 22 : 19))
export TARE_BUILD=${TARE_BUILD:-$PWD/build}
for_building=(gcc g++ cmake ninja-build pkg-config "clang-$llvm" "llvm-$llvm-dev" libotf2-trace-dev libglib2.0-dev
    libjansson-dev libdw-dev uthash-dev libpapi-dev libopenmpi-dev openmpi-bin "libomp-$llvm-dev" python3 zlib1g-dev)
for_testing=("flang-$llvm" "lld-$llvm" "libclang-rt-$llvm-dev" clang-14 gfortran libcmocka-dev python3-pytest
    python3-pytest-xdist lammps libblas-dev python3-otf2 otf2-tools vite xvfb xauth git make ccache autoconf dpkg-dev bzip2 xz-utils)
for_testing+=(chromium chromium-driver python3-selenium fonts-dejavu-core golang-github-google-pprof-dev
    protobuf-compiler python3-protobuf libdevel-nytprof-perl time) # readers of the page and the exports
for_testing+=(environment-modules file) # the module file and the Debian package
for_testing+=(groff-base zsh fish) # readers of the manual pages and the completions
for_testing+=(libcoarrays-openmpi-dev)
for_testing+=(libjemalloc2 libtcmalloc-minimal4 libtbbmalloc2 libmimalloc2.0) # other allocators
for_testing+=(tcl8.6) # takes any text on stderr for a failure
for_testing+=(valgrind strace) # second opinions on leaks and on I/O
for_linting=(clang-format-19 clang-tidy-19 shellcheck flake8 "llvm-$other_llvm-dev")
for_benchmarks=(heaptrack lammps uftrace linux-perf python3-venv)
for_benchmarks+=(libgmock-dev tcl-dev automake libtool) # for the test suites of other projects

install() {
    local missing=() package
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing with apt-get: ${missing[*]}"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq || true # one unreachable source need not stop the others
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
}

build() {
    local generator=(-G Ninja)
    [[ -e $TARE_BUILD/CMakeCache.txt ]] && generator=()
    cmake -S . -B "$TARE_BUILD" "${generator[@]}" -DTARE_LLVM_MAJOR="$llvm" --log-level=WARNING "$@"
    cmake --build "$TARE_BUILD" --parallel "$(nproc)"
}

demo() {
    local tare=$TARE_BUILD/bin/tare example=$PWD/docs/examples/heat.c
    mkdir -p "$TARE_BUILD/demo"
    cd "$TARE_BUILD/demo"
    set -x
    "clang-$llvm" "$("$tare" flags)" -O2 "$example" -o heat -lm
    ./heat
    "$tare" report
}

lint() {
    git ls-files -z '*.c' '*.cpp' '*.cu' '*.h' | xargs -0 clang-format-19 --dry-run -Werror
    git ls-files -z '*.sh' '*.bash' .ci/run | xargs -0 shellcheck
    git ls-files -z '*.py' | xargs -0 /usr/bin/python3 -m flake8
    run-clang-tidy-19 -quiet -j "$(nproc)" -p "$TARE_BUILD" -extra-arg=-Wno-unknown-warning-option \
        -extra-arg=-Wno-error "^$PWD/(plugin|runtime|tools|test)/" >"$TARE_BUILD/tidy.log" 2>&1 ||
        { grep -A3 -E 'error:|warning:' "$TARE_BUILD/tidy.log"; return 1; }
    cmake -S . -B "$TARE_BUILD/other-llvm" -G Ninja -DTARE_LLVM_MAJOR="$other_llvm" -DTARE_WERROR=ON -DTARE_TESTS=OFF \
        --log-level=WARNING
    cmake --build "$TARE_BUILD/other-llvm" --target tare_plugin
    echo "The linters found nothing."
}

action=${1:-}
(($#)) && shift
case $action in
build | demo)
    install "${for_building[@]}"
    build
    [[ $action == build ]] || demo
    ;;
test)
    install "${for_building[@]}" "${for_testing[@]}"
    build -DTARE_WERROR=ON
    ctest --test-dir "$TARE_BUILD" --output-on-failure --no-tests=error "$@"
    ;;
lint)
    install "${for_building[@]}" libcmocka-dev "${for_linting[@]}"
    build -DTARE_WERROR=ON
    lint
    ;;
bench)
    install "${for_building[@]}" "${for_testing[@]}" "${for_benchmarks[@]}"
    build
    cd test
    /usr/bin/python3 -m bench "$@"
    ;;
*) usage ;;
esac
