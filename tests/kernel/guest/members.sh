# shellcheck shell=bash
# The subnet managers on sm1, sm2 and sm3. QSM_MANAGER is qsmd, or opensm for the control. Both read the same two files.

MANAGER=${QSM_MANAGER:-qsmd}
OPTIONS=$QSM_SANDBOX/opensm.conf
PARTITIONS=$QSM_SANDBOX/partitions.conf
DEFAULT_PARTITION='Default=0x7fff, ipoib : ALL=full ;'
declare -A PRIORITY=([sm1]=14 [sm2]=10 [sm3]=6)

folder_of() {
    echo "$QSM_SANDBOX/$MANAGER-$1"
}

# configure [PARTITIONS [OPTION-LINE...]]
configure() {
    echo "${1:-$DEFAULT_PARTITION}" >"$PARTITIONS"
    printf '%s\n' "${@:2}" >"$OPTIONS"
    if [ "$MANAGER" = opensm ]; then # With its defaults, a standby takes most of a minute to notice a death.
        printf '%s\n' "sminfo_polling_timeout 500" "polling_retry_number 2" "force_log_flush TRUE" >>"$OPTIONS"
    elif [ ! -e "$QSM_SANDBOX/cluster.key" ]; then
        qsmctl keygen "$QSM_SANDBOX/cluster.key" >/dev/null
    fi
}

become_manager() {
    local name=$1 folder member cluster=
    folder=$(folder_of "$name")
    local run=(nsenter "-n/run/netns/$name" -F "/bin/$MANAGER" --guid "$(guid "$name")" -p "${PRIORITY[$name]}"
        -F "$OPTIONS" -P "$PARTITIONS")
    mkdir -p "$folder"
    if [ "$MANAGER" = opensm ]; then OSM_CACHE_DIR=$folder OSM_TMP_DIR=$folder exec "${run[@]}" -f stdout; fi
    for member in "${MEMBERS[@]}"; do cluster+=,$member=192.0.2.$(number_of "$member"):7471; done
    exec "${run[@]}" --name "$name" --cluster "${cluster#,}" --key-file "$QSM_SANDBOX/cluster.key" \
        --data-dir "$folder" --socket "$QSM_SANDBOX/$name.sock"
}

is_running() {
    [ -s "/run/$1.pid" ]
}

# $QSM_SOCKET stays with its member for as long as that one runs.
point_socket() {
    local member
    for member in "${MEMBERS[@]}"; do
        if is_running "$member" && [ "$QSM_SOCKET" -ef "$QSM_SANDBOX/$member.sock" ]; then return; fi
    done
    for member in "${MEMBERS[@]}"; do
        if is_running "$member"; then ln -sf "$member.sock" "$QSM_SOCKET" && return; fi
    done
}

supervise() {
    set +m # With job control, a member that is only stopped would end the wait.
    local name=$1 status
    become_manager "$name" &>>"$QSM_SANDBOX/$MANAGER-$name.log" &
    echo $! >"/run/$name.pid"
    point_socket
    wait $!
    status=$?
    : >"/run/$name.pid"
    point_socket
    echo "$name $status" >>"$QSM_SANDBOX/endings"
    : >"/run/$name.ended"
}

start_member() {
    local name
    for name; do
        rm -f "/run/$name.ended"
        in_background supervise "$name"
    done
    for name; do await test -s "/run/$name.pid" -o -e "/run/$name.ended"; done
}

# signal_member SIGNAL NAME...
signal_member() {
    local name process
    for name in "${@:2}"; do read -r process <"/run/$name.pid" && kill "-$1" "$process" || return; done
}

# end_member SIGNAL NAME...
end_member() {
    local name
    signal_member "$@" || return
    for name in "${@:2}"; do await test -e "/run/$name.ended"; done
}

# ask NAME QSMCTL-WORD...
ask() {
    qsmctl --socket "$QSM_SANDBOX/$1.sock" "${@:2}"
}

# serves MEMBER HOST...: their ports are Active and name it as the subnet manager.
serves() {
    local host lid
    port_value "$1" lid && lid=$REPLY || return
    for host in "${@:2}"; do
        port_value "$host" sm_lid && [ "$REPLY" = "$lid" ] && port_value "$host" state && [[ $REPLY = *ACTIVE ]] || return
    done
}

stands_by() {
    port_value "$1" lid && [[ $(sminfo -C h1 $((REPLY))) = *SMINFO_STANDBY ]]
}

# sm1 is master, the others are ready to follow it, and no sweep is under way.
await_usual_roles() {
    await serves sm1 "${REAL[@]}" && await stands_by sm2 && await stands_by sm3 || return
    if [ "$MANAGER" = qsmd ]; then await ask sm1 status && await ask sm1 wait-up; fi
}
