# shellcheck shell=bash
# Parts of the fabric are cut off and come back. Their hosts' own links stay Active, so those see no event.

leaf_is_lost() {
    cut_off leaf1
    await sa_lacks h1 h5
}

leaf_returns() {
    reconnect leaf1
    await not sa_lacks h1 h5
    talk "${REAL[@]}"
}

test_leaf_is_cut_off_and_returns() {
    usual_site
    start_measuring
    leaf_is_lost
    leaf_returns
    noticed "own leaf cut off"
    back_to_usual
}

test_master_dies_while_a_leaf_is_cut_off() {
    usual_site
    leaf_is_lost
    apart ib0 h5 h20
    end_member KILL sm1
    await serves sm2 h1 h20
    talk h1 h20
    leaf_returns
    back_to_usual
}

# The leaf's hosts still have the right LID for the SM, and only their groups are gone.
test_role_moves_there_and_back_while_a_leaf_is_cut_off() {
    usual_site
    leaf_is_lost
    end_member TERM sm1
    await serves sm2 h1 h20
    start_member sm1
    if [ "$MANAGER" = qsmd ]; then await ask sm1 undrain sm1; fi
    await serves sm1 h1 h20
    talk h1 h20
    leaf_returns
    back_to_usual
}

test_fabric_splits() {
    usual_site
    start_measuring
    cut_off leaf0
    await serves sm2 h5 h20 sm2 sm3
    talk h5 h20 sm2 sm3
    noticed "split"
    reconnect leaf0
    talk "${REAL[@]}"
    back_to_usual
}

test_fabric_splits_and_ethernet_fails() {
    no_control "OpenSM uses no Ethernet"
    usual_site
    start_measuring
    cut_ethernet sm1
    cut_off leaf0
    await serves sm2 h5 h20 sm2 sm3
    talk h5 h20 sm2 sm3
    noticed "split, with no Ethernet"
    restart_interface h1
    talk h1 sm1
    start_measuring
    reconnect leaf0
    mend_ethernet
    talk "${REAL[@]}"
    noticed "the halves meet"
    back_to_usual
}

test_member_on_another_fabric_is_passed_over() {
    no_control "OpenSM would manage that fabric"
    local others=("${HOSTS[@]}" sm1 sm3)
    usual_site
    start_watching
    fabric "Unlink sm2[1]" "Unlink h30[1]" "Link sm2[1] h30[1]"
    await says sm1 "cabled to another"
    talk "${others[@]}"
    noticed_nothing "member on another fabric"
    end_member TERM sm1
    await serves sm3 "${others[@]}"
    talk "${others[@]}"
    fabric "Unlink sm2[1]" "Link sm2[1] leaf4[1]" "Link h30[1] leaf7[3]"
    back_to_usual
}

test_no_clients_rereg_does_not_strand_hosts_at_a_failover() {
    no_control "OpenSM obeys the option, and its hosts keep asking the old LID"
    empty_site
    configure "$DEFAULT_PARTITION" "no_clients_rereg TRUE"
    start_cluster
    talk h1 h5
    end_member KILL sm1
    await serves sm2 "${REAL[@]}"
    talk "${REAL[@]}"
}
