//! Refuses the system calls that reach past the namespaces or mostly serve kernel exploits. Debuggers keep working.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen::Dword, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Not in every libc's headers yet. The number is the same on all architectures.
const FCHMODAT2: c_long = 452;

const FORBIDDEN: &[c_long] = &[
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
    // Keyrings belong to the user, not to a namespace.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_kexec_load,
];

/// Their arguments lie in memory, where a filter cannot read them. Programs fall back to older calls on ENOSYS.
const UNINSPECTABLE: &[c_long] = &[
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// The calls that set a file's mode, with the position of that argument.
const MODE_ARGUMENTS: &[(c_long, u8)] = &[
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (FCHMODAT2, 2),
    (libc::SYS_mknodat, 2),
    (libc::SYS_openat, 3),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 2),
];

pub fn restrict(as_root: bool) -> Result<(), seccompiler::Error> {
    let openat2 = as_root.then_some(&libc::SYS_openat2);
    let absent = UNINSPECTABLE
        .iter()
        .chain(openat2)
        .map(|call| (*call, Vec::new()))
        .collect();
    seccompiler::apply_filter(&[&refuse_x32()[..], &compile(absent, libc::ENOSYS)?].concat())?;
    seccompiler::apply_filter(&compile(forbidden(as_root)?, libc::EPERM)?)
}

/// For an agent's container: the same, and no internet socket but TCP's.
///
/// A container bridge delivers a datagram that is broadcast, or sent past the routing table, to services on the
/// engine's host, although the bridge is internal and has no address. TCP gets no answer that way.
pub fn restrict_to_streams() -> Result<(), seccompiler::Error> {
    restrict(false)?;
    let mut rules = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        let of_family = || SeccompCondition::new(0, Dword, SeccompCmpOp::Eq, family as u64);
        // The type's low four bits name it, and the others are flags.
        for kind in (0..16).filter(|kind| *kind != libc::SOCK_STREAM as u64) {
            rules.push(SeccompRule::new(vec![
                of_family()?,
                SeccompCondition::new(1, Dword, SeccompCmpOp::MaskedEq(0xf), kind)?,
            ])?);
        }
    }
    seccompiler::apply_filter(&compile([(libc::SYS_socket, rules)].into(), libc::EPROTONOSUPPORT)?)
}

fn forbidden(as_root: bool) -> Result<Rules, BackendError> {
    let has = |argument, bits: u64| SeccompCondition::new(argument, Dword, SeccompCmpOp::MaskedEq(bits), bits);
    let when = |conditions: Vec<Result<SeccompCondition, BackendError>>| {
        SeccompRule::new(conditions.into_iter().collect::<Result<_, _>>()?)
    };
    let request = |number: u64| when(vec![SeccompCondition::new(1, Dword, SeccompCmpOp::Eq, number)]);

    let mut rules: Rules = FORBIDDEN.iter().map(|call| (*call, Vec::new())).collect();
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(call, vec![when(vec![has(0, libc::CLONE_NEWUSER as u64)])?]);
    }
    // Typing into a terminal.
    rules.insert(
        libc::SYS_ioctl,
        vec![request(libc::TIOCSTI as _)?, request(libc::TIOCLINUX as _)?],
    );
    // Other families are not all confined by a network namespace: AF_VSOCK reaches a virtual machine's host.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family = when(
        families
            .map(|family| SeccompCondition::new(0, Dword, SeccompCmpOp::Ne, family as u64))
            .into(),
    )?;
    rules.insert(libc::SYS_socket, vec![other_family.clone()]);
    rules.insert(libc::SYS_socketpair, vec![other_family]);

    // Under a root operator such a file would be setuid root on the host.
    for (call, mode) in MODE_ARGUMENTS.iter().filter(|_| as_root) {
        // `open` ignores its mode unless it creates, and that register may then hold anything.
        let is_open = *call == libc::SYS_openat || (cfg!(target_arch = "x86_64") && *call == 2);
        let creating: &[_] = if is_open {
            &[Some(libc::O_CREAT), Some(libc::O_TMPFILE & !libc::O_DIRECTORY)]
        } else {
            &[None]
        };
        for (bit, flag) in [libc::S_ISUID, libc::S_ISGID]
            .iter()
            .flat_map(|bit| creating.iter().map(move |flag| (*bit, *flag)))
        {
            let conditions = [has(*mode, bit.into())]
                .into_iter()
                .chain(flag.map(|flag| has(mode - 1, flag as u64)));
            rules.entry(*call).or_default().push(when(conditions.collect())?);
        }
    }
    Ok(rules)
}

/// The program ends a process that makes a call of another architecture, such as 32-bit x86.
fn compile(rules: Rules, errno: i32) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()
}

/// x32 calls pass the architecture test but have numbers of their own, which would slip by every rule above.
fn refuse_x32() -> [sock_filter; 3] {
    let instruction = |code: u32, jf, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0x4000_0000),
        instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
    ]
}
