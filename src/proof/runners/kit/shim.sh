#!/bin/sh
# Stands first on PATH under a tool's name, so that the judge's options reach a runner that is
# started by make, npm or a script, also one that sets PYTHONPATH or NODE_OPTIONS itself.

shims=${0%/*}
kit=${shims%/*}
name=${0##*/}

rest=
real=
IFS=:
for dir in $PATH; do
    [ "$dir" = "$shims" ] && continue
    rest=${rest:+$rest:}$dir
    [ -z "$real" ] && [ -f "$dir/$name" ] && [ -x "$dir/$name" ] && real=$dir/$name
done
unset IFS

cargo_test() {
    has_separator=
    is_value=
    for arg; do
        shift
        if [ -n "$is_value" ]; then
            is_value=
            continue
        fi
        case $arg in
        # Quiet output names no test, and a blend of two trees may not match its lock file.
        -q | --quiet | --fail-fast | --no-fail-fast | --locked | --frozen) continue ;;
        --lib | --bins | --tests | --benches | --examples | --all-targets | --doc | --test=* | --bin=*)
            [ -n "$MINI_ORK_CARGO_TARGETS" ] && continue
            ;;
        --test | --bin) [ -n "$MINI_ORK_CARGO_TARGETS" ] && is_value=yes && continue ;;
        --)
            has_separator=yes
            # shellcheck disable=SC2086 # a list of options
            set -- "$@" --no-fail-fast $MINI_ORK_CARGO_TARGETS
            ;;
        esac
        set -- "$@" "$arg"
    done
    # shellcheck disable=SC2086 # lists of options and names
    [ -n "$has_separator" ] || set -- "$@" --no-fail-fast $MINI_ORK_CARGO_TARGETS --
    # shellcheck disable=SC2086
    PATH=$rest exec "$real" "$@" $MINI_ORK_CARGO_TESTS
}

case $name in
cargo)
    case "$1 $2 $3 " in
    "test "* | "t "* | "nextest run "* | +*" test "* | +*" nextest run ") cargo_test "$@" ;;
    esac
    ;;
node)
    case $NODE_OPTIONS in
    *"$kit/preload.cjs"*) ;;
    *) export NODE_OPTIONS="--require \"$kit/preload.cjs\" $NODE_OPTIONS" ;;
    esac
    ;;
*)
    case :$PYTHONPATH: in
    *:"$kit":*) ;;
    *) export PYTHONPATH="$kit${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    # A version manager looks its program up on PATH again, and must not find this one.
    PATH=$rest
    ;;
esac
exec "${real:-$name}" "$@"
