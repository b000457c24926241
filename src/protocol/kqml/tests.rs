use std::collections::BTreeMap;
use std::fmt::Debug;

use super::*;
use crate::fault::Fault;
use crate::protocol::{Clock, Ending, Observation, Order, Spread, Verdict};

fn message(topic: Topic, value: &impl Serialize) -> Message {
    Message { performative: Performative::AskOne, sender: 12, receiver: 0, topic, content: Content::of(value) }
}

#[track_caller]
fn assert_returns<T: Serialize + DeserializeOwned + Debug>(value: T) {
    let text = message(Topic::Values, &value).to_string();
    let parsed: Message = text.parse().unwrap_or_else(|error| panic!("{error}: {text}"));
    assert_eq!(parsed.to_string(), text);
    assert_eq!(format!("{:?}", parsed.content.read::<T>()), format!("{:?}", Some(value)));
}

#[test]
fn messages_read_as_those_of_the_paper() {
    let orders = vec![Order::Parameter("power".into(), 0.0), Order::GlobalStop("too hot".into())];
    assert_eq!(
        message(Topic::Orders, &orders).to_string(),
        "(ask-one :sender rank_12 :receiver rank_0 :content(orders([parameter([power, 0.0]), global_stop(\"too hot\")])))"
    );
    let text = "( ask-one :receiver rank_0 :language S_KIF\n :content (done_iteration([ 1.0,2e-3 ])) :sender rank_12 )";
    assert_eq!(text.parse(), Ok(message(Topic::Values, &[1.0, 2e-3])));
}

#[test]
fn typed_values_come_back_to_the_bit() {
    let mut random = fastrand::Rng::with_seed(3);
    assert_returns((0..2000).map(|_| f64::from_bits(random.u64(..))).collect::<Vec<_>>());
    assert_returns(([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e16, 5e-324], u64::MAX, i64::MIN, ()));
    assert_returns(["nil", "inf", "true", "infinity", "", "1", "-a", "a \"b\"\n(c)", "größe"].map(String::from));
    assert_returns([Verdict::Iterate { energy: 0.1 }, Verdict::Confirm, Verdict::Stop(Ending::Stalled)]);
    assert_returns([Ok(Some(3)), Ok(None), Err(Fault::run("broken"))]);
    assert_returns((BTreeMap::from([((1, 2), true)]), ndarray::Array2::<f64>::eye(2)));
    let mut clock = Clock::default();
    clock.tick(4);
    let mut spreads = crate::protocol::Spreads::default();
    spreads.set(crate::expr::Field::U, Spread::EMPTY);
    assert_returns(Observation { rank: 4, clock, spreads: BTreeMap::from([(7, spreads)]) });
}

#[test]
fn nonsense_is_refused_with_its_place() {
    let whole = message(Topic::Progress, &(Verdict::Iterate { energy: 0.1 }, "a b")).to_string();
    assert!((0..whole.len()).all(|end| whole[..end].parse::<Message>().is_err()));
    for (text, expected) in [
        ("(shout :sender rank_0)".to_owned(), "expected a performative at byte 6"),
        ("(tell :content(dance(1)))".to_owned(), "expected a verb"),
        ("(tell :sender rank_0 :content(sum(1)))".to_owned(), "expected :receiver"),
        (format!("(tell :content(sum({}", "[".repeat(100_000)), "expected less nesting"),
        (whole + ")", "expected the end"),
    ] {
        assert!(text.parse::<Message>().is_err_and(|error| error.contains(expected)), "{expected}");
    }
}

#[test]
fn a_verb_that_could_not_be_printed_again_is_refused() {
    let read =
        |verb: &str| format!("(tell :sender a :receiver b :content({verb}(1)))").parse::<Message<String, String>>();
    assert!(read("sum").is_ok() && ["su.m", "", "3", "nil"].into_iter().all(|verb| read(verb).is_err()));
}
