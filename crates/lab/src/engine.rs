//! A real Docker Engine in the lab, on the operator's machine or on a VPS with a real sshd, and the mirrors that it needs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{KEY, Lab, Model, Ran, Reply, Site, Step, as_root, cluster::REGISTRY, eventually, tools};

/// The VPS has a network of its own, behind the lab's internet.
pub const VPS_ADDRESS: &str = "192.0.2.2";
const DOCKER_GROUP: u32 = 4242;

pub struct Engine {
    dir: PathBuf,
    /// What runs a command in the engine's network namespace.
    enter: &'static str,
}

/// The cgroup below which a lab's containers live, so that it can be removed afterwards.
pub(crate) fn cgroup() -> String {
    let scratch = PathBuf::from(std::env::var_os(crate::MARK).expect("the lab's mark"));
    scratch.file_name().expect("a name").to_string_lossy().into_owned()
}

impl Engine {
    /// It has the images `lab-base`, `lab-ready` and `lab-agents`, whose layers are shared by all labs.
    fn new(dir: PathBuf, enter: &'static str) -> Self {
        let images = tools().join("images/docker");
        assert!(
            images.exists(),
            "{} is missing; scripts/test makes it",
            images.display()
        );
        as_root(&format!(
            "mkdir -p {dir}/data; cd {dir}/data; mount --bind . .; cd {dir}/data
            tar -C {images} --anchored --exclude='./overlay2/*/diff' -c . | tar -x
            for layer in overlay2/??*; do mkdir $layer/diff; mount --bind -o ro {images}/$layer/diff $layer/diff; done",
            dir = dir.display(),
            images = images.display()
        ));
        // Orion copies itself into every cell, and half of a debug build is symbols.
        as_root("cd /srv; [ ! -e stripped ] || exit 0; strip -o stripped bin/orion; mount --bind stripped bin/orion");
        let engine = Self { dir, enter };
        engine.start();
        engine
    }

    pub fn socket(&self) -> String {
        format!("unix://{}/socket", self.dir.display())
    }

    pub fn data(&self) -> PathBuf {
        self.dir.join("data")
    }

    pub fn start(&self) {
        as_root(&format!(
            "cd {dir}; rm -f pid; echo '{{\"insecure-registries\": [\"{REGISTRY}\"]}}' >daemon.json
            {enter} dockerd --config-file daemon.json --data-root {dir}/data --exec-root /run/{name} --pidfile {dir}/pid --host {socket} \
                --group {DOCKER_GROUP} --cgroup-parent /{cgroup} >>log 2>&1 &",
            dir = self.dir.display(),
            name = self.dir.file_name().expect("a name").display(),
            enter = self.enter,
            socket = self.socket(),
            cgroup = cgroup(),
        ));
        eventually("Docker answers", || self.sh("docker version").status == 0);
    }

    /// `kill -9` of the daemon and its containerd, and with `power_cut` of every container too.
    pub fn kill(&self, power_cut: bool) {
        let containers = if power_cut {
            "$(docker ps -q | xargs -r docker inspect -f '{{.State.Pid}}')"
        } else {
            ""
        };
        let name = self.dir.file_name().expect("a name").display();
        let script = format!(
            "pids=\"$(cat {}/pid) $(cat /run/{name}/containerd/containerd.pid) {containers}\"
            for pid in $pids; do [ $pid = 0 ] || kill -9 $pid || true; done; echo $pids",
            self.dir.display()
        );
        let pids = self.sh(&script).text();
        eventually("they are gone", || {
            pids.split(' ')
                .take(2)
                .all(|pid| !Path::new("/proc").join(pid).exists())
        });
    }

    /// Runs a script as the engine's administrator.
    pub fn sh(&self, script: &str) -> Ran {
        Command::new("bash")
            .args(["-ec", script])
            .env("DOCKER_HOST", self.socket())
            .output()
            .expect("bash")
            .into()
    }

    /// Its containers, networks, volumes and images.
    pub fn inventory(&self) -> String {
        self.sh(
            "{ docker ps -a --format '{{.Names}}'; docker network ls --format '{{.Name}}'; docker volume ls -q
                   docker images -a --format '{{.Repository}}:{{.Tag}} {{.ID}}'; } | sort",
        )
        .text()
    }
}

