//! `orion mission preflight`.

use orion_cell::proof::Outside;
use orion_engine::interrupt;
use orion_mission::operator::{self, ImageSources, PreflightImages};
use orion_policy::target::Name;

use super::connect::{connect, load_context_with};
use crate::{
    cli::mission::Preflight, commands::checks::print_findings, error::Result, exit, output::print_json, progress,
};

pub fn command(project: Option<&str>, arguments: &Preflight) -> Result<u8> {
    let context = load_context_with(project, &arguments.place, arguments.images.as_settings())?;
    interrupt::catch()?;
    let sources = ImageSources::new(&context.policy, arguments.images.linux_binary.as_deref())?;
    let missions = connect(&context)?;

    if arguments.print_manifests {
        let name: Name = "example".parse().expect("the name is valid");
        print_json(&operator::manifests(&missions, &context.policy, &sources, &name)?)?;
        return Ok(exit::SUCCESS);
    }

    let outside = Outside {
        url: arguments.probe_url.to_string(),
        package: arguments.probe_package.clone(),
    };
    let built_images = if arguments.keep_images {
        PreflightImages::Keep
    } else {
        PreflightImages::Remove
    };
    let _progress = progress::show("proving the boundary");
    let findings = operator::preflight(&missions, &context.policy, &sources, &outside, built_images)?;
    print_findings(&findings, &arguments.format)
}
