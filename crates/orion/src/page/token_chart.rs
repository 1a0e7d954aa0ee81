//! A line chart of the tokens that a ticket has used, over time.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::output::local_time;

const MAX_POINTS: usize = 5000;
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
/// The line stops short of the top, so that its stroke is not cut off.
const LINE_HEIGHT: f64 = 96.0;
/// Keeps a chart with one point from dividing by zero.
const MIN_SECONDS: f64 = 0.001;
const TIME_FORMAT: &str = "%H:%M:%S";

#[derive(Default)]
pub struct TokenChart {
    points: Vec<Point>,
}

struct Point {
    at: Timestamp,
    /// The running total.
    tokens: u64,
}

impl TokenChart {
    /// In a full chart the new point replaces the last, so that the line still ends at the total.
    pub fn add(&mut self, at: Timestamp, new_tokens: u64) {
        let so_far = self.points.last().map_or(0, |point| point.tokens);
        let tokens = so_far.saturating_add(new_tokens);
        self.points.truncate(MAX_POINTS - 1);
        self.points.push(Point { at, tokens });
    }

    pub fn render(&self) -> Markup {
        let (Some(first), Some(last)) = (self.points.first(), self.points.last()) else {
            return html! { p.dim { "No model was called." } };
        };

        let all_seconds = last.at.duration_since(first.at).as_secs_f64().max(MIN_SECONDS);
        let all_tokens = last.tokens.max(1) as f64;
        let mut coordinates = format!("0,{HEIGHT}");
        for point in &self.points {
            let x = point.at.duration_since(first.at).as_secs_f64() / all_seconds * WIDTH;
            let y = HEIGHT - point.tokens as f64 / all_tokens * LINE_HEIGHT;
            coordinates += &format!(" {x:.1},{y:.1}");
        }

        let view_box = format!("0 0 {WIDTH} {HEIGHT}");
        html! {
            svg viewBox=(view_box) preserveAspectRatio="none" role="img" aria-label="Tokens over time" {
                polyline points=(coordinates) {}
            }
            p.dim {
                "From 0 at " (local_time(first.at, TIME_FORMAT))
                " to " (last.tokens) " at " (local_time(last.at, TIME_FORMAT))
            }
        }
    }
}
