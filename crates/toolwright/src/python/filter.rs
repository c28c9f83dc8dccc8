//! The system calls that a worker may make. The kernel refuses any other with `EPERM`, and kills a worker that makes
//! a call of another architecture.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// None of these opens anything, starts anything, or touches another process.
const EVERY_WORKER: &[libc::c_long] = &[
    // The pipe.
    libc::SYS_read,
    libc::SYS_write,
    // Memory.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Its own signals.
    libc::SYS_restart_syscall,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    // What allocators, locks and hash tables ask for.
    libc::SYS_clock_gettime,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_gettid,
    libc::SYS_sched_yield,
    // Its end.
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// The watchdog sleeps, reads a file that is open already, and looks whether the host is still there.
pub(super) const MONTY: &[libc::c_long] =
    &[libc::SYS_clock_nanosleep, libc::SYS_nanosleep, libc::SYS_pread64, libc::SYS_getppid];

/// The timer stops a script at its time limit. Python 3.13 asks for its folder, which is `/`, whenever a module lacks an
/// attribute.
pub(super) const CPYTHON: &[libc::c_long] = &[libc::SYS_setitimer, libc::SYS_getcwd];

/// The bits of a futex operation that say which it is. The others are flags.
const FUTEX_COMMAND: u64 = 0x7f;

/// The filter for a worker that needs `own_calls` besides those of every worker.
pub(super) fn build(own_calls: &[libc::c_long]) -> Result<BpfProgram, BackendError> {
    let mut allowed: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    let mut allow = |call: libc::c_long, rules| allowed.insert(call as _, rules);
    for call in EVERY_WORKER.iter().chain(own_calls) {
        allow(*call, Vec::new());
    }
    // Other advice can, for root, take pages from the whole machine.
    allow(libc::SYS_madvise, one_of(2, SeccompCmpOp::Eq, &[libc::MADV_DONTNEED, libc::MADV_FREE])?);
    // Plain waiting is all that locks need, and the other operations are much more of the kernel.
    let plain_waiting = [libc::FUTEX_WAIT, libc::FUTEX_WAKE, libc::FUTEX_WAIT_BITSET];
    allow(libc::SYS_futex, one_of(1, SeccompCmpOp::MaskedEq(FUTEX_COMMAND), &plain_waiting)?);

    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    SeccompFilter::new(allowed, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// Rules that allow a call whose argument at `index` is one of `values`.
fn one_of(index: u8, comparison: SeccompCmpOp, values: &[libc::c_int]) -> Result<Vec<SeccompRule>, BackendError> {
    let rule = |value: &libc::c_int| {
        let value = value.unsigned_abs().into();
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison.clone(), value)?])
    };
    values.iter().map(rule).collect()
}
