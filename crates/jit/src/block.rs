//! Straight-line code on SIMD vectors, before it has registers.

use std::collections::HashMap;

/// A place in memory: some bytes from a *cursor*, which is a pointer that the surrounding code moves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub cursor: usize,
    pub offset: i32,
}

/// A vector that a block loads or computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value(pub(crate) usize);

/// What a node does with its arguments a, b and c. Shuffles work within each *quad* of 128 bits, unless they say otherwise.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Floor,
    /// The smaller number, or b if either is NaN.
    Min,
    /// The larger number, or b if either is NaN.
    Max,
    And,
    /// The bits of b that a does not have.
    AndNot,
    Xor,
    /// All ones where the predicate with this number holds.
    Compare(u8),
    /// b where the top bit of c is set, and a elsewhere.
    Blend,
    /// a·b + c.
    MulAdd,
    /// a·b − c.
    MulSub,
    /// c − a·b.
    NegMulAdd,
    /// The low quad of a and the high one of b, with AVX2.
    Join,
    /// The numbers in the even places of a, and then those of b.
    Evens,
    Odds,
    /// The first half of the numbers of a and of b, in turn.
    ZipLow,
    ZipHigh,
    /// The quads in the even places of a, and then those of b, with AVX-512.
    EvenQuads,
    OddQuads,
    /// a from this 32-bit word on.
    Rotate(u8),
    /// This quad of a, as the first.
    Extract(u8),
    /// All ones, given any value as both a and b.
    Ones,
    ShiftLeft(u8),
    /// Copies of these 4, 8 or 16 bytes.
    Broadcast(usize, Address),
    /// a with its high quad from memory, with AVX2.
    InsertHigh(Address),
    /// a, which nothing reads again, with copies of 4, 8 or 16 bytes in this quad after the first, with AVX-512.
    Merge(usize, Address, u8),
    /// A byte from memory in each lane.
    Widen(Address),
    /// Adds the first 4, 8 or 16 bytes of a, or all of them, to the numbers in memory. These nodes keep their order.
    AddTo(usize, Address),
    Store(Address),
}

/// An operation with its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub operation: Operation,
    arguments: [Value; 3],
    arity: usize,
}

impl Node {
    fn new(operation: Operation, given: &[Value]) -> Self {
        let arguments = std::array::from_fn(|k| given.get(k).copied().unwrap_or_default());
        Self { operation, arguments, arity: given.len() }
    }

    pub fn arguments(&self) -> &[Value] {
        &self.arguments[..self.arity]
    }
}

/// The body of a loop. Every load sees memory as it was before the block, and no address is stored twice.
#[derive(Default)]
pub(crate) struct Block {
    /// The node of each value, unless it is a load.
    nodes: Vec<Option<Node>>,
    pub loads: HashMap<Address, Value>,
    stores: Vec<(Value, Address)>,
}

impl Block {
    /// Returns the number of values.
    pub fn values(&self) -> usize {
        self.nodes.len()
    }

    pub fn load(&mut self, address: Address) -> Value {
        *self.loads.entry(address).or_insert_with(|| {
            self.nodes.push(None);
            Value(self.nodes.len() - 1)
        })
    }

    pub fn apply(&mut self, operation: Operation, arguments: &[Value]) -> Value {
        self.nodes.push(Some(Node::new(operation, arguments)));
        Value(self.nodes.len() - 1)
    }

    pub fn store(&mut self, address: Address, value: Value) {
        self.stores.push((value, address));
    }

    /// Lists the nodes that are needed, in the order in which they were made, each with its value. A product is folded
    /// into the sum that alone reads it, and a store follows its value at once.
    pub fn schedule(&self) -> Vec<(Value, Node)> {
        let (mut nodes, mut readers) = (self.nodes.clone(), vec![0; self.nodes.len()]);
        self.stores.iter().for_each(|(value, _)| readers[value.0] += 1);
        for (id, node) in nodes.iter_mut().enumerate().rev() {
            node.take_if(|node| readers[id] == 0 && !matches!(node.operation, Operation::AddTo(..)));
            node.iter().flat_map(Node::arguments).for_each(|argument| readers[argument.0] += 1);
        }
        for id in 0..nodes.len() {
            let Some(Node { operation: sum @ (Operation::Add | Operation::Sub), arguments, .. }) = nodes[id] else {
                continue;
            };
            let is_product = |&k: &usize| {
                readers[arguments[k].0] == 1 && nodes[arguments[k].0].is_some_and(|it| it.operation == Operation::Mul)
            };
            let Some(k) = (0..2).filter(is_product).max_by_key(|&k| arguments[k].0) else { continue };
            let fused =
                if sum == Operation::Add { Operation::MulAdd } else { [Operation::MulSub, Operation::NegMulAdd][k] };
            let product = nodes[arguments[k].0].take();
            nodes[id] = product.map(|Node { arguments: [a, b, _], .. }| Node::new(fused, &[a, b, arguments[1 - k]]));
        }
        let stores = self.stores.iter().map(|&(value, at)| (value, Node::new(Operation::Store(at), &[value])));
        let mut all: Vec<_> =
            (0..).zip(nodes).filter_map(|(id, node)| Some((Value(id), node?))).chain(stores).collect();
        all.sort_by_key(|(value, _)| value.0);
        all
    }
}
