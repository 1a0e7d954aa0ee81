//! Kubernetes, through `kubectl` and the operator's kubeconfig. The cluster does the scheduling, restarts and storage.

mod cells;
mod manifests;
mod pods;

use std::{
    path::PathBuf,
    process::Command,
    sync::{Mutex, OnceLock},
};

use orion_policy::{
    Kubernetes,
    target::{ObjectName, Target},
    text::one_line,
};
use serde_json::{Value, json};

use crate::{
    Bystanders, CELL, Call, Cell, CellId, Engine, Error, FoundCell, Kind, Place, Recipe, Result, Which, WhileWaiting,
    docker::{Docker, rust_name},
    interrupt,
};
use manifests::Manifests;

/// The length of an image's tag, which is a hash.
const TAG: usize = 16;

pub struct Kube {
    target: Target,
    kubectl: PathBuf,
    scope: [String; 2],
    settings: Kubernetes,
    /// By Go's name for it, and by Rust's.
    architecture: OnceLock<(String, String)>,
    /// Empty if the operator may not list them.
    nodes: OnceLock<Vec<Value>>,
    docker: Option<PathBuf>,
    builder: OnceLock<Docker>,
    /// The helper pods that this process has made, by what they are for.
    helpers: Mutex<Vec<(CellId, Place, String)>>,
}

impl Kube {
    pub fn connect(context: &str, namespace: &ObjectName, settings: &Kubernetes, which: Which<'_>) -> Result<Self> {
        let missing =
            || Error::Refused("kubectl is not on PATH. Install it, with a kubeconfig for the cluster".to_owned());
        Ok(Self {
            target: Target::Kube {
                context: context.to_owned(),
                namespace: namespace.clone(),
            },
            kubectl: which("kubectl").ok_or_else(missing)?,
            scope: [format!("--context={context}"), format!("--namespace={namespace}")],
            settings: settings.clone(),
            architecture: OnceLock::new(),
            nodes: OnceLock::new(),
            docker: which("docker"),
            builder: OnceLock::new(),
            helpers: Mutex::default(),
        })
    }

    /// `arguments` are split at spaces.
    fn kubectl(&self, doing: &str, arguments: &str) -> Call {
        self.kubectl_with(doing, &format!("--request-timeout=60s {arguments}"), &[])
    }

    fn kubectl_with(&self, doing: &str, arguments: &str, whole: &[String]) -> Call {
        let mut command = Command::new(&self.kubectl);
        command.args(&self.scope).args(arguments.split_whitespace()).args(whole);
        Call::new(command, &self.target, doing)
    }

    fn get(&self, arguments: &str) -> Result<Vec<Value>> {
        items(
            &self
                .kubectl("list objects", &format!("get --output=json {arguments}"))
                .run()?,
        )
    }

    /// `verb` is the command that takes the objects on its stdin. Returns them as the cluster has made them.
    fn send(&self, doing: &str, verb: &str, objects: &[Value]) -> Result<Vec<Value>> {
        let call = self.kubectl(doing, &format!("{verb} --output=json --filename=-"));
        items(&call.run_with(list(objects).to_string().as_bytes())?)
    }

    fn nodes(&self) -> &[Value] {
        self.nodes
            .get_or_init(|| self.get("nodes --selector=kubernetes.io/os=linux").unwrap_or_default())
    }

    /// This machine's processor if a node has it, else the first node's, else the API server's.
    fn processor(&self) -> &(String, String) {
        self.architecture.get_or_init(|| {
            let names = self
                .nodes()
                .iter()
                .filter_map(|node| node["status"]["nodeInfo"]["architecture"].as_str());
            let name = names
                .min_by_key(|name| rust_name(name) != std::env::consts::ARCH)
                .map(str::to_owned)
                .or_else(|| {
                    let version: Value =
                        serde_json::from_str(&self.kubectl("", "get --raw=/version").run().ok()?).ok()?;
                    Some(version["platform"].as_str()?.split_once('/')?.1.to_owned())
                });
            // If the cluster does not answer, the next step says why.
            let name = name.unwrap_or_else(|| {
                std::env::consts::ARCH
                    .replace("x86_64", "amd64")
                    .replace("aarch64", "arm64")
            });
            (name.clone(), rust_name(&name))
        })
    }

    fn manifests(&self) -> Manifests<'_> {
        Manifests {
            settings: &self.settings,
            architecture: &self.processor().0,
        }
    }

    fn builder(&self) -> Result<&Docker> {
        if let Some(builder) = self.builder.get() {
            return Ok(builder);
        }
        let missing = "docker is not on PATH, and a cluster's images are built and pushed with it. Install Docker";
        let builder = Docker::builder(
            &self.processor().0,
            self.docker.clone().ok_or(Error::Refused(missing.to_owned()))?,
        )?;
        Ok(self.builder.get_or_init(|| builder))
    }
}

fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// `kubectl` prints nothing, one object, a list, or several of these.
fn items(printed: &str) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for value in serde_json::Deserializer::from_str(printed).into_iter::<Value>() {
        let value = value.map_err(std::io::Error::from)?;
        all.extend(value["items"].as_array().cloned().unwrap_or_else(|| vec![value]));
    }
    Ok(all)
}

