import pytest

import grammars


@pytest.mark.parametrize("name", grammars.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(grammars, name).__name__ == name


def test_any_other_name_is_missing_in_the_usual_way():
    assert not hasattr(grammars, "compile_yaml")