/// Makes the network namespace `vps`, for a VPS or a cluster's node.
pub(crate) fn add_server() {
    as_root(&format!(
            "ip netns add vps
            ip link add wan netns vps type veth peer name to-vps netns far
            printf '%s\\n' 'link set lo up' 'addr add {VPS_ADDRESS}/24 dev wan' 'link set wan up' 'route add 198.51.100.0/24 via 192.0.2.1' | ip -n vps -batch -
            printf '%s\\n' 'addr add 192.0.2.1/24 dev to-vps' 'link set to-vps up' | ip -n far -batch -
            nsenter --net=/run/netns/far sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
            ip route add 192.0.2.0/24 via 198.51.100.2"
    ));
}

impl Lab {
    /// An engine on the operator's own machine.
    pub fn docker(&mut self) -> Engine {
        let engine = Engine::new(self.dir.join("docker"), "");
        self.set("DOCKER_HOST", engine.socket());
        engine
    }

    /// A machine with only Docker and sshd, which the operator's ssh knows as `vps`.
    pub fn vps(&mut self) -> Engine {
        let dir = self.dir.join("vps");
        add_server();
        as_root(&format!(
            "mkdir -p {dir}/home /run/sshd; cd {dir}; chown 4300 home
            printf '%s\\n' root:x:0:0::/root:/bin/sh sshd:x:101:65534::/run/sshd:/bin/false operator:x:4242:4242::{home}:/bin/sh \
                deploy:*:4300:{DOCKER_GROUP}::{dir}/home:/bin/sh >passwd
            mount --bind passwd /etc/passwd
            ssh-keygen -q -t ed25519 -N '' -f host_key
            printf '%s\\n' 'HostKey {dir}/host_key' 'AuthorizedKeysFile {dir}/authorized' 'StrictModes no' 'PidFile none' \
                'PasswordAuthentication no' 'KbdInteractiveAuthentication no' 'SetEnv DOCKER_HOST=unix://{dir}/socket' >sshd_config
            nsenter --net=/run/netns/vps /usr/sbin/sshd -f {dir}/sshd_config -E {dir}/sshd.log",
            dir = dir.display(),
            home = self.home.display(),
        ));
        self.sh("mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
            .ok();
        fs::write(dir.join("authorized"), self.read("~/.ssh/id_ed25519.pub")).expect("write");
        self.write(
            "~/.ssh/config",
            format!("Host vps\n  HostName {VPS_ADDRESS}\n  User deploy\n"),
        );
        self.write(
            "~/.ssh/known_hosts",
            format!("{VPS_ADDRESS} {}", self.read(dir.join("host_key.pub"))),
        );
        Engine::new(dir, "nsenter --net=/run/netns/vps")
    }

    /// A scripted provider, and `orion mission init` for it. Missions then run on the image `lab-ready`.
    pub fn mission_model(&self, script: impl Fn(usize, &str) -> Step + Send + Sync + 'static) -> Model {
        self.configure(serde_json::json!({"mission": {"image": "lab-ready"}}));
        self.sh(&format!(
            "echo {KEY} | orion mission init --model anthropic/claude-sonnet-5 --base-url https://model.test"
        ))
        .ok();
        self.provider(script)
    }

    /// Waits until `orion mission status --json` meets a condition, and returns it.
    #[track_caller]
    pub fn mission_once(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            let status =
                serde_json::from_str(&self.orion(&["mission", "status", name, "--json"]).stdout).unwrap_or_default();
            if condition(&status) {
                return status;
            }
            assert!(
                began.elapsed().as_secs() < 240,
                "{status:#}\n{}",
                self.orion(&["mission", "logs", name]).stdout
            );
            std::thread::sleep(Duration::from_millis(700));
        }
    }

    /// The apt repository and npm registry that the lab's images are set to use.
    pub fn mirror(&self) -> Site {
        self.site_with("mirror.test", |request| {
            let path = request.path.replace("%2f", "/").replace("%2b", "+").replace("%7e", "~");
            fs::read(tools().join("images/mirror").join(path.trim_start_matches('/')))
                .map_or_else(|_| Reply::new(404, ""), Reply::ok)
        })
    }
}
