# shellcheck shell=bash
# What scenarios do to the site. They run on "ft2 8", where ports 5 to 8 of a leaf are its uplinks:
# sm1 and h1 are on leaf0, h5 on leaf1, sm2 on leaf4, h20 on leaf5, and sm3 on leaf7.

NOT_APPLICABLE=77
IS_USUAL=/run/is-usual # While the site is as usual_site would make it, so that the next scenario can use it.
FOR_GOOD_MS=3600000

# no_control REASON: the scenario is not played under OpenSM.
no_control() {
    if [ "$MANAGER" = opensm ]; then exit $NOT_APPLICABLE; fi
}

kill_members() {
    local member
    for member in "${MEMBERS[@]}"; do
        if is_running "$member"; then end_member KILL "$member"; fi
    done
}

adapters_are_gone() {
    local host kernels
    kernels=$(fabric Kernels) || return
    for host; do [[ $kernels = *"host=$host adapter=absent"* ]] || return; done
}

# A new fabric that no manager has touched, with no member running and no folder.
empty_site() {
    local member
    rm -f $IS_USUAL
    stop_watching
    thaw_threads
    kill_members
    if fabric "Reboot * $FOR_GOOD_MS" 2>/dev/null; then
        await adapters_are_gone "${REAL[@]}"
        fabric Quit
        await not pidof qsm-bridge
        mend_ethernet
    fi
    for member in "${MEMBERS[@]}"; do
        umount "$(folder_of "$member")" 2>/dev/null || true
        rm -rf "$(folder_of "$member")"
    done
    rm -f "$QSM_SANDBOX"/*.log
    start_fabric
}

start_cluster() {
    start_member sm1
    # OpenSMs that start together elect whichever is quickest, and then hand over.
    if [ "$MANAGER" = opensm ]; then await serves sm1 "${REAL[@]}"; fi
    start_member sm2 sm3
    await_usual_roles
}

# Three members with no tenants, sm1 as master, and hosts that talk.
usual_site() {
    if [ ! -e $IS_USUAL ]; then
        empty_site
        configure
        start_cluster
        talk "${REAL[@]}"
    fi
    rm -f $IS_USUAL
}

start_missing_members() {
    local member
    for member in "${MEMBERS[@]}"; do is_running "$member" || start_member "$member"; done
}

# Starts the members that are missing, and gives sm1 the role without its hold-down. Hosts must talk after that too.
back_to_usual() {
    local member
    start_missing_members
    if [ "$MANAGER" = qsmd ]; then
        for member in "${MEMBERS[@]}"; do await ask "$member" undrain "$member"; done
        serves sm1 h1 || await ask sm2 failover --to sm1
    fi
    await_usual_roles
    talk "${REAL[@]}"
    : >$IS_USUAL
}

# says MEMBER TEXT: in its status.
says() {
    [[ $(ask "$1" --timeout 2 status) = *"$2"* ]]
}

sweeps_of_opensm() {
    cat "$QSM_SANDBOX"/opensm-*.log | grep -c 'SUBNET UP'
}

has_swept_since() {
    (($(sweeps_of_opensm) > $1))
}

# apply_partitions RULE...: returns when the manager has written them.
apply_partitions() {
    local sweeps member
    printf '%s\n' "$@" >"$PARTITIONS"
    if [ "$MANAGER" = qsmd ]; then
        await qsmctl partition apply "$PARTITIONS"
        return
    fi
    sweeps=$(sweeps_of_opensm)
    for member in "${MEMBERS[@]}"; do
        if is_running "$member" && serves "$member" h1; then signal_member HUP "$member"; fi
    done
    await has_swept_since "$sweeps"
}

cut_off() {
    fabric "Unlink $1["{5..8}"]"
}

reconnect() {
    fabric "ReLink $1["{5..8}"]"
}

# sa_lacks ASKER HOST: the SA answers, and has no record of the host.
sa_lacks() {
    local records
    port_value "$2" lid && records=$(saquery -C "$1" NodeRecord $((REPLY))) && [ -z "$records" ]
}

at_router() {
    nsenter -t 1 -n -F ip "$@"
}

# drop_ethernet from|to MEMBER: the router drops those packets, and tells nobody.
drop_ethernet() {
    at_router rule add "$1" "192.0.2.$(number_of "$2")" blackhole priority 100
}

cut_ethernet() {
    local member
    for member; do drop_ethernet from "$member" && drop_ethernet to "$member"; done
}

mend_ethernet() {
    at_router rule flush priority 100
}

# Its programs say no goodbye on either network. What they wrote is kept, as if it had been synced.
power_off_member() {
    signal_member STOP "$1"
    fabric "Reboot $1 $FOR_GOOD_MS"
    cut_ethernet "$1"
    end_member KILL "$1"
    await adapters_are_gone "$1"
}

power_on_member() {
    rm "/run/$1.ready"
    fabric "Reboot $1"
    mend_ethernet
    await has_interface "$1"
}

# Members, switches and hosts. The switches and hosts are on again when it returns, and the members are not.
lose_site_power() {
    signal_member STOP "${MEMBERS[@]}"
    fabric "Reboot * $FOR_GOOD_MS"
    kill_members
    await adapters_are_gone "${REAL[@]}"
    rm /run/*.ready
    fabric "Reboot *"
    await has_interface "${REAL[@]}"
}

# freeze_threads MEMBER NAME...: only the old freezer can stop some threads of a process and not others.
freeze_threads() {
    local process thread name count=0
    if [ ! -d /run/freezer ]; then
        mkdir /run/freezer && mount -t cgroup -o freezer freezer /run/freezer && mkdir /run/freezer/hung
    fi
    read -r process <"/run/$1.pid"
    for thread in "/proc/$process/task"/*; do
        if read -r name <"$thread/comm" && [[ " ${*:2} " = *" $name "* ]]; then
            echo "${thread##*/}" >/run/freezer/hung/tasks
            count=$((count + 1))
        fi
    done
    ((count > 0)) || fail "$1 has no thread called ${*:2}"
    echo FROZEN >/run/freezer/hung/freezer.state
}

thaw_threads() {
    local thread
    [ -d /run/freezer ] || return 0
    echo THAWED >/run/freezer/hung/freezer.state
    for thread in $(</run/freezer/hung/tasks); do echo "$thread" >/run/freezer/tasks; done
}

# It leaves all its groups and joins them again, with none of the values that it had.
restart_interface() {
    local host
    for host; do printf 'link set ib0 %s\n' down up | on "$host" ip -batch -; done
}

# add_child NAME PKEY HOST...: an IPoIB interface in that partition, whether or not the host is a member.
add_child() {
    local host number
    for host in "${@:3}"; do
        number=$(number_of "$host")
        printf '%s\n' "link add link ib0 name $1 type ipoib pkey $(printf %#x $(($2 | 0x8000)))" \
            "address add 10.$(($2)).0.$number/24 dev $1" "address add fd00:$(($2))::$number/64 dev $1" \
            "link set $1 up" | on "$host" ip -batch -
    done
}

is_unreached() {
    local verdict
    verdict=$(ping-host --wait 1 "$@")
    [ $? = 1 ] || fail "$verdict"
}

# apart INTERFACE HOST HOST: no ping passes in either direction.
apart() {
    local way
    for way in --ipv4 --ipv6; do
        is_unreached --interface "$1" $way "$2" "$3" && is_unreached --interface "$1" $way "$3" "$2" || return
    done
}
