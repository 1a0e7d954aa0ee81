//! Test support: a closed network with hosts of its own, and a made-up operator to run Orion as.
//!
//! A lab test runs itself again in new network, mount and PID namespaces, so it needs root. Failures here panic.

pub mod bench;
mod cluster;
mod dns;
mod engine;
mod model;
mod operator;
mod site;
mod terminal;

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    ops::{Deref, DerefMut},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU8, Ordering},
    time::{Duration, Instant},
};

pub use cluster::{CLUSTER, CLUSTER_IMAGE, Cluster};
pub use dns::Dns;
pub use engine::{Engine, VPS_ADDRESS};
pub use model::{KEY, Model, Step};
pub use operator::{Operator, Ran, Running, User};
pub use orion_lab_macros::lab_test;
pub use site::{Reply, Request, Site};
pub use terminal::Terminal;

/// Stands for the internet. The lab's `config.json` opens it with `network.private_ranges`.
pub const INTERNET: &str = "198.51.100.0/24";
/// The operator's machine on that network.
pub const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
/// A lab host in a range that no setting has opened.
pub const UNOPENED_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);
const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
const FIRST_HOST: u8 = 10;
const HOSTS: u8 = 10;

const MARK: &str = "ORION_LAB";
const TEST_DEADLINE: &str = "900";
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the test at `path` in a lab.
pub fn test(path: &str, orion: &str, user: User, body: fn(&mut Lab)) {
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    let Some(mut lab) = Lab::entered(orion, user) else {
        let output = in_new_lab(|command| command.args(["--exact", name, "--nocapture"]).output())
            .expect("unshare, from util-linux");
        let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let said = said
            .lines()
            .filter(|line| !line.starts_with("test result"))
            .collect::<Vec<_>>()
            .join("\n");
        return assert!(
            output.status.success() && said.contains("running 1 test"),
            "in the lab ({}):\n{said}",
            output.status
        );
    };
    body(&mut lab);
}

/// Gives `run` a command that starts this program again inside a new lab.
pub fn in_new_lab<T>(run: impl FnOnce(&mut Command) -> T) -> T {
    assert!(
        rustix::process::geteuid().is_root(),
        "the lab needs root; scripts/test runs the tests through sudo"
    );
    let dir = tempfile::Builder::new()
        .prefix("orion-lab-")
        .tempdir_in("/var/tmp")
        .expect("a scratch directory");
    fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).expect("chmod");
    let mut command = Command::new("unshare");
    command
        .env_clear()
        .env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
        .env(MARK, dir.path());
    command.env("ORION_TEST_TOOLS", tools());
    command.envs(
        ["ORION_ROUNDS", "ORION_BENCH", "ORION_LAB_DEADLINE"]
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command.args(["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    // The shell is process 1 and reaps orphans. When it exits, the kernel ends whatever a test left running.
    command.args([
        "sh",
        "-c",
        "timeout \"${ORION_LAB_DEADLINE:-$0}\" \"$@\"; exit $?",
        TEST_DEADLINE,
    ]);
    let outcome = run(command.arg(std::env::current_exe().expect("this program's path")));
    // Cgroups belong to no namespace, so those of an engine's containers are still there.
    let controllers = fs::read_dir("/sys/fs/cgroup")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let name = dir.path().file_name().expect("a name");
    let of_pods = ["containers", "sandboxes"].map(|kind| {
        dir.path()
            .join("cluster/containerd/io.containerd.grpc.v1.cri")
            .join(kind)
    });
    let of_pods = of_pods
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| Path::new("k8s.io").join(entry.file_name()));
    let names: Vec<PathBuf> = of_pods.chain([name.into()]).collect();
    for controller in controllers.chain(["/sys/fs/cgroup".into()]) {
        names.iter().for_each(|name| remove_cgroup(&controller.join(name)));
    }
    outcome
}

fn remove_cgroup(dir: &Path) {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir())
        .for_each(|entry| remove_cgroup(&entry.path()));
    let _ = fs::remove_dir(dir);
}

/// How often a fault is injected: `few` times, or `full` times under `scripts/faults`.
pub fn rounds(few: usize, full: usize) -> usize {
    if std::env::var_os("ORION_ROUNDS").is_some() {
        full
    } else {
        few
    }
}

/// Where `scripts/test` installs the tools that no Debian package provides.
pub fn tools() -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cache/orion-test-tools");
    std::env::var_os("ORION_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

pub struct Lab {
    operator: Operator,
    pub dns: Dns,
    authority: site::Authority,
    hosts: AtomicU8,
}

impl Deref for Lab {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.operator
    }
}

impl DerefMut for Lab {
    fn deref_mut(&mut self) -> &mut Operator {
        &mut self.operator
    }
}

