//! Whether each call of a finished reply may run.

use serde_json::{Map, Value};

use crate::provider::ending::{Finish, Vouched};
use crate::provider::partial::{Block, CallState, PartialCall};
use crate::tool::Withheld;

/// A block of a finished reply.
pub(super) struct JudgedBlock {
    pub(super) fields: Map<String, Value>,
    pub(super) call: Option<JudgedCall>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct JudgedCall {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
    /// Why it may not run, if it may not.
    pub(super) withheld: Option<Withheld>,
    /// The index that the stream gave it, or nothing.
    pub(super) index: String,
    /// The number of the event in which it began.
    pub(super) event: usize,
}

pub(super) fn judge(blocks: Vec<Block>, finish: Finish) -> Vec<JudgedBlock> {
    let last = blocks.iter().rposition(Block::has_content);
    let mut judged = Vec::new();
    for (position, block) in blocks.into_iter().enumerate() {
        let place = if Some(position) == last { Place::Last } else { Place::Earlier };
        let call = block.call.map(|call| JudgedCall {
            withheld: reason_to_withhold(&call, place, finish),
            arguments: call.arguments.text().to_owned(),
            id: call.id,
            name: call.name,
            index: block.index,
            event: call.event,
        });
        judged.push(JudgedBlock { fields: block.fields, call });
    }
    judged
}

/// Where a call stands among the blocks of its reply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Earlier,
    Last,
}

fn reason_to_withhold(call: &PartialCall, place: Place, finish: Finish) -> Option<Withheld> {
    if call.is_custom {
        return Some(Withheld::NotAFunction);
    }
    let is_complete = match (finish.vouches_for(), call.state) {
        (Vouched::None, _) if finish == Finish::Interrupted => false,
        (Vouched::None, _) => return Some(Withheld::Discarded),
        (_, CallState::Broken) => false,
        // A server may close the brackets of the call that the limit cut, so parsing proves nothing of the last one.
        (Vouched::BeforeTheCut, _) => place == Place::Earlier && call.arguments.is_whole(),
        (Vouched::All, CallState::Open) => call.arguments.is_whole(),
        (Vouched::All, CallState::Closed) => true,
    };
    if is_complete { None } else { Some(Withheld::CutOff) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(finish: Finish, calls: &[(CallState, &str)]) -> Vec<Option<Withheld>> {
        let mut blocks = Vec::new();
        for &(state, arguments) in calls {
            let mut call = PartialCall { state, ..PartialCall::default() };
            call.arguments.push(arguments);
            blocks.push(Block { call: Some(call), ..Block::default() });
        }
        judge(blocks, finish).into_iter().map(|block| block.call.unwrap().withheld).collect()
    }

    const CUT: Option<Withheld> = Some(Withheld::CutOff);

    #[test]
    fn an_ordinary_ending_vouches_for_all_but_broken_calls_and_open_ones_that_are_not_whole() {
        let calls =
            [(CallState::Closed, ""), (CallState::Open, "{}"), (CallState::Open, ""), (CallState::Broken, "{}")];
        assert_eq!(verdicts(Finish::Calls, &calls), [None, None, CUT, CUT]);
    }

    #[test]
    fn the_token_limit_spares_only_whole_calls_before_the_last() {
        let calls = [(CallState::Closed, "{}"), (CallState::Closed, ""), (CallState::Closed, "{}")];
        assert_eq!(verdicts(Finish::Length, &calls), [None, CUT, CUT]);
    }

    #[test]
    fn any_other_ending_spares_none() {
        let calls = [(CallState::Closed, "{}"); 2];
        assert_eq!(verdicts(Finish::Interrupted, &calls), [CUT; 2]);
        for finish in [Finish::Refused, Finish::Unknown, Finish::Paused, Finish::CallAsText] {
            assert_eq!(verdicts(finish, &calls), [Some(Withheld::Discarded); 2]);
        }
    }
}
