//! A real Kubernetes node in the lab, with a registry. Its network plugin enforces no NetworkPolicy.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{Engine, Lab, Ran, VPS_ADDRESS, as_root, engine::add_server, tools};

pub(crate) const REGISTRY: &str = "images.test:5000";
/// Where the operator may do what the manual's Role allows, and no more.
pub const CLUSTER: &str = "kube://lab/agents";
/// The cluster's name for `lab-ready`.
pub const CLUSTER_IMAGE: &str = "images.test:5000/ready:1";

pub struct Cluster {
    dir: PathBuf,
    /// On the operator's machine, to build and push images.
    pub docker: Engine,
}

impl Cluster {
    /// Runs a script as the cluster's administrator, in the operator's namespace.
    pub fn sh(&self, script: &str) -> Ran {
        let mut command = Command::new("bash");
        command
            .args(["-ec", script])
            .env("KUBECONFIG", self.dir.join("admin.conf"))
            .env("HOME", &self.dir);
        command
            .env("PATH", format!("{}/kubernetes/bin:/usr/bin:/bin", tools().display()))
            .output()
            .expect("bash")
            .into()
    }

    /// The objects in that namespace, less the events.
    pub fn inventory(&self) -> String {
        let kinds = "all,pvc,secrets,configmaps,networkpolicies,endpointslices,controllerrevisions";
        self.sh(&format!("kubectl get {kinds} --output=name")).text()
    }

    /// How many requests the operator has made of the API server.
    pub fn requests(&self) -> usize {
        fs::read_to_string(self.dir.join("audit.log"))
            .expect("the audit log")
            .lines()
            .count()
    }
}

fn kubeconfig(token: &str) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": format!("https://{VPS_ADDRESS}:6443"), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": "agents"}}],
    })
    .to_string()
}

impl Lab {
    /// The operator gets `kubectl`, a kubeconfig and Docker. `config.json` is left as it is.
    pub fn cluster(&mut self) -> Cluster {
        let (dir, bin) = (self.dir.join("cluster"), tools().join("kubernetes/bin"));
        add_server();
        self.dns
            .answer("images.test", &[&[VPS_ADDRESS.parse().expect("an address")]]);
        self.mount(&bin.join("kubectl"), "/srv/bin/kubectl".as_ref());
        self.write("~/.kube/config", kubeconfig("operator-token"));
        fs::create_dir(&dir).expect("mkdir");
        for (name, text) in [
            ("admin.conf", &*kubeconfig("admin-token")),
            ("node.sh", include_str!("scripts/node.sh")),
            ("role.yaml", include_str!("../../../packaging/kubernetes/role.yaml")),
        ] {
            fs::write(dir.join(name), text).expect("write");
        }
        as_root(&format!(
            "cd {}; PATH={}:$PATH nsenter --net=/run/netns/vps unshare --mount bash node.sh {VPS_ADDRESS} {} >node.log 2>&1 &",
            dir.display(),
            bin.display(),
            tools().join("images/ready.tar").display()
        ));
        let cluster = Cluster {
            docker: self.docker(),
            dir,
        };
        let began = Instant::now();
        while !cluster.dir.join("ready").exists() {
            assert!(
                began.elapsed().as_secs() < 150,
                "{}",
                as_root(&format!("tail -n 8 {}/*.log", cluster.dir.display()))
            );
            std::thread::sleep(Duration::from_millis(200));
        }
        cluster
    }
}
