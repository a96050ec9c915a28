# shellcheck shell=bash
# What a host notices during a fault. h5 is watched, with h20 as its peer: neither shares a leaf with a member.

declare -A NOTICED=()

host_counts() {
    local line
    line=$(fabric Kernels | grep 'host=h5 ')
    echo "${line#*adapter=* } carrier_changes=$(ip netns exec h5 cat /sys/class/net/ib0/carrier_changes)"
}

start_watching() {
    : >/run/watch
    watch-host h5 h20 >/run/watch &
    echo $! >/run/watch.pid
    await test -s /run/watch
    host_counts >/run/counts
}

stop_watching() {
    [ -e /run/watch.pid ] || return 0
    kill "$(</run/watch.pid)"
    rm /run/watch.pid
    await grep -q pings= /run/watch
}

# For a fault whose figures are not judged. To watch costs much processor time, so only a measurement does it.
start_measuring() {
    if [ -n "${QSM_MEASURES:-}" ]; then start_watching; fi
}

# noticed FAULT: ends the watch, if there is one, and puts its figures in NOTICED.
noticed() {
    local figure line=
    [ -e /run/watch.pid ] || return 0
    # Part of the measurement, and no wait for a result: the kernel acts on some events a second later.
    if [ -n "${QSM_MEASURES:-}" ]; then pause 3; fi
    stop_watching
    for figure in $(tail -n 1 /run/watch) $(host_counts); do NOTICED[${figure%=*}]=${figure#*=}; done
    for figure in $(</run/counts); do NOTICED[${figure%=*}]=$((NOTICED[${figure%=*}] - ${figure#*=})); done
    for figure in pings lost gap_ms reregisters joins carrier_changes routes route_errors slowest_route_ms \
        multicast_errors; do
        line+=" $figure=${NOTICED[$figure]}"
    done
    if [ -n "${QSM_MEASURES:-}" ]; then echo "noticed \"$1\"$line"; fi
}

# noticed_nothing FAULT
noticed_nothing() {
    local figure
    noticed "$1"
    ((NOTICED[pings] > 0 && NOTICED[routes] > 0)) || fail "h5 was not watched."
    for figure in lost reregisters carrier_changes route_errors multicast_errors; do
        ((NOTICED[$figure] == 0)) || fail "h5 noticed it: $figure=${NOTICED[$figure]}" || return
    done
}
