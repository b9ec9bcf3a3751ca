//! Nested dissection: the elements are halved again and again, and the unknowns that two halves share come after both.
//!
//! It needs no coordinates, so stretched, distorted and periodic meshes are cut as well as regular ones. The interior of
//! a cell ends up in a leaf, where it is condensed before it meets any other cell.

use super::Elements;
use crate::csr::group;

/// A part with at most this many unknowns of its own is not cut. Smaller fronts cost more to handle than they save.
const LEAF: u32 = 24;
/// From this many elements, a part repays a thread for each half.
const LARGE: usize = 200;
const UNSEEN: u32 = u32::MAX;

/// A node of the tree of cuts.
pub(super) struct Node {
    /// The unknowns that only this node's subtree touches, but not a single child's.
    pub unknowns: Vec<u32>,
    /// The elements that touch no unknown of a child.
    pub elements: Vec<u32>,
    pub children: Vec<Node>,
}

/// Returns the tree of cuts. Unknowns that no element touches are not in it.
pub(super) fn dissect(unknowns: usize, elements: &Elements) -> Node {
    let (of_unknown, count) = supervariables(unknowns, elements);
    let members = Lists::new(group(count, || {
        of_unknown.iter().zip(0..).filter(|pair| *pair.0 != UNSEEN).map(|(&variable, u)| (variable as usize, u))
    }));
    let (mut touched, mut last) = (Lists::new((vec![0], Vec::new())), vec![usize::MAX; count]);
    for element in 0..elements.len() {
        let all = elements.links(element).iter().map(|link| of_unknown[link.unknown as usize]);
        touched.push(all.filter(|&variable| std::mem::replace(&mut last[variable as usize], element) != element));
    }
    let variables = (0..count as u32).map(|variable| (variable, members.of(variable).len() as u32)).collect();
    Part { elements: (0..elements.len() as u32).collect(), variables, touched }.dissect(&members)
}

/// Groups the unknowns that are in the same elements, as those of one face are. Returns each one's group, and the count.
fn supervariables(unknowns: usize, elements: &Elements) -> (Vec<u32>, usize) {
    // Each element splits every group that it touches. A group notes the last element that did, and the piece.
    let (mut labels, mut splits) = (vec![0; unknowns], vec![(usize::MAX, 0)]);
    for element in 0..elements.len() {
        for link in elements.links(element) {
            let label = &mut labels[link.unknown as usize];
            if splits[*label].0 != element {
                splits[*label] = (element, splits.len());
                splits.push((element, splits.len()));
            }
            *label = splits[*label].1;
        }
    }
    let (mut numbers, mut count) = (vec![UNSEEN; splits.len()], 0);
    let number = |&label: &usize| {
        if label != 0 && numbers[label] == UNSEEN {
            (numbers[label], count) = (count, count + 1);
        }
        numbers[label]
    };
    (labels.iter().map(number).collect(), count as usize)
}

/// Lists of numbers, one after the other.
struct Lists {
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Lists {
    fn new((starts, items): (Vec<usize>, Vec<u32>)) -> Self {
        Self { starts, items }
    }

    fn of(&self, list: u32) -> &[u32] {
        &self.items[self.starts[list as usize]..self.starts[list as usize + 1]]
    }

    fn push(&mut self, items: impl Iterator<Item = u32>) {
        self.items.extend(items);
        self.starts.push(self.items.len());
    }
}

/// Some elements, and the supervariables that no other element touches. Both are numbered by their place here.
struct Part {
    elements: Vec<u32>,
    /// Each supervariable, with the number of its unknowns.
    variables: Vec<(u32, u32)>,
    /// The supervariables of each element.
    touched: Lists,
}

/// A cut between the elements whose key is below `at` and the others.
struct Cut {
    /// The number of unknowns that the halves share.
    shared: f64,
    /// That over the product of the halves' sizes, which is small for a short and even cut.
    score: f64,
    at: u32,
    keys: Vec<u32>,
}

impl Part {
    fn dissect(self, members: &Lists) -> Node {
        let mut node = Node { unknowns: Vec::new(), elements: Vec::new(), children: Vec::new() };
        if self.elements.len() < 2 || self.variables.iter().map(|variable| variable.1).sum::<u32>() <= LEAF {
            node.unknowns.extend(self.variables.iter().flat_map(|variable| members.of(variable.0)));
            return Node { elements: self.elements, ..node };
        }
        let touching = Lists::new(group(self.variables.len(), || {
            (0..self.elements.len() as u32).flat_map(|e| self.touched.of(e).iter().map(move |&v| (v as usize, e)))
        }));
        let cut = self.best_cut(&touching);
        let side = |element: u32| usize::from(cut.keys[element as usize] >= cut.at);
        let empty = || Self { elements: Vec::new(), variables: Vec::new(), touched: Lists::new((vec![0], Vec::new())) };
        let (mut halves, mut places) = ([empty(), empty()], vec![UNSEEN; self.variables.len()]);
        for ((place, &variable), v) in places.iter_mut().zip(&self.variables).zip(0..) {
            let own = side(touching.of(v)[0]);
            if touching.of(v).iter().all(|&element| side(element) == own) {
                *place = halves[own].variables.len() as u32;
                halves[own].variables.push(variable);
            } else {
                node.unknowns.extend(members.of(variable.0));
            }
        }
        for (&element, e) in self.elements.iter().zip(0..) {
            let kept = self.touched.of(e).iter().map(|&v| places[v as usize]).filter(|&place| place != UNSEEN);
            if kept.clone().next().is_some() {
                halves[side(e)].elements.push(element);
                halves[side(e)].touched.push(kept);
            } else {
                node.elements.push(element);
            }
        }
        let (is_large, [first, second]) = (self.elements.len() >= LARGE, halves);
        drop((self, touching, cut, places));
        let (first, second) = super::both(is_large, || first.dissect(members), || second.dissect(members));
        node.children.extend([first, second].into_iter().filter(|it| it.elements.len() + it.children.len() > 0));
        node
    }

