# shellcheck shell=bash
# The site inside the guest: the fabric, the real hosts, and the members' Ethernet.
# Each real host is an adapter and a network namespace of its name. Jobs run in that of h1, and so does the bridge.

export QSM_SANDBOX=/run/sandbox
export QSM_SOCKET=$QSM_SANDBOX/qsm.sock
MEMBERS=(sm1 sm2 sm3)
read -ra HOSTS <<<"$QSM_HOSTS" # Those that run no subnet manager.
REAL=("${HOSTS[@]}" "${MEMBERS[@]}")
CONSOLE_PORT=7470
PATIENCE_S=60 # Of the guest's time. IPoIB waits up to 16 s before it joins again.

fail() {
    echo "$*" >&2
    return 1
}

# Without a new process, which is dear in an emulator.
pause() {
    read -rt "$1" _ <>/run/silence || true
}

# await CONDITION...
await() {
    local until=$((SECONDS + PATIENCE_S)) interval_ms=10
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < until)) || "$@" || fail "Not within $PATIENCE_S s: $*" || return
        pause "0.$((interval_ms / 100))$((interval_ms / 10 % 10))"
        interval_ms=$((interval_ms < 200 ? 2 * interval_ms : 400))
    done
}

not() {
    ! "$@"
}

# fabric LINE...: commands for the model's console.
fabric() {
    local command line console
    for command; do
        exec {console}<>"/dev/tcp/127.0.0.1/$CONSOLE_PORT" || return
        echo "$command" >&$console
        while read -r line <&$console && [[ $line != ok && $line != error:* ]]; do echo "$line"; done
        exec {console}>&-
        [ "$line" = ok ] || fail "${line#error: }" || return
    done
}

# on HOST COMMAND...
on() {
    nsenter "-n/run/netns/$1" -F -- "${@:2}"
}

# port_value HOST FILE: sets REPLY from sysfs.
port_value() {
    read -r <"/sys/class/infiniband/$1/ports/1/$2"
}

guid() {
    local line
    line=$(fabric "Dump $1[1]") && [[ $line =~ guid=(0x[0-9a-f]+) ]] && echo "${BASH_REMATCH[1]}"
}

# The last part of its addresses: 10.0.0.N and fd00::N on ib0, and for a member 192.0.2.N on Ethernet.
number_of() {
    local place
    for place in "${!REAL[@]}"; do
        if [ "${REAL[place]}" = "$1" ]; then echo $((place + 1)); fi
    done
}

# Each member has a cable to a router, which is the guest's first namespace.
wire_ethernet() {
    local member address
    echo 1 >/proc/sys/net/ipv4/ip_forward
    for member in "${MEMBERS[@]}"; do
        address=192.0.2.$(number_of "$member")
        printf '%s\n' "link add $member type veth peer name eth0 netns $member" "link set $member up" \
            "address add 192.0.2.254 peer $address dev $member" | ip -batch -
        printf '%s\n' "link set eth0 up" "address add $address peer 192.0.2.254 dev eth0" \
            "route add 192.0.2.0/24 via 192.0.2.254" | ip -netns "$member" -batch -
    done
}

# Once, and from the guest's first namespace.
make_hosts() {
    local host
    mkdir -p $QSM_SANDBOX
    mkfifo /run/silence
    cp /bed/topology $QSM_SANDBOX
    printf 'netns add %s\n' "${REAL[@]}" | ip -batch -
    for host in "${REAL[@]}"; do
        echo "10.0.0.$(number_of "$host") $host" >>/etc/hosts
        on "$host" busybox sh -c 'echo 0 0 >/proc/sys/net/ipv4/ping_group_range && cd /proc/sys/net/ipv6/conf/default &&
            echo 0 >accept_dad && echo 0 >router_solicitations && echo 1 >keep_addr_on_down && ip link set lo up'
    done
    wire_ethernet
}

# Out of the reach of Ctrl-C, and with no descriptor of the caller's.
in_background() {
    (
        set +e -m
        trap - ERR
        "$@" </dev/null &>>$QSM_SANDBOX/site.log &
    )
}

has_interface() {
    local host
    for host; do [ -e "/run/$host.ready" ] && [ -e "/sys/class/infiniband/$host" ] || return; done
}

run_bridge() {
    exec qsm-bridge --console $CONSOLE_PORT --on-plug /bed/configure-host $QSM_SANDBOX/topology "${REAL[@]}" \
        2>>$QSM_SANDBOX/fabric.log
}

start_fabric() {
    rm -f /run/*.ready
    in_background run_bridge
    await has_interface "${REAL[@]}"
}

# talk [PING-HOST-OPTION...] HOST...: each reaches each other in every way, soon.
talk() {
    local verdict
    verdict=$(ping-host --every --ipv4 --ipv6 --multicast --route --wait $PATIENCE_S "$@") || fail "$verdict"
}
