//! A plan as Graphviz text.

use super::dependencies::{Hazard, hazards};
use super::{Download, Frozen, Node, Upload};
use crate::Accelerator;
use crate::storage::Window;

/// Tasks are boxes and transfers are ellipses. A dashed edge orders two tasks, and carries no data.
pub(super) fn render(Frozen { graph, writers, .. }: &Frozen, devices: &[Accelerator]) -> String {
    let mut lines = vec![format!("label={}; labelloc=t; node [shape=box]", label(&[&graph.name]))];
    for (number, (task, device)) in graph.tasks.iter().zip(devices).enumerate() {
        let detail = format!("{} on {}", task.title(), device.info().id);
        lines.push(format!("task{number} [label={}]", label(&[&task.name, &detail])));
    }
    for Hazard { before, after, parameter, carries_data } in hazards(&graph.tasks) {
        let style = if carries_data { "solid" } else { "dashed" };
        let name = label(&[parameter]);
        lines.push(format!("task{before} -> task{after} [label={name}, style={style}]"));
    }

    let uses: Vec<_> = graph.tasks.iter().map(Node::arrays).collect();
    let first_user = |window: &Window| {
        uses.iter().enumerate().find_map(|(task, arrays)| {
            Some((task, arrays.iter().find(|array| array.window.overlaps(window))?))
        })
    };
    for (number, (window, when)) in graph.uploads.iter().enumerate() {
        let when = match when {
            Upload::FirstExecution => "to device, first execution",
            Upload::EveryExecution => "to device, every execution",
        };
        lines.push(transfer(&format!("upload{number}"), when, window));
        if let Some((task, array)) = first_user(window) {
            lines.push(format!("upload{number} -> task{task} [label={}]", label(&[array.name])));
        }
    }
    for (number, (window, when)) in graph.downloads.iter().enumerate() {
        let when = match when {
            Download::EveryExecution => "to host, every execution",
            Download::OnDemand => "to host, on demand",
        };
        lines.push(transfer(&format!("download{number}"), when, window));
        if let Some((task, position)) = writers[number] {
            let array = uses[task][position];
            lines.push(format!("task{task} -> download{number} [label={}]", label(&[array.name])));
        }
    }
    format!("digraph {{\n    {};\n}}\n", lines.join(";\n    "))
}

fn transfer(node: &str, when: &str, window: &Window) -> String {
    let bytes = format!("{} bytes", window.byte_size());
    format!("{node} [shape=ellipse, label={}]", label(&[when, &bytes]))
}

/// A quoted label that shows each of `lines` as it is. Graphviz reads escapes and entities in one.
fn label(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        let line = line.replace('&', "&amp;").replace('\\', r"\\").replace('"', "\\\"");
        line.replace(char::is_control, " ")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join(r"\n"))
}
