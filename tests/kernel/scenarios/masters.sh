# shellcheck shell=bash
# The fabric comes up, and the master leaves it in each way.

sm2_takes_over() {
    await serves sm2 "${HOSTS[@]}" sm2 sm3
    talk "${HOSTS[@]}" sm2 sm3
}

test_hosts_talk_only_once_a_manager_has_brought_the_fabric_up() {
    empty_site
    apart ib0 h1 h5
    configure
    start_cluster
    talk "${REAL[@]}"
    on h5 ping -q -c 1 -s 8000 h20 >/dev/null # In fragments of the full MTU.
    back_to_usual
}

test_upgrade_is_not_noticed() {
    no_control "OpenSM has no restart in place"
    local member
    usual_site
    start_watching
    cp /bed/next/qsmd /bed/next/qsmctl /tmp && mv /tmp/qsmd /tmp/qsmctl /bin
    qsmctl upgrade roll >/dev/null
    for member in "${MEMBERS[@]}"; do [ "/proc/$(<"/run/$member.pid")/exe" -ef /bin/qsmd ]; done
    talk "${REAL[@]}"
    noticed_nothing "upgrade roll"
    qsmctl upgrade finalize >/dev/null
    back_to_usual
}

test_restart_in_place_is_not_noticed() {
    no_control "OpenSM has no restart in place"
    usual_site
    start_watching
    ask sm1 restart >/dev/null
    talk "${REAL[@]}"
    noticed_nothing "restart in place"
    back_to_usual
}

test_short_stall_is_not_noticed() {
    usual_site
    start_watching
    signal_member STOP sm1
    pause 0.5
    signal_member CONT sm1
    talk "${REAL[@]}"
    noticed_nothing "stall of 0.5 s"
    back_to_usual
}

test_failover() {
    no_control "OpenSM has no such command"
    usual_site
    start_measuring
    qsmctl failover --to sm2 >/dev/null
    sm2_takes_over
    noticed "failover"
    talk "${REAL[@]}"
    back_to_usual
}

test_master_is_drained() {
    no_control "OpenSM has no such command"
    usual_site
    start_measuring
    qsmctl drain sm1 >/dev/null
    sm2_takes_over
    noticed "drain"
    back_to_usual
}

test_master_gets_sigterm() {
    usual_site
    start_measuring
    end_member TERM sm1
    sm2_takes_over
    noticed "SIGTERM"
    back_to_usual
}

test_master_is_killed() {
    usual_site
    start_measuring
    end_member KILL sm1
    sm2_takes_over
    noticed "SIGKILL"
    talk "${REAL[@]}"
    back_to_usual
}

test_master_freezes_and_wakes() {
    usual_site
    start_measuring
    signal_member STOP sm1
    sm2_takes_over
    noticed "freeze"
    signal_member CONT sm1
    back_to_usual
}

test_master_loses_power() {
    usual_site
    start_measuring
    power_off_member sm1
    sm2_takes_over
    noticed "master's power"
    power_on_member sm1
    back_to_usual
}

test_master_loses_its_link() {
    usual_site
    start_measuring
    fabric "Unlink sm1[1]"
    sm2_takes_over
    noticed "master's link"
    fabric "ReLink sm1[1]"
    back_to_usual
}

test_masters_adapter_resets() {
    no_control "OpenSM does not open its port again"
    usual_site
    start_measuring
    rm /run/sm1.ready
    fabric "Reboot sm1 2000"
    sm2_takes_over
    noticed "master's adapter"
    await has_interface sm1
    back_to_usual
}

# thread_hangs FAULT THREAD...
thread_hangs() {
    no_control "OpenSM does not watch its threads"
    usual_site
    start_measuring
    freeze_threads sm1 "${@:2}"
    sm2_takes_over
    noticed "$1"
    thaw_threads
    back_to_usual
}

test_masters_sweep_hangs() {
    thread_hangs "hung sweep" sweep
}

test_masters_sa_hangs() {
    thread_hangs "hung SA" sa sa-receive
}

test_masters_log_hangs() {
    thread_hangs "hung log" raft
}
