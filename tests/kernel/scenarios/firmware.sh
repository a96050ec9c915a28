# shellcheck shell=bash
# Firmware that is slow, busy or odd. docs/model.md describes each limit.

# comes_up_with LINE... [-- OPTION-LINE...]: the fabric comes up after these console lines, and keeps working through
# a change of master and a host's new link.
comes_up_with() {
    empty_site
    while (($#)) && [ "$1" != -- ]; do fabric "$1" && shift || return; done
    configure "$DEFAULT_PARTITION" "${@:2}"
    start_cluster
    talk "${REAL[@]}"
    end_member TERM sm1
    await serves sm2 "${REAL[@]}"
    fabric "Unlink h20[1]" "ReLink h20[1]"
    talk "${REAL[@]}"
}

test_switches_are_busy() {
    no_control "OpenSM takes Busy for a failure, and does not finish a sweep"
    comes_up_with "Limit leaf* busy_percent=5" "Limit top* busy_percent=5"
}

# The leaf is read again because h6 has left, and it answers Busy as many times as it has ports.
test_busy_answer_does_not_cut_a_host_off() {
    usual_site
    fabric "Limit leaf1 busy=9 busy_attribute=0x15 busy_method=1" "Unlink h6[1]"
    await not names_host h6
    talk "${REAL[@]}"
    fabric "ReLink h6[1]"
    back_to_usual
}

names_host() {
    local records
    records=$(saquery -C h1 NodeRecord) || return 0
    [[ $records = *"..$1"$'\n'* ]]
}

test_port_0_is_slow() {
    no_control "Debian's OpenSM has no longer timeout for it"
    comes_up_with "Limit leaf1 port0_us=600000"
}

test_multicast_top_is_refused() {
    local remedy=()
    if [ "$MANAGER" = opensm ]; then remedy=("use_mfttop FALSE"); fi
    comes_up_with "Limit leaf* refuses_mft_top=1" "Limit top* refuses_mft_top=2" -- "${remedy[@]}"
}

test_ports_power_on_with_the_permissive_lid() {
    comes_up_with "Limit * lid_ffff=1"
}

test_new_lanes_need_a_link_reset() {
    local nodes='*'
    if [ "$MANAGER" = opensm ]; then nodes='h*'; fi # It does not reset a link for the sake of a switch's end.
    comes_up_with "Limit $nodes needs_reset=1" -- "max_op_vls 2"
}

test_ports_show_odd_states() {
    comes_up_with "Limit * activates_itself=1 hides_port0_state=1"
}
