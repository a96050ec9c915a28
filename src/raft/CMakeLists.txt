qsm_library(raft qsm_base qsm_model qsm_proto PkgConfig::raft PkgConfig::libuv PkgConfig::libxxhash
            PkgConfig::libzstd PkgConfig::sqlite3)
