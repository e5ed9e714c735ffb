import pytest

from sgr3_ros.cli.options import point_from
from sgr3_ros.core.errors import InputError


@pytest.mark.parametrize("text", ["1.5,-2", "(1.5, -2)", "[1.5,−2]", "1.5 -2"])
def test_a_point_is_read_as_people_type_it(text):
    assert point_from(text) == [1.5, -2]


@pytest.mark.parametrize("text", ["1,5 2", "1,,2", "here"])
def test_an_ambiguous_point_is_refused(text):
    with pytest.raises(InputError, match="X,Y"):
        point_from(text)
