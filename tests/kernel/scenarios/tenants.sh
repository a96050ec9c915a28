# shellcheck shell=bash
# Tenants, and what becomes of the fabric and its keys when the whole site loses power.

has_keys() {
    [ "$(key_tables)" = "$1" ]
}

key_tables() {
    local host
    for host in "${HOSTS[@]}"; do fabric "Dump ${host}[1]"; done | grep -o 'pkeys=\S*'
}

test_site_loses_power() {
    usual_site
    lose_site_power
    start_cluster
    talk "${REAL[@]}"
    back_to_usual
}

test_one_member_brings_the_site_up_after_a_power_loss() {
    usual_site
    lose_site_power
    start_member sm3
    await serves sm3 "${REAL[@]}"
    talk "${REAL[@]}"
    back_to_usual
}

# Linux moves ib0 to the key at index 0, but keeps the old key in the addresses of its IPv6 groups until it restarts.
follow_index_0() {
    local verdict
    verdict=$(ping-host --every --ipv4 --route --wait "$PATIENCE_S" "$@") || fail "$verdict"
    restart_interface h5 h20
    talk "$@"
}

test_hosts_enter_and_leave_an_index_0_tenant() {
    usual_site
    apply_partitions "$DEFAULT_PARTITION" "blue=0x10, ipoib, indx0, defmember=full : $(guid h5), $(guid h20) ;"
    follow_index_0 h5 h20
    apart ib0 h1 h5
    apply_partitions "$DEFAULT_PARTITION"
    follow_index_0 "${REAL[@]}"
    back_to_usual
}

# tenants_are HOST: blue is h1 and that host. In red and in the default partition, limited members meet full ones.
tenants_are() {
    apply_partitions \
        "Default=0x7fff, ipoib : ALL=limited, $(guid sm1)=full, $(guid sm2)=full, $(guid sm3)=full ;" \
        "blue=0x10, ipoib, defmember=full : $(guid h1), $(guid "$1") ;" \
        "red=0x20, ipoib : $(guid h1)=limited, $(guid h5)=full, $(guid h20)=limited ;"
}

# tenants_hold INSIDER OUTSIDER, of blue.
tenants_hold() {
    talk --interface blue h1 "$1"
    talk --interface red h5 h1
    talk --interface red h5 h20
    talk h1 sm2
    apart blue h1 "$2"
    apart red h1 h20
    apart ib0 h1 h5
}

test_tenants_reach_their_own_and_no_others() {
    usual_site
    add_child blue 0x10 "${HOSTS[@]}"
    add_child red 0x20 "${HOSTS[@]}"
    tenants_are h5
    tenants_hold h5 h20
    tenants_are h20
    tenants_hold h20 h5
    end_member KILL sm1
    await serves sm2 "${REAL[@]}"
    tenants_hold h20 h5
}

# The order of the changes leaves the keys where no fresh start would put them.
test_keys_keep_their_indexes_through_a_power_loss() {
    no_control "OpenSM keeps no indexes"
    local before first members
    usual_site
    members=("$(guid h5)" "$(guid h20)")
    qsmctl partition add green=0x30,ipoib "${members[@]}" >/dev/null
    qsmctl partition add red=0x20,ipoib "${members[@]}" >/dev/null
    qsmctl partition add blue=0x10,ipoib "${members[@]}" >/dev/null
    qsmctl partition remove red >/dev/null
    qsmctl partition add lent=0x40,ipoib,indx0 "$(guid h1)" >/dev/null
    before=$(key_tables)
    for first in sm3 sm1; do
        await ask sm1 status
        lose_site_power
        add_child blue 0x10 h5 h20
        add_child green 0x30 h5 h20
        start_member $first
        await serves $first "${REAL[@]}"
        start_missing_members
        await has_keys "$before" || fail "The tables were $before, and are $(key_tables)"
        talk --interface blue h5 h20
        talk --interface green h5 h20
        talk h5 h20
        apart ib0 h1 h5
    done
}