/// What a failure of `kubectl` means, if it is one of the usual ones.
pub(crate) fn explain(target: &Target, said: &str) -> Option<Error> {
    let after = |mark: &str| Some(one_line(said[said.find(mark)?..].lines().next()?, 400));
    if let Some(quota) = after("exceeded quota") {
        return Some(Error::Full(format!(
            "{target} has no room now ({quota}). Wait for other work to end, or raise the quota"
        )));
    }
    let pod_security = after("violates PodSecurity").map(|rule| match rule.contains("NET_ADMIN") && !rule.contains("restricted") {
        true => format!(
            "the agent's pod {rule}. The confined mode needs NET_ADMIN for its init container. Use a namespace that allows it, \
             or, if the cluster enforces NetworkPolicy, set kubernetes.network to \"network-policy\""
        ),
        false => format!("a pod {rule}. The agent is root in its container, so use a namespace at the baseline level or above"),
    });
    let forbidden =
        after("User \"").map(|rule| format!("{target} refuses: {rule}. Ask for the Role in docs/kubernetes.md"));
    let namespace =
        after("namespaces \"").map(|rule| format!("on {target}, {rule}. Make it with: kubectl create namespace NAME"));
    let context = (said.contains("context was not found")
        || said.contains("does not exist") && said.contains("context \""))
    .then(|| format!("your kubeconfig has no context for {target}. List them with: kubectl config get-contexts"));
    let unreachable = after("Unable to connect to the server").or_else(|| after("The connection to the server"));
    let unreachable =
        unreachable.map(|cause| format!("cannot reach {target} ({cause}). Check it with: kubectl cluster-info"));
    pod_security
        .or(forbidden)
        .or(namespace)
        .or(context)
        .or(unreachable)
        .map(Error::Refused)
}

impl Engine for Kube {
    fn target(&self) -> &Target {
        &self.target
    }

    fn architecture(&self) -> &str {
        &self.processor().1
    }

    fn provide(&self, recipe: &Recipe, owner: Option<&CellId>, talk: &dyn Fn(&str)) -> Result<String> {
        // Only its binary is wanted, here.
        if recipe.name == crate::bundle::BUILT {
            return self.builder()?.provide(recipe, owner, talk);
        }
        let registry = self.settings.registry.as_ref().ok_or_else(|| {
            Error::Refused(
                "a cluster pulls Orion's images from a registry. Set kubernetes.registry to one that you can push to"
                    .to_owned(),
            )
        })?;
        let built = self.builder()?.provide(recipe, owner, talk)?;
        let pushed = format!("{}/{}", registry.value, &built[..recipe.name.len() + 1 + TAG]);
        talk(&format!("pushing {pushed}"));
        self.builder()?.push(&built, &pushed).map(|()| pushed)
    }

    /// The nodes pull it.
    fn pull(&self, _: &str, _: Option<&CellId>, _: &dyn Fn(&str)) -> Result<()> {
        Ok(())
    }

    fn run_once(&self, image: &str, argv: &[&str]) -> Result<Call> {
        self.builder()?.run_once(image, argv)
    }

    fn cells(&self, kind: Kind) -> Result<Vec<FoundCell>> {
        cells::list(self, kind)
    }

    fn start(&self, cell: &Cell, meanwhile: WhileWaiting<'_>) -> Result<()> {
        cells::start(self, cell, meanwhile)
    }

    fn stop(&self, id: &CellId) -> Result<()> {
        cells::stop(self, id)
    }

    fn resume(&self, id: &CellId) -> Result<()> {
        self.kubectl(
            "start the pods",
            &format!("scale --replicas=1 statefulsets --selector={CELL}={id}"),
        )
        .run()
        .map(drop)
    }

    fn destroy(&self, id: &CellId) -> Result<()> {
        cells::destroy(self, id)?;
        self.builder
            .get()
            .filter(|_| id.kind == Kind::Preflight)
            .map_or(Ok(()), |builder| builder.destroy(id))
    }

    fn call(&self, id: &CellId, place: Place, argv: &[String]) -> Result<Call> {
        pods::call(self, id, place, argv)
    }

    fn foreign_mounts(&self, id: &CellId) -> Result<Vec<String>> {
        pods::foreign(self, id)
    }

    fn bystanders(&self, id: &CellId) -> Result<Option<Bystanders>> {
        pods::bystanders(self, id).map(Some)
    }

    fn manifests(&self, cell: &Cell) -> Result<Value> {
        let (manifests, id) = (self.manifests(), &cell.id);
        let mut objects = [
            manifests.lasting(id),
            manifests.running(cell, &Default::default(), &Default::default()),
        ]
        .concat();
        for secret in objects.iter_mut().filter(|object| object["kind"] == "Secret") {
            secret["metadata"]["annotations"] =
                json!({"orion.note": "its data is made at each start, and never printed"});
        }
        objects.extend([Place::Gateway, Place::Workspace].map(|place| {
            let mut helper = manifests.helper(id, format!("{id}-helper"), place, &cell.gateway_image, None);
            helper["metadata"]["annotations"] =
                json!({"orion.note": "it lasts for one command that reads this volume"});
            helper
        }));
        Ok(list(&objects))
    }
}

impl Drop for Kube {
    fn drop(&mut self) {
        for (.., name) in self
            .helpers
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .drain(..)
        {
            let delete = self.kubectl("remove a helper pod", &format!("delete pod {name} --ignore-not-found"));
            let _ = interrupt::shielded(|| delete.run());
        }
    }
}
