# UNTESTED: this has never been built or installed, on EL9 or elsewhere.
# It needs the CRB repository and CMake 3.25 (EL 9.4). Put these in SOURCES:
#   git archive --prefix=quorumsm-0.3.0/ -o quorumsm-0.3.0.tar.gz HEAD
#   raft-0.22.1.tar.gz, the release of https://github.com/cowsql/raft
%global raft_version 0.22.1

Name:           quorumsm
Version:        0.3.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager that runs as a cluster
License:        MIT AND LGPL-3.0-only WITH LGPL-3.0-linking-exception
Source0:        quorumsm-%{version}.tar.gz
Source1:        raft-%{raft_version}.tar.gz

BuildRequires:  gcc make cmake >= 3.25 autoconf automake libtool gzip systemd-rpm-macros protobuf-c-compiler
BuildRequires:  pkgconfig(glib-2.0) pkgconfig(libibumad) pkgconfig(libibmad) pkgconfig(libuv) pkgconfig(libprotobuf-c)
BuildRequires:  pkgconfig(gnutls) pkgconfig(jansson) pkgconfig(smartcols) pkgconfig(libxxhash) pkgconfig(libzstd)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(liblz4) pkgconfig(libsystemd) pkgconfig(libmicrohttpd)
Requires:       rdma-core
Requires(pre): systemd
Provides:       bundled(raft) = %{raft_version}

%description
QuorumSM runs on one, three or five hosts that hold the same database, so a
change of master keeps every LID, route and multicast group. It reads the
files of OpenSM. Installing it starts nothing.

%prep
%setup -q -a 1
cp raft-%{raft_version}/LICENSE LICENSE.raft

%build
%set_build_flags
raft=$PWD/raft-installed
pushd raft-%{raft_version}
autoreconf -i
./configure --prefix="$raft" --libdir="$raft/lib" --enable-static --disable-shared --with-pic
%make_build install
popd
export PKG_CONFIG_PATH=$raft/lib/pkgconfig
%cmake -DBUILD_SHARED_LIBS=OFF -DQSM_STATIC_RAFT=ON
%cmake_build --target qsmd qsmctl manuals

%install
%cmake_install

# The group must be there before udev reads the rule. Nothing is enabled, started or restarted: any of those could move
# the master.
%pre
systemd-sysusers --replace=%{_sysusersdir}/quorumsm.conf --inline 'u quorumsm - "QuorumSM subnet manager" /var/lib/quorumsm'

%preun
%systemd_preun qsmd.service

%files
%license LICENSE.raft
%{_bindir}/qsmd
%{_bindir}/qsmctl
%{_unitdir}/qsmd*.service
%{_udevrulesdir}/60-quorumsm.rules
%{_sysusersdir}/quorumsm.conf
%{_datadir}/bash-completion/completions/qsmctl
%{_datadir}/quorumsm/
%{_mandir}/man8/qsm*.8*
%{_docdir}/quorumsm/
