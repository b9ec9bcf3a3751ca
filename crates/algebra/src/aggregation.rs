//! Groups the nodes of a matrix along its strong connections.

use crate::Csr;

/// A connection is strong above this share of the strongest at its ends. Stretching a multilinear cell leaves
/// connections of a quarter across the weak direction, and a cube has connections of a half that must count.
const STRONG: f64 = 0.35;

/// The connections between nodes, and the aggregate of each node.
pub(crate) struct Aggregates {
    connections: Csr,
    /// The square root of the strength above which each node takes a connection for strong.
    bars: Vec<f64>,
    /// A node with no connections is in none: the smoother deals with it.
    pub(crate) of_node: Vec<Option<u32>>,
    pub(crate) count: usize,
}

impl Aggregates {
    /// Takes the strength of each connection between two different nodes.
    pub(crate) fn new(connections: Csr) -> Self {
        let nodes = connections.rows();
        let bar = |i| (STRONG * connections.row(i).fold(0.0, |most: f64, (_, strength)| most.max(strength))).sqrt();
        let mut this = Self { bars: (0..nodes).map(bar).collect(), connections, of_node: Vec::new(), count: 0 };
        // A node whose strong neighbours are all free starts an aggregate with them.
        let (mut of_node, mut count) = (vec![None; nodes], 0);
        for i in 0..nodes {
            if of_node[i].is_none() && this.strong(i).next().is_some() && this.strong(i).all(|j| of_node[j].is_none()) {
                this.strong(i).chain([i]).for_each(|j| of_node[j] = Some(count));
                count += 1;
            }
        }
        // The others join the aggregate that they are tied to most.
        let mut ties: Vec<(u32, f64)> = Vec::new();
        for _ in 0..2 {
            let before = of_node.clone();
            for i in (0..nodes).filter(|&i| before[i].is_none()) {
                for (aggregate, strength) in this.connections.row(i).filter_map(|(j, s)| Some((before[j]?, s))) {
                    match ties.iter_mut().find(|tie| tie.0 == aggregate) {
                        Some(tie) => tie.1 += strength.max(0.0),
                        None => ties.push((aggregate, strength.max(0.0))),
                    }
                }
                of_node[i] =
                    ties.drain(..).filter(|tie| tie.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)).map(|tie| tie.0);
            }
        }
        (this.of_node, this.count) = (of_node, count as usize);
        this
    }

    /// Returns the strong neighbours of a node, in ascending order.
    pub(crate) fn strong(&self, i: usize) -> impl Iterator<Item = usize> {
        let is_strong = move |&(j, strength): &(usize, f64)| strength > self.bars[i] * self.bars[j];
        self.connections.row(i).filter(is_strong).map(|(j, _)| j)
    }
}
