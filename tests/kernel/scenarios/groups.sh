# shellcheck shell=bash
# A partition's broadcast group changes, ends or returns under running hosts.

broadcast_group_has() {
    saquery -C h1 --mgid ff12:401b:ffff::ffff:ffff MCMemberRecord | grep -Eiq "^\s*$1\.+$2\$"
}

# group_changes FLAG FIELD VALUE. Linux joins each other group with exactly the broadcast group's values, so a host
# that starts afresh shows whether those changed too. OpenSM leaves a group that exists as it is.
group_changes() {
    not broadcast_group_has "$2" "$3"
    start_measuring
    apply_partitions "Default=0x7fff, ipoib, $1 : ALL=full ;"
    if [ "$MANAGER" = qsmd ]; then await broadcast_group_has "$2" "$3"; fi
    talk "${REAL[@]}"
    noticed "$1"
    restart_interface h20
    talk "${REAL[@]}"
    apply_partitions "$DEFAULT_PARTITION"
    restart_interface h5
}

test_mtu_changes() {
    usual_site
    group_changes mtu=5 mtu 0x85
    back_to_usual
}

test_rate_changes() {
    usual_site
    group_changes rate=16 rate 0x90
    back_to_usual
}

test_q_key_changes() {
    usual_site
    group_changes Q_Key=0x1234 qkey 0x1234
    back_to_usual
}

ipoib_is_dropped() {
    apply_partitions "Default=0x7fff : ALL=full ;"
    if [ "$MANAGER" = qsmd ]; then await is_unreached h1 h5; fi # OpenSM keeps the group.
}

test_ipoib_is_dropped_and_restored() {
    usual_site
    ipoib_is_dropped
    apply_partitions "$DEFAULT_PARTITION"
    talk "${REAL[@]}"
    back_to_usual
}

test_ipoib_is_dropped_and_rolled_back() {
    no_control "OpenSM has no history"
    usual_site
    ipoib_is_dropped
    qsmctl policy rollback >/dev/null
    talk "${REAL[@]}"
    apply_partitions "$DEFAULT_PARTITION"
    back_to_usual
}

test_sl_changes() {
    empty_site
    configure "$DEFAULT_PARTITION" "qos TRUE" # Without it, every SL counts as 0.
    start_cluster
    talk "${REAL[@]}"
    group_changes sl=1 SL 0x1
    talk "${REAL[@]}"
}
