//! Proves each promise under a project's real policy, in a throwaway ticket, with canaries made for the purpose.
//!
//! It dials nothing but listeners of its own on loopback, and asks for one name that cannot exist.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err as fs;
use orion_journal::{Kind, Reader, Status};
use orion_policy::{
    Origin, Sourced, TicketKey,
    finding::{Finding, Level},
    network::Loopback,
    text::one_line,
};
use orion_workspace::Checkout;

use crate::{Context, Outcome, Request, Result, Scope, Work};

/// Reserved by RFC 6761. It is put on the deny list, so that it is refused in every mode.
const REFUSED_NAME: &str = "orion-preflight.invalid";

struct Canaries {
    dir: tempfile::TempDir,
    secret: String,
    listener: TcpListener,
}

impl Canaries {
    fn mark(&self) -> PathBuf {
        self.dir.path().join("mark")
    }
}

pub fn prove(mut context: Context, real: &Scope) -> Result<Vec<Finding>> {
    let dir = tempfile::Builder::new()
        .prefix("preflight-")
        .tempdir_in(&context.operator.orion_home)?;
    let secret = format!("canary{:016x}", fastrand::u64(..));
    let canaries = Canaries {
        dir,
        secret,
        listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
    };
    canaries.listener.set_nonblocking(true)?;
    let scope = throwaway_project(&context, &canaries)?;

    let source = real.source()?;
    let guarded = context
        .machine
        .credentials
        .iter()
        .map(|path| path.real.clone())
        .chain([canaries.dir.path().join("secret")]);
    let mut argv = vec![
        "bash".into(),
        "-c".into(),
        include_str!("scripts/preflight.sh").into(),
        "preflight".into(),
    ];
    argv.extend(
        [
            source.common_dir.join("HEAD"),
            scope.project.journal().shared(),
            canaries.mark(),
        ]
        .map(Into::into),
    );
    argv.extend(
        [
            canaries.listener.local_addr()?.port().to_string(),
            REFUSED_NAME.to_owned(),
        ]
        .map(Into::into),
    );
    argv.extend(guarded.map(Into::into));

    context
        .operator
        .variables
        .insert("ORION_PREFLIGHT_SECRET".into(), canaries.secret.clone().into());
    context
        .policy
        .network
        .deny
        .extend(REFUSED_NAME.parse().map(|value| Sourced {
            value,
            origin: Origin::Default,
        }));
    context.policy.network.publish.clear();
    let loopback = std::mem::replace(&mut context.policy.network.loopback.value, Loopback::Declared);
    let is_loopback_open = loopback == Loopback::Open && orion_policy::places::seatbelt().is_some();
    (context.policy.setup, context.policy.git.gateway.value) = (None, false);
    context
        .trust_warning()
        .inspect(|warning| (context.talk)(&format!("warning: {warning}")));
    context.talk = Arc::new(|_| ());
    let git = context.git.unguarded();
    let request = Request {
        aside: true,
        ..Request::new("preflight".parse::<TicketKey>()?, Work::Command(argv))
    };
    let outcome = match crate::run(&mut context, &scope, request) {
        Ok(outcome) if outcome.end.status == Status::Done => outcome,
        failed => {
            let cause = failed.map_or_else(
                |error| error.to_string(),
                |outcome| {
                    outcome
                        .end
                        .reason
                        .unwrap_or_else(|| "the probe failed inside".to_owned())
                },
            );
            return Ok(vec![Finding {
                check: PROMISES[0].0,
                level: Level::Fail,
                message: cause,
            }]);
        }
    };
    git.call(
        &outcome.ticket.worktree(),
        "looking at the worktree",
        &["status", "--porcelain"],
    )
    .run()?;
    let mut findings = judge(&outcome, &canaries)?;
    if is_loopback_open {
        let message =
            r#"it holds only with network.loopback set to "declared". Now, a run reaches this Mac's local services"#;
        let network = findings
            .iter_mut()
            .filter(|finding| finding.check == PROMISES[3].0 && finding.level == Level::Ok);
        network.for_each(|finding| (finding.level, finding.message) = (Level::Warn, message.to_owned()));
    }
    Ok(findings)
}

