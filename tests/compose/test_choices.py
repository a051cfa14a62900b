"""The variables of `.env`."""

import sys

import pytest

from tests.compose.project import variables
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.compose.choices import flags_as_variables, read_choices


def chosen(**choices):
    return read_choices(variables(**choices))


def test_empty_variables_choose_both_protocols_on_generated_data():
    choices = chosen(data="", protocol="", epsilon="", budget="", undirected="")
    assert [experiment.protocol.name for experiment in choices.experiments] == ["dgc-ldp", "cdmf"]
    assert choices.files == {}


def test_a_setting_goes_to_the_protocol_that_has_it():
    clustering, _ = chosen(epsilon="1.5", undirected="Yes").experiments
    assert (clustering.settings.epsilon, clustering.settings.undirected) == (1.5, True)


def test_own_graphs_share_one_ledger_apart_from_the_generated_one():
    def dataset(**choices):
        return chosen(protocol="dgc-ldp", **choices).experiments[0].dataset

    assert dataset(data="a.csv") == dataset(data="b.csv") != dataset()
    assert dataset(data="a.csv", dataset="town") == "town"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"data": "a.csv"}, "VEILMESH_DATA needs VEILMESH_PROTOCOL: .*dgc-ldp.*cdmf"),
        ({"labels": "a.csv"}, "VEILMESH_LABELS needs VEILMESH_DATA"),
        ({"dataset": "town"}, "VEILMESH_DATASET needs VEILMESH_DATA"),
        ({"protocol": "louvain"}, "VEILMESH_PROTOCOL: unknown protocol 'louvain'"),
        ({"protocol": "cdmf", "epsilon": 1}, "VEILMESH_EPSILON is not an option of cdmf"),
        ({"protocol": "cdmf", "data": "a", "dataset": "../a"}, "VEILMESH_DATASET must be 1 to"),
        ({"protocol": "mpa-frf", "data": "a"}, "other organisation's table: VEILMESH_PARTNER"),
        ({"epsilon": "four"}, "VEILMESH_EPSILON must be a number"),
        ({"epsilon": 0}, "^VEILMESH_EPSILON"),
        ({"epsilon": "inf"}, "^VEILMESH_EPSILON"),
        ({"budget": "nan"}, "VEILMESH_BUDGET must be a number"),
        ({"budget": -1}, "VEILMESH_BUDGET must be a number"),
        ({"undirected": "maybe"}, "VEILMESH_UNDIRECTED must be true or false"),
    ],
)
def test_a_bad_choice_names_its_variable(choices, message):
    with pytest.raises(InputError, match=message):
        chosen(**choices)


def test_errors_name_variables_in_place_of_flags():
    with pytest.raises(InputError) as raised, flags_as_variables():
        raise InputError("a--items.csv needs --items")
    assert str(raised.value) == "a--items.csv needs VEILMESH_ITEMS"


def test_a_protocol_whose_extra_is_missing_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(
        InputError, match=r"VEILMESH_PROTOCOL: fesog needs torch.*VEILMESH_TORCH=true"
    ):
        chosen(protocol="fesog")


def test_several_key_servers_need_their_profile_and_a_secure_sum():
    with pytest.raises(InputError, match="needs COMPOSE_PROFILES=keyservers-3"):
        read_choices({"VEILMESH_PROTOCOL": "dp-bias", "VEILMESH_KEYSERVERS": "3"})
    with pytest.raises(InputError, match="VEILMESH_KEYSERVERS is not an option of cdmf"):
        read_choices(variables(protocol="cdmf", keyservers=2))
