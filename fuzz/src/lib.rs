//! What each target of `scripts/fuzz` does with its bytes.
//!
//! The parsers are private to the program, so their modules are compiled again here, without MPI, HDF5 and the solvers.
#![allow(dead_code, unused_imports)]

#[path = "../../src/expr/mod.rs"]
mod expr;
#[path = "../../src/mesh/mod.rs"]
mod mesh;

#[path = "../../src/linalg"]
mod linalg {
    mod lanes;
    pub use lanes::{LANES, Lanes};

    pub fn vectorised<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }
}

#[path = "../../src/cad"]
mod cad {
    mod motion;
    pub mod step;
}

mod memory {
    pub fn exhausted(_bytes: usize, _user: &str) -> ! {
        unreachable!("no target reads a file")
    }
}

#[path = "../../src/model"]
mod model {
    mod numeral;
    pub mod sheet;

    mod item {
        pub fn shortened(text: &str) -> String {
            text.chars().take(100).collect()
        }
    }
}

#[path = "../../src/protocol"]
mod protocol {
    pub mod clock;
    pub mod kqml;

    pub type Topic = String;
}

#[path = "../../src/bus"]
mod bus {
    #[path = "bridge/frame.rs"]
    pub mod frame;
    pub mod wire;

    pub struct Letter {
        from: usize,
        topic: u16,
        pub stamp: [crate::protocol::clock::Clock; 2],
        parcel: Parcel,
        bytes: usize,
    }

    enum Parcel {
        Moved(()),
        Serialised(Vec<u8>),
        Text(String),
    }
}

use bus::frame::{self, Decoder};
use bus::wire::{Address, unpack};
use expr::{Condition, Expr, Scope, Table, Values, Variable};
use protocol::kqml::Message;

/// The bytes as a stranger sends them, and then as the bodies of frames from a peer that has the key.
pub fn bridge(bytes: &[u8]) {
    const KEY: [u8; 32] = [7; 32];
    assert!(!matches!(Decoder::new(KEY, 4).decode(&mut &bytes[..]), Ok(Some(_))));
    let mut decoder = Decoder::new(KEY, 4);
    for (body, number) in bytes.split(|&byte| byte == b'|').zip(1_u64..) {
        let tag = blake3::Hasher::new_keyed(&KEY).update(&number.to_le_bytes()).update(body).finalize();
        let signed = [&(body.len() as u32).to_le_bytes(), body, &tag.as_bytes()[..16]].concat();
        match decoder.decode(&mut &signed[..]) {
            Err(flaw) => return assert!(!flaw.contains("changed"), "the frames here are signed in another way"),
            Ok(Some(frame::Message::Letter(mut letter))) => {
                let Address { from, to, topic } = Address::of(&letter).expect("a letter has an address");
                assert!(from < 4 && to < 4);
                letter.truncate(letter.len() - Address::BYTES);
                if let Some([mut clock, other]) = unpack(from, topic, letter).map(|letter| letter.stamp) {
                    clock.merge(&other);
                    clock.runs().count();
                }
            }
            Ok(_) => {}
        }
    }
}

pub fn expression(bytes: &[u8]) {
    let (text, mut scope) = (String::from_utf8_lossy(bytes), Scope::default());
    scope.parameters.insert("a".into(), 2.5);
    scope.tables.insert("k".into(), Table::new("k", vec![[0.0, 1.0], [1.0, 3.0], [4.0, -2.0]]).into());
    let values = Values::at([0.3, -1.0, 2.0]).with(Variable::T, 0.7).with(Variable::U, 20.0);
    match Expr::parse(&text, &scope) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(expr) => {
            expr.eval(&values);
            assert!(expr.eval_with_slope(&values, &[Variable::U]).1.is_finite());
            expr.is_affine_in(&[Variable::U]);
            expr.tables_exceeded(&values, &mut |_, _| ());
            assert!(expr.events([0.0, 10.0], 1000).unwrap_or_default().is_sorted_by_key(|event| event.time));
        }
    }
    if let Ok(condition) = Condition::parse(&text, &scope) {
        condition.holds_on(&[[0.0; 3], [1.0, 0.0, 0.0]], 1e-9);
        condition.breaks_along(&|s| [s, 0.0, 0.0], 1e-9);
    }
}

pub fn gmsh(bytes: &[u8]) {
    let Ok(file) = mesh::gmsh::File::parse("fuzz.msh".into(), bytes) else { return };
    let groups: Vec<String> = file.cell_groups().iter().map(|group| group.number.to_string()).collect();
    for wanted in [None, Some(&groups[..]).filter(|groups| !groups.is_empty())] {
        if let Ok((mesh, _)) = file.pick(wanted, "part").and_then(|cells| file.mesh(&cells, &Default::default())) {
            assert!(mesh.nodes.iter().all(|&node| mesh.point(node).iter().all(|x| x.is_finite())));
        }
    }
}

/// What has been read prints as a text that reads and prints the same.
pub fn kqml(bytes: &[u8]) {
    if let Ok(message) = String::from_utf8_lossy(bytes).parse::<Message>() {
        let printed = message.to_string();
        assert_eq!(printed.parse::<Message>().map(|again| again.to_string()), Ok(printed));
    }
}

pub fn step(bytes: &[u8]) {
    let step = cad::step::read(bytes);
    assert!(step.unit > 0.0 && step.unit.is_finite() && step.bodies.iter().all(|body| !body.path.is_empty()));
}

pub fn table(bytes: &[u8]) {
    if let Ok(model::sheet::Columns { lines, points, .. }) = model::sheet::read(&String::from_utf8_lossy(bytes)) {
        assert!(lines.len() == points.len() && points.as_flattened().iter().all(|number| number.is_finite()));
    }
}
