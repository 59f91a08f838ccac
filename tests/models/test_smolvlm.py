import collections

import numpy as np
import pytest
from footage import photo

from kinoseek.core.errors import UsageError
from kinoseek.models.captioner import chat_model
from kinoseek.models.conversation import Message, Question
from kinoseek.models.smolvlm.branches import grow
from kinoseek.models.torch_chat import TorchChatModel, _inputs


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINOSEEK_DEVICE", "cpu")
        return chat_model()


def test_it_is_prompted_and_replies_as_in_transformers(model):
    reference = TorchChatModel(model.ref)
    conversation = [
        Message("system", ["Answer briefly."]),
        Message("user", [photo("coffee"), "What is this?"]),
        Message("assistant", ["Coffee."]),
        Message("user", ["Now this one: ", photo("chelsea"), "Which animal is in it?"]),
    ]
    checkpoint = model._loaded().checkpoint
    prompt = ("<image>" * 64).join(checkpoint.texts_around_pictures(conversation))

    assert checkpoint.ids(prompt) == _inputs(reference._loaded[1], conversation, "").input_ids[0].tolist()
    for each in (model, reference):
        assert (
            "cat" in each.reply([Message("user", [photo("chelsea"), "Which animal is in this <image>?"])], 12).lower()
        )
    [answer] = reference.answers(photo("chelsea"), [Question("What is happening?", "A")], 5, 24)
    assert answer.text.startswith("A ") and "cat" in answer.text and answer.is_finished


def test_a_reply_keeps_to_its_limit_and_too_long_a_conversation_is_refused(model):
    assert 1 <= len(model.reply([Message("user", ["Tell a long story."])], 3).split()) <= 3
    with pytest.raises(UsageError, match="holds 8192"):
        model.reply([Message("user", [photo("chelsea")] * 130)], 3)


def test_draws_are_the_same_every_time_and_all_are_counted(model):
    questions = [Question("What is happening?", "A"), Question("What is it?", "This is a")]

    answers = model.answers(photo("chelsea"), questions, 4, 20)

    assert answers == model.answers(photo("chelsea"), questions, 4, 20)
    assert sum(answer.votes for answer in answers) == 8 and len(answers) > 2
    assert all(answer.text.endswith(".") for answer in answers if answer.is_finished)


@pytest.mark.parametrize("seed", range(5))
def test_each_branch_sees_the_trunk_its_prompt_and_its_own_tokens_alone(seed):
    """The stand-in model allows three tokens, which depend on all that a token sees."""
    rng = np.random.default_rng(seed)
    sequence = []

    def allowed(history):
        return np.random.default_rng(history).choice(20, 3, replace=False)

    def step(vectors, visible, wanted):
        sequence.extend(vectors[:, 0].astype(int).tolist())
        logits = np.full((len(wanted), 20), -50.0)
        for row, at in zip(logits, wanted, strict=True):
            row[allowed(np.array(sequence)[visible[at]].tolist())] = 0
        return logits

    trunk, *prompts = (rng.integers(20, size=rng.integers(1, 6)).tolist() for _ in range(4))
    table = np.arange(20.0)[:, None]

    branches = grow(step, table, table[trunk], prompts, draws=9, min_tokens=2, max_tokens=6, ends={0, 1})

    votes = collections.Counter()
    for branch in branches:
        votes[branch.prompt] += branch.draws
        assert 2 < len(branch.tokens) <= 6 and branch.is_finished == (branch.tokens[-1] < 2)
        for at, token in enumerate(branch.tokens):
            assert token in allowed(trunk + prompts[branch.prompt] + branch.tokens[:at])
    assert votes == {0: 9, 1: 9, 2: 9}
