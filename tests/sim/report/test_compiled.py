import jinja2
import pytest

from veilmesh.sim.report.compiled import CompiledTemplates


@pytest.fixture
def render(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)

    def rendered(source, *, escape):
        module = tmp_path / "page.py"
        module.write_text(f"autoescape={escape}")
        environment = jinja2.Environment(
            loader=jinja2.DictLoader({"page": source}),
            bytecode_cache=CompiledTemplates(module),
            autoescape=escape,
        )
        return environment.get_template("page").render(text="<")

    return rendered


def test_a_changed_template_or_setting_or_a_cut_off_file_is_compiled_again(render, tmp_path):
    (tmp_path / "__pycache__").mkdir()
    assert render("{{ text }}", escape=False) == "<"
    assert render("{{ text }}", escape=True) == "&lt;"
    assert render("{{ text }}!", escape=True) == "&lt;!"
    (kept,) = (tmp_path / "__pycache__").iterdir()
    for size in (100, 30, 15, 0):
        kept.write_bytes(kept.read_bytes()[:size])
        assert render("{{ text }}!", escape=True) == "&lt;!"


def test_a_folder_that_cannot_be_written_is_no_error(render, tmp_path):
    (tmp_path / "__pycache__").write_text("not a folder")
    assert render("{{ text }}", escape=True) == "&lt;"
