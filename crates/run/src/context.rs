//! Everything that is settled before a command acts: who, where, and under which rules.

use std::{path::PathBuf, sync::Arc, time::Duration};

use orion_engine::Engine;
use orion_gateway::{Client, CompanyProxy, Dialer};
use orion_host::{Operator, registries::Registries, which};
use orion_policy::{
    Machine, Origin, Policy,
    config::{Config, Widening},
    network::Mode,
    target::Target,
};
use orion_workspace::Git;

use crate::{Error, Result, Scope, settings};

const REGISTRY_DEADLINE: Duration = Duration::from_secs(8);

/// Says one line to the operator, on stderr.
pub type Talk = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub operator: Operator,
    pub machine: Machine,
    pub git: Git,
    pub policy: Policy,
    /// The widening values of the project's `orion.json`. They are in `policy` only if `trusted`.
    pub widening: Widening,
    pub trusted: bool,
    pub registries: Registries,
    pub talk: Talk,
    /// Shows that Orion is at some long work, until the result is dropped.
    pub progress: fn(&'static str) -> Box<dyn Send>,
}

impl Context {
    /// Reads the configuration. The registries are left out until [`Context::learn_registries`].
    pub fn load(operator: Operator, scope: Option<&Scope>, flags: Config, talk: Talk) -> Result<Self> {
        let settings::Loaded {
            policy,
            widening,
            trusted,
        } = settings::load(&operator, scope, flags)?;
        Ok(Self {
            policy,
            widening,
            trusted,
            ..Self::unconfigured(operator, scope, talk)
        })
    }

    /// With the default policy, for commands that must work while a configuration file is broken.
    pub fn unconfigured(operator: Operator, scope: Option<&Scope>, talk: Talk) -> Self {
        let here = std::env::current_dir()
            .ok()
            .and_then(|dir| orion_workspace::Checkout::find(&dir));
        let here = here.filter(|checkout| !checkout.root.starts_with(&operator.orion_home));
        let checkouts = scope.and_then(|scope| scope.checkout.as_ref()).or(here.as_ref());
        let checkouts: Vec<PathBuf> = checkouts.map(|checkout| checkout.private_paths()).unwrap_or_default();
        let machine = operator.machine(&checkouts);
        let path = std::env::join_paths(&machine.path).unwrap_or_default();
        let git = Git::new(which(&machine, "git"), path, orion_jail::end_with_parent);
        Self {
            operator,
            machine,
            git,
            policy: Policy::default(),
            widening: Widening::default(),
            trusted: true,
            registries: Registries::default(),
            talk,
            progress: |_| Box::new(()),
        }
    }

    pub fn dialer(&self) -> Result<Arc<Dialer>> {
        CompanyProxy::from_environment(&self.operator.variables)
            .map(Dialer::new)
            .map_err(|error| Error::Refused(error.to_string()))
    }

    pub fn engine(&self, target: &Target) -> Result<Box<dyn Engine>> {
        Ok(orion_engine::connect(target, &self.policy.kubernetes, &|program| {
            which(&self.machine, program)
        })?)
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(self.dialer()?, &self.operator.variables))
    }

    /// Allows the registries of the operator's package managers. Returns whether they were asked just now.
    pub fn learn_registries(&mut self, refresh: bool) -> Result<bool> {
        if !self.policy.network.registries.value || self.policy.network.mode.value == Mode::None {
            return Ok(false);
        }
        let client = self.client()?;
        let fetch = |url: &url::Url| {
            let runtime = runtime().map_err(|error| error.to_string())?;
            let fetched = runtime
                .block_on(client.get(url, REGISTRY_DEADLINE))
                .map_err(|error| error.to_string());
            runtime.shutdown_background();
            fetched
        };
        let mut asked = false;
        self.registries = Registries::of(&self.operator, &self.machine, &fetch, refresh, || {
            asked = true;
            (self.talk)("asking your package managers which registries they use");
        })?;
        for (tool, host) in &self.registries.hosts {
            self.policy
                .network
                .allow([host.clone()], &Origin::Registry(tool.clone()));
        }
        Ok(asked)
    }

    /// Makes the project's workspace if this is its first use.
    pub fn ensure_workspace(&self, scope: &Scope) -> Result<()> {
        Ok(scope
            .checkout
            .as_ref()
            .map_or(Ok(()), |checkout| scope.project.ensure(&self.git, checkout))?)
    }

    /// What to say while the project's widening values wait for trust.
    pub fn trust_warning(&self) -> Option<String> {
        let mut keys: Vec<&str> = self.widening.settings().map(|setting| setting.key).collect();
        keys.dedup();
        (!self.trusted).then(|| {
            format!(
                "going on without orion.json's {}, which you have not trusted. To review: orion trust",
                keys.join(", ")
            )
        })
    }
}

pub(crate) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(16)
        .build()
}
