# shellcheck shell=bash
# The members lose Ethernet, each other, or their folders. Only the deaths have a control.

# h1 has to join its groups anew, which the master would commit if it could.
master_holds_over() {
    restart_interface h1
    talk "${REAL[@]}"
    await says sm1 "holds over"
    serves sm1 "${REAL[@]}"
}

# ethernet_fails FAULT STEP...
ethernet_fails() {
    no_control "OpenSM uses no Ethernet"
    usual_site
    start_watching
    "${@:2}"
    await says sm1 Degraded
    master_holds_over
    mend_ethernet
    await ask sm1 status
    noticed_nothing "$1"
    back_to_usual
}

test_master_loses_ethernet() {
    ethernet_fails "master's Ethernet" cut_ethernet sm1
}

test_master_hears_nothing_over_ethernet() {
    ethernet_fails "master's Ethernet, one way" drop_ethernet to sm1
}

test_all_lose_ethernet() {
    ethernet_fails "all Ethernet" cut_ethernet "${MEMBERS[@]}"
}

test_master_dies_without_a_quorum() {
    usual_site
    end_member KILL sm2
    start_measuring
    end_member KILL sm1
    await serves sm3 "${REAL[@]}"
    talk "${REAL[@]}"
    noticed "no quorum"
    back_to_usual
}

test_all_members_lose_power() {
    local member
    usual_site
    start_measuring
    signal_member STOP "${MEMBERS[@]}"
    for member in "${MEMBERS[@]}"; do power_off_member "$member"; done
    ping-host h1 h5 >/dev/null # Hosts need no manager for the groups and the paths that they have.
    for member in "${MEMBERS[@]}"; do power_on_member "$member"; done
    start_cluster
    talk "${REAL[@]}"
    noticed "all members' power"
    back_to_usual
}

# standby_heals FAULT STEP...: sm3 starts on a folder that the step has spoilt, and can then be master.
standby_heals() {
    start_watching
    end_member TERM sm3
    "${@:2}"
    start_member sm3
    await ask sm3 status
    talk "${REAL[@]}"
    noticed_nothing "$1"
    await ask sm3 failover --to sm3
    await serves sm3 "${REAL[@]}"
    talk "${REAL[@]}"
    back_to_usual
}

test_folder_is_wiped() {
    no_control "OpenSM has no log"
    usual_site
    standby_heals "wiped folder" rm -r "$(folder_of sm3)"
}

damage_log() {
    local file
    file=$(folder_of sm3)/raft/log.db-wal
    [ -s "$file" ] && echo damage | dd of="$file" bs=1 seek=100 conv=notrunc status=none
}

test_folder_is_damaged() {
    no_control "OpenSM has no log"
    usual_site
    standby_heals "damaged folder" damage_log
}

put_back_old_folder() {
    rm -r "$(folder_of sm3)"
    mv /tmp/old-folder "$(folder_of sm3)"
}

test_folder_is_old() {
    no_control "OpenSM has no log"
    usual_site
    end_member TERM sm3
    cp -a "$(folder_of sm3)" /tmp/old-folder
    start_member sm3
    restart_interface h1
    talk "${REAL[@]}"
    await ask sm3 status
    standby_heals "old folder" put_back_old_folder
}

# A log has room set aside for thousands of entries, so the member returns without one.
test_best_member_returns_to_a_full_disk() {
    no_control "OpenSM has no log"
    local folder
    folder=$(folder_of sm1)
    usual_site
    end_member TERM sm1
    await serves sm2 "${REAL[@]}"
    mv "$folder" /tmp/folder
    mkdir "$folder"
    mount -t tmpfs -o size=48m,mode=700 disk "$folder"
    mv /tmp/folder/* "$folder"
    rm -r /tmp/folder "$folder/raft"
    not dd if=/dev/zero of="$folder/filler" bs=1M status=none 2>/dev/null
    start_member sm1
    restart_interface h1
    await says sm2 space
    talk "${REAL[@]}"
    rm "$folder/filler"
    back_to_usual
}