    /// Tries cuts half-way between two far ends of the part.
    ///
    /// In a block of cells, the cells farthest from one inside are a whole side, and the levels of distance from that
    /// side are planes. A seed that is as far from two sides gives a bent cut, hence several seeds.
    fn best_cut(&self, touching: &Lists) -> Cut {
        let count = self.elements.len();
        let mut best: Option<Cut> = None;
        for (share, trials) in [0.382, 0.854, 0.146, 0.618, 0.056].into_iter().zip(0..) {
            // Another trial pays only if eliminating the cut costs far more than searching the part.
            let search = 50.0 * f64::from(trials) * self.touched.items.len() as f64;
            if best.as_ref().is_some_and(|best| best.score.is_finite() && best.shared.powi(3) < search) {
                break;
            }
            let (reached, end) = self.distances(touching, vec![(share * count as f64) as u32]);
            if reached.contains(&UNSEEN) {
                return self.sweep(touching, self.components(touching));
            }
            let (mut keys, other_end) = self.distances(touching, end);
            let back = self.distances(touching, other_end).0;
            let most = back.iter().copied().max().unwrap_or(0);
            keys.iter_mut().zip(back).for_each(|(key, back)| *key += most - back);
            let cut = self.sweep(touching, keys);
            best = best.filter(|best| best.score <= cut.score).or(Some(cut));
        }
        // Where nearly all elements touch each other, any even cut will do.
        best.filter(|best| best.score.is_finite()).unwrap_or_else(|| self.sweep(touching, (0..count as u32).collect()))
    }

    /// Returns each element's distance from the nearest of `level`, and the farthest elements.
    fn distances(&self, touching: &Lists, level: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
        let mut distances = vec![UNSEEN; self.elements.len()];
        let last = self.flood(touching, level, &mut vec![false; self.variables.len()], &mut distances, |steps| steps);
        (distances, last)
    }

    /// Returns the number of each element's connected component.
    fn components(&self, touching: &Lists) -> Vec<u32> {
        let (mut labels, mut crossed) = (vec![UNSEEN; self.elements.len()], vec![false; self.variables.len()]);
        for seed in 0..labels.len() as u32 {
            if labels[seed as usize] == UNSEEN {
                self.flood(touching, vec![seed], &mut crossed, &mut labels, |_| seed);
            }
        }
        labels
    }

    /// Searches breadth first from `queue`, gives each new element the `label` of its distance, and returns the last level.
    fn flood(
        &self,
        touching: &Lists,
        mut queue: Vec<u32>,
        crossed: &mut [bool],
        labels: &mut [u32],
        label: impl Fn(u32) -> u32,
    ) -> Vec<u32> {
        queue.iter().for_each(|&element| labels[element as usize] = label(0));
        let (mut start, mut steps) = (0, 1);
        loop {
            let end = queue.len();
            for at in start..end {
                for &variable in self.touched.of(queue[at]) {
                    if !std::mem::replace(&mut crossed[variable as usize], true) {
                        for &next in touching.of(variable) {
                            if labels[next as usize] == UNSEEN {
                                labels[next as usize] = label(steps);
                                queue.push(next);
                            }
                        }
                    }
                }
            }
            if queue.len() == end {
                return queue.split_off(start);
            }
            (start, steps) = (end, steps + 1);
        }
    }

    /// Returns the best cut between low and high keys. Its score is infinite if all cuts are lopsided.
    fn sweep(&self, touching: &Lists, keys: Vec<u32>) -> Cut {
        // For each key, its elements, and the change in the unknowns that are shared with higher keys.
        let mut steps = vec![(0, 0_i64); keys.iter().max().map_or(0, |&most| most as usize + 1)];
        keys.iter().for_each(|&key| steps[key as usize].0 += 1);
        for (&(_, weight), variable) in self.variables.iter().zip(0..) {
            let own = touching.of(variable).iter().map(|&element| keys[element as usize]);
            let (low, high) = own.fold((u32::MAX, 0), |(low, high), key| (low.min(key), high.max(key)));
            steps[low as usize].1 += i64::from(weight);
            steps[high as usize].1 -= i64::from(weight);
        }
        let (mut best, mut below, mut shared) = ((f64::INFINITY, 0, 0), 0, 0);
        for ((elements, change), at) in steps.into_iter().zip(1..) {
            (below, shared) = (below + elements, shared + change);
            let above = keys.len() - below;
            let score = (shared as f64 + 1e-9) / (below as f64 * above as f64);
            if score < best.0 && (shared == 0 || 5 * below.min(above) >= keys.len()) {
                best = (score, at, shared);
            }
        }
        Cut { shared: best.2 as f64, score: best.0, at: best.1, keys }
    }
}
