import pytest

from notebooks import fit_appearance


@pytest.mark.slow
@pytest.mark.parametrize(("name", "within"), [("drawing", 0.25), ("lamp", 0.02), ("index", 0.005)])
def test_a_fit_recovers_it_from_one_picture(name, within):
    """The drawing's corners start up to 9 texels off, the lamp 2 units, and the index 0.32."""
    assert fit_appearance.solve(name, progress=False)[1] < within
