"""What the commands call can be called from Python, and refuses what it cannot use."""

import pytest

import fastroc as fr
from tests.helpers import FRAUD, assert_close, cli, cli_json

BOTH = ["--label", "label", "--score", "new_model", "--score", "old_model"]
CURVE = fr.curve([0, 1, 1], [0.1, 0.9, 0.8])


def test_questions_and_goals_give_what_the_commands_print():
    models = fr.evaluate("label", ["new_model", "old_model"], by="country", data=FRAUD)
    answers = fr.Questions(cost_fn=5, sort="ks").ask(models)
    flags = "--by", "country", "--cost-fn", 5, "--sort", "ks"
    assert_close(answers.to_dict(), cli_json("eval", FRAUD, *BOTH, *flags))
    assert fr.summary(answers) + "\n" == cli("eval", FRAUD, *BOTH, *flags).stdout
    choice = fr.Goal(max_fpr=0.01).choose(models)
    assert_close(choice.to_dict(), cli_json("threshold", FRAUD, *BOTH, "--max-fpr", 0.01))
    assert fr.Goal().choose(CURVE).point.threshold == 0.8


def test_an_output_that_is_an_input_is_refused_however_they_are_given(tmp_path):
    (path := tmp_path / "a.csv").write_text("y,s")
    for outputs, inputs in ((path, str(path)), ([str(path)], tmp_path.glob("*")), (path, tmp_path)):
        with pytest.raises(fr.InputError, match="also an input"):
            fr.check_outputs(outputs, inputs)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fr.Goal().choose({}),
        lambda: fr.Goal().choose([CURVE]),
        lambda: fr.Questions().ask(CURVE),
        lambda: fr.Questions(metrics=3),
        lambda: fr.Questions(sort=["auc"]),
        lambda: fr.is_tally(None),
        lambda: fr.columns_of({"y": [1]}),
        lambda: fr.check_outputs(None),
        lambda: fr.summary([{"a": 1}, 2]),
        lambda: fr.evaluate([0, 1], [0, 1], weighting="bad"),
    ],
)
def test_a_bad_argument_is_an_input_error(call):
    with pytest.raises(fr.InputError):
        call()
