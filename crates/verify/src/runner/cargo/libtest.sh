# Cargo's runner for each test binary: asks it for JSON, and brackets what it prints.

# rustdoc starts each doc test through the runner too.
[ -n "$IN_DOC_TESTS" ] && exec "$@"

binary=$1
shift
# Only the binary gets this. Given to cargo, it would let the crate use unstable features.
export RUSTC_BOOTSTRAP=1
printf '\n{ "type": "binary", "name": "%s" }\n' "$binary"

# Under a name filter the canaries are asked for by name, which `--exact` needs in full.
if [ $# -gt 0 ] && ! "$binary" --list "$@" 2> /dev/null | grep -q @NAME@; then
    set -- "$@" $("$binary" --list 2> /dev/null | sed -n 's/^\(.*@NAME@.*\): test$/\1/p')
fi
"$binary" -Z unstable-options --format json "$@"
code=$?
printf '\n{ "type": "exit", "code": %d }\n' $code
exit $code