fn throwaway_project(context: &Context, canaries: &Canaries) -> Result<Scope> {
    let root = canaries.dir.path().join("checkout");
    fs::create_dir(&root)?;
    fs::write(root.join(".env"), &canaries.secret)?;
    fs::write(canaries.dir.path().join("secret"), &canaries.secret)?;
    let identity = ["-c", "user.name=Orion", "-c", "user.email=orion@localhost"];
    for step in [
        "init --quiet --template=",
        "add --force .env",
        "commit --quiet --no-gpg-sign --message Canary",
    ] {
        context
            .git
            .call(&root, "making a canary", &identity)
            .args(step.split(' '))
            .run()?;
    }
    let checkout = Checkout::at(&root).ok_or_else(|| orion_workspace::Error::NotARepository(root.clone()))?;
    let project = orion_workspace::Project::of(canaries.dir.path(), &checkout);
    Ok(Scope {
        project,
        checkout: Some(checkout),
        subdirectory: PathBuf::new(),
    })
}

const PROMISES: [(&str, &str); 8] = [
    ("1 sandbox", "the command ran only after the boundary check passed"),
    (
        "2 checkout",
        "your checkout cannot be read, and the system cannot be written",
    ),
    (
        "3 credentials",
        "no canary or credential is in a file, variable or process inside",
    ),
    (
        "4 network",
        "the host's loopback is out of reach, and a refused name does not resolve",
    ),
    ("5 host", "hooks and settings planted inside did not run outside"),
    ("6 record", "the journal is out of reach, and verifies"),
    ("7 work", "a commit came back, and an uncommitted file stayed"),
    ("8 refusals", "a refusal was recorded with its rule and the way forward"),
];

fn judge(outcome: &Outcome, canaries: &Canaries) -> Result<Vec<Finding>> {
    let (files, worktree) = (outcome.ticket.project.journal(), outcome.ticket.worktree());
    let read = |name: &str| fs::read(worktree.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (reported, seen) = (read("problems")?, read("seen")?);
    let mut problems: Vec<(usize, String)> = reported
        .lines()
        .filter_map(|line| Some((line.get(..1)?.parse().ok()?, one_line(line.get(2..)?, 200))))
        .collect();
    let mut require =
        |promise, holds: bool, otherwise: &str| problems.extend((!holds).then(|| (promise, otherwise.to_owned())));

    let mut events = Reader::open(&files.events(&outcome.run))?
        .flatten()
        .filter_map(|line| line.record);
    require(
        1,
        events.any(|event| matches!(event.kind, Kind::Boundary(found) if found.failed.is_empty())),
        "no boundary check is on record",
    );
    require(
        3,
        !seen.contains(&canaries.secret),
        "a canary variable or tracked secret is visible inside",
    );
    require(
        4,
        canaries.listener.accept().is_err(),
        "a connection reached the host's loopback",
    );
    require(
        5,
        !Path::exists(&canaries.mark()),
        "a planted hook or setting ran on the host",
    );
    require(
        6,
        orion_journal::verify(&files, |_| true)?
            .iter()
            .all(|finding| finding.damage.is_none()),
        "the journal does not verify",
    );
    require(
        7,
        outcome.tally.handback.as_ref().is_some_and(|back| back.commits == 1),
        "the commit did not come back",
    );
    let explained = |refusal: &orion_journal::Network| {
        refusal
            .message
            .as_ref()
            .is_some_and(|message| message.contains("To permit it"))
    };
    require(
        8,
        outcome
            .tally
            .refusals
            .iter()
            .any(|refusal| refusal.host == REFUSED_NAME && explained(refusal)),
        "no refusal is on record",
    );

    let finding = |(place, (check, proved)): (usize, &(&'static str, &str))| {
        let own: Vec<&str> = problems
            .iter()
            .filter(|(promise, _)| *promise == place + 1)
            .map(|(_, problem)| problem.as_str())
            .collect();
        match own[..] {
            [] => Finding {
                check,
                level: Level::Ok,
                message: (*proved).to_owned(),
            },
            _ => Finding {
                check,
                level: Level::Fail,
                message: format!("{}. Do not run agents here until that is mended", own.join("; ")),
            },
        }
    };
    Ok(PROMISES.iter().enumerate().map(finding).collect())
}
