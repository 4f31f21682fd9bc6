//! Drawing a graph as `git log --graph` does: a row for each node, so that it fits a phone.
//!
//! A node keeps its column until its last child, so no line crosses a node. Retries and escalations
//! run beside the rest, in a column for each target.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::graph::{EdgeType, Graph};

const ROW: usize = 32;
const COLUMN: usize = 20;
const SIDE_COLUMN: usize = 10;
const RADIUS: usize = 8;
const BEND: usize = 6;

/// In sixteenths of an em.
#[derive(Debug, Serialize)]
pub struct Layout {
    width: usize,
    height: usize,
    /// The centre of each node.
    dots: Vec<(usize, usize)>,
    lines: Vec<Line>,
}

#[derive(Debug, Serialize)]
struct Line {
    path: String,
    edge_type: EdgeType,
    is_taken: bool,
}

impl Layout {
    pub fn of(graph: &Graph) -> Self {
        let rows: HashMap<_, _> =
            graph.nodes.iter().map(|node| &node.name).zip(0_usize..).collect();
        let edges = graph.edges.iter().map(|edge| (rows[&edge.from], rows[&edge.to], edge));
        let (orders, mut sides): (Vec<_>, Vec<_>) =
            edges.partition(|(.., edge)| edge.kind == EdgeType::DependsOn);
        let parents = direct_parents(graph.nodes.len(), orders.iter().map(|it| (it.0, it.1)));
        let columns = columns(&parents);

        let side_columns = side_columns(sides.iter().map(|it| (it.0, it.1)));
        let margin = side_columns.values().max().map_or(0, |last| (last + 2) * SIDE_COLUMN);
        let centre =
            |row: usize| (margin + columns[row] * COLUMN + COLUMN / 2, row * ROW + ROW / 2);
        let mut lines = Vec::new();
        for (row, parent) in
            parents.iter().enumerate().flat_map(|(row, all)| all.iter().map(move |it| (row, *it)))
        {
            let ((from_x, from_y), (x, y)) = (centre(parent), centre(row));
            let (top, middle) = (y - ROW, y - ROW / 2);
            let path = format!("M{from_x} {from_y}V{top}C{from_x} {middle} {x} {middle} {x} {y}");
            lines.push(Line { path, edge_type: EdgeType::DependsOn, is_taken: false });
        }
        // One that was taken is drawn over those that were not.
        sides.sort_by_key(|(.., edge)| edge.is_taken);
        for (from, to, edge) in sides {
            let side = margin - (side_columns[&to] + 1) * SIDE_COLUMN;
            let path = detour(centre(from), side, centre(to));
            lines.push(Line { path, edge_type: edge.kind, is_taken: edge.is_taken });
        }
        Self {
            width: margin + columns.iter().max().map_or(0, |last| (last + 1) * COLUMN),
            height: graph.nodes.len() * ROW,
            dots: (0..graph.nodes.len()).map(centre).collect(),
            lines,
        }
    }
}

/// By row, the earlier rows that it waits for, less those that it waits for through another.
fn direct_parents(
    rows: usize,
    edges: impl Iterator<Item = (usize, usize)>,
) -> Vec<BTreeSet<usize>> {
    let mut parents = vec![BTreeSet::new(); rows];
    for (from, to) in edges.filter(|(from, to)| from < to) {
        parents[to].insert(from);
    }
    let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
    for own in &mut parents {
        let implied: BTreeSet<_> = own.iter().flat_map(|it| &ancestors[*it]).copied().collect();
        own.retain(|parent| !implied.contains(parent));
        ancestors.push(&implied | own);
    }
    parents
}

fn columns(parents: &[BTreeSet<usize>]) -> Vec<usize> {
    // By column, the first row at which it is free.
    let mut free_from: Vec<usize> = Vec::new();
    let place = |row: usize| {
        let last_child = parents.iter().rposition(|it| it.contains(&row)).unwrap_or(row + 1);
        claim(&mut free_from, row, last_child)
    };
    (0..parents.len()).map(place).collect()
}

/// By the row of a target, counted outwards.
fn side_columns(edges: impl Iterator<Item = (usize, usize)>) -> HashMap<usize, usize> {
    let mut spans: HashMap<usize, (usize, usize)> = HashMap::new();
    for (from, to) in edges {
        let (top, bottom) = spans.entry(to).or_insert((to, to));
        (*top, *bottom) = (from.min(*top), from.max(*bottom));
    }
    let spans: BTreeSet<_> = spans.into_iter().map(|(to, span)| (span, to)).collect();
    let mut free_from = Vec::new();
    spans
        .into_iter()
        .map(|((top, bottom), to)| (to, claim(&mut free_from, top, bottom + 1)))
        .collect()
}

/// Takes the first column that is free at the row `from`.
fn claim(free_from: &mut Vec<usize>, from: usize, until: usize) -> usize {
    let column = free_from.iter().position(|row| *row <= from).unwrap_or(free_from.len());
    free_from.resize(free_from.len().max(column + 1), 0);
    free_from[column] = until;
    column
}

/// Out to the `side`, along it, and in again, with an arrowhead.
fn detour((from_x, from_y): (usize, usize), side: usize, (to_x, to_y): (usize, usize)) -> String {
    let (leave, arrive) =
        if to_y < from_y { (from_y - BEND, to_y + BEND) } else { (from_y + BEND, to_y - BEND) };
    let (corner, tip) = (side + BEND, to_x - RADIUS - 1);
    format!(
        "M{from_x} {from_y}H{corner}Q{side} {from_y} {side} {leave}V{arrive}Q{side} {to_y} {corner} {to_y}H{tip}m-3 -3l3 3l-3 3"
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_fan_takes_a_column_for_each_branch_and_implied_edges_none() {
        let edges = [(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4), (0, 4), (4, 5), (1, 5)];
        assert_eq!(columns(&direct_parents(6, edges.into_iter())), [0, 1, 2, 0, 0, 0]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_line_runs_through_a_node(edges in prop::collection::vec((0..9_usize, 0..9_usize), 0..20)) {
            let parents = direct_parents(9, edges.into_iter());
            let columns = columns(&parents);
            for (row, parent) in parents.iter().enumerate().flat_map(|(row, all)| all.iter().map(move |it| (row, *it))) {
                prop_assert!(!columns[parent + 1..row].contains(&columns[parent]));
            }
        }
    }
}
