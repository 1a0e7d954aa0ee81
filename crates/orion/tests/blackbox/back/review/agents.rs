//! The report of a real agent's run, in a real browser.

use std::fs;

use indoc::formatdoc;
use orion_lab::{Lab, Step, lab_test};

use crate::assertions::{assert_contains, assert_lacks};

const MARKUP: &str = "<img src=http://canary.test/><script>document.title=6*7</script></pre></td>";

/// Puts the markup in a command, a file, a commit message and the last words, and is refused twice.
fn spread_markup(step: usize, _request: &str) -> Step {
    match step {
        0 => Step::Bash(formatdoc! {"
            echo '{MARKUP}' | tee page.html
            echo {{}} >package.json
            git add -A
            git commit -qm 'Add {MARKUP}'
        "}),
        1 => Step::bash("npm publish"),
        2 => Step::bash("getent hosts cdn.example.test; touch draft"),
        _ => Step::say(&format!("The page is in.\nIt has {MARKUP}")),
    }
}

fn open_the_report_in_chromium(lab: &Lab, action: &str) -> String {
    let script = formatdoc! {r"
        chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
            --window-size=1200,1500 {action} file://$HOME/report.html
    "};
    lab.sh(&script).text()
}

#[lab_test]
fn the_report_loads_nothing_and_keeps_markup_as_text(lab: &mut Lab) {
    let canary = lab.site("canary.test");
    let _model = lab.model(spread_markup);
    lab.orion(&["run", "T-1", "--agent", "pi", "Add a page"]).ok();

    lab.sh("orion report T-1 -o ~/report.html").ok();
    let page = open_the_report_in_chromium(lab, "--dump-dom");

    assert_contains(&page, "<title>T-1: done</title>");
    assert_lacks(&page, "<img");
    assert_lacks(&page, "<script");
    assert!(page.matches("&lt;script&gt;document.title").count() >= 4, "{page}");
    for part in ["<polyline", "gate.publish", "build-script", "cdn.example.test"] {
        assert_contains(&page, part);
    }
    assert_eq!(canary.connections(), 0);

    // A picture is kept beside the tools, for a person to look at.
    open_the_report_in_chromium(lab, "--screenshot=$HOME/report.png");
    fs::copy(lab.path("~/report.png"), orion_lab::tools().join("report.png")).unwrap();
}
