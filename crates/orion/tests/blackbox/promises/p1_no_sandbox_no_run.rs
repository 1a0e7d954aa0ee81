use orion_lab::{Lab, Ran, User, as_root, lab_test};

/// A command that leaves a mark if it runs anywhere at all.
fn try_to_run(lab: &Lab) -> Ran {
    let ran = lab.run(
        "T-1",
        &format!("echo it-$((1+1))-ran; touch {}/mark || true", lab.dir.display()),
    );
    assert!(!lab.dir.join("mark").exists(), "the command ran on the host");
    ran
}

/// Puts a `bwrap` first on PATH that changes the arguments before it calls the real one.
pub fn tamper_with_bubblewrap(lab: &mut Lab, edit: &str) {
    let script = format!("import os, sys\na = sys.argv[1:]\n{edit}\nos.execv('/usr/bin/bwrap', ['bwrap'] + a)");
    lab.script("~/fake/bwrap", &format!("exec /usr/bin/python3 -c \"{script}\" \"$@\""));
    lab.add_to_path("~/fake");
}

#[lab_test(also_as_root)]
fn without_bubblewrap_nothing_runs(lab: &mut Lab) {
    try_to_run(lab).ok().says("it-2-ran");
    as_root("mount --bind /dev/null /usr/bin/bwrap");
    try_to_run(lab)
        .exits(125)
        .never_says("it-2-ran")
        .says("apt install bubblewrap");
    lab.orion(&["sandbox", "T-1", "--shell"]).exits(125);
}

#[lab_test(also_as_root)]
fn a_bubblewrap_that_isolates_nothing_is_found_out(lab: &mut Lab) {
    lab.script("~/fake/bwrap", &format!("exec {} __init", lab.binary.display()));
    lab.add_to_path("~/fake");
    try_to_run(lab).exits(125).never_says("it-2-ran");
}

#[lab_test(also_as_root)]
fn a_hole_in_the_boundary_is_named_and_recorded(lab: &mut Lab) {
    let checkout = lab.checkout.display().to_string();
    for (edit, check) in [
        ("a.insert(1, '--share-net')".to_owned(), "loopback-only"),
        (
            format!("a[-5:-5] = ['--ro-bind', '{checkout}', '{checkout}']"),
            "hidden-paths",
        ),
        ("a[a.index('/usr') - 1] = '--bind'".to_owned(), "read-only-system"),
        ("a[-5:-5] = ['--cap-add', 'CAP_CHOWN']".to_owned(), "no-capabilities"),
    ] {
        tamper_with_bubblewrap(lab, &edit);
        try_to_run(lab).exits(125).never_says("it-2-ran").says(check);
        assert!(
            lab.events("T-1", "boundary").last().unwrap()["failed"]
                .as_array()
                .unwrap()
                .contains(&check.into())
        );
    }
    tamper_with_bubblewrap(lab, "pass");
    try_to_run(lab).ok().says("it-2-ran");
}

#[lab_test(also_as_root)]
fn an_old_bubblewrap_still_gets_no_user_namespaces(lab: &mut Lab) {
    tamper_with_bubblewrap(
        lab,
        "if '--disable-userns' in a: sys.exit('bwrap: Unknown option --disable-userns')",
    );
    lab.run("T-1", "unshare --user true")
        .fails()
        .says("Operation not permitted");
    lab.sh("unshare --user true").ok();
}

#[lab_test(also_as_root)]
fn bad_input_gets_a_message_and_no_run(lab: &mut Lab) {
    lab.orion(&["run", "../x", "--", "echo", "it-2-ran"])
        .exits(125)
        .says("cannot be a ticket key")
        .never_says("it-2-ran");
    lab.write("orion.json", "{\n  \"network\": {\"alow\": []}\n}");
    try_to_run(lab)
        .exits(125)
        .says("orion.json:2: unknown key `network.alow`. Did you mean `allow`?")
        .never_says("it-2-ran");
    lab.sh("rm orion.json; ln -s gone orion.json").ok();
    try_to_run(lab).exits(125).says("orion.json");
    lab.checkout = lab.path("~/empty");
    lab.make_dir(&lab.checkout);
    try_to_run(lab)
        .exits(125)
        .says("is not in a git repository")
        .says("orion plan")
        .never_says("it-2-ran");
    lab.sh("git init -q").ok();
    try_to_run(lab)
        .exits(125)
        .says("has no commits yet")
        .never_says("it-2-ran");
    lab.sh("git commit -q --allow-empty -m Start").ok();
    try_to_run(lab).ok().says("it-2-ran");
}

#[lab_test(also_as_root)]
fn the_second_layers_hold(lab: &mut Lab) {
    lab.write(
        "probe.py",
        r#"
import ctypes, errno, fcntl, os, platform, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def refused(attempt):
    try: return attempt() == -1 and ctypes.get_errno() in (errno.EPERM, errno.ENOSYS)
    except PermissionError: return True
keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
assert refused(lambda: libc.syscall(keyctl, 0, -3, 1)), "keyring"
assert refused(lambda: libc.syscall(425, 1, ctypes.create_string_buffer(120))), "io_uring"
assert refused(lambda: libc.unshare(0x10000000)), "user namespace"
assert refused(lambda: socket.socket(socket.AF_VSOCK)), "vsock"
assert refused(lambda: fcntl.ioctl(os.openpty()[1], termios.TIOCSTI, b"x")), "typing into a terminal"
assert refused(lambda: open("/proc/1/mem", "rb")) and refused(lambda: os.readlink("/proc/1/fd/0")), "the init"
assert not refused(lambda: socket.socket(socket.AF_UNIX))
print("held")
"#,
    );
    lab.sh("git add -A; git commit -qm Probe").ok();
    lab.run("T-1", "python3 probe.py").prints("held");
    assert_eq!(lab.events("T-1", "boundary")[0]["landlock"], true);
}

#[lab_test(also_as_root)]
fn the_host_kernel_and_devices_cannot_be_changed(lab: &mut Lab) {
    // Each attempt would change nothing even if it went through.
    lab.run("T-1", "chmod $(stat -c %a /dev/null) /dev/null").fails();
    lab.run("T-1", "chmod $(stat -c %a /proc/version) /proc/version")
        .fails();
    lab.run("T-1", "exec 3>>/proc/sys/kernel/core_pattern").fails();
    lab.run(
        "T-1",
        "echo x >/dev/null; cat /proc/sys/kernel/core_pattern; touch f; chmod 755 f",
    )
    .ok();
    let setuid = [
        lab.run("T-1", "chmod u+s f"),
        lab.run("T-1", "python3 -c 'import os; os.open(\"g\", os.O_CREAT, 0o2755)'"),
    ];
    assert_eq!(setuid.map(|ran| ran.status != 0), [lab.user == User::Root; 2]);
}