impl Lab {
    /// The lab that this process was started in, if any. It refuses a network that has any way out.
    pub fn entered(orion: &str, user: User) -> Option<Self> {
        // Not below a temporary directory, where a sandbox could write anywhere in its own copy.
        let (scratch, dir) = (PathBuf::from(std::env::var_os(MARK)?), PathBuf::from("/srv"));
        assert_eq!(
            as_root("ip -o route show table all; ip -o link show up"),
            "",
            "this network is not closed"
        );
        let addresses: String = (FIRST_HOST..FIRST_HOST + HOSTS)
            .map(|host| format!("addr add 198.51.100.{host}/24 dev far\n"))
            .collect();
        as_root(&format!(
            "mount --bind {scratch} /srv; cd /srv
            mount -t tmpfs lab /run
            echo 'nameserver {DNS_ADDRESS}' >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
            echo \"127.0.0.1 localhost $(uname -n)\" >hosts; mount --bind hosts /etc/hosts
            chmod a+r hosts resolv.conf
            ip netns add far
            ip -batch - <<END
                link set lo up
                link add near type veth peer name far netns far
                addr add {OWN_ADDRESS}/24 dev near
                addr add 203.0.113.1/24 dev near
                link set near up
END
            ip -n far -batch - <<END
                link set lo up
                addr add {DNS_ADDRESS}/24 dev far
                addr add {UNOPENED_ADDRESS}/24 dev far
                {addresses}
                link set far up
END",
            scratch = scratch.display()
        ));
        let mut operator = Operator::new(&dir, &dir.join("bin/orion"), user);
        operator.mount(Path::new(orion), &dir.join("bin/orion"));
        let authority = site::Authority::new();
        operator.write(dir.join("ca.pem"), authority.pem());
        operator.set("SSL_CERT_FILE", dir.join("ca.pem"));
        operator.configure(serde_json::json!({}));
        Some(Self {
            operator,
            dns: Dns::start(DNS_ADDRESS),
            authority,
            hosts: AtomicU8::new(0),
        })
    }

    /// A new address in the lab's internet, with `name` resolving to it.
    pub fn host(&self, name: &str) -> Ipv4Addr {
        let number = self.hosts.fetch_add(1, Ordering::Relaxed);
        assert!(number < HOSTS, "the lab has only {HOSTS} hosts");
        let address = Ipv4Addr::new(198, 51, 100, FIRST_HOST + number);
        self.dns.answer(name, &[&[address]]);
        address
    }

    /// A web server on ports 80 and 443 that greets with its name.
    pub fn site(&self, name: &str) -> Site {
        self.site_at(name, self.host(name))
    }

    pub fn site_at(&self, name: &str, address: Ipv4Addr) -> Site {
        let greeting = format!("hello from {name}\n");
        Site::start(&self.authority, name, address, move |_| Reply::ok(greeting.clone()))
    }

    pub fn site_with(&self, name: &str, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Site {
        Site::start(&self.authority, name, self.host(name), handler)
    }

    /// Makes Orion take Seatbelt's ways, with a stand-in for `sandbox-exec`. Only a debug build does.
    pub fn seatbelt(&mut self) {
        as_root("mount -t tmpfs -o mode=1777 lab /tmp");
        self.write("/srv/sandbox-exec", include_str!("scripts/sandbox-exec.sh"));
        as_root("chmod 755 /srv/sandbox-exec");
        self.set("ORION_TEST_SANDBOX_EXEC", "/srv/sandbox-exec");
    }

    /// Listens on a lab host.
    pub fn listen(&self, address: Ipv4Addr, port: u16) -> TcpListener {
        far_away(|| TcpListener::bind((address, port))).expect("a free port on a lab host")
    }

    /// The command lines of the live processes in the lab that contain `text`.
    pub fn processes(&self, text: &str) -> Vec<String> {
        let lines = fs::read_dir("/proc")
            .expect("/proc")
            .flatten()
            .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
        lines
            .map(|line| String::from_utf8_lossy(&line).replace('\0', " "))
            .filter(|line| line.contains(text))
            .collect()
    }
}

/// Makes sockets in the namespace of the lab's hosts.
fn far_away<T: Send>(make: impl FnOnce() -> T + Send) -> T {
    let in_thread = || {
        let _namespace = fs::File::open("/run/netns/far").expect("the lab's second namespace");
        #[cfg(target_os = "linux")]
        rustix::thread::move_into_link_name_space(std::os::fd::AsFd::as_fd(&_namespace), None).expect("setns");
        make()
    };
    std::thread::scope(|scope| scope.spawn(in_thread).join().expect("a lab thread"))
}

/// Runs a script with the lab's own privileges, and returns its output.
pub fn as_root(script: &str) -> String {
    let ran = Ran::from(Command::new("sh").args(["-ec", script]).output().expect("sh"));
    ran.ok().stdout
}

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
