"""From a question to what is searched for."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinoseek.core.errors import UsageError
from kinoseek.dialogue.questions import read_question


@pytest.mark.parametrize(
    ("question", "subject"),
    [
        ("What colour is the car?", "the car"),
        ("What's the dog doing?", "the dog"),
        ("How many people are there?", "people"),
        ("Is there a giraffe in the video?", "a giraffe"),
        ("Can you tell me where the dog is?", "the dog"),
        ("What does the sign say?", "the sign"),
        ("What did Anna say about the budget?", "the budget"),
        ("Which video shows a red car?", "a red car"),
        ("Do any of my videos show snow?", "snow"),
        ("In which direction is the ball rolling?", "the ball rolling"),
        ("What is at the end of the road?", "at the end of the road"),
        ('Who says "good morning"?', '"good morning"'),
        ("Welche Farbe hat das Auto?", "Welche Farbe hat das Auto"),
        ("What happens here?", ""),
        ("Summarize this video, please.", ""),
        ("What came before?", ""),
        ("What is in my library?", ""),
        ("Where was this filmed?", ""),
    ],
)
def test_the_subject_is_what_a_caption_would_name(question, subject):
    assert read_question(question).subject == subject


@pytest.mark.parametrize(
    ("question", "when"),
    [
        ("How does it end?", "end"),
        ("What is shown at the start of the video?", "start"),
        ("And then?", "after"),
        ("What happened before that?", "before"),
        ("What happens at 1:02:03?", 3723),
        ("Who arrives at 3:30 pm?", None),
        ("What is next to the door?", None),
    ],
)
def test_a_question_may_name_a_time(question, when):
    assert read_question(question).when == when


def test_a_pronoun_refers_back_only_if_the_question_has_nothing_for_it_to_stand_for():
    assert read_question("What is the colour of her hat?").refers_back
    assert not read_question("What does the giraffe hold in its mouth?").refers_back


@pytest.mark.parametrize(("question", "cause"), [(" ?! ", "empty"), ("why " * 501, "at most 2000")])
def test_a_senseless_question_is_refused(question, cause):
    with pytest.raises(UsageError, match=cause):
        read_question(question)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from("what is the of does say in this video at end it 1:05 , zebra".split()), max_size=9))  # noqa: SIM905
def test_no_word_is_added_and_a_final_noun_is_never_lost(words):
    subject = read_question(" ".join([*words, "okapi"])).subject

    assert subject.endswith("okapi") and set(subject.replace(",", " ").split()) <= {*words, "okapi"}
