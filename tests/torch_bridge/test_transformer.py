import runpy

from support import ROOT, needs_compiler


@needs_compiler
def test_it_learns_as_the_all_torch_model_does(capsys):
    losses = runpy.run_path(str(ROOT / "examples" / "transformer" / "train.py"))["main"]()
    assert "The losses match" in capsys.readouterr().out and losses[-1] < losses[0] / 3
