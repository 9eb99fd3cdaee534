import itertools

import pytest

import divlab

QUESTIONS = ["What else could a brick be for?", 'Name a "sixth" sense 🙂\x7f']
USES = ["Prop a door open.", "Grind it into pigment.", "Warm a bed.", "Press flowers.", "Mark a garden path."]
pytestmark = pytest.mark.filterwarnings("ignore::divlab.ResultWarning")


def test_agents_that_give_any_number_of_answers_are_compared_at_one_size():
    turns = itertools.count()

    def one(question):
        assert question in QUESTIONS
        return {"answers": USES[next(turns) % 5], "usage": {"input_tokens": 3, "output_tokens": 1}}

    async def many(question):
        return ["Use it as a doorstop."] * 9

    agents, prices = {"one": one, "many": many}, {"one": {"input": 1, "output": 2}}
    results = divlab.compare_agents(agents, iter(QUESTIONS), k=4, baseline="many", prices=prices)
    assert results.new_calls == 2 * (4 + 1)
    scores = results.to_pandas("scores.csv").groupby("condition")
    assert scores.n.unique().map(list).to_dict() == {"many": [4], "one": [4]}
    assert scores.vendi.mean()["many"] == pytest.approx(1) and scores.vendi.min()["one"] > 3
    assert scores.cost.mean()["one"] == pytest.approx(4 * 5e-6)
    assert results.figure().path.is_file() and "<img" in results._repr_html_()
    with pytest.raises(divlab.InputError, match="vendi-cumulative"):
        results.figure("../x")

    again = divlab.compare_agents({"many": many, "one": one}, [*QUESTIONS], k=4, prices=prices)
    assert again.new_calls == 0


def test_questions_may_be_a_file_and_a_mistake_is_named(tmp_path):
    (tmp_path / "q.csv").write_text("question\nWhy?\nHow?\n")
    assert divlab.compare_agents({"a": lambda question: USES}, "q.csv", k=3).new_calls == 2
    with pytest.raises(divlab.InputError, match="already"):
        divlab.compare_agents({"a": lambda question: USES}, ["Why?", "Why?"], out="other")
