//! `orion mission preflight` and `orion mission start`.

use std::io::{self, IsTerminal, Read};

use crate::error::Error;
use crate::error::Result;
use orion_cell::proof::Outside;
use orion_engine::interrupt;
use orion_mission::{
    operator::{self, ImageSources, PreflightImages, StartOptions},
    record::MissionSpec,
};
use orion_policy::config::{MissionConfig, MissionLimitsConfig};

use super::{connect, lift, load, show};
use crate::{
    cli::mission::{Images, Preflight, Start},
    commands::doctor,
    output::print_json,
    progress,
};

/// More than any text may have, so that one which is too long is refused rather than cut.
const MAX_READ: u64 = 1 << 20;

fn flags(images: &Images) -> MissionConfig {
    MissionConfig {
        image: images.image.clone(),
        base_image: images.base_image.clone(),
        ..MissionConfig::default()
    }
}

pub fn preflight(project: Option<&str>, arguments: Preflight) -> Result<u8> {
    let context = load(project, &arguments.place, flags(&arguments.images))?;
    interrupt::catch()?;
    let outside = Outside {
        url: arguments.probe_url.to_string(),
        package: arguments.probe_package,
    };
    let build = ImageSources::new(&context.policy, arguments.images.linux_binary.as_deref())?;
    if arguments.print_manifests {
        let name = "example".parse().map_err(std::io::Error::other)?;
        return print_json(&operator::manifests(&connect(&context)?, &context.policy, &build, &name).map_err(lift)?)
            .map(|()| 0);
    }
    let (missions, _shown) = (connect(&context)?, progress::show("proving the boundary"));
    doctor::show(
        &operator::preflight(
            &missions,
            &context.policy,
            &build,
            &outside,
            if arguments.keep_images {
                PreflightImages::Keep
            } else {
                PreflightImages::Remove
            },
        )
        .map_err(lift)?,
        &arguments.format,
    )
}

pub fn read_text(from: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(MAX_READ).read_to_end(&mut bytes)?;
    let text =
        String::from_utf8(bytes).map_err(|_| Error::Refused("the text is not UTF-8. Save it as UTF-8".to_owned()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn start(project: Option<&str>, arguments: Start) -> Result<u8> {
    let Start {
        mission,
        goal,
        goal_file,
        expect_host,
        expect,
        timeout,
        max_tokens,
        agent_dir,
        pass_login,
        print_manifests,
        format,
        images,
    } = arguments;
    let limits = MissionLimitsConfig {
        timeout,
        max_tokens,
        ..MissionLimitsConfig::default()
    };
    let context = load(
        project,
        &mission.place,
        MissionConfig {
            limits,
            ..flags(&images)
        },
    )?;
    let (missions, name) = (connect(&context)?, mission.name);
    if print_manifests {
        let build = ImageSources::new(&context.policy, images.linux_binary.as_deref())?;
        return print_json(&operator::manifests(&missions, &context.policy, &build, &name).map_err(lift)?).map(|()| 0);
    }
    let goal = match goal_file {
        Some(path) if path.as_os_str() == "-" => Some(read_text(io::stdin())?),
        Some(path) => Some(read_text(fs_err::File::open(path)?)?),
        None if goal.is_none() && !io::stdin().is_terminal() && missions.find(&name).map_err(lift)?.is_none() => {
            Some(read_text(io::stdin())?).filter(|text| !text.is_empty())
        }
        None => goal,
    };
    if goal.is_none() && (expect.is_some() || !expect_host.is_empty()) {
        return Err(Error::Refused(
            "--expect and --expect-host are part of a new mission's goal. Give the goal too".to_owned(),
        ));
    }
    let charter = goal.map(|goal| MissionSpec {
        name: name.clone(),
        goal,
        expect_hosts: expect_host,
        expect,
    });
    interrupt::catch()?;
    let _shown = progress::show("starting the mission");
    let status = operator::start(
        &missions,
        &context.policy,
        &StartOptions {
            name,
            spec: charter,
            agent_dir,
            pass_login,
            linux_binary: images.linux_binary,
        },
    )
    .map_err(lift)?;
    show::one(&show::Row::new(&missions, status, true), &format).map(|()| 0)
}
